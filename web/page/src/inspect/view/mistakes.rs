//! The Mistakes tab: the confusion matrix, each class's accuracy, and the images behind them.

use derby_studio::{Confusion, Specimen};
use yew::prelude::*;

use super::confusion;
use super::model::{self, Context};
use crate::data::ClassNames;
use crate::inspect::action::InspectAction;
use crate::inspect::state::InspectState;
use crate::shell::Loadable;
use crate::ui::chart::LineStyle;
use crate::ui::controls::button;
use crate::ui::format;
use crate::ui::legend::line_class;
use crate::ui::tiles::Tiles;

pub(crate) fn view(inspect: &InspectState, context: Context, send: &Callback<InspectAction>) -> Html {
    let Some(model) = inspect.model().filter(|_| context.can_look()) else { return model::placeholder(context) };
    let names = context.data.class_names(&model.spec);
    let heading = match inspect.cell {
        None => "The most confident mistakes".into(),
        Some([label, predicted]) => format!("Images of {} that it read as {}", names.of(label), names.of(predicted)),
    };
    html! {
        <>
            <div class="row">{ model::menu(inspect, send) }</div>
            { match (&model.filters, &inspect.confusion) {
                (Loadable::Failed(problem), _) | (_, Loadable::Failed(problem)) => model::failure(problem, send),
                (_, Loadable::Loaded(confusion)) => html! {
                    <div class={classes!("halves", line_class(LineStyle::Lane(model.index)))}>
                        <div>{ confusion::view(confusion, names, inspect.cell, send) }</div>
                        <div>
                            <h3>{ heading }</h3>
                            if inspect.cell.is_some() {
                                { button("Back to the most confident mistakes", send, || InspectAction::Show(None)) }
                            }
                            if let Loadable::Loaded(specimens) = &inspect.specimens {
                                <small data-shown="">{ count_in_words(confusion, inspect.cell, specimens.len()) }</small>
                                <ul class={classes!("specimens", names.are_known().then_some("named"))}>{ for specimens.iter().map(|each| specimen(each, names)) }</ul>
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
pub(crate) fn count_in_words(confusion: &Confusion, cell: Option<[usize; 2]>, shown: usize) -> String {
    match cell.map_or_else(|| confusion.mistakes().map(|(_, count)| count).sum(), |cell| confusion.count(cell)) {
        0 => "There are none.".into(),
        all if shown < all => format!("The {shown} that it was surest of, out of {}.", format::count(all as u64)),
        all => format!("{}.", format::counted(all, "image")),
    }
}

fn specimen(specimen: &Specimen, names: ClassNames) -> Html {
    let [label, predicted] = [specimen.label, specimen.predicted].map(|class| names.of(class));
    html! {
        <li>
            <Tiles sheet={specimen.image.clone()} label={format!("A test image of {label}")} />
            <small><b>{ format!("{label} as {predicted}") }</b>{ format!(" {:.0}%", 100.0 * specimen.confidence) }</small>
        </li>
    }
}
