//! The one message that the page shows at a time, and the way back from what it reports.

use derby_protocol::AgentLink;
use serde_json::Value;
use yew::prelude::*;

use crate::ui::controls::button;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Notice {
    pub text: String,
    pub is_problem: bool,
    pub undo: Option<Undo>,
    /// Whether it holds only until the page's own agent answers again.
    pub is_about_connection: bool,
}

/// What a notice offers to bring back.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Undo {
    /// The draft that was in the editor.
    Net(Value),
    /// A race of the history, by its ID.
    Race(String),
    /// A removed data set, and whether the net in the editor used it.
    Set { digest: String, was_used: bool },
    /// The picture or the class that was last removed from a collection.
    Pictures,
    /// A forgotten agent, with its name.
    Agent(AgentLink, String),
    /// The guess and the result that were last cleared from a lesson.
    Lesson,
}

impl Notice {
    pub(crate) fn view(&self, take_back: &Callback<()>, dismiss: &Callback<()>) -> Html {
        let undo = self.undo.as_ref().map(|undo| if let Undo::Net(_) = undo { "Bring my net back" } else { "Undo" });
        html! {
            <p class={classes!("card", self.is_problem.then_some("problem"))} role={self.is_problem.then_some("alert")}>
                <span>{ &self.text }</span>
                <span class="row">
                    { undo.map(|text| button(text, take_back, || ())) }
                    { button("Dismiss", dismiss, || ()) }
                </span>
            </p>
        }
    }
}
