//! Runs the two halves of a split, and cues them together.

use std::cell::RefCell;

use anyhow::Result;
use derby_protocol::lab::Experiment;
use derby_protocol::race::LaneLog;
use derby_protocol::split::Split;
use derby_protocol::{Event, Record};
use tokio::sync::watch;

use super::job::{Job, Work};
use super::lane::Lane;
use super::settings::RaceSettings;
use super::signal::until_signal;
use crate::host::library::Library;

/// Returns each half's log, and whether a signal stopped them. `on_event` gets each event with its lane's index, and
/// the split as it then stands.
pub(crate) async fn split(
    experiment: &Experiment,
    lanes: [&Lane; 2],
    settings: &RaceSettings,
    on_event: impl Fn(usize, &Event, &Split),
) -> Result<(Vec<LaneLog>, bool)> {
    let mut experiment = experiment.clone();
    experiment.pair = Some(lanes[0].run.clone());
    let is_one_processor = lanes[0].device.competes_with(&lanes[1].device);
    let library = Library::locate(None);
    let records = RefCell::<[Record; 2]>::default();
    let cues = [(); 2].map(|()| watch::Sender::new(None));
    until_signal(async |stop| {
        let run_half = async |index: usize| {
            // One device may be given twice.
            let lane = Lane { run: format!("{}-{index}", lanes[index].run), ..lanes[index].clone() };
            let job = Job { cues: Some(cues[index].subscribe()), ..Job::new(Work::Experiment(&experiment), &library) };
            let follow = |event: &Event| {
                records.borrow_mut()[index].apply(event.clone());
                let split = Split::of(records.borrow().each_ref(), is_one_processor);
                // First, so that no printing runs beside the devices' work.
                on_event(index, event, &split);
                for (latest, cue) in cues.iter().zip(split.cues(experiment.seconds).into_iter().flatten()) {
                    latest.send_if_modified(|latest| latest.replace(cue) != Some(cue));
                }
                if event.kind.closing_message().is_some() {
                    stop.send_replace(true);
                }
            };
            let mut log = lane.log(job, settings, stop.subscribe(), follow, &drop).await;
            log.shared = is_one_processor;
            log
        };
        <[_; 2]>::from(tokio::join!(run_half(0), run_half(1))).into()
    })
    .await
}
