//! The groups of flags that several commands share.
//!
//! clap would show a group's doc comment in the help, so only the fields have one.

mod agents;
mod changes;
mod checkpoint;
mod data;
mod devices;
mod duration;
mod machine;
mod model;
mod tensorboard;

pub(super) use self::agents::AgentFlags;
pub(super) use self::changes::ChangeFlags;
pub(super) use self::checkpoint::CheckpointFlags;
pub(super) use self::data::{ImportFlags, InputFlags};
pub(super) use self::devices::{DeviceFlags, ProbeFlags};
pub(super) use self::duration::duration;
pub(super) use self::machine::{NameFlag, StateFlags};
pub(super) use self::model::ModelFlags;
pub(super) use self::tensorboard::TensorBoardFlags;
