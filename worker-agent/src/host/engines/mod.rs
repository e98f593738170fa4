//! Opens the engine behind each of this machine's devices, for a run or for the device lab.

mod energy;
pub(crate) mod lab;
mod native;
mod setup;
mod usage;

pub(crate) use self::energy::EnergyMeter;
pub(crate) use self::native::NativeEngine;
pub(crate) use self::setup::{Launched, Setup, rank_device};
