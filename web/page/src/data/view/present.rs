//! The set that the next race will train on.

use derby_dataset::BUILT_IN;
use serde_json::Value;
use yew::prelude::*;

use super::classes;
use crate::build::draft;
use crate::data::action::DataAction;
use crate::data::state::{ClassNames, DataState};
use crate::shell::Loadable;
use crate::ui::controls::button;

pub(super) fn view(data: &DataState, net: &Value, send: &Callback<DataAction>) -> Html {
    if draft::is_synthetic(net) {
        return html! {
            <p>{ "The spec has a synthetic set: noise with arbitrary labels, which is for timing and teaches nothing. Choose a set to train on real images." }</p>
        };
    }
    let set = data.set_of(net);
    let source = set.as_ref().and_then(|set| set.source.as_ref());
    let (size, shape) = source.map_or((BUILT_IN[0].1, [1, 28, 28]), |source| (source.size(), source.shape));
    let names = set.as_ref().map(|set| ClassNames(&set.details.class_names)).unwrap_or_default();
    let fetched = data.fetching.as_ref().filter(|(digest, _)| draft::set_digest(net) == Some(digest));
    let images = match (&data.gallery.examples, fetched, missing_set(data, net)) {
        (.., Some(missing)) => html! { <p class="caution">{ missing }</p> },
        (Loadable::Loaded(examples), ..) => classes::view(examples, names, size.classes),
        (Loadable::Failed(problem), ..) => html! {
            <>
                <p class="problem">{ format!("Its images cannot be shown: {problem}.") }</p>
                <div class="row">{ button("Try again", send, || DataAction::Retry) }</div>
            </>
        },
        (_, Some((_, fraction)), _) => html! {
            <div class="empty">{ "Fetching the set…" }<progress aria-label="Fetching the set" value={format!("{fraction:.3}")} /></div>
        },
        _ => html! { <p class="empty">{ "Loading the images…" }</p> },
    };
    html! {
        <section data-gallery="" aria-label="The present set">
            <h3>{ format!("The net learns from {}", draft::set_name(net)) }</h3>
            <small>{ classes::sizes(size, shape) }</small>
            { images }
        </section>
    }
}

/// Names the set that a draft needs, if it is not in the list, and says how to get it.
pub(crate) fn missing_set(data: &DataState, net: &Value) -> Option<String> {
    let cure = match data.find(draft::set_digest(net).filter(|_| data.lacks(net))?) {
        Some(_) => "which you have removed. Restore it from the removed sets",
        None => "which this browser lacks. Bring its files, or race only on agents that have it",
    };
    Some(format!("The spec names the set {}, {cure}.", draft::set_name(net)))
}
