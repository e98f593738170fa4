//! `digit-derby train`.

use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::cli::TrainOptions;
use crate::exit::Exit;
use crate::terminal::Terminal;
use crate::{devices, files, input, local, weights_file};

pub(crate) fn train(options: &TrainOptions) -> Result<Exit> {
    let plan = input::plan_from(&options.spec)?;
    let device = devices::find(&devices::all(), &options.device)?;
    if let Some(path) = &options.save {
        files::check_output(path, "--save")?;
    }
    let stop = stop_on_signal()?;
    let (mut terminal, mut output) = (Terminal::new(&plan), Ok(()));
    let outcome = local::run(&plan, device, options.threads.unwrap_or_else(devices::cores), &stop, |event| {
        if output.is_ok() {
            output = if options.json { writeln!(io::stdout(), "{}", event.to_json()) } else { terminal.show(event) };
        }
        // Once the output is gone, only a file to save is worth training for.
        if output.is_err() && options.save.is_none() {
            stop.store(true, Ordering::Relaxed);
        }
    });
    match (&options.save, outcome.weights) {
        (Some(path), Some(weights)) => files::save_result(path, &weights_file::encode(&plan, &weights)?)?,
        (Some(path), None) => eprintln!("The run did not finish, so {path:?} was not written."),
        (None, _) => {}
    }
    match output {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write to standard output"),
        _ => Ok(Exit::of_run(&outcome.closing)),
    }
}

/// The first signal lets the run close its events. A second one ends the process at once.
fn stop_on_signal() -> io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, Exit::Interrupted as i32, Arc::clone(&stop))?;
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    Ok(stop)
}
