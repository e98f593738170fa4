//! The state that all features share.

use super::effect::Effect;
use super::notice::{Notice, Undo};
use super::tab::Tab;

/// What the page shows around the features, and the effects that the present action has asked for so far.
#[derive(Default)]
pub(crate) struct Shell {
    pub tab: Tab,
    /// Whether a workshop's teacher sees the playground, and not the room.
    pub shows_playground: bool,
    /// The latest news for the user, good or bad.
    pub notice: Option<Notice>,
    /// The effects to carry out, in this order. The list is empty between actions.
    pub effects: Vec<Effect>,
}

impl Shell {
    /// Shows a notice in place of the last one.
    pub(crate) fn inform(&mut self, text: impl Into<String>) {
        self.inform_with_undo(text, None);
    }

    /// Shows a notice, with a button that takes back what it reports.
    pub(crate) fn inform_with_undo(&mut self, text: impl Into<String>, undo: Option<Undo>) {
        self.notice = Some(Notice { text: text.into(), is_problem: false, undo, is_about_connection: false });
    }

    /// Shows a problem until the user's next attempt at something.
    pub(crate) fn complain(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_problem: true, undo: None, is_about_connection: false });
    }

    /// Shows a problem that also ends when the page's own agent answers again.
    pub(crate) fn complain_until_connected(&mut self, text: &str) {
        self.notice = Some(Notice { text: text.into(), is_problem: true, undo: None, is_about_connection: true });
    }

    /// Removes the notice if what it offers to take back is `outdated`.
    pub(crate) fn withdraw_undo(&mut self, outdated: impl FnOnce(&Undo) -> bool) {
        self.notice.take_if(|notice| notice.undo.as_ref().is_some_and(outdated));
    }

    /// Opens a view, for a file that was dropped somewhere else on the page.
    pub(crate) fn show_tab(&mut self, tab: Tab) {
        self.tab = tab;
        self.shows_playground = true;
    }
}
