//! `digit-derby train`.

use std::io::{self, ErrorKind, Write};
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use derby_protocol::EventKind;

use crate::cli::{DeviceOptions, ProbeOptions, TrainOptions};
use crate::devices::{self, Choice};
use crate::engines::Setup;
use crate::exit::{BadInput, Exit};
use crate::input::Inputs;
use crate::launch::{self, Leader, Role};
use crate::runner::Reins;
use crate::terminal::{self, Terminal};
use crate::{files, local, service};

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
    let stop = service::stop_flag()?;
    let (mut terminal, mut output) = (Terminal::new(&inputs.plan), Ok(()));
    let outcome = local::run(&inputs, choice, &setup, (&stop, &Reins::default()), |event| {
        if let (EventKind::Started(started), true) = (&event.kind, options.log_placement) {
            let rows = started.placement.iter().map(|placed| vec![placed.stage.clone(), placed.device.clone()]);
            eprintln!("{}", terminal::table(&["STAGE", "RUNS ON"], rows));
        }
        if output.is_ok() {
            output = if options.json { writeln!(io::stdout(), "{}", event.to_json()) } else { terminal.show(event) };
        }
        // Once the output is gone, only a file to save is worth training for.
        if output.is_err() && options.save.is_none() {
            stop.store(true, Ordering::Relaxed);
        }
    });
    match (&options.save, outcome.weights) {
        (Some(path), Some(weights)) => files::save_result(path, &derby_files::weights::encode(&inputs.plan, &weights))?,
        (Some(path), None) => eprintln!("The run did not finish, so {path:?} was not written."),
        (None, _) => {}
    }
    match output {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write to standard output"),
        _ => Ok(Exit::of_run(&outcome.closing)),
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
