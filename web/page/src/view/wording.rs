//! What the page says about how things stand. Each sentence comes from the thing that it describes.

use derby_protocol::EventKind;
use derby_protocol::lab::Topic;
use derby_protocol::wire::RunSummary;
use derby_spec::Plan;

use super::format;
use crate::model::agent::Contact;
use crate::model::lane::Lane;
use crate::model::race::Race;
use crate::model::sets;
use crate::model::state::State;

/// The sentence beside Start.
pub(crate) fn status(state: &State) -> String {
    match &state.race {
        Some(race) if race.is_live() => match state.history.sweep.len() {
            0 => under_way(race),
            left => format!(
                "{}: {} The {} has {} to go.",
                race.name,
                under_way(race),
                if state.study.is_running { "lesson" } else { "sweep" },
                format::counted(left, "more race")
            ),
        },
        _ if state.is_racing() => "The device lab is measuring. Its figures are under Lab.".into(),
        _ if !state.hardware.is_known() => "Looking for devices…".into(),
        _ if state.choice.plan.is_err() => "The spec cannot run. Mend it under Build, or choose a preset.".into(),
        _ if !state.can_start() => "Tick at least one lane.".into(),
        Some(race) if ends_lesson(state, race) => {
            format!("The lesson's runs are over. The last was {}. {}", race.name, outcome(state, race))
        }
        Some(race) => outcome(state, race),
        None => "Each lane below will train the same network. Which is fastest?".into(),
    }
}

fn ends_lesson(state: &State, race: &Race) -> bool {
    let runs = state.study.lesson.as_ref().filter(|_| state.study.check.is_some()).map(|lesson| &lesson.runs[..]);
    matches!(runs, Some([_, .., (name, _)]) if *name == race.name)
}

fn under_way(race: &Race) -> String {
    let named = |states: &[&str]| {
        let lanes = race.lanes.iter().filter(|lane| states.contains(&lane.state()));
        lanes.map(|lane| lane.name.clone()).reduce(|all, name| format!("{all}, {name}"))
    };
    let working = named(&["starting", "running"]);
    match &race.replay {
        Some(replay) => format!("A replay of {}, at {:.1}× its real speed.", race.name, replay.speed),
        None if race.stopping => "Stopping…".into(),
        None if race.download.is_some() => "Downloading the images and engines…".into(),
        None if race.is_paused || race.looks_paused() && working.is_none() => "Paused, with the clocks stopped.".into(),
        None => {
            let parts = [
                working.map(|lanes| format!("Racing on {lanes}.")),
                named(&["paused"]).map(|lanes| format!("Paused on {lanes}.")),
                named(&["queued"]).map(|lanes| format!("Waiting in the queue for {lanes}.")),
                named(&["waiting"]).map(|_| "Lanes on one processor take turns.".into()),
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
        }
    }
}

fn outcome(state: &State, race: &Race) -> String {
    let finished: Vec<_> = race.lanes.iter().filter(|lane| lane.state() == "finished").collect();
    let mut open = race.lanes.iter().filter(|lane| !lane.has_ended());
    match (race.ranking().as_slice(), finished.as_slice()) {
        ([first, second, ..], _) => format!(
            "{} won in {}, {:.1}× as fast as {}{}.",
            first.name,
            format::seconds(first.record.seconds()),
            second.record.seconds() / first.record.seconds().max(f64::EPSILON),
            second.name,
            if first.shared || second.shared { ", on a shared processor" } else { "" }
        ),
        _ if !race.has_ended() => match open.any(|lane| matches!(contact(state, lane), Some(Contact::Failed(_)))) {
            true => "Waiting for an agent that is out of reach.".into(),
            false => "A lane has no connection to its agent. The table says why.".into(),
        },
        _ if race.stopping => "Stopped.".into(),
        _ if race.lanes.iter().all(|lane| lane.state() == "diverged") => {
            "It diverged: its loss grew without bound.".into()
        }
        (_, []) => "No lane finished. The table says why.".into(),
        (_, [only]) if race.lanes.len() == 1 => {
            format!("Finished: {} took {}.", only.name, format::seconds(only.record.seconds()))
        }
        _ if finished.len() == race.lanes.len() => "Finished.".into(),
        _ => "Not every lane finished. The table says why.".into(),
    }
}

/// `None` if the page has forgotten the lane's agent.
fn contact<'a>(state: &'a State, lane: &Lane) -> Option<&'a Contact> {
    Some(&state.hardware.agent(lane.agent()?)?.contact)
}

/// What the race on the page trains, and what Start would, if that is something else.
pub(crate) fn work(state: &State) -> Vec<String> {
    let shown = state.race.as_ref();
    let next =
        state.choice.plan.as_ref().ok().filter(|&plan| shown.is_none_or(|race| !race.is_live() && race.plan != *plan));
    let lead = if shown.is_some() { "Next: " } else { "" };
    let next = next.map(|plan| format!("{lead}{}", training(&Race::name_of(plan), plan)));
    shown.map(|race| training(&race.name, &race.plan)).into_iter().chain(next).collect()
}

