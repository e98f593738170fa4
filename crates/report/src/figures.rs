//! The figures that a run or an experiment has.

use derby_protocol::Record;
use derby_protocol::lab::Measured;

/// A figure of a whole run.
pub(crate) struct RunFigure {
    /// Its name in a CSV file.
    pub key: &'static str,
    pub of: fn(&Record) -> Option<f64>,
}

pub(crate) const SECONDS: RunFigure =
    RunFigure { key: "seconds", of: |run| Some(run.seconds()).filter(|&time| time > 0.0) };
pub(crate) const SPEED: RunFigure = RunFigure { key: "images_per_second", of: Record::images_per_second };
pub(crate) const SET_UP: RunFigure =
    RunFigure { key: "setup_seconds", of: |run| Some(run.started.as_ref()?.setup_seconds) };
pub(crate) const TO_TARGET: RunFigure = RunFigure { key: "target_seconds", of: Record::time_to_target };
pub(crate) const ACCURACY: RunFigure = RunFigure { key: "accuracy", of: Record::accuracy };
pub(crate) const ENERGY: RunFigure = RunFigure { key: "joules", of: Record::joules };
pub(crate) const COMMUNICATION: RunFigure =
    RunFigure { key: "communication_seconds", of: Record::communication_seconds };

pub(crate) const OF_RUNS: [RunFigure; 7] = [SECONDS, SPEED, SET_UP, TO_TARGET, ACCURACY, ENERGY, COMMUNICATION];

/// A figure that an experiment measures at each size. More is always better.
pub(crate) struct PointFigure {
    /// Its name in a CSV file.
    pub key: &'static str,
    pub heading: &'static str,
    pub size: Size,
    pub of: fn(&Measured) -> Option<f64>,
}

/// What an experiment's sizes count.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Size {
    Side,
    Bytes,
    Batch,
}

pub(crate) const BATCH_SPEED: PointFigure = PointFigure {
    key: "images_per_second",
    heading: "Images/s",
    size: Size::Batch,
    of: |point| point.images_per_second,
};

pub(crate) const OF_POINTS: [PointFigure; 5] = [
    BATCH_SPEED,
    PointFigure { key: "gflops", heading: "GFLOP/s", size: Size::Side, of: |point| point.gflops },
    PointFigure {
        key: "gflops_with_copies",
        heading: "GFLOP/s with the copies",
        size: Size::Side,
        of: |point| point.gflops_with_copies,
    },
    PointFigure {
        key: "send_gigabytes_per_second",
        heading: "GB/s to the device",
        size: Size::Bytes,
        of: |point| Some(point.size as f64 / point.send_seconds? / 1e9),
    },
    PointFigure {
        key: "fetch_gigabytes_per_second",
        heading: "GB/s back",
        size: Size::Bytes,
        of: |point| Some(point.size as f64 / point.fetch_seconds? / 1e9),
    },
];
