//! The moments of a run that the screen can go to.

use crate::race::{Lane, Race};

/// The moments in which the other lanes finish, after the watched one has.
const AFTER_THE_FINISH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Moment<'a> {
    pub step: usize,
    /// The time on the race clock.
    pub seconds: f64,
    /// The digest of the weights, or `None` for those that the spec's seed gives.
    pub weights: Option<&'a str>,
}

/// Which moment the screen shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Playhead {
    /// The one at this index, and then each next one at a pace that a person can follow.
    Playing(usize),
    /// The one at this index, which the user has chosen.
    Held(usize),
    /// The newest, whichever that is.
    #[default]
    Latest,
}

impl Playhead {
    pub(super) fn index(self, moments: usize) -> usize {
        let last = moments.saturating_sub(1);
        match self {
            Self::Playing(index) | Self::Held(index) => index.min(last),
            Self::Latest => last,
        }
    }
}

/// Lists a lane's start, its snapshots and its end, and then the time that slower lanes still needed.
pub(super) fn moments<'a>(race: &'a Race, lane: &'a Lane) -> Vec<Moment<'a>> {
    let mut moments = vec![Moment { step: 0, seconds: 0.0, weights: race.plan.spec().init() }];
    moments.extend(lane.snapshots().iter().filter(|snapshot| snapshot.step > 0).map(|snapshot| Moment {
        step: snapshot.step,
        seconds: snapshot.seconds(),
        weights: Some(&snapshot.digest),
    }));
    let Some(weights) = lane.record.closing.as_ref().and_then(|closing| closing.weights()) else { return moments };
    let end = Moment { step: lane.record.steps(), seconds: lane.record.seconds(), weights: Some(weights) };
    moments.retain(|moment| moment.step < end.step);
    moments.push(end);
    let longest = race.lanes.iter().map(|lane| lane.record.seconds()).fold(0.0, f64::max);
    if !race.is_live() && longest > end.seconds {
        let later = |share: f64| Moment { seconds: longest - (longest - end.seconds) * (1.0 - share), ..end };
        moments.extend((1..=AFTER_THE_FINISH).map(|index| later(index as f64 / AFTER_THE_FINISH as f64)));
    }
    moments
}
