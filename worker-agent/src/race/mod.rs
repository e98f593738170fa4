//! `digit-derby race` and `merge`: a table and a race file, from lanes that run now or from logs.

mod lanes;
mod logs;
mod results;
mod sharing;

use std::time::Instant;

use anyhow::Result;
use derby_protocol::race::{LaneLog, RaceFile};
use derby_protocol::{Event, EventKind};
use futures_util::future::join_all;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tokio::sync::watch;

use self::lanes::Lane;
use self::results::Output;
pub(crate) use self::results::table;
use self::sharing::Activity;
use crate::cli::{MergeOptions, RaceOptions};
use crate::exit::Exit;
use crate::input::Inputs;
use crate::runner::Turns;

pub(crate) async fn race(options: RaceOptions) -> Result<Exit> {
    let inputs = Inputs::read(&options.input)?;
    let output = Output::new(&options.output)?;
    let lanes = lanes::resolve(&options).await?;
    if lanes.iter().any(Lane::is_here) {
        inputs.check_blobs()?;
    }
    let Inputs { plan, library, given } = inputs;
    // The lanes are other processes, which find the blobs there.
    given.into_iter().try_for_each(|(_, bytes)| library.store(&bytes))?;
    let (signal, stop) = (crate::platform::stop_signal()?, watch::Sender::new(false));
    let turns = Turns::default();
    let (bars, style) =
        (MultiProgress::new(), ProgressStyle::with_template("{prefix:20} {wide_bar} {pos}/{len} {msg:12}")?);

    let began = Instant::now();
    let run = async |lane: &Lane| {
        let bar = bars
            .add(ProgressBar::new(plan.total_steps() as u64).with_style(style.clone()).with_prefix(lane.name.clone()));
        let _turn = if options.all_at_once { None } else { Some(turns.wait_for(&lane.device).await) };
        let mut events = Vec::new();
        let mut activity = Activity::default();
        let emit = |kind: EventKind| {
            activity.observe(&kind, began.elapsed().as_secs_f64());
            match &kind {
                EventKind::Queued(queued) => bar.set_message(format!("queued: {}", queued.position)),
                EventKind::Started(_) => bar.set_message(""),
                EventKind::Progress(progress) => bar.inc(progress.losses.len() as u64),
                _ => {}
            }
            let event = Event::new(events.len(), kind);
            // The race file is still worth finishing after standard output has gone.
            let _ = bars.suspend(|| output.event(&lane.name, &event));
            events.push(event);
        };
        lane.run(&plan, &library, &options, stop.subscribe(), emit).await;
        bar.finish_and_clear();
        (activity, events)
    };
    let mut racing = std::pin::pin!(join_all(lanes.iter().map(run)));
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
        let shared = options.all_at_once && rivals.any(|(_, rival)| activity.was_disturbed_by(rival));
        LaneLog::new(&lane.name, shared, events)
    });
    let race = RaceFile::new(logs.collect());
    output.finish(&race)?;
    Ok(if *stop.borrow() { Exit::Interrupted } else { worst_exit(&race) })
}

pub(crate) fn merge(options: &MergeOptions) -> Result<Exit> {
    let output = Output::new(&options.output)?;
    let race = logs::read(&options.logs, output.path())?;
    let printed =
        race.lanes.iter().try_for_each(|lane| lane.events.iter().try_for_each(|event| output.event(&lane.lane, event)));
    // The race file is still worth writing after standard output has gone.
    output.finish(&race)?;
    printed?;
    Ok(Exit::Finished)
}

/// A lane that someone else cancelled counts as failed.
fn worst_exit(race: &RaceFile) -> Exit {
    let exits: Vec<_> =
        race.lanes.iter().filter_map(|lane| lane.events.last()).map(|event| Exit::of_run(&event.kind)).collect();
    match () {
        () if exits.iter().any(|exit| matches!(exit, Exit::Failed | Exit::Interrupted)) => Exit::Failed,
        () if exits.contains(&Exit::Diverged) => Exit::Diverged,
        () => Exit::Finished,
    }
}
