//! The tabs below the race, and the ways to them.

use yew::prelude::*;

use crate::ui::focus;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Tab {
    #[default]
    Draw,
    Mistakes,
    Build,
    Data,
    History,
    Sweep,
    Lab,
    Lessons,
}

impl Tab {
    /// Returns the ID of the tab's button.
    pub(crate) fn id(self) -> String {
        format!("tab-{}", self as usize)
    }

    /// Opens the tab, and gives its button the focus.
    pub(crate) fn go_to(self, open: &Callback<Self>) {
        open.emit(self);
        focus::element(&self.id()).map(|button| button.focus());
    }

    /// Draws a button for elsewhere on the page, which brings the tab into view.
    pub(crate) fn shortcut(self, text: &'static str, open: &Callback<Self>) -> Html {
        let open = open.clone();
        let onclick = move |_| {
            self.go_to(&open);
            focus::element("detail").inspect(|detail| detail.scroll_into_view());
        };
        html! { <button class="small" {onclick}>{ text }</button> }
    }
}
