//! Experiments in the browser's local storage. Each topic has its own key, so tabs do not overwrite each other's.

use derby_protocol::EventKind;
use derby_protocol::lab::Experiment;
use derby_protocol::race::LaneLog;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::state::LabState;
use crate::build::draft;
use crate::race::{Lane, Launch, REPLAYED, Race};
use crate::shell::{Effect, StorageKey};

#[derive(Serialize, Deserialize)]
struct StoredExperiment {
    experiment: Experiment,
    /// The net that was in the editor, which only the batch size's experiment measures.
    spec: Value,
    /// Each lane's log, with the number that picks its colour.
    lanes: Vec<(usize, LaneLog)>,
}

/// Takes up the stored experiments. A lane that was still measuring stays as far as it got.
pub(crate) fn restore(stored: &[String]) -> LabState {
    LabState { experiments: stored.iter().filter_map(|json| read(json)).collect(), ..LabState::default() }
}

fn read(json: &str) -> Option<Race> {
    let stored: StoredExperiment = serde_json::from_str(json).ok()?;
    let lanes = stored.lanes.into_iter().map(|(index, log)| {
        let mut lane = Lane::new(log.lane, index, String::new(), None);
        lane.launch = Launch::Accepted;
        lane.shared = log.shared;
        log.events.into_iter().for_each(|event| lane.append(event.kind));
        lane.close(EventKind::cancelled("The page was closed before this lane was through."));
        lane
    });
    let mut race = Race::new(REPLAYED, draft::plan_of(&stored.spec)?, lanes.collect());
    race.experiment = Some(stored.experiment);
    Some(race)
}

/// Stores the newest experiment whenever it has gained a measurement or a lane has ended.
///
/// One without a measurement leaves the earlier results of its topic in the storage.
pub(crate) fn store_news(lab: &mut LabState, effects: &mut Vec<Effect>) {
    let Some(race) = lab.experiments.first().filter(|race| race.number != REPLAYED) else { return };
    let Some(experiment) = &race.experiment else { return };
    let measurements: usize = race.lanes.iter().map(|lane| lane.record.measurements.len()).sum();
    let progress = [race.number, measurements, race.lanes.iter().filter(|lane| lane.has_ended()).count()];
    if measurements == 0 || lab.stored.replace(progress) == Some(progress) {
        return;
    }
    let stored = StoredExperiment {
        experiment: experiment.clone(),
        spec: race.plan.spec().to_value(),
        lanes: race.lanes.iter().map(|lane| lane.index).zip(race.file().lanes).collect(),
    };
    effects.push(Effect::StoreText(
        StorageKey::Lab(experiment.topic),
        serde_json::to_string(&stored).into_iter().collect(),
    ));
}
