//! Carries out runs on this machine, each in a child process, for the agent, for a node, and for `race` and `train`.

mod background;
mod checkpoints;
pub(crate) mod child;
mod control;
mod foreground;
pub(crate) mod in_process;
mod job;
mod report;
mod reporter;
mod supervisor;
mod turns;
mod watchdog;

pub(crate) use self::background::{RunOptions, Runner, SUSPEND_WITHIN};
pub(crate) use self::foreground::{Checkpoints, ForegroundRun};
pub(crate) use self::report::{Interruption, Report, confusion_digest};
pub(crate) use self::reporter::REPORT_BYTES;
pub(crate) use self::turns::Turns;
