//! How the figures were taken, and how to take them again.

use derby_protocol::{Precision, Spread, repeats};

use crate::document::{Block, Section};
use crate::figures;
use crate::lane::Lane;
use crate::results::{Contest, Results};

const TRAINING: &str = "Lanes that are ranked together trained the same spec on the same samples, from the same first \
    weights, in 32-bit floats unless a lane names another precision. Time is training plus evaluation, by the clock of the lane's own host; set-up and warm-up \
    are not on it. Images/s counts training alone. The losses agree if the first is within 0.001 of the others' and the \
    next four are within 0.02; later, each device's rounding drives them apart. A curve is that of the run with the \
    median time.";

const EXPERIMENTS: &str =
    "Each device was warmed up before it was timed, and the clock stopped only when it had finished.";

const ENERGY: &str = "Energy is that of the lane's cards, or of its host's CPU packages, while it was on the clock. It \
    includes whatever else ran on them, and leaves out the rest of the machine.";

const CERTIFICATION: &str =
    "A conformance case is a small spec whose every loss must match a reference that PyTorch computed.";

pub(super) fn section(results: &Results) -> Section {
    let mut section = Section::new("Method");
    let any = |has: fn(&Lane) -> bool| results.lanes.iter().any(has);
    let trained = results.lanes.iter().filter(|lane| lane.has_trained());
    let precisions = Precision::explain(trained.map(|lane| lane.typical.precision())).join(" ");
    let sentences = [
        (!results.contests.is_empty()).then_some(TRAINING),
        Some(&*precisions).filter(|precisions| !precisions.is_empty()),
        any(|lane| !lane.typical.measurements.is_empty()).then_some(EXPERIMENTS),
        Some("A figure is the median of a lane's finished runs, with their range."),
        Some(Spread::RULE),
        any(|lane| lane.spread(&figures::ENERGY).is_some()).then_some(ENERGY),
        (!results.file.certifications.is_empty()).then_some(CERTIFICATION),
    ];
    section.blocks.push(Block::Notes(vec![sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")]));
    section
}

pub(super) fn commands(results: &Results) -> Section {
    let mut section = Section::new("To repeat it");
    let contest = results.contests.first();
    let mut commands = results.file.commands.clone();
    let mut notes = Vec::new();
    if commands.is_empty()
        && let Some(contest) = contest
    {
        commands.extend(race_command(results, contest));
        notes.push(
            "The race recorded no command. Save its spec as spec.json, and add --agent for lanes on other machines.",
        );
    }
    if results.lanes.iter().any(|lane| lane.name().starts_with("browser/")) {
        notes.push("The browser's lanes run only on the page: open the race there, and start it again.");
    }
    if commands.iter().any(|command| command.contains(".link")) {
        notes.push("Put each agent's link into the .link file that the command names.");
    }
    section.blocks.extend((!commands.is_empty()).then_some(Block::Commands(commands)));
    section.blocks.extend((!notes.is_empty()).then(|| Block::Notes(vec![notes.join(" ")])));
    if let Some(lane) = contest.map(|contest| &results.lanes[contest.lanes[0]])
        && let Some((spec, [spec_digest, data_digest])) = lane.spec().zip(lane.work())
    {
        let heading = format!("The spec (digest {spec_digest:.12}; data {data_digest:.12})");
        section.blocks.push(Block::Listing(heading, spec.to_string()));
    }
    section
}

/// Makes up the command for a race that came from the page or from logs.
fn race_command(results: &Results, contest: &Contest) -> Option<String> {
    let lanes: Vec<_> = contest.lanes.iter().map(|&lane| &results.lanes[lane]).collect();
    let mut ids = Vec::new();
    for lane in lanes.iter().filter(|lane| !lane.name().starts_with("browser/")) {
        let name = repeats::lane_name(&results.file.lanes[lane.runs[0]].lane);
        let id = if name.contains('/') { name } else { &lane.device()?.id };
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    let rounds = lanes.iter().map(|lane| lane.runs.len()).max()?.to_string();
    let flags = ids.iter().flat_map(|id| ["--lane", id]).chain(["--repeat", &rounds]);
    (!ids.is_empty()).then(|| shell_words::join(["digit-derby", "race", "spec.json"].into_iter().chain(flags)))
}
