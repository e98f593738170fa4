//! One spec on 1, 2, 4… devices: with the batch split among them, and with a whole batch on each.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use anyhow::Result;
use derby_protocol::race::LaneLog;
use derby_protocol::{DeviceId, EventKind, Precision};
use derby_spec::{Plan, Spec};
use serde::Serialize;

use super::flags::BenchFlags;
use super::remote;
use crate::client::race::{Job, Work};
use crate::commands::exit::Exit;
use crate::commands::terminal;
use crate::host::devices::{self, Choice, DeviceKind};
use crate::host::engines::Setup;
use crate::host::error::BadInput;
use crate::host::inputs::Inputs;
use crate::host::launch::{self, Leader};
use crate::host::runner::in_process;
use crate::host::text::printable;
use crate::host::{machine, signals};

const MOST_CPU_RANKS: usize = 16;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Fixed {
    GlobalBatch,
    BatchPerDevice,
}

#[derive(Clone, Serialize)]
struct Row {
    fixed: Fixed,
    devices: usize,
    batch_size: usize,
    setup_seconds: f64,
    /// The time of training plus evaluation.
    wall_seconds: f64,
    communication_seconds: f64,
    accuracy: f64,
    speed_up: f64,
    efficiency: f64,
}

pub(super) fn run(flags: &BenchFlags, leader: Option<&Leader>) -> Result<Exit> {
    let mut inputs = flags.input.read()?;
    let plan = inputs.plan.clone();
    let (stem, indices) = if remote::is_remote(flags) {
        let (plan, library) = inputs.into_library()?;
        inputs = Inputs::of(plan.spec().clone(), library)?;
        remote_members(flags)?
    } else {
        inputs.check_blobs()?;
        members(flags, leader).map(|(stem, indices)| (stem.into(), indices))?
    };
    let counts = doubling_to(indices.len());
    let mut runs = Vec::new();
    for (fixed, &count) in [Fixed::GlobalBatch, Fixed::BatchPerDevice]
        .into_iter()
        .flat_map(|fixed| counts.iter().map(move |count| (fixed, count)))
    {
        runs.push((fixed, count, if fixed == Fixed::GlobalBatch { plan.clone() } else { with_batches(&plan, count)? }));
    }
    // A run on an agent hears the signal itself, and has to cancel there.
    let stop = (!remote::is_remote(flags)).then(signals::stop_flag).transpose()?;
    let mut logs = Vec::new();
    let mut exit = Exit::Finished;
    let mut rows = Vec::<Row>::new();
    for (fixed, count, plan) in runs {
        if let Some(single) = rows.first().filter(|_| count == 1) {
            rows.push(Row { fixed, ..single.clone() });
            continue;
        }
        let id = Precision::split(&flags.device).1.label(&devices::group_id(&stem, &indices[..count]));
        terminal::note(&format!("Training on {id} with a batch of {}", plan.batch_size()));
        inputs.plan = plan.clone();
        let mut events = Vec::new();
        if let Some(stop) = &stop {
            let (choice, setup) = prepare(flags, leader, &id, count, indices.len())?;
            in_process::run(&inputs, choice, &setup, stop, |event| events.push(event));
        } else {
            let job = Job::new(Work::Training(&plan), &inputs.library);
            events = remote::run(flags, &remote::find(flags, &id)?[0], job, |_| {})?.events;
        }
        let name = if fixed == Fixed::GlobalBatch { id.clone() } else { format!("{id}, batch {}", plan.batch_size()) };
        let log = LaneLog::new(name, false, events);
        let record = log.record();
        logs.push(log);
        if let Some(closing) = record.closing.as_ref().filter(|closing| !matches!(closing, EventKind::Finished(_))) {
            terminal::note(&format!("{id}: {}", printable(closing.closing_message().unwrap_or_default())));
            exit = Exit::of_run(closing);
            break;
        }
        let speed_up = rows.first().map_or(1.0, |single| single.wall_seconds / record.seconds());
        rows.push(Row {
            fixed,
            devices: count,
            batch_size: plan.batch_size(),
            setup_seconds: record.started.as_ref().map_or(0.0, |started| started.setup_seconds),
            wall_seconds: record.seconds(),
            communication_seconds: record.communication_seconds().unwrap_or_default(),
            accuracy: record.accuracy().unwrap_or_default(),
            speed_up,
            efficiency: speed_up / count as f64,
        });
    }
    let shown = show(&rows, flags.json);
    flags.output.save("scaling", Some(plan.spec().to_value()), logs)?;
    shown.map(|()| exit)
}

/// Lists 1, 2, 4… and then `most`.
pub(super) fn doubling_to(most: usize) -> Vec<usize> {
    let doubling = std::iter::successors(Some(1), |count: &usize| count.checked_mul(2));
    doubling.take_while(|&count| count < most).chain([most]).collect()
}

