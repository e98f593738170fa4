//! `digit-derby train`.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use derby_files::weights::with_details;
use derby_protocol::event::Notice;
use derby_protocol::{Event, EventKind};
use derby_spec::Plan;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::exit::Exit;
use super::flags::{CheckpointFlags, DeviceFlags, InputFlags, ProbeFlags, TensorBoardFlags};
use super::runtime;
use super::terminal::{self, RunDisplay, note};
use crate::host::checkpoint_file::CheckpointFile;
use crate::host::devices::Choice;
use crate::host::engines::Setup;
use crate::host::inputs::Inputs;
use crate::host::launch::{self, Role};
use crate::host::runner::{Checkpoints, ForegroundRun};
use crate::host::{files, platform, signals};

/// A launched run whose ranks take longer to set up says so.
const SILENT_SET_UP: Duration = Duration::from_secs(10);

/// A scheduler signals a job's processes one by one, so a rank can die of the signal just before it arrives here.
const SIGNAL_SPREAD: Duration = Duration::from_millis(300);

#[derive(Args)]
pub(super) struct TrainFlags {
    #[command(flatten)]
    input: InputFlags,
    /// A device from `digit-derby devices`, several such as cuda:0+1, or `auto` for the best one. End it with @tf32 or @bf16 for that precision
    #[arg(long, value_name = "ID", default_value = "auto")]
    device: String,
    /// If the device is missing or busy, take the next one
    #[arg(long)]
    allow_fallback: bool,
    /// List where each stage of the work runs, on standard error
    #[arg(long)]
    log_placement: bool,
    #[command(flatten)]
    devices: DeviceFlags,
    /// Write the trained weights to this safetensors file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    checkpoint: CheckpointFlags,
    #[command(flatten)]
    tensorboard: TensorBoardFlags,
    /// Print the run's events, one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    probe: ProbeFlags,
}

pub(super) fn run(flags: &TrainFlags) -> Result<Exit> {
    let hardware = flags.devices.settings(&flags.probe);
    let stop_flag = if flags.checkpoint.keeps_checkpoints() { signals::late_stop_flag } else { signals::stop_flag };
    let leader = match launch::role_until(&flags.device, &hardware, note, stop_flag)? {
        Role::Follower => return Ok(Exit::Finished),
        Role::Leader(leader) => Some(leader),
        Role::Alone => None,
    };
    let inputs = flags.input.read()?;
    inputs.check_blobs()?;
    if let Some(path) = &flags.save {
        files::check_output(path, "--save")?;
    }
    let (choice, setup) = launch::prepare(&flags.device, flags.allow_fallback, &hardware, leader.as_deref())?;
    let mut checkpoints = flags.checkpoint.open(&inputs.plan, flags.save.as_deref())?;
    let trained = runtime::block_on(async {
        let signal = platform::stop_signal()?;
        // Its flag is not needed, but a second signal must end this process even while its output blocks.
        stop_flag()?;
        train(flags, inputs, choice, setup, &mut checkpoints, signal).await
    });
    let kept = checkpoints.file.map(CheckpointFile::close).transpose();
    let exit = trained?;
    if let Some((path, step)) = kept?.flatten().filter(|_| matches!(exit, Exit::Interrupted | Exit::Failed)) {
        note(&format!("The checkpoint has the run at step {step}. To go on, use --resume {path:?}."));
    }
    Ok(exit)
}

async fn train(
    flags: &TrainFlags,
    inputs: Inputs,
    choice: Choice,
    setup: Setup,
    checkpoints: &mut Checkpoints,
    signal: impl Future<Output = ()>,
) -> Result<Exit> {
    let mut printer = Printer::new(flags, &inputs.plan)?;
    let details = inputs.details.clone().or_else(|| inputs.library.details_for(inputs.plan.spec()));
    let mut run = ForegroundRun::start(inputs, choice, setup, flags.save.is_some(), checkpoints)?;
    let mut closing = follow(&mut run, &mut printer, signal).await;
    let has_state = flags.checkpoint.keeps_checkpoints() && printer.lane.is_some();
    if closing.is_none() && has_state {
        closing = stop_at_checkpoint(&mut run, &mut printer).await;
    }
    let Some(closing) = closing else {
        // First, since a launcher may kill this process before the device is released.
        printer.print_cancelled();
        // With a checkpoint, the run has had its time.
        if has_state {
            drop(run.finish().await)
        } else {
            run.stop().await
        }
        save(flags, None)?;
        return printer.finish(Exit::Interrupted);
    };
    let exit = Exit::of_run(&closing.kind);
    printer.print(closing);
    save(flags, run.finish().await.map(|file| with_details(file, details.as_ref())))?;
    printer.finish(exit)
}

