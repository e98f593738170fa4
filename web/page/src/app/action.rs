//! All that can happen on the page: each feature's own actions, and those that concern several features.

use derby_protocol::wire::Reply;
use derby_studio::{Answer, Question};

use super::fragment::Link;
use crate::agents::{AgentAction, WebGpu};
use crate::build::BuildAction;
use crate::data::{DataAction, StoredSet};
use crate::history::{Entry, HistoryAction};
use crate::inspect::InspectAction;
use crate::lab::LabAction;
use crate::lessons::LessonAction;
use crate::race::RaceAction;
use crate::room::RoomAction;
use crate::shell::{Snapshot, StorageArea, Tab};
use crate::stage::StageAction;
use crate::sweep::SweepAction;

pub(crate) enum Action {
    Agent(AgentAction),
    Build(BuildAction),
    Data(DataAction),
    History(HistoryAction),
    Inspect(InspectAction),
    Lab(LabAction),
    Lesson(LessonAction),
    Race(RaceAction),
    Room(RoomAction),
    Stage(StageAction),
    Sweep(SweepAction),
    /// Follows the link in the address bar. When the page has just loaded, what the storage held comes with it.
    OpenLink(Box<Link>, Option<Snapshot>),
    CopyLink(LinkTarget),
    /// Moves between a room's http and https, and takes the user's work along.
    SwitchScheme,
    OpenTab(Tab),
    /// The browser's Back or Forward has led to this view.
    ReturnTo(Tab),
    /// Tells the user how something went, well or badly.
    Notify(Result<String, String>),
    DismissNotice,
    /// Takes back what the notice reports.
    TakeBack,
    /// The agent at this address has sent a message.
    Replied {
        agent: String,
        reply: Box<Reply>,
    },
    /// A blob has reached the agent at this address, or has failed to.
    Uploaded {
        agent: String,
        digest: String,
        outcome: Result<(), String>,
    },
    /// The socket to the agent at this address has closed.
    SocketClosed {
        agent: String,
    },
    /// The studio has answered a question.
    Answered(Question, Result<Answer, String>),
    /// IndexedDB holds these races and sets. It is read when the page has loaded, and after any tab has changed it.
    Listed(Vec<Entry>, Vec<StoredSet>),
    /// The browser has taken what the page last stored there, or with `false` has refused it.
    Stored(StorageArea, bool),
    /// The browser has said what GPU it has.
    WebGpuProbed(WebGpu),
    /// The page is about to close.
    Leave,
}

/// What a copied link leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinkTarget {
    /// The race on the page, or without one the net in the editor.
    Race,
    /// The net in the editor.
    Net,
}

/// What a user's files are meant as. `io` reads them, and makes an action of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    Data,
    Weights,
    Picture,
    /// A race file or a spec.
    Json,
}

impl Action {
    /// Returns whether the user makes a new attempt at something, which outdates the last complaint.
    pub(super) fn is_attempt(&self) -> bool {
        if let Self::Data(action) = self {
            return !action.is_progress();
        }
        matches!(
            self,
            Self::OpenLink(..)
                | Self::CopyLink(_)
                | Self::Build(_)
                | Self::Lesson(_)
                | Self::Race(RaceAction::Export(_))
                | Self::Inspect(InspectAction::Export(..) | InspectAction::PicturePicked)
                | Self::History(HistoryAction::Fetch(..) | HistoryAction::Read(None, ..))
        )
    }

    /// Returns whether the action may change locked parts of the spec, as opening a lesson does.
    pub(super) fn overrides_locks(&self) -> bool {
        matches!(self, Self::OpenLink(..) | Self::Lesson(_) | Self::Room(_) | Self::TakeBack)
    }
}
