//! The page around the features. Through it a reducer asks for effects, shows a notice or opens a tab.

mod effect;
mod loadable;
mod locks;
mod notice;
mod sets;
mod state;
mod storage;
mod tab;

pub(crate) use effect::{Attachment, BrowserEngine, Effect, Purpose, ReportOrder, Reported};
pub(crate) use loadable::Loadable;
pub(crate) use locks::Locks;
pub(crate) use notice::Undo;
pub(crate) use sets::{Collecting, Origin};
pub(crate) use state::Shell;
pub(crate) use storage::{ObjectStore, Snapshot, StorageArea, StorageKey};
pub(crate) use tab::Tab;
