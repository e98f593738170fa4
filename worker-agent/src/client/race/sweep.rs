//! Spreads many runs over some lanes. Whichever lane is free takes the next.

use std::cell::RefCell;
use std::collections::VecDeque;

use anyhow::Result;
use derby_protocol::race::LaneLog;
use derby_protocol::wire::Transfer;
use derby_protocol::{Event, EventKind};
use derby_spec::Plan;
use futures_util::future::join_all;

use super::job::{Job, Work};
use super::lane::Lane;
use super::settings::RaceSettings;
use super::signal::until_signal;
use crate::host::library::Library;
use crate::host::runner::Turns;

/// One of a sweep's runs, once it is over.
pub(crate) struct SweptRun {
    /// The index of the lane that had it.
    pub lane: usize,
    pub log: LaneLog,
}

/// Returns the run of each plan, unless it never got a lane, and whether a signal stopped the sweep.
///
/// `on_event` gets the indices of the lane and the plan. A lane whose agent or node is lost takes no more runs, and
/// its run starts again on another.
pub(crate) async fn sweep(
    plans: &[Plan],
    library: &Library,
    lanes: &[Lane],
    settings: &RaceSettings,
    on_event: impl Fn(usize, usize, &Event),
    on_transfer: impl Fn(usize, Transfer),
) -> Result<(Vec<Option<SweptRun>>, bool)> {
    let waiting = RefCell::new((0..plans.len()).collect::<VecDeque<_>>());
    let runs = RefCell::new(plans.iter().map(|_| None).collect::<Vec<_>>());
    let turns = Turns::default();
    let ((), is_interrupted) = until_signal(async |stop| {
        // This returns the lane's index, unless the lane is lost.
        let work_through = async |index: usize| loop {
            let lane = &lanes[index];
            let _turn = if settings.all_at_once { None } else { Some(turns.wait_for(&lane.device).await) };
            let next = if *stop.borrow() { None } else { waiting.borrow_mut().pop_front() };
            let Some(plan) = next else { return Some(index) };
            let own = Lane { run: format!("{}-{plan}", lane.run), ..lane.clone() };
            let job = Job::new(Work::Training(&plans[plan]), library);
            let show = |event: &Event| on_event(index, plan, event);
            let mut log =
                own.log(job, settings, stop.subscribe(), show, &|transfer| on_transfer(index, transfer)).await;
            log.shared = settings.all_at_once && lanes.iter().any(|other| lane.would_share_with(other));
            let has_failed = log.events.last().is_some_and(|last| matches!(last.kind, EventKind::Failed(_)));
            runs.borrow_mut()[plan] = Some(SweptRun { lane: index, log });
            if has_failed && !lane.is_reachable().await {
                waiting.borrow_mut().push_front(plan);
                return None;
            }
        };
        let mut present: Vec<_> = (0..lanes.len()).filter(|&index| lanes[index].absence.is_none()).collect();
        // A run can come back after the other lanes have found nothing more to do.
        while !(present.is_empty() || waiting.borrow().is_empty() || *stop.borrow()) {
            present = join_all(present.into_iter().map(&work_through)).await.into_iter().flatten().collect();
        }
    })
    .await?;
    Ok((runs.into_inner(), is_interrupted))
}
