//! `digit-derby runs`: through the agent if one is running, and otherwise straight from its database.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};
use derby_protocol::race::{LaneLog, RaceFile};
use derby_protocol::wire::{BlobPart, Hello, Refusal, Reply, Request, RunSummary};
use derby_protocol::{Event, EventKind};

use crate::blob::Assembly;
use crate::cli::{RunsAction, RunsOptions};
use crate::exit::{BadInput, Exit};
use crate::remote::{self, Connection};
use crate::state::store::{self, Store};
use crate::state::{self, StateDir};
use crate::{files, race, terminal};

pub(crate) async fn runs(options: RunsOptions) -> Result<Exit> {
    let source = Source::open(&options).await;
    let action = options.action.unwrap_or(RunsAction::List);
    if let (Err(error), RunsAction::List) = (&source, &action)
        && error.is::<NoDatabase>()
    {
        terminal::note(&format!("note: {error}"));
        return list(&[], options.json).map(|()| Exit::Finished);
    }
    let mut source = source?;
    match action {
        RunsAction::List => list(&source.list().await?, options.json)?,
        RunsAction::Show { run, save } => {
            show(&mut source, &run, save.as_deref(), options.json).await.with_context(|| format!("run {run}"))?
        }
        RunsAction::Cancel { runs } => {
            for run in runs {
                source.cancel(&run).await.with_context(|| format!("run {run}"))?;
            }
        }
        RunsAction::Remove { runs } => {
            for run in runs {
                source.remove(&run).await.with_context(|| format!("run {run}"))?;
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

async fn show(source: &mut Source, run: &str, save: Option<&Path>, json: bool) -> Result<()> {
    let (events, mut out) = (source.events(run).await?, io::stdout());
    if let Some(path) = save {
        files::check_output(path, "--save")?;
        let Some(digest) = events.last().and_then(|event| event.kind.weights()) else {
            return Err(BadInput("it has no weights, since it has not finished".into()).into());
        };
        let mut assembly = Assembly::default();
        for part in 0.. {
            if let Some(weights) = assembly.add(&source.part(digest, part).await?)? {
                files::save_result(path, &weights)?;
                break;
            }
        }
    }
    if json {
        return Ok(events.iter().try_for_each(|event| writeln!(out, "{}", event.to_json()))?);
    }
    Ok(writeln!(out, "{}", race::table(&RaceFile::new(vec![LaneLog::new(run, false, events)])))?)
}

#[derive(Debug, thiserror::Error)]
#[error("there is no database")]
struct NoDatabase;

enum Source {
    Agent(Box<Connection>),
    Database(Box<Store>),
}

impl Source {
    async fn open(options: &RunsOptions) -> Result<Self> {
        let link = match &options.agent {
            Some(link) => remote::read_link(link)?,
            None => {
                let state = StateDir::locate(&options.state)?;
                if !state.database().exists() {
                    return Err(anyhow!(NoDatabase).context(BadInput(format!(
                        "no agent has kept runs in {:?}; check --state-dir",
                        state.path()
                    ))));
                }
                match state.try_lock()? {
                    Some(lock) => return Ok(Self::Database(Box::new(state.open_store(lock)?))),
                    None => state.local_link()?,
                }
            }
        };
        Ok(Self::Agent(Box::new(Connection::open(&link, Hello::new(&link.token, state::client_identity())).await?.0)))
    }

    async fn list(&mut self) -> Result<Vec<RunSummary>> {
        let mut runs: Vec<RunSummary> = Vec::new();
        loop {
            let before = runs.last().map(|last| last.run.clone());
            let page = match self {
                Self::Agent(agent) => agent.ask(&Request::list(before), page_of_runs).await?,
                Self::Database(store) => store.list(None, before.as_deref())?,
            };
            if page.is_empty() {
                return Ok(runs);
            }
            runs.extend(page);
        }
    }

    /// Those that there are now.
    async fn events(&mut self, run: &str) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        match self {
            Self::Agent(agent) => {
                let count =
                    agent.ask(&Request::describe(run), |reply| Some(page_of_runs(reply)?.first()?.events)).await?;
                agent.send(&Request::subscribe(run, 0)).await?;
                while events.len() < count {
                    if let Reply::Event { event, .. } = agent.receive().await? {
                        events.push(event);
                    }
                }
            }
            Self::Database(store) => {
                while let page @ [_, ..] = &store.events(run, events.len()).map_err(Refusal::from)?[..] {
                    events
                        .extend(page.iter().map(|json| serde_json::from_str(json)).collect::<Result<Vec<Event>, _>>()?);
                }
            }
        }
        Ok(events)
    }

    async fn part(&mut self, digest: &str, part: usize) -> Result<BlobPart> {
        match self {
            Self::Agent(agent) => {
                agent
                    .ask(
                        &Request::fetch(digest, part),
                        |reply| if let Reply::Blob(part) = reply { Some(part) } else { None },
                    )
                    .await
            }
            Self::Database(store) => Ok(store::read_weights_part(&store.weights_path(digest)?, digest, part)?),
        }
    }

    async fn cancel(&mut self, run: &str) -> Result<()> {
        match self {
            Self::Agent(agent) => agent.demand(&Request::cancel(run)).await,
            Self::Database(store) => match store.get(run).map_err(Refusal::from)?.summary {
                summary if summary.has_ended() => Ok(()),
                summary => {
                    let closing = Event::new(summary.events, EventKind::cancelled("Stopped by the agent's owner."));
                    Ok(store.append(&[(summary.run, closing)]).or_else(|_| store.set_cancelled(run))?)
                }
            },
        }
    }

    async fn remove(&mut self, run: &str) -> Result<()> {
        match self {
            Self::Agent(agent) => agent.demand(&Request::remove(run)).await,
            Self::Database(store) => {
                store.remove(run).map_err(Refusal::from)?;
                while store.sweep()? {}
                Ok(())
            }
        }
    }
}

fn page_of_runs(reply: Reply) -> Option<Vec<RunSummary>> {
    if let Reply::Runs { runs, .. } = reply { Some(runs) } else { None }
}
