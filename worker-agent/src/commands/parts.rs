//! Joins the logs of a run that went on from checkpoints, which has one part for each process, into one lane.

use std::collections::HashMap;

use derby_protocol::event::{Restored, Started};
use derby_protocol::race::LaneLog;
use derby_protocol::{Event, EventKind};

/// Returns the lanes with each run's parts joined, in the place and under the name of its first.
///
/// A checkpoint can be resumed more than once. Each way that finished is then a lane, or else the one that got furthest.
pub(super) fn join(lanes: Vec<LaneLog>) -> Vec<LaneLog> {
    let places = || (0..lanes.len()).rev();
    // A lane that was joined before stands for its earlier parts too, unless their own logs are here.
    let earlier = places().flat_map(|at| earlier_names(&lanes[at]).map(move |name| (name, at)));
    let by_name: HashMap<_, _> = earlier.chain(places().filter_map(|at| Some((name(&lanes[at])?, at)))).collect();
    let parent = |&at: &usize| {
        let restored = restored(&lanes[at])?;
        let parent = *by_name.get(restored.after.as_deref()?).filter(|&&parent| parent != at)?;
        // A log that is cut short cannot fill the gap.
        (steps(&lanes[parent]) >= restored.step).then_some(parent)
    };
    // Each lane's parts, from itself back to the first. Logs that were edited can name each other in a circle.
    let chains: Vec<Vec<_>> =
        (0..lanes.len()).map(|at| std::iter::successors(Some(at), parent).take(lanes.len()).collect()).collect();
    let first =
        |at: usize| chains[at].last().map_or(at, |&first| name(&lanes[first]).map_or(first, |name| by_name[name]));
    let adds_nothing = |at: usize| {
        let is_at_end = restored(&lanes[at]).is_some_and(|restored| restored.step == steps(&lanes[at]));
        parent(&at).is_some_and(|parent| has_finished(&lanes[parent]) && is_at_end)
    };
    let mut joined = Vec::new();
    for run in (0..lanes.len()).filter(|&at| name(&lanes[at]).is_some() || restored(&lanes[at]).is_some()) {
        let parts = || (0..lanes.len()).filter(|&at| first(at) == run && !adds_nothing(at));
        let mut ends: Vec<_> = parts().filter(|&at| has_finished(&lanes[at])).collect();
        if ends.is_empty() {
            ends.extend(parts().max_by_key(|&at| (steps(&lanes[at]), chains[at].len())));
        }
        joined.extend(ends.into_iter().map(|end| (run, splice(chains[end].iter().rev().map(|&at| &lanes[at])))));
    }
    let whole = lanes.into_iter().enumerate().filter(|(_, lane)| name(lane).is_none() && restored(lane).is_none());
    joined.extend(whole);
    joined.sort_by_key(|&(place, _)| place);
    joined.into_iter().map(|(_, lane)| lane).collect()
}

/// Drops from one log's runs those that ended before they started, if a part of a run with checkpoints follows.
pub(super) fn drop_false_starts(lanes: &mut Vec<LaneLog>) {
    let last_part = lanes.iter().rposition(|lane| name(lane).is_some()).unwrap_or_default();
    let mut places = 0..;
    lanes.retain(|lane| places.next() >= Some(last_part) || started(lane).is_some());
}

/// Makes one stream of a run's parts. What a part did after its last checkpoint was done again, and is left out.
fn splice<'a>(mut parts: impl Iterator<Item = &'a LaneLog>) -> LaneLog {
    let mut lane = parts.next().cloned().unwrap_or_else(|| LaneLog::new("", false, Vec::new()));
    for (part, restored) in parts.filter_map(|part| Some((part, restored(part)?))) {
        let is_after = |event: &Event| match &event.kind {
            EventKind::Progress(progress) => progress.first_step >= restored.step,
            EventKind::Evaluated(evaluated) => evaluated.step > restored.evaluated_step,
            EventKind::Restored(earlier) => earlier.step >= restored.step && earlier.after == restored.after,
            EventKind::Slept(_) => !restored.slept,
            other => other.is_closing(),
        };
        lane.events.truncate(lane.events.iter().position(is_after).unwrap_or(lane.events.len()));
        let is_new = |event: &&Event| match &event.kind {
            EventKind::Started(_) => false,
            EventKind::Evaluated(evaluated) => evaluated.step > restored.evaluated_step,
            _ => true,
        };
        lane.events.extend(part.events.iter().filter(is_new).cloned());
        // A later log can then be joined to this lane's race file.
        if let Some(EventKind::Started(started)) = lane.events.first_mut().map(|event| &mut event.kind) {
            started.part = name(part).map(str::to_owned);
        }
    }
    lane.events.iter_mut().enumerate().for_each(|(seq, event)| event.seq = seq);
    lane
}

fn started(lane: &LaneLog) -> Option<&Started> {
    lane.events
        .iter()
        .find_map(|event| if let EventKind::Started(started) = &event.kind { Some(started) } else { None })
}

fn name(lane: &LaneLog) -> Option<&str> {
    started(lane)?.part.as_deref()
}

fn earlier_names(lane: &LaneLog) -> impl Iterator<Item = &str> {
    let later_events = lane.events.iter().skip(2);
    later_events.filter_map(|event| {
        if let EventKind::Restored(restored) = &event.kind { restored.after.as_deref() } else { None }
    })
}

/// Returns where a part goes on from, unless it is its run's first.
fn restored(lane: &LaneLog) -> Option<&Restored> {
    match &lane.events.get(1)?.kind {
        EventKind::Restored(restored) => Some(restored),
        _ => None,
    }
}

fn steps(lane: &LaneLog) -> usize {
    let reached = |event: &Event| match &event.kind {
        EventKind::Progress(progress) => Some(progress.first_step.saturating_add(progress.losses.len())),
        EventKind::Restored(restored) => Some(restored.step),
        _ => None,
    };
    lane.events.iter().rev().find_map(reached).unwrap_or_default()
}

fn has_finished(lane: &LaneLog) -> bool {
    lane.events.last().is_some_and(|event| matches!(event.kind, EventKind::Finished(_)))
}
