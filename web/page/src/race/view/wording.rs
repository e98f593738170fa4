//! What the page says about how the race stands. Each sentence comes from the thing that it describes.

use derby_protocol::comparison::Verdict;
use derby_protocol::wire::Queue;
use derby_protocol::{Device, EventKind, Record};
use derby_spec::Plan;

use super::context::Context;
use super::{moving, naming};
use crate::agents::{Connection, RunState};
use crate::race::lane::Lane;
use crate::race::model::Race;
use crate::race::overview::Overview;
use crate::ui::format;

/// Returns the sentence beside Start.
pub(crate) fn status(context: &Context) -> String {
    match context.race() {
        Some(race) if race.is_live() => match context.races.race.upcoming.len() {
            0 => under_way(race),
            left => format!(
                "{}: {} The {} has {} to go.",
                race.name,
                under_way(race),
                if context.is_lesson_running { "lesson" } else { "sweep" },
                format::counted(left, "more race")
            ),
        },
        _ if context.races.is_racing() => "The device lab is measuring. Its figures are under Lab.".into(),
        _ if !context.races.agents.is_settled() => "Looking for devices…".into(),
        _ if context.build.plan.is_err() => "The spec cannot run. Mend it under Build, or choose a preset.".into(),
        _ if !context.can_start() => "Tick at least one lane, under Lanes and details.".into(),
        Some(race) if context.last_lesson_run == Some(&race.name) => {
            format!("The lesson's runs are over. The last was {}. {}", race.name, outcome(context.races, race))
        }
        Some(race) => outcome(context.races, race),
        None if context.is_lesson_open => "Make your guess in the lesson, and then press Run the lesson.".into(),
        None => "Press Start: a neural network learns from examples, and devices race to teach it.".into(),
    }
}

