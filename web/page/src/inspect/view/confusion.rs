//! Which classes a net takes for which: as a matrix, or where there are too many, as a list.

use std::cmp::Reverse;

use derby_studio::Confusion;
use yew::prelude::*;

use crate::data::ClassNames;
use crate::inspect::action::InspectAction;
use crate::ui::controls::bar;
use crate::ui::{focus, format};

/// The most classes in the matrix. More are of no use on a screen, so those that are mistaken least are left out.
const MOST_CLASSES: usize = 32;

/// Among more classes than this, the worst are seldom taken for each other, and their matrix would be all but empty.
const MOST_CLASSES_FOR_A_MATRIX: usize = 256;
const MOST_LISTED: usize = 24;

pub(super) fn view(
    confusion: &Confusion,
    names: ClassNames,
    chosen: Option<[usize; 2]>,
    send: &Callback<InspectAction>,
) -> Html {
    let examined: usize = confusion.cells.iter().map(|(_, count)| count).sum();
    html! {
        <>
            if confusion.classes <= MOST_CLASSES_FOR_A_MATRIX {
                <h3>{ "Confusion matrix" }</h3>
                <small>{ "Rows are the true classes, and columns what the net said. Choose a cell to see its images." }</small>
                <div class="scroller">{ matrix(confusion, names, chosen, send) }</div>
            } else {
                <h3>{ "The worst confusions" }</h3>
                <small>{ format!("A matrix of {} classes would not fit. Choose a pair to see its images.", format::count(confusion.classes as u64)) }</small>
                { list(confusion, names, chosen, send) }
            }
            if examined < confusion.test_images {
                <small class="caution">
                    { format!(
                        "These are the first {} of {} test images. The browser would take too long over all.",
                        format::count(examined as u64), format::count(confusion.test_images as u64)
                    ) }
                </small>
            }
        </>
    }
}

fn in_words(names: ClassNames, [label, predicted]: [usize; 2], count: usize) -> String {
    format!("{count} of {} read as {}", names.of(label), names.of(predicted))
}

fn list(confusion: &Confusion, names: ClassNames, chosen: Option<[usize; 2]>, send: &Callback<InspectAction>) -> Html {
    let mut mistakes: Vec<_> = confusion.mistakes().collect();
    mistakes.sort_by_key(|&(_, count)| Reverse(count));
    html! {
        <ol class="confusions">
            for (pair, count) in mistakes.into_iter().take(MOST_LISTED) {
                <li>
                    <button class="small" aria-pressed={(chosen == Some(pair)).to_string()} onclick={send.reform(move |_| InspectAction::Show(Some(pair)))}>
                        { in_words(names, pair, count) }
                    </button>
                </li>
            }
        </ol>
    }
}

/// Draws the confusion matrix as one stop for Tab, within which the arrow keys move.
fn matrix(
    confusion: &Confusion,
    names: ClassNames,
    chosen: Option<[usize; 2]>,
    send: &Callback<InspectAction>,
) -> Html {
    let mut missed = vec![0; confusion.classes];
    confusion.mistakes().for_each(|([label, _], count)| missed[label] += count);
    let mut classes: Vec<_> = (0..confusion.classes).collect();
    classes.sort_by_key(|&class| Reverse(missed[class]));
    classes.truncate(MOST_CLASSES);
    classes.sort_unstable();
    let shown = confusion.mistakes().filter(|([label, _], _)| classes.contains(label));
    let worst = shown.map(|(_, count)| count).max().unwrap_or(1);
    let accuracy = |label: usize| {
        let right = confusion.count([label, label]);
        (right + missed[label] > 0).then(|| right as f64 / (right + missed[label]) as f64)
    };
    let cell = |row: usize, column: usize| {
        let pair = [classes[row], classes[column]];
        let side = classes.len();
        let count = confusion.count(pair);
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
                    aria-label={in_words(names, pair, count)} aria-pressed={(chosen == Some(pair)).to_string()}
                    onclick={send.reform(move |_| InspectAction::Show(Some(pair)))}
                >{ if count == 0 { "·".into() } else { count.to_string() } }</button>
            </td>
        }
    };
    let heading = |scope: &'static str, class: usize| {
        html! { <th {scope}><span title={names.of(class)}>{ names.of(class) }</span></th> }
    };
    html! {
        <table class={classes!("confusion", names.are_known().then_some("named"))}>
            if classes.len() < confusion.classes {
                <caption><small>{ format!("The {MOST_CLASSES} classes with the most mistakes, of {}.", confusion.classes) }</small></caption>
            }
            <tr>
                <td />
                { for classes.iter().map(|&class| heading("col", class)) }
                <th scope="col">{ "Accuracy" }</th>
            </tr>
            for (row, &label) in classes.iter().enumerate() {
                <tr>
                    { heading("row", label) }
                    { for (0..classes.len()).map(|column| cell(row, column)) }
                    <td class="accuracy">
                        if let Some(accuracy) = accuracy(label) {
                            { format::percent(accuracy) }
                            { bar(accuracy) }
                        }
                    </td>
                </tr>
            }
        </table>
    }
}