/// Prints a run's events up to the closing one, which it returns. Returns `None` as soon as the run is to be stopped.
async fn follow(
    run: &mut ForegroundRun<'_>,
    printer: &mut Printer<'_>,
    signal: impl Future<Output = ()>,
) -> Option<Event> {
    let mut signal = pin!(signal);
    let mut slow_start = pin!(sleep(SILENT_SET_UP));
    let mut is_setting_up = run.ranks() > 1;
    // Once the output is gone, only a file is worth training for.
    while printer.output.is_ok() || printer.flags.save.is_some() || printer.flags.checkpoint.keeps_checkpoints() {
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
        if event.kind.is_closing() {
            return Some(event);
        }
        printer.print(event);
    }
    None
}

/// Lets a run end its step and hand over a checkpoint. Returns its closing event if it has finished or diverged instead.
///
/// A step that outlasts the grace is given up. The run has then taken a checkpoint just before it.
async fn stop_at_checkpoint(run: &mut ForegroundRun<'_>, printer: &mut Printer<'_>) -> Option<Event> {
    run.ask_to_stop();
    let deadline = Instant::now() + signals::CHECKPOINT_GRACE;
    loop {
        let event = timeout_at(deadline, run.next_event()).await.ok()?;
        match event.kind {
            EventKind::Finished(_) | EventKind::Diverged(_) => return Some(event),
            EventKind::Cancelled(_) | EventKind::Failed(_) => return None,
            _ => printer.print(event),
        }
    }
}

fn save(flags: &TrainFlags, weights: Option<Vec<u8>>) -> Result<()> {
    match (&flags.save, weights) {
        (Some(path), Some(weights)) => files::save_result(path, &weights)?,
        (Some(path), None) => note(&format!("The run did not finish, so {path:?} was not written.")),
        (None, _) => {}
    }
    Ok(())
}

type Logger = Box<dyn Fn(&str, &EventKind)>;

/// The output of a run's events, as JSON or for a person, and for TensorBoard.
struct Printer<'a> {
    flags: &'a TrainFlags,
    display: RunDisplay,
    log: Logger,
    /// The device's ID, once the run has started.
    lane: Option<String>,
    /// The first failure of standard output.
    output: io::Result<()>,
    next_seq: usize,
    steps: usize,
}

impl<'a> Printer<'a> {
    fn new(flags: &'a TrainFlags, plan: &Plan) -> Result<Self> {
        let log = Box::new(flags.tensorboard.logger()?);
        Ok(Self { flags, display: RunDisplay::new(plan), log, lane: None, output: Ok(()), next_seq: 0, steps: 0 })
    }

    fn print(&mut self, event: Event) {
        self.next_seq = event.seq + 1;
        if let EventKind::Started(started) = &event.kind {
            self.lane = Some(started.device.id.clone());
        }
        (self.log)(self.lane.as_deref().unwrap_or_default(), &event.kind);
        match &event.kind {
            EventKind::Started(started) if self.flags.log_placement => {
                let rows = started.placement.iter().map(|placed| vec![placed.stage.clone(), placed.device.clone()]);
                note(&terminal::table(&["STAGE", "RUNS ON"], rows));
            }
            EventKind::Restored(restored) => {
                self.steps = restored.step;
                restored.moved.iter().filter(|_| self.flags.json).for_each(|moved| note(moved));
            }
            EventKind::Progress(progress) => self.steps += progress.losses.len(),
            _ => {}
        }
        if self.output.is_ok() {
            self.output = match self.flags.json {
                true => writeln!(io::stdout(), "{}", event.to_json()),
                false => self.display.show(event),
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
