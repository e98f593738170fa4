//! One sentence on how the race stands, and what to know before the next.

use yew::prelude::*;

use super::context::Context;
use super::{forecast, wording};
use crate::build::BuildAction;
use crate::ui::controls::button;
use crate::ui::format;

pub(crate) fn sentence(context: &Context) -> Html {
    let download = context.race().filter(|race| race.is_live()).and_then(|race| race.download);
    html! {
        <div class="saying">
            <p role="status">{ wording::status(context) }</p>
            for line in wording::work(context) {
                <small>{ line }</small>
            }
            if let Some(fraction) = download {
                <progress aria-label="Download" value={format!("{fraction:.3}")} />
            }
        </div>
    }
}

/// Draws the warnings about the next race, and the estimate of its time. Most races need neither.
pub(crate) fn warnings(context: &Context, edit: &Callback<BuildAction>) -> Html {
    let is_on_software =
        context.races.ticked_offers().any(|offer| offer.placement.is_ok_and(|placement| placement.device.software));
    html! {
        <>
            if let Some(subset) = context.build.software_subset().filter(|_| is_on_software && !context.races.is_racing()) {
                <p class="caution">
                    { "A software GPU would take long over this. " }
                    { button(format!("Use the first {} images", format::count(subset.0 as u64)), edit, move || BuildAction::ChooseSubset(Some(subset))) }
                </p>
            }
            { forecast::view(context, edit) }
        </>
    }
}
