//! `digit-derby train`.

use std::io::{self, ErrorKind, Write};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use derby_protocol::event::Notice;
use derby_protocol::{Event, EventKind};
use derby_spec::Plan;
use tokio::time::{sleep, timeout};

use crate::cli::{DeviceOptions, ProbeOptions, TrainOptions};
use crate::devices::{self, Choice};
use crate::engines::Setup;
use crate::exit::{BadInput, Exit};
use crate::input::Inputs;
use crate::launch::{self, Leader, Role};
use crate::runner::ForegroundRun;
use crate::terminal::{self, Terminal, note};
use crate::{files, platform, service};

/// A launched run whose ranks take longer to set up says so.
const SILENT_SET_UP: Duration = Duration::from_secs(10);

/// A scheduler signals a job's processes one by one, so a rank can die of the signal just before it arrives here.
const SIGNAL_SPREAD: Duration = Duration::from_millis(300);

pub(crate) fn train(options: &TrainOptions) -> Result<Exit> {
    let leader = match launch::role(&options.device, &options.devices, &options.probe)? {
        Role::Follower => return Ok(Exit::Finished),
        Role::Leader(leader) => Some(leader),
        Role::Alone => None,
    };
    let inputs = Inputs::read(&options.input)?;
    inputs.check_blobs()?;
    if let Some(path) = &options.save {
        files::check_output(path, "--save")?;
    }
    let (choice, setup) =
        prepare(&options.device, options.allow_fallback, &options.devices, &options.probe, leader.as_deref())?;
    service::block_on(run(options, inputs, choice, setup))
}

async fn run(options: &TrainOptions, inputs: Inputs, choice: Choice, setup: Setup) -> Result<Exit> {
    let mut printer = Printer::new(options, &inputs.plan);
    let mut signal = pin!(platform::stop_signal()?);
    // Its flag is not needed, but a second signal must end this process even while its output blocks.
    service::stop_flag()?;
    let mut run = ForegroundRun::start(inputs, choice, setup, options.save.is_some())?;
    let mut slow_start = pin!(sleep(SILENT_SET_UP));
    let mut is_setting_up = run.ranks() > 1;
    // Once the output is gone, only a file to save is worth training for.
    while printer.output.is_ok() || options.save.is_some() {
        let event = tokio::select! {
            biased;
            () = &mut signal => break,
            event = run.next_event() => event,
            () = &mut slow_start, if is_setting_up => {
                is_setting_up = false;
                let ranks = run.ranks();
                note(&format!("Waiting for all {ranks} ranks to set up. With --alone, each would train by itself."));
                continue;
            }
        };
        is_setting_up = false;
        if matches!(event.kind, EventKind::Failed(_)) && timeout(SIGNAL_SPREAD, &mut signal).await.is_ok() {
            break;
        }
        let exit = event.kind.is_closing().then(|| Exit::of_run(&event.kind));
        printer.print(event);
        if let Some(exit) = exit {
            save(options, run.finish().await)?;
            return printer.finish(exit);
        }
    }
    // First, since a launcher may kill this process before the device is released.
    printer.print_cancelled();
    run.stop().await;
    save(options, None)?;
    printer.finish(Exit::Interrupted)
}

fn save(options: &TrainOptions, weights: Option<Vec<u8>>) -> Result<()> {
    match (&options.save, weights) {
        (Some(path), Some(weights)) => files::save_result(path, &weights)?,
        (Some(path), None) => note(&format!("The run did not finish, so {path:?} was not written.")),
        (None, _) => {}
    }
    Ok(())
}

/// Shows a run's events, as JSON or for a person.
struct Printer<'a> {
    options: &'a TrainOptions,
    terminal: Terminal,
    /// The first failure of standard output.
    output: io::Result<()>,
    next_seq: usize,
    steps: usize,
}

impl<'a> Printer<'a> {
    fn new(options: &'a TrainOptions, plan: &Plan) -> Self {
        Self { options, terminal: Terminal::new(plan), output: Ok(()), next_seq: 0, steps: 0 }
    }

    fn print(&mut self, event: Event) {
        self.next_seq = event.seq + 1;
        match &event.kind {
            EventKind::Started(started) if self.options.log_placement => {
                let rows = started.placement.iter().map(|placed| vec![placed.stage.clone(), placed.device.clone()]);
                note(&terminal::table(&["STAGE", "RUNS ON"], rows));
            }
            EventKind::Progress(progress) => self.steps += progress.losses.len(),
            _ => {}
        }
        if self.output.is_ok() {
            self.output = match self.options.json {
                true => writeln!(io::stdout(), "{}", event.to_json()),
                false => self.terminal.show(event),
            };
        }
    }

    fn print_cancelled(&mut self) {
        let notice = Notice::at(self.steps, format!("Stopped at step {}.", self.steps));
        self.print(Event::new(self.next_seq, EventKind::Cancelled(notice)));
    }

    fn finish(self, exit: Exit) -> Result<Exit> {
        match self.output {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(error).context("cannot write to standard output")
            }
            _ => Ok(exit),
        }
    }
}

/// Which devices the run may have, and how to open them.
pub(crate) fn prepare(
    id: &str,
    allow_fallback: bool,
    options: &DeviceOptions,
    probe: &ProbeOptions,
    leader: Option<&Leader>,
) -> Result<(Choice, Setup), BadInput> {
    let choice = match leader {
        Some(leader) => Choice::only(leader.device.clone()),
        None => devices::choose(id, allow_fallback, probe)?,
    };
    let launched = leader.map(|leader| leader.launched.clone());
    Ok((choice, Setup { python: probe.python(), threads: options.threads, launched }))
}
