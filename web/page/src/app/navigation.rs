//! The links to the views.

use derby_protocol::catalogue::Part;
use yew::prelude::*;

use super::action::Action;
use super::fragment::with_view;
use super::state::State;
use crate::shell::Tab;

/// Says whether a view can be opened. A lesson or a link can hide some.
pub(super) fn is_offered(state: &State, tab: Tab) -> bool {
    let part = match tab {
        Tab::Data => Part::Data,
        Tab::History | Tab::Sweep => Part::History,
        Tab::Lab => Part::Lab,
        Tab::Race | Tab::Inside | Tab::Mistakes | Tab::Build | Tab::Lessons => return true,
    };
    !state.lessons.locks().hides(part)
}

pub(super) fn view(state: &State, send: &Callback<Action>) -> Html {
    let link = |tab: Tab| {
        let send = send.clone();
        let onclick = move |event: MouseEvent| {
            // With a key held, the browser opens the link beside this page.
            if !(event.ctrl_key() || event.meta_key() || event.shift_key()) {
                event.prevent_default();
                send.emit(Action::OpenTab(tab));
            }
        };
        html! {
            <a href={format!("#{}", with_view(&state.address, tab))} aria-current={(tab == state.shell.tab).then_some("page")} {onclick}>{ tab.title() }</a>
        }
    };
    html! { <nav aria-label="Views">{ for Tab::ALL.into_iter().filter(|&tab| is_offered(state, tab)).map(link) }</nav> }
}
