//! Which lane of an earlier race is which of today's, and how its speed and its host have changed.

use std::collections::BTreeSet;

use derby_protocol::Spread;

use crate::facts;
use crate::figures::{self, PointFigure};
use crate::lane::Lane;

/// A load average that has moved by so much is worth a row.
const LOAD_CHANGE: f64 = 1.0;

/// Returns, for each lane, the earlier one that it is compared with. The likest pairs are made first.
pub(crate) fn pair<'a>(lanes: &[Lane], earlier: &'a [Lane]) -> Vec<Option<&'a Lane>> {
    let candidates = (0..lanes.len()).flat_map(|now| (0..earlier.len()).map(move |then| (now, then)));
    let mut candidates: Vec<_> =
        candidates.filter_map(|(now, then)| Some((likeness(&lanes[now], &earlier[then])?, now, then))).collect();
    candidates.sort_by_key(|&(likeness, ..)| std::cmp::Reverse(likeness));
    let mut pairs = vec![None; lanes.len()];
    for (_, now, then) in candidates {
        if pairs[now].is_none() && !pairs.contains(&Some(then)) {
            pairs[now] = Some(then);
        }
    }
    pairs.into_iter().map(|then| then.map(|then| &earlier[then])).collect()
}

/// Two lanes can be one if they have one name, or one device of one machine.
fn likeness(now: &Lane, then: &Lane) -> Option<[bool; 4]> {
    let place = |lane: &Lane| {
        let device = lane.device().filter(|device| !device.host.is_empty())?;
        Some([&device.host, &device.engine, device.id.rsplit('/').next()?].map(str::to_owned))
    };
    let is_same_place = place(now).is_some() && place(now) == place(then);
    let is_same_name = now.name() == then.name();
    (is_same_place || is_same_name)
        .then(|| [Change::of(now, then).is_some(), now.work() == then.work(), is_same_place, is_same_name])
}

/// A speed then and now.
pub(crate) struct Change {
    /// The experiment's figure, with the largest size that both have. A run's speed has none.
    pub point: Option<(&'static PointFigure, usize)>,
    pub then: Spread,
    pub now: Spread,
}

impl Change {
    /// Returns `None` unless both lanes have one kind of speed.
    pub(crate) fn of(now: &Lane, then: &Lane) -> Option<Self> {
        if let Some((now, then)) = now.spread(&figures::SPEED).zip(then.spread(&figures::SPEED)) {
            return Some(Self { point: None, then, now });
        }
        let all: &'static [PointFigure] = &figures::OF_POINTS;
        all.iter().find_map(|figure| {
            let earlier = then.points(figure);
            let mut sizes = now.points(figure).into_iter().rev();
            sizes.find_map(|(size, now)| Some(Self { point: Some((figure, size)), then: *earlier.get(&size)?, now }))
        })
    }

    /// Returns how much faster it has become, in percent.
    pub(crate) fn percent(&self) -> f64 {
        100.0 * (self.now.median / self.then.median - 1.0)
    }

    /// Returns `faster` or `slower`, if the change is beyond the noise.
    pub(crate) fn direction(&self) -> Option<&'static str> {
        match () {
            () if self.then.is_below(&self.now) => Some("faster"),
            () if self.now.is_below(&self.then) => Some("slower"),
            () => None,
        }
    }
}

/// Returns the name, the earlier value and today's of each fact that differs, if both lanes recorded their hosts.
pub(crate) fn host_changes(now: &Lane, then: &Lane) -> Vec<[String; 3]> {
    if now.hosts.is_empty() || then.hosts.is_empty() {
        return Vec::new();
    }
    let [before, after] = [then, now].map(|lane| {
        let mut facts = facts::of(&lane.hosts);
        facts.extend(lane.device().map(|device| ("Engine".into(), format!("{}, {}", device.engine, device.detail))));
        facts
    });
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let differing = names.into_iter().filter(|&name| before.get(name) != after.get(name)).map(|name| {
        let [then, now] = [&before, &after].map(|facts| facts.get(name).map_or("not recorded", String::as_str));
        [name, then, now].map(str::to_owned)
    });
    let loads = facts::load(&then.hosts).zip(facts::load(&now.hosts));
    let load = loads.filter(|(then, now)| (now.median - then.median).abs() >= LOAD_CHANGE);
    let load = load.map(|(then, now)| ["Load".into(), format!("{:.1}", then.median), format!("{:.1}", now.median)]);
    differing.chain(load).collect()
}
