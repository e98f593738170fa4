//! Runs all of a race's lanes to their ends.

use std::time::Instant;

use anyhow::Result;
use derby_protocol::race::{LaneLog, RaceFile};
use derby_protocol::wire::Transfer;
use derby_protocol::{Event, EventKind};
use futures_util::future::join_all;
use tokio::sync::watch;

use super::lane::Lane;
use super::settings::RaceSettings;
use super::sharing::Activity;
use crate::host::inputs::Inputs;
use crate::host::platform;
use crate::host::runner::Turns;

/// How a race ended.
pub(crate) struct RaceOutcome {
    pub race: RaceFile,
    /// Whether a signal stopped it.
    pub is_interrupted: bool,
}

/// Runs the lanes until all have ended, or a signal stops them. `on_event` gets each event with its lane's index,
/// and `on_transfer` the progress of the lane's blobs.
pub(crate) async fn run(
    inputs: Inputs,
    lanes: &[Lane],
    settings: &RaceSettings,
    on_event: impl Fn(usize, &Event),
    on_transfer: impl Fn(usize, Transfer),
) -> Result<RaceOutcome> {
    let (plan, library) = inputs.into_library()?;
    let signal = platform::stop_signal()?;
    let stop = watch::Sender::new(false);
    let turns = Turns::default();
    let began = Instant::now();
    let run_lane = async |(index, lane): (usize, &Lane)| {
        let _turn = if settings.all_at_once { None } else { Some(turns.wait_for(&lane.device).await) };
        let mut events = Vec::new();
        let mut activity = Activity::default();
        let emit = |kind: EventKind| {
            activity.observe(&kind, began.elapsed().as_secs_f64());
            let event = Event::new(events.len(), kind);
            on_event(index, &event);
            events.push(event);
        };
        lane.run(&plan, &library, settings, stop.subscribe(), emit, &|transfer| on_transfer(index, transfer)).await;
        (activity, events)
    };
    let mut racing = std::pin::pin!(async {
        let mut outcomes = Vec::new();
        for round in lanes.chunk_by(|a, b| a.round == b.round).take_while(|_| !*stop.borrow()) {
            outcomes.extend(join_all((outcomes.len()..).zip(round).map(run_lane)).await);
        }
        outcomes
    });
    let outcomes = tokio::select! {
        outcomes = &mut racing => outcomes,
        () = signal => {
            stop.send_replace(true);
            racing.await
        }
    };
    let (activities, events): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
    let logs = lanes.iter().zip(&activities).zip(events).map(|((lane, activity), events)| {
        let mut rivals = lanes.iter().zip(&activities).filter(|(other, _)| lane.would_share_with(other));
        let shared = settings.all_at_once && rivals.any(|(_, rival)| activity.was_disturbed_by(rival));
        LaneLog::new(&lane.name, shared, events)
    });
    Ok(RaceOutcome { race: RaceFile::new(logs.collect()), is_interrupted: *stop.borrow() })
}
