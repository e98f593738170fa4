//! The one message that the page shows at a time, and the way back from what it reports.

use derby_protocol::AgentLink;
use serde_json::Value;

use super::action::Effect;
use super::history::HistoryAction;
use super::sets::DataAction;
use super::state::State;
use super::study::Progress;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Notice {
    pub text: String,
    pub is_problem: bool,
    pub undo: Option<Undo>,
    /// It holds only until the page's own agent answers again.
    pub(super) is_about_contact: bool,
}

/// What a notice offers to bring back.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Undo {
    /// The draft that was in the editor.
    Net(Value),
    /// A race of the history, by its ID.
    Race(String),
    Set {
        digest: String,
        was_used: bool,
    },
    Agent(AgentLink, String),
    /// A lesson's ID, with its guess and result.
    Lesson(String, Progress),
}

impl State {
    pub(super) fn tell(&mut self, news: Result<String, String>) {
        let is_problem = news.is_err();
        let (Ok(text) | Err(text)) = news;
        self.notice = Some(Notice { text, is_problem, undo: None, is_about_contact: false });
    }

    pub(super) fn tell_with_undo(&mut self, text: String, undo: Option<Undo>) {
        self.notice = Some(Notice { text, is_problem: false, undo, is_about_contact: false });
    }

    pub(super) fn tell_until_connected(&mut self, problem: &str) {
        self.notice = Some(Notice { text: problem.into(), is_problem: true, undo: None, is_about_contact: true });
    }

    /// Puts a spec from elsewhere into the editor. Returns the way back, if it displaces the user's own work.
    pub(super) fn replace_net(&mut self, draft: Value) -> Option<Undo> {
        let is_raced = self.race.as_ref().is_some_and(|race| self.choice.spec() == Some(race.plan.spec()));
        let is_own = !self.choice.is_ready_made() && !is_raced && self.choice.draft != draft;
        let undo = is_own.then(|| Undo::Net(self.choice.draft.clone()));
        self.choice.replace(draft);
        undo
    }

    pub(super) fn take_back(&mut self, effects: &mut Vec<Effect>) {
        match self.notice.take().and_then(|notice| notice.undo) {
            Some(Undo::Net(draft)) => self.choice.replace(draft),
            Some(Undo::Race(id)) => self.apply_to_history(HistoryAction::Restore(id), effects),
            Some(Undo::Set { digest, was_used }) => {
                self.apply_to_data(DataAction::Restore(digest.clone()), effects);
                if was_used {
                    self.apply_to_data(DataAction::Use(Some(digest)), effects);
                }
            }
            Some(Undo::Agent(link, name)) => self.connect(link, name, effects),
            Some(Undo::Lesson(id, progress)) => self.restore_progress(id, progress),
            None => {}
        }
    }
}
