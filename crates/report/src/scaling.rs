//! What more devices of one kind have gained over a single one.

use derby_protocol::{Precision, Spread};
use serde_json::Value;

use crate::figures;
use crate::lane::Lane;

/// What stays the same as devices are added.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fixed {
    GlobalBatch,
    BatchPerDevice,
}

/// Compares a lane of several devices with that of one.
pub(crate) struct Scaled {
    pub fixed: Fixed,
    /// The positions of the two lanes.
    pub single: usize,
    pub lane: usize,
    pub devices: usize,
    /// The single device's median time over each of this lane's times.
    pub speed_up: Spread,
}

impl Scaled {
    /// Returns the speed-up for each device, which is 1 if none is wasted.
    pub(crate) fn efficiency(&self) -> Spread {
        let each = |speed_up: f64| speed_up / self.devices as f64;
        let Spread { median, least, most, count } = self.speed_up;
        Spread { median: each(median), least: each(least), most: each(most), count }
    }
}

/// Finds each lane of several devices for which the race also has a single one of them.
pub(crate) fn find(lanes: &[Lane]) -> Vec<Scaled> {
    let scaled = |(lane, many): (usize, &Lane)| {
        let mut singles = lanes.iter().enumerate().filter(|(_, one)| one.devices() == 1 && kind(one) == kind(many));
        singles.find_map(|(single, one)| {
            let fixed = fixed(one, many)?;
            let (base, Spread { median, least, most, count }) = (speed(one)?.median, speed(many)?);
            let speed_up = Spread { median: median / base, least: least / base, most: most / base, count };
            Some(Scaled { fixed, single, lane, devices: many.devices(), speed_up })
        })
    };
    let mut found: Vec<_> =
        lanes.iter().enumerate().filter(|(_, lane)| lane.devices() > 1).filter_map(scaled).collect();
    found.sort_by_key(|scaled| (scaled.fixed, scaled.single, scaled.devices));
    found
}

/// Returns a lane's batch, of all its devices together.
pub(crate) fn batch_size(lane: &Lane) -> Option<u64> {
    match lane.has_trained() {
        true => lane.spec()?["batch_size"].as_u64(),
        false => Some(*lane.points(&figures::BATCH_SPEED).first_key_value()?.0 as u64),
    }
}

/// Returns the machine of a lane's first device, and that device's kind, precision and name.
fn kind(lane: &Lane) -> Option<[&str; 4]> {
    let device = lane.device()?;
    let (id, precision) = Precision::split(&device.id);
    Some([&device.host, id.rsplit('/').next()?.split(':').next()?, precision.name(), &device.name])
}

/// Returns `None` if the two lanes' work differs by more than the devices explain.
fn fixed(one: &Lane, many: &Lane) -> Option<Fixed> {
    let apart_from_batch = |lane: &Lane| {
        let mut spec = lane.spec().and_then(Value::as_object).cloned().unwrap_or_default();
        spec.remove("batch_size");
        (spec, lane.started().map(|started| (started.parameters, started.data_digest.clone())))
    };
    let (alone, together) = (batch_size(one)?, batch_size(many)?);
    match () {
        () if apart_from_batch(one) != apart_from_batch(many) => None,
        () if together == alone => Some(Fixed::GlobalBatch),
        () => (alone.checked_mul(many.devices() as u64) == Some(together)).then_some(Fixed::BatchPerDevice),
    }
}

/// Returns the runs a second of a lane that trained, or the images a second of one that timed a single batch size.
fn speed(lane: &Lane) -> Option<Spread> {
    if lane.has_trained() {
        let Spread { median, least, most, count } = lane.spread(&figures::SECONDS)?;
        return Some(Spread { median: median.recip(), least: most.recip(), most: least.recip(), count });
    }
    let mut points = lane.points(&figures::BATCH_SPEED).into_values();
    points.next().filter(|speed| speed.median > 0.0 && points.next().is_none())
}