/// Says so whenever a race uses only some of the images.
fn training(name: &str, plan: &Plan) -> String {
    let (spec, used) = (plan.spec(), plan.data().train);
    let (set, all) =
        spec.source().map_or(("MNIST", derby_dataset::BUILT_IN[0].1.train), |source| (spec.dataset(), source.train));
    let [used_text, all_text] = [used, all].map(|count| format::count(count as u64));
    let images = if used < all {
        format!("a subset: the first {used_text} of {set:.40}'s {all_text}")
    } else {
        format!("all of {set:.40}'s {all_text}")
    };
    format!("{name}, {} on {images} training images.", format::counted(spec.epochs(), "epoch"))
}

/// The sentence under a lane's track.
pub(crate) fn lane(state: &State, race: &Race, lane: &Lane) -> String {
    let upload = lane.agent().and_then(|address| state.hardware.agent(address)?.upload);
    let left =
        lane.seconds_left(race.plan.total_steps()).map(|seconds| format!(" About {} left.", format::roughly(seconds)));
    let steps = || {
        format!(
            "{} of {}",
            format::count(lane.record.losses.len() as u64),
            format::count(race.plan.total_steps() as u64)
        )
    };
    match (&lane.record.closing, lane.state()) {
        (Some(EventKind::Diverged(notice)), _) => format!("Diverged. {}", notice.message),
        (Some(EventKind::Failed(notice)), _) => format!("Failed. {}", notice.message),
        (Some(EventKind::Cancelled(notice)), _) => notice.message.clone(),
        (Some(_), _) => "Finished.".into(),
        (None, "disconnected") => {
            let cure = match contact(state, lane) {
                None => "This page has forgotten the agent. Add its link again to follow the run.",
                Some(Contact::Refused(message)) => message,
                Some(_) => "The page keeps trying to reach the agent.",
            };
            format!("Disconnected at step {}. {cure}", steps())
        }
        (None, "running") => format!("Step {}.{}", steps(), left.unwrap_or_default()),
        (None, "paused") => format!("Paused at step {}.", steps()),
        (None, "queued") => format!("Queued at position {}.", lane.record.position.unwrap_or_default()),
        (None, "starting") => {
            upload.map_or("Setting up…".into(), |sent| format!("Sending the agent its data: {:.0}%.", 100.0 * sent))
        }
        (None, _) if race.download.is_some() => "Waiting for the download…".into(),
        (None, _) if race.looks_paused() => "Paused before its start.".into(),
        (None, _) => "Waiting for its turn on the processor…".into(),
    }
}

/// The state of a run in an agent's list.
pub(crate) fn stored_run(run: &RunSummary) -> &str {
    if run.paused && run.state == "running" { "paused" } else { &run.state }
}

/// Why the lesson cannot be run now, or else what became of its last try.
pub(crate) fn lesson(state: &State) -> &'static str {
    let study = &state.study;
    match &state.race {
        _ if study.guess.is_none() => "Make your guess first.",
        Some(race) if study.is_running && race.is_live() && race.looks_paused() => "It is paused below.",
        _ if study.is_running && state.is_racing() => "It is running below.",
        _ if state.is_in_room_race() && state.is_racing() => "Wait until the room's race is over.",
        Some(race) if race.is_live() => "A race is on below. Wait for its end, or stop it.",
        _ if state.is_racing() => "The device lab is measuring. Wait for its end, or stop it.",
        _ if !state.hardware.is_known() => "The page is still looking for devices.",
        _ if !state.can_start_some_spec() => "Tick at least one lane, under Lanes.",
        _ if study.is_running => "It is waiting for an agent that is out of reach.",
        _ if study.was_cut_short => {
            "Not every run came to its end, so your guess is not checked yet. Run the lesson again."
        }
        _ => "",
    }
}

/// The net that an experiment of the lab has measured, if it has measured one.
pub(crate) fn measured_net(race: &Race) -> Option<String> {
    let parameters = format::count(race.plan.spec().parameters());
    (race.topic() == Some(Topic::Batch)).then(|| format!("The net “{}”, with {parameters} parameters. ", race.name))
}

pub(crate) fn missing_set(state: &State) -> Option<String> {
    let draft = &state.choice.draft;
    let cure = match state.sets.find(sets::digest_in(draft).filter(|_| state.sets.lacks(draft))?) {
        Some(_) => "which you have removed. Restore it below",
        None => "which this browser lacks. Bring its files, or race only on agents that have it",
    };
    Some(format!("The spec names the set {}, {cure}.", sets::name_in(draft)))
}

/// How many of a cell's images are shown, or of all mistakes.
pub(crate) fn specimens(confusion: &[Vec<u32>], cell: Option<[usize; 2]>, shown: usize) -> String {
    let mistakes = |(label, row): (usize, &Vec<u32>)| row.iter().sum::<u32>() - row[label];
    let all =
        cell.map_or_else(|| confusion.iter().enumerate().map(mistakes).sum(), |[label, said]| confusion[label][said]);
    match all as usize {
        0 => "There are none.".into(),
        all if shown < all => format!("The {shown} that it was surest of, out of {}.", format::count(all as u64)),
        all => format!("{}.", format::counted(all, "image")),
    }
}
