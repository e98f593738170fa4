//! The Mistakes tab: the confusion matrix, each class's accuracy, and the images behind them.

use derby_studio::Specimen;
use yew::prelude::*;

use super::model::{self, Context};
use crate::inspect::action::InspectAction;
use crate::inspect::state::InspectState;
use crate::shell::Loadable;
use crate::ui::chart::LineStyle;
use crate::ui::controls::{bar, button};
use crate::ui::legend::line_class;
use crate::ui::tiles::Tiles;
use crate::ui::{focus, format};

/// The most classes in the matrix. More are of no use on a screen, so those that are mistaken least are left out.
const MOST_CLASSES: usize = 32;

pub(crate) fn view(inspect: &InspectState, context: Context, send: &Callback<InspectAction>) -> Html {
    let Some(model) = inspect.model().filter(|_| context.can_look()) else { return model::placeholder(context) };
    let heading = match inspect.cell {
        None => "The most confident mistakes".into(),
        Some([label, predicted]) => format!("Images of {label} that it read as {predicted}"),
    };
    html! {
        <>
            <div class="row">{ model::menu(inspect, send) }</div>
            { match (&model.filters, &inspect.confusion) {
                (Loadable::Failed(problem), _) | (_, Loadable::Failed(problem)) => model::failure(problem, send),
                (_, Loadable::Loaded(confusion)) => html! {
                    <div class={classes!("halves", line_class(LineStyle::Lane(model.index)))}>
                        <div>
                            <h3>{ "Confusion matrix" }</h3>
                            <small>{ "Rows are the true classes, and columns what the net said. Choose a cell to see its images." }</small>
                            <div class="scroller">{ matrix(confusion, inspect.cell, send) }</div>
                        </div>
                        <div>
                            <h3>{ heading }</h3>
                            if inspect.cell.is_some() {
                                { button("Back to the most confident mistakes", send, || InspectAction::Show(None)) }
                            }
                            if let Loadable::Loaded(specimens) = &inspect.specimens {
                                <small data-shown="">{ count_in_words(confusion, inspect.cell, specimens.len()) }</small>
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

/// Says how many of a cell's images are shown, or of all mistakes.
pub(crate) fn count_in_words(confusion: &[Vec<u32>], cell: Option<[usize; 2]>, shown: usize) -> String {
    let mistakes = |(label, row): (usize, &Vec<u32>)| row.iter().sum::<u32>() - row[label];
    let all =
        cell.map_or_else(|| confusion.iter().enumerate().map(mistakes).sum(), |[label, said]| confusion[label][said]);
    match all as usize {
        0 => "There are none.".into(),
        all if shown < all => format!("The {shown} that it was surest of, out of {}.", format::count(all as u64)),
        all => format!("{}.", format::counted(all, "image")),
    }
}

/// Draws the confusion matrix as one stop for Tab, within which the arrow keys move.
fn matrix(confusion: &[Vec<u32>], chosen: Option<[usize; 2]>, send: &Callback<InspectAction>) -> Html {
    let total = |label: usize| confusion[label].iter().sum::<u32>();
    let mut classes: Vec<_> = (0..confusion.len()).collect();
    classes.sort_by_key(|&class| std::cmp::Reverse(total(class) - confusion[class][class]));
    classes.truncate(MOST_CLASSES);
    classes.sort_unstable();
    let others = |label: usize| confusion[label].iter().enumerate().filter(move |(predicted, _)| *predicted != label);
    let worst =
        classes.iter().flat_map(|&label| others(label)).map(|(_, &count)| count).max().unwrap_or_default().max(1);
    let cell = |row: usize, column: usize| {
        let pair = [classes[row], classes[column]];
        let side = classes.len();
        let count = confusion[pair[0]][pair[1]];
        let shade = if row == column { "right".into() } else { format!("wrong-{}", (3 * count).div_ceil(worst)) };
        let onkeydown = move |event: KeyboardEvent| {
            let moves =
                [("ArrowUp", side - 1, 0), ("ArrowDown", 1, 0), ("ArrowLeft", 0, side - 1), ("ArrowRight", 0, 1)];
            if let Some((_, down, across)) = moves.into_iter().find(|(key, ..)| *key == event.key()) {
                event.prevent_default();
                focus::element(&format!("cell-{}-{}", (row + down) % side, (column + across) % side))
                    .map(|cell| cell.focus());
            }
        };
        let is_stop = chosen.map_or(row + column == 0, |chosen| chosen == pair);
        html! {
            <td>
                <button
                    id={format!("cell-{row}-{column}")} class={shade} tabindex={if is_stop { "0" } else { "-1" }} {onkeydown}
                    aria-label={format!("{count} of {} read as {}", pair[0], pair[1])} aria-pressed={(chosen == Some(pair)).to_string()}
                    onclick={send.reform(move |_| InspectAction::Show(Some(pair)))}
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