fn under_way(race: &Race) -> String {
    let named = |states: &[RunState]| {
        let lanes = race.lanes.iter().filter(|lane| states.contains(&lane.state()));
        lanes.map(|lane| naming::phrase(race, lane)).reduce(|all, name| format!("{all}, {name}"))
    };
    let working = named(&[RunState::Starting, RunState::Running]);
    match &race.replay {
        Some(replay) => format!("A replay of {}, at {:.1}× its real speed.", race.name, replay.speed),
        None if race.stopping => "Stopping…".into(),
        None if race.restoring.is_some() => "Taking the race up again…".into(),
        None if race.download.is_some() => "Downloading the images and engines…".into(),
        None if race.is_paused || race.looks_paused() && working.is_none() => "Paused, with the clocks stopped.".into(),
        None => {
            let parts = [
                working.map(|lanes| format!("Racing on {lanes}.")),
                named(&[RunState::Paused]).map(|lanes| format!("Paused on {lanes}.")),
                named(&[RunState::Queued]).map(|lanes| format!("Waiting in the queue for {lanes}.")),
                named(&[RunState::Waiting]).map(|_| "Lanes on one processor take turns.".into()),
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
        }
    }
}

fn outcome(races: Overview, race: &Race) -> String {
    let name = |lane: usize| naming::phrase(race, &race.lanes[lane]);
    let precisions = race.with_comparison(|comparison| comparison.precisions_in_words(name)).flatten();
    result(races, race) + &precisions.map(|words| format!(" {words}")).unwrap_or_default()
}

fn result(races: Overview, race: &Race) -> String {
    let finished: Vec<_> = race.lanes.iter().filter(|lane| lane.state() == RunState::Finished).collect();
    let mut open = race.lanes.iter().filter(|lane| !lane.has_ended());
    match (race.verdict(), finished.as_slice()) {
        (Verdict::Winner { lane, runner_up }, _) => format!(
            "{} won in {}, {:.1}× as fast as {}{}{}.",
            naming::title(race, &race.lanes[lane]),
            format::seconds(race.seconds_of(&race.lanes[lane])),
            race.seconds_of(&race.lanes[runner_up]) / race.seconds_of(&race.lanes[lane]).max(f64::EPSILON),
            naming::phrase(race, &race.lanes[runner_up]),
            if race.imported.repeats.is_some() { ", by the medians of their runs" } else { "" },
            if race.lanes[lane].shared || race.lanes[runner_up].shared { ", on a shared processor" } else { "" }
        ),
        (Verdict::TooClose(lanes), _) => {
            let mut names: Vec<_> = lanes.iter().map(|&lane| naming::phrase(race, &race.lanes[lane])).collect();
            let last = names.pop().unwrap_or_default();
            format!("No winner: {} and {last} are within the noise of each other.", names.join(", "))
        }
        _ if !race.has_ended() => {
            match open.any(|lane| matches!(races.connection(lane), Some(Connection::Failed(_)))) {
                true => "Waiting for an agent that is out of reach.".into(),
                false => "A lane has no connection to its agent. The track says why.".into(),
            }
        }
        _ if race.stopping => "Stopped.".into(),
        _ if race.lanes.iter().all(|lane| lane.state() == RunState::Diverged) => {
            "It diverged: its loss grew without bound.".into()
        }
        (_, []) => "No lane finished. The track says why.".into(),
        (_, [only]) if race.lanes.len() == 1 => {
            format!("Finished: {} took {}.", naming::phrase(race, only), format::seconds(only.record.seconds()))
        }
        _ if finished.len() == race.lanes.len() => "Finished.".into(),
        _ => "Not every lane finished. The track says why.".into(),
    }
}

/// Says what the race on the page trains, and what Start would, if that is something else.
pub(crate) fn work(context: &Context) -> Vec<String> {
    let shown = context.race();
    let next =
        context.build.plan.as_ref().ok().filter(|&plan| shown.is_none_or(|race| !race.is_live() && race.plan != *plan));
    let lead = if shown.is_some() { "Next: " } else { "" };
    let next = next.map(|plan| format!("{lead}{}", training(&Race::name_of(plan), plan)));
    shown.map(|race| training(&race.name, &race.plan)).into_iter().chain(next).collect()
}

/// Says what a plan trains on, and whether that is only some of the images.
fn training(name: &str, plan: &Plan) -> String {
    let spec = plan.spec();
    let used = plan.data().train;
    let (set, all) = match (spec.source(), spec.synthetic()) {
        (Some(source), _) => (spec.dataset(), source.train),
        (None, Some(synthetic)) => ("a synthetic set", synthetic.train),
        (None, None) => ("MNIST", derby_dataset::BUILT_IN[0].1.train),
    };
    let [used_text, all_text] = [used, all].map(|count| format::count(count as u64));
    let images = if used < all {
        format!("a subset: the first {used_text} of {set:.40}'s {all_text}")
    } else {
        format!("all of {set:.40}'s {all_text}")
    };
    format!("{name}, {} on {images} training images.", format::counted(spec.epochs(), "epoch"))
}

/// Returns the sentence on how a lane stands.
pub(crate) fn lane(races: Overview, race: &Race, lane: &Lane) -> String {
    if let Some(moving) = race.move_of(lane) {
        return moving::in_words(races, moving);
    }
    let upload = lane.agent().and_then(|address| races.agents.find(address)?.upload);
    let left =
        lane.seconds_left(race.plan.total_steps()).map(|seconds| format!(" About {} left.", format::roughly(seconds)));
    let steps = || {
        format!("{} of {}", format::count(lane.record.steps() as u64), format::count(race.plan.total_steps() as u64))
    };
    match (&lane.record.closing, lane.state()) {
        (Some(EventKind::Diverged(notice)), _) => format!("Diverged. {}", notice.message),
        (Some(EventKind::Failed(notice)), _) => format!("Failed. {}", notice.message),
        (Some(EventKind::Cancelled(notice)), _) => notice.message.clone(),
        (Some(_), _) => "Finished.".into(),
        (None, RunState::Disconnected) => {
            let cure = match races.connection(lane) {
                None => "This page has forgotten the agent. Add its link again to follow the run.",
                Some(Connection::Refused(message)) => message,
                Some(_) => "The page keeps trying to reach the agent.",
            };
            format!("Disconnected at step {}. {cure}", steps())
        }
        (None, RunState::Running) => format!("Step {}.{}", steps(), left.unwrap_or_default()),
        (None, RunState::Paused) => format!("Paused at step {}.", steps()),
        (None, RunState::Queued) => format!("Queued at position {}.", lane.record.position.unwrap_or_default()),
        (None, RunState::Starting) => {
            upload.map_or("Setting up…".into(), |sent| format!("Sending the agent its data: {:.0}%.", 100.0 * sent))
        }
        (None, _) if race.download.is_some() => "Waiting for the download…".into(),
        (None, _) if race.looks_paused() => "Paused before its start.".into(),
        (None, _) => "Waiting for its turn on the processor…".into(),
    }
}

pub(super) fn engine(device: &Device) -> String {
    if device.engine.is_empty() { String::new() } else { format!("{} · {}", device.engine, device.detail) }
}

/// Gives each rank's share of a run on several devices, and the time that they spent communicating.
pub(super) fn ranks(record: &Record) -> Option<String> {
    let ranks = record
        .started
        .as_ref()?
        .ranks
        .iter()
        .map(|rank| format!("{} on {} takes {}", rank.device, rank.host, rank.share));
    let communication =
        record.communication_seconds().map(|time| format!(" They spent {} communicating.", format::seconds(time)));
    Some(format!(
        " Of each batch, {}.{}",
        ranks.reduce(|all, rank| format!("{all}, {rank}"))?,
        communication.unwrap_or_default()
    ))
}

pub(super) fn queue(queue: Queue) -> String {
    match (queue.busy, queue.waiting) {
        (false, 0) => "Free".into(),
        (true, 0) => "Busy, none waiting".into(),
        (_, waiting) => format!("Busy, {waiting} waiting"),
    }
}
