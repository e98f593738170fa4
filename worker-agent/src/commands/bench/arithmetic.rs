//! The processor's peak, and the arithmetic that the CPU engine really does on a spec.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::commands::exit::Exit;
use crate::commands::flags::InputFlags;
use crate::host::machine;

#[derive(Args)]
#[command(mut_arg("spec", |spec| spec.required(false).default_value("lenet")))]
pub(crate) struct ArithmeticFlags {
    #[command(flatten)]
    input: InputFlags,
    /// The most CPU threads to use [default: OMP_NUM_THREADS, or else one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(flags: &ArithmeticFlags) -> Result<Exit> {
    let inputs = flags.input.read()?;
    let threads = flags.threads.unwrap_or_else(machine::default_threads);
    let flop = derby_engine_cpu::flop_per_image(&inputs.plan, &inputs.data()?, threads)?;
    let peak = derby_engine_cpu::peak_flops(threads)?;
    let mut out = io::stdout();
    if flags.json {
        writeln!(out, "{}", json!({"peak_gflops": peak / 1e9, "flop_per_image": flop}))?;
    } else {
        writeln!(out, "This processor's multiply-adds peak at {:.1} GFLOP/s.", peak / 1e9)?;
        writeln!(out, "The products of cpu do {:.3} MFLOP for each image of training.", flop / 1e6)?;
        writeln!(out, "So its limit is {:.0} images/s.", peak / flop)?;
    }
    Ok(Exit::Finished)
}
