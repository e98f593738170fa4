//! One spec on 1, 2, 4… devices: with the batch split among them, and with a whole batch on each.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use anyhow::Result;
use derby_protocol::{DeviceId, EventKind, Record};
use derby_spec::{Plan, Spec};
use serde::Serialize;

use crate::cli::BenchOptions;
use crate::devices::{self, Choice, Family};
use crate::engines::Setup;
use crate::exit::{BadInput, Exit};
use crate::input::Inputs;
use crate::launch::Leader;
use crate::runner::Reins;
use crate::{local, service, terminal};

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
    /// Training plus evaluation.
    wall_seconds: f64,
    communication_seconds: f64,
    accuracy: f64,
    speed_up: f64,
    efficiency: f64,
}

pub(super) fn scaling(options: &BenchOptions, leader: Option<&Leader>) -> Result<Exit> {
    let mut inputs = Inputs::read(&options.input)?;
    inputs.check_blobs()?;
    let plan = inputs.plan.clone();
    let (stem, indices) = members(options, leader)?;
    let doubling = std::iter::successors(Some(1), |count| Some(2 * count)).take_while(|&count| count < indices.len());
    let counts: Vec<_> = doubling.chain([indices.len()]).collect();
    let mut runs = Vec::new();
    for (fixed, &count) in [Fixed::GlobalBatch, Fixed::BatchPerDevice]
        .into_iter()
        .flat_map(|fixed| counts.iter().map(move |count| (fixed, count)))
    {
        runs.push((fixed, count, if fixed == Fixed::GlobalBatch { plan.clone() } else { with_batches(&plan, count)? }));
    }
    let (stop, mut rows) = (service::stop_flag()?, Vec::<Row>::new());
    for (fixed, count, plan) in runs {
        if let Some(single) = rows.first().filter(|_| count == 1) {
            rows.push(Row { fixed, ..single.clone() });
            continue;
        }
        let id = devices::team_id(stem, &indices[..count]);
        terminal::note(&format!("Training on {id} with a batch of {}", plan.batch_size()));
        let mut setup = Setup::new(options.probe.python());
        // A rank is to be the same device in every row, so on a CPU it keeps its share of the threads.
        let each = (options.devices.threads.unwrap_or_else(devices::default_threads).get() / indices.len()).max(1);
        setup.threads = NonZeroUsize::new(each * count);
        setup.launched = leader.map(|leader| leader.launched.clone());
        setup.launched.iter_mut().for_each(|launched| launched.ranks = count);
        let choice = match leader {
            Some(leader) => Choice::only(leader.device.clone()),
            None => devices::choose(&id, false, &options.probe)?,
        };
        inputs.plan = plan.clone();
        let mut record = Record::default();
        let closing =
            local::run(&inputs, choice, &setup, (&stop, &Reins::default()), |event| record.apply(event)).closing;
        if !matches!(closing, EventKind::Finished(_)) {
            terminal::note(&format!("{id}: {}", terminal::printable(closing.closing_message().unwrap_or_default())));
            return show(&rows, options.json).map(|()| Exit::of_run(&closing));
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
    show(&rows, options.json).map(|()| Exit::Finished)
}

/// The kind, and the indices of all the devices to scale up to.
fn members(options: &BenchOptions, leader: Option<&Leader>) -> Result<(&'static str, Vec<usize>), BadInput> {
    const TEAMS: [Family; 3] = [Family::Hpu, Family::Cuda, Family::TorchCpu];
    if let Some(Leader { launched, .. }) = leader {
        return Ok((launched.seat.kind.stem(), (0..launched.ranks).collect()));
    }
    let id = if options.device == "auto" { crate::launch::best_for_teams(&options.probe) } else { &options.device };
    let family = Family::of(id).filter(|family| TEAMS.contains(family));
    let family =
        family.ok_or_else(|| BadInput(format!("{id} cannot train in a team; use --device cuda, hpu or torch-cpu")))?;
    devices::choose(id, false, &options.probe)?;
    let indices = DeviceId::parse(id).ok().and_then(|id| id.indices).unwrap_or_else(|| match family {
        Family::TorchCpu => (0..devices::cores().get().min(MOST_CPU_RANKS)).collect(),
        _ => devices::survey(&[family], &options.probe).iter().flat_map(|finding| finding.usable_indices()).collect(),
    });
    Ok((family.stem(), indices))
}

fn with_batches(plan: &Plan, count: usize) -> Result<Plan, BadInput> {
    let mut spec = plan.spec().to_value();
    spec["batch_size"] = (plan.batch_size() * count).into();
    Spec::parse(spec.to_string())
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
            let (accuracy, efficiency) =
                (format!("{:.2}%", 100.0 * row.accuracy), format!("{:.0}%", 100.0 * row.efficiency));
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
