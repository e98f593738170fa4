//! `digit-derby doctor`: the checks of each kind of device, with the cure for what fails.

use std::io::{self, Write};

use anyhow::{Result, bail};
use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};
use derby_engine_torch::{Check, Status};
use derby_protocol::lab::{Experiment, Topic};
use derby_protocol::{Event, EventKind};
use serde::{Deserialize, Serialize};

use super::exit::Exit;
use super::flags::ProbeFlags;
use super::{runtime, terminal};
use crate::client::race::{self, Job, RaceSettings, Work};
use crate::client::split_name;
use crate::host::devices::DeviceKind;
use crate::host::doctor::{self, Findings};
use crate::host::library::Library;
use crate::host::text::printable;

#[derive(Args)]
pub(super) struct DoctorFlags {
    /// Check only these kinds, and fail if they are absent
    #[arg(value_name = "KIND")]
    kinds: Vec<DeviceKind>,
    /// Check an agent's machine, given its owner's LINK, @FILE or NAME=LINK
    #[arg(long, value_name = "LINK")]
    agent: Option<String>,
    /// Check this node of the agent
    #[arg(long, value_name = "NAME", requires = "agent")]
    node: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    probe: ProbeFlags,
}

impl ValueEnum for DeviceKind {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.stem()))
    }
}

#[derive(Serialize)]
struct Line {
    kind: String,
    #[serde(flatten)]
    check: Check,
}

pub(super) fn run(flags: &DoctorFlags) -> Result<Exit> {
    let mut lines = Vec::new();
    let mut take = |Findings { kind, is_expected, checks }| {
        let shown = if flags.json { Ok(()) } else { show(&printable(&kind), &checks, is_expected) };
        lines.extend(checks.into_iter().map(|check| Line { kind: kind.clone(), check }));
        shown
    };
    match &flags.agent {
        Some(agent) => {
            if runtime::block_on(on_agent(agent, flags, |findings| _ = take(findings)))? == Exit::Interrupted {
                return Ok(Exit::Interrupted);
            }
        }
        None => doctor::diagnose(&flags.kinds, &flags.probe.settings()).try_for_each(|found| take(found.into()))?,
    }
    if flags.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&lines)?)?;
    }
    Ok(if lines.iter().any(|line| line.check.status == Status::Failed) { Exit::Failed } else { Exit::Finished })
}

/// The checks are a run in the queue of that machine's best device.
async fn on_agent(agent: &str, flags: &DoctorFlags, mut take: impl FnMut(Findings)) -> Result<Exit> {
    let (name, link) = split_name(agent);
    let name = name.unwrap_or("agent");
    let node = flags.node.as_ref().map(|node| format!("{node}/")).unwrap_or_default();
    let settings =
        RaceSettings::new(vec![format!("{name}={link}")], vec![format!("{name}/{node}auto")], flags.probe.settings());
    let lane = race::resolve(&settings, terminal::note).await?.remove(0);
    if let Some((node, _)) = lane.device.id.split_once('/').filter(|_| flags.node.is_none()) {
        terminal::note(&printable(&format!("The agent has no device of its own, so this checks its node {node}.")));
    }
    let mut experiment = Experiment::new(Topic::Doctor, None);
    experiment.kinds = flags.kinds.iter().map(|kind| kind.stem().into()).collect();
    let library = Library::locate(None);
    let follow = |event: &Event| match &event.kind {
        EventKind::Queued(queued) => terminal::note(&format!("Waiting at place {} in the queue", queued.position)),
        EventKind::Measured(point) => {
            point.diagnosis.iter().filter_map(|json| Findings::deserialize(&**json).ok()).for_each(&mut take);
        }
        _ => {}
    };
    let job = Job::new(Work::Experiment(&experiment), &library);
    let (log, is_interrupted) =
        race::until_signal(async |stop| lane.log(job, &settings, stop.subscribe(), follow, &drop).await).await?;
    match log.events.last().and_then(|last| last.kind.closing_message()) {
        _ if is_interrupted => Ok(Exit::Interrupted),
        Some(message) => bail!("{message}"),
        None => Ok(Exit::Finished),
    }
}

fn show(kind: &str, checks: &[Check], is_expected: bool) -> io::Result<()> {
    let mut out = io::stdout();
    writeln!(out, "{kind}{}", if is_expected { "" } else { " (not on this machine)" })?;
    for Check { layer, status, finding, cure, .. } in checks {
        let mark = match status {
            Status::Ok => "ok",
            _ if !is_expected => "absent",
            Status::Warning => "warning",
            Status::Failed => "FAILED",
            _ => "unknown",
        };
        writeln!(out, "  {mark:<8}{:<12}{}", printable(layer), printable(finding))?;
        if !cure.is_empty() && *status != Status::Ok {
            writeln!(out, "{:22}{}", "", printable(cure))?;
        }
    }
    Ok(())
}
