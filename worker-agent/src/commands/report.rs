//! `digit-derby report`: one page, or a table, from race files.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use derby_report::Format;

use super::exit::Exit;
use super::{logs, terminal};
use crate::host::error::BadInput;
use crate::host::files;

#[derive(Args)]
pub(super) struct ReportFlags {
    /// A file of `race`, `merge`, `bench` or `certify`, or a log of `train --json`. Several are merged
    #[arg(value_name = "RACE", required = true)]
    races: Vec<PathBuf>,
    /// The file to write, whose name ends in .html, .md or .csv
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// An earlier race, to show what has changed since; may be repeated
    #[arg(long, value_name = "RACE")]
    baseline: Vec<PathBuf>,
}

pub(super) fn run(flags: &ReportFlags) -> Result<Exit> {
    let out = &flags.out;
    let format = out.extension().and_then(|extension| Format::of_extension(extension.to_str()?));
    let format = format.ok_or_else(|| BadInput(format!("{out:?} names no format; end --out in .html, .md or .csv")))?;
    files::check_output(out, "--out")?;
    let is_out = |path: &&PathBuf| out.exists() && path.canonicalize().ok() == out.canonicalize().ok();
    if let Some(path) = flags.races.iter().chain(&flags.baseline).find(is_out) {
        return Err(BadInput(format!("--out would replace {path:?}; choose another")).into());
    }
    let race = logs::read(&flags.races, out)?;
    let baseline = (!flags.baseline.is_empty()).then(|| logs::read(&flags.baseline, out)).transpose()?;
    files::save_result(out, derby_report::write(&race, baseline.as_ref(), format).as_bytes())?;
    terminal::note(&format!("Wrote {}", out.display()));
    Ok(Exit::Finished)
}
