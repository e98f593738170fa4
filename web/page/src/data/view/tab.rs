//! Lays the Data view out.

use serde_json::Value;
use yew::prelude::*;

use super::{files, present, sets};
use crate::data::action::DataAction;
use crate::data::collection::{self, CollectAction, Medium};
use crate::data::state::DataState;
use crate::shell::Loadable;
use crate::ui::controls::button;

/// Draws the view. `net` is the draft in the editor.
pub(crate) fn tab(data: &DataState, net: &Value, send: &Callback<DataAction>, pick: &Callback<Event>) -> Html {
    let collect = send.reform(DataAction::Collect);
    let shown = match data.collection.open {
        Some(medium) => collection::view::view(&data.collection, medium, &collect, pick),
        None if data.preview == Loadable::Idle => present::view(data, net, send),
        None => files::preview(data, net, send),
    };
    html! {
        <div class="data card">
            <div id="preview">{ shown }</div>
            <div class="sources">
                <section aria-label="Make a set">
                    <h3>{ "Make a set of your own" }</h3>
                    <div class="row">
                        { button("Use a camera", &collect, || CollectAction::Open(Some(Medium::Camera))) }
                        { button("Draw the classes", &collect, || CollectAction::Open(Some(Medium::Pad))) }
                    </div>
                    { files::chooser(data, send, pick) }
                </section>
                { sets::view(data, net, send) }
            </div>
        </div>
    }
}
