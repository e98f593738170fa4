//! `digit-derby runs`: lists, shows, cancels and removes an agent's runs.

mod access;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use derby_protocol::race::{LaneLog, RaceFile};
use derby_protocol::wire::RunSummary;

use self::access::{NoDatabase, RunAccess};
use crate::client;
use crate::commands::exit::Exit;
use crate::commands::flags::StateFlags;
use crate::commands::terminal;
use crate::host::error::BadInput;
use crate::host::files;

#[derive(Args)]
pub(super) struct RunsFlags {
    #[command(subcommand)]
    action: Option<RunsAction>,
    #[command(flatten)]
    state: StateFlags,
    /// Another machine's agent, as LINK or @FILE
    #[arg(long, global = true, value_name = "LINK")]
    agent: Option<String>,
    /// Print JSON: an array of runs, or a run's events, one a line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum RunsAction {
    /// List the runs, newest first (the default)
    List,
    /// Show a run as it stands
    Show {
        run: String,
        /// Write its final weights to this safetensors file
        #[arg(long, value_name = "FILE")]
        save: Option<PathBuf>,
    },
    /// Stop runs that are queued or running
    Cancel {
        #[arg(value_name = "RUN", required = true)]
        runs: Vec<String>,
    },
    /// Delete runs that have ended, with their events and weights
    Remove {
        #[arg(value_name = "RUN", required = true)]
        runs: Vec<String>,
    },
}

pub(super) async fn run(flags: RunsFlags) -> Result<Exit> {
    let access = match &flags.agent {
        Some(link) => RunAccess::connect(&client::read_link(link)?).await,
        None => RunAccess::open(&flags.state.locate()?).await,
    };
    let action = flags.action.unwrap_or(RunsAction::List);
    if let (Err(error), RunsAction::List) = (&access, &action)
        && error.is::<NoDatabase>()
    {
        terminal::note(&format!("note: {error}"));
        return list(&[], flags.json).map(|()| Exit::Finished);
    }
    let mut access = access?;
    match action {
        RunsAction::List => list(&access.list().await?, flags.json)?,
        RunsAction::Show { run, save } => {
            show(&mut access, &run, save.as_deref(), flags.json).await.with_context(|| format!("run {run}"))?
        }
        RunsAction::Cancel { runs } => {
            for run in runs {
                access.cancel(&run).await.with_context(|| format!("run {run}"))?;
            }
        }
        RunsAction::Remove { runs } => {
            for run in runs {
                access.remove(&run).await.with_context(|| format!("run {run}"))?;
            }
        }
    }
    Ok(Exit::Finished)
}

fn list(runs: &[RunSummary], json: bool) -> Result<()> {
    let row = |run: &RunSummary| {
        let submitted = UNIX_EPOCH + Duration::from_secs(run.submitted.min(u32::MAX.into()));
        vec![
            run.run.clone(),
            humantime::format_rfc3339_seconds(submitted).to_string(),
            format!("{:.24}", run.spec["name"].as_str().unwrap_or("-")),
            run.device.clone(),
            if run.paused { "paused".into() } else { run.state.clone() },
            run.steps.to_string(),
            run.accuracy.map_or("-".into(), |accuracy| format!("{:.2}%", 100.0 * accuracy)),
        ]
    };
    let text = match json {
        true => serde_json::to_string(runs)?,
        false => {
            terminal::table(&["RUN", "SUBMITTED", "SPEC", "DEVICE", "STATE", "STEPS", "ACCURACY"], runs.iter().map(row))
        }
    };
    Ok(writeln!(io::stdout(), "{text}")?)
}

async fn show(access: &mut RunAccess, run: &str, save: Option<&Path>, json: bool) -> Result<()> {
    let events = access.events(run).await?;
    let mut out = io::stdout();
    if let Some(path) = save {
        files::check_output(path, "--save")?;
        let Some(digest) = events.last().and_then(|event| event.kind.weights()) else {
            return Err(BadInput("it has no weights, since it has not finished".into()).into());
        };
        files::save_result(path, &access.blob(digest).await?)?;
    }
    if json {
        return Ok(events.iter().try_for_each(|event| writeln!(out, "{}", event.to_json()))?);
    }
    Ok(writeln!(out, "{}", terminal::standings_table(&RaceFile::new(vec![LaneLog::new(run, false, events)])))?)
}
