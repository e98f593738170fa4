//! The Mistakes tab: the confusion matrix, each class's accuracy, and the images behind them.

use derby_studio::Specimen;
use yew::prelude::*;

use super::tiles::Tiles;
use super::{bar, button, draw, format, mark_class, tabs, wording};
use crate::model::action::Action;
use crate::model::chart::Mark;
use crate::model::inside::{Asked, InsideAction};
use crate::model::state::State;

/// A larger matrix is of no use on a screen, so its classes that are mistaken least are left out.
const MOST_CLASSES: usize = 32;

pub(super) fn view(state: &State, send: &Callback<Action>) -> Html {
    let (inside, send) = (&state.inside, send.reform(Action::Inside));
    let Some(model) = inside.model().filter(|_| draw::can_look(state)) else { return draw::waiting(state) };
    let heading = match inside.cell {
        None => "The most confident mistakes".into(),
        Some([label, predicted]) => format!("Images of {label} that it read as {predicted}"),
    };
    html! {
        <>
            <div class="row">{ draw::model_menu(state, &send) }</div>
            { match (&model.filters, &inside.confusion) {
                (Asked::Failed(problem), _) | (_, Asked::Failed(problem)) => draw::failure(problem, &send),
                (_, Asked::Got(confusion)) => html! {
                    <div class={classes!("halves", mark_class(Mark::Lane(model.index)))}>
                        <div>
                            <h3>{ "Confusion matrix" }</h3>
                            <small>{ "Rows are the true classes, and columns what the net said. Choose a cell to see its images." }</small>
                            <div class="scroller">{ matrix(confusion, inside.cell, &send) }</div>
                        </div>
                        <div>
                            <h3>{ heading }</h3>
                            if inside.cell.is_some() {
                                { button("Back to the most confident mistakes", &send, || InsideAction::Show(None)) }
                            }
                            if let Asked::Got(specimens) = &inside.specimens {
                                <small data-shown="">{ wording::specimens(confusion, inside.cell, specimens.len()) }</small>
                                <ul class="specimens">{ for specimens.iter().map(specimen) }</ul>
                            }
                        </div>
                    </div>
                },
                _ => html! { <p class="empty">{ "Reading the test images…" }</p> },
            } }
        </>
    }
}

/// One stop for Tab, within which the arrow keys move.
fn matrix(confusion: &[Vec<u32>], chosen: Option<[usize; 2]>, send: &Callback<InsideAction>) -> Html {
    let total = |label: usize| confusion[label].iter().sum::<u32>();
    let mut classes: Vec<_> = (0..confusion.len()).collect();
    classes.sort_by_key(|&class| std::cmp::Reverse(total(class) - confusion[class][class]));
    classes.truncate(MOST_CLASSES);
    classes.sort_unstable();
    let others = |label: usize| confusion[label].iter().enumerate().filter(move |(predicted, _)| *predicted != label);
    let worst =
        classes.iter().flat_map(|&label| others(label)).map(|(_, &count)| count).max().unwrap_or_default().max(1);
    let cell = |row: usize, column: usize| {
        let (pair, side) = ([classes[row], classes[column]], classes.len());
        let count = confusion[pair[0]][pair[1]];
        let shade = if row == column { "right".into() } else { format!("wrong-{}", (3 * count).div_ceil(worst)) };
        let onkeydown = move |event: KeyboardEvent| {
            let moves =
                [("ArrowUp", side - 1, 0), ("ArrowDown", 1, 0), ("ArrowLeft", 0, side - 1), ("ArrowRight", 0, 1)];
            if let Some((_, down, across)) = moves.into_iter().find(|(key, ..)| *key == event.key()) {
                event.prevent_default();
                tabs::element(&format!("cell-{}-{}", (row + down) % side, (column + across) % side))
                    .map(|cell| cell.focus());
            }
        };
        let is_stop = chosen.map_or(row + column == 0, |chosen| chosen == pair);
        html! {
            <td>
                <button
                    id={format!("cell-{row}-{column}")} class={shade} tabindex={if is_stop { "0" } else { "-1" }} {onkeydown}
                    aria-label={format!("{count} of {} read as {}", pair[0], pair[1])} aria-pressed={(chosen == Some(pair)).to_string()}
                    onclick={send.reform(move |_| InsideAction::Show(Some(pair)))}
                >{ if count == 0 { "·".into() } else { count.to_string() } }</button>
            </td>
        }
    };
    html! {
        <table class="confusion">
            if classes.len() < confusion.len() {
                <caption><small>{ format!("The {MOST_CLASSES} classes with the most mistakes, of {}.", confusion.len()) }</small></caption>
            }
            <tr>
                <td />
                for class in &classes {
                    <th scope="col">{ class }</th>
                }
                <th scope="col">{ "Accuracy" }</th>
            </tr>
            for (row, &label) in classes.iter().enumerate() {
                <tr>
                    <th scope="row">{ label }</th>
                    { for (0..classes.len()).map(|column| cell(row, column)) }
                    <td class="accuracy">
                        if total(label) > 0 {
                            { format::percent(f64::from(confusion[label][label]) / f64::from(total(label))) }
                            { bar(f64::from(confusion[label][label]) / f64::from(total(label))) }
                        }
                    </td>
                </tr>
            }
        </table>
    }
}

fn specimen(specimen: &Specimen) -> Html {
    html! {
        <li>
            <Tiles sheet={specimen.image.clone()} label={format!("A test image of {}", specimen.label)} />
            <small><b>{ format!("{} as {}", specimen.label, specimen.predicted) }</b>{ format!(" {:.0}%", 100.0 * specimen.confidence) }</small>
        </li>
    }
}