/// Prepares a run on this machine, on `count` of the `most` devices.
fn prepare(
    flags: &BenchFlags,
    leader: Option<&Leader>,
    id: &str,
    count: usize,
    most: usize,
) -> Result<(Choice, Setup)> {
    let mut setup = Setup::new(flags.probe.settings().python);
    // A rank is to be the same device in every row, so on a CPU it keeps its share of the threads.
    let each = (flags.devices.threads.unwrap_or_else(machine::default_threads).get() / most).max(1);
    setup.threads = NonZeroUsize::new(each * count);
    setup.launched = leader.map(|leader| leader.launched.clone());
    setup.launched.iter_mut().for_each(|launched| launched.ranks = count);
    let choice = match leader {
        Some(leader) => Choice::only(leader.device.clone()),
        None => devices::choose(id, false, &flags.probe.settings())?,
    };
    Ok((choice, setup))
}

/// Returns the kind with its agent's name before it, and the indices of all the devices there to scale up to.
fn remote_members(flags: &BenchFlags) -> Result<(String, Vec<usize>)> {
    let (place, id) = flags.device.rsplit_once('/').unwrap_or_default();
    let lanes = remote::find(flags, &format!("{place}/all"))?;
    let offered: Vec<_> = lanes
        .iter()
        .filter_map(|lane| DeviceId::parse(lane.name.strip_prefix(place)?.strip_prefix('/')?).ok())
        .collect();
    let id = Precision::split(id).0;
    let with_ranks = |id: &str| DeviceKind::of(id).filter(|kind| kind.as_ranks().is_some());
    let best = || offered.iter().filter_map(|id| with_ranks(&id.stem)).min_by_key(|kind| kind.is_cpu());
    let kind = if id == "auto" { best() } else { with_ranks(id) }.ok_or_else(|| {
        BadInput(format!("{} cannot train with other ranks; use its cuda, hpu or torch-cpu", flags.device))
    })?;
    if id != "auto" {
        remote::find(flags, &flags.device)?;
    }
    if kind.is_cpu() {
        terminal::note("On an agent, the ranks of every row divide all of its threads between them.");
    }
    let indices = DeviceId::parse(id).ok().and_then(|id| id.indices).unwrap_or_else(|| {
        let cards = offered.iter().filter(|id| id.stem == kind.stem()).flat_map(|id| id.indices.clone()).flatten();
        if kind.is_cpu() { vec![0, 1] } else { cards.collect() }
    });
    Ok((format!("{place}/{}", kind.stem()), indices))
}

/// Returns the kind, and the indices of all the devices to scale up to.
fn members(flags: &BenchFlags, leader: Option<&Leader>) -> Result<(&'static str, Vec<usize>), BadInput> {
    if let Some(Leader { launched, .. }) = leader {
        return Ok((launched.rank_device.kind.stem(), (0..launched.ranks).collect()));
    }
    let (id, precision) = Precision::split(&flags.device);
    let id = if id == "auto" { launch::best_kind_for_ranks(&flags.probe.settings(), precision) } else { id };
    let kind = DeviceKind::of(id).filter(|kind| kind.as_ranks().is_some());
    let kind = kind.ok_or_else(|| {
        BadInput(format!(
            "{id} cannot train with other ranks; use --device cuda, hpu or torch-cpu, or cpu for its threads"
        ))
    })?;
    devices::choose(&precision.label(id), false, &flags.probe.settings())?;
    let indices = DeviceId::parse(id).ok().and_then(|id| id.indices).unwrap_or_else(|| {
        if kind.is_cpu() {
            (0..machine::cores().get().min(MOST_CPU_RANKS)).collect()
        } else {
            devices::survey(&[kind], &flags.probe.settings())
                .iter()
                .flat_map(|finding| finding.usable_indices())
                .collect()
        }
    });
    Ok((kind.stem(), indices))
}

fn with_batches(plan: &Plan, count: usize) -> Result<Plan, BadInput> {
    let mut spec = plan.spec().to_value();
    spec["batch_size"] = (plan.batch_size() * count).into();
    Spec::read(spec.to_string())
        .and_then(|spec| Plan::among(spec, derby_dataset::BUILT_IN))
        .map_err(|error| BadInput(format!("with a whole batch on each of {count} devices: {error}")))
}

fn show(rows: &[Row], json: bool) -> Result<()> {
    let mut out = io::stdout();
    if json {
        return Ok(writeln!(out, "{}", serde_json::to_string(rows)?)?);
    }
    for (fixed, title) in
        [(Fixed::GlobalBatch, "Fixed global batch"), (Fixed::BatchPerDevice, "Fixed batch per device")]
    {
        let cells = rows.iter().filter(|row| row.fixed == fixed).map(|row| {
            let [setup, wall, communication] =
                [row.setup_seconds, row.wall_seconds, row.communication_seconds].map(|time| format!("{time:.2} s"));
            let accuracy = format!("{:.2}%", 100.0 * row.accuracy);
            let efficiency = format!("{:.0}%", 100.0 * row.efficiency);
            vec![
                row.devices.to_string(),
                row.batch_size.to_string(),
                setup,
                wall,
                communication,
                accuracy,
                format!("{:.2}×", row.speed_up),
                efficiency,
            ]
        });
        let headings =
            ["DEVICES", "BATCH", "SET-UP", "WALL TIME", "COMMUNICATING", "ACCURACY", "SPEED-UP", "EFFICIENCY"];
        writeln!(out, "{title}\n{}\n", terminal::table(&headings, cells))?;
    }
    Ok(writeln!(out, "Wall time is training plus evaluation. The learning rate is the spec's in every row.")?)
}
