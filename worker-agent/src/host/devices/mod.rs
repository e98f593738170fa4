//! What can train on this machine, and which of it a command means.

mod choice;
mod describe;
pub(crate) mod gpu;
mod kind;
mod offer;
mod survey;

pub(crate) use self::choice::{Choice, choose};
pub(crate) use self::describe::describe;
pub(crate) use self::kind::{DeviceKind, EngineKind};
pub(crate) use self::offer::{all, each_at, find, group_id, offered};
pub(crate) use self::survey::{Finding, ProbeSettings, survey};
