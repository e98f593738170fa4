//! `digit-derby certify`: holds this machine's devices to the oracle's figures, and labels those that pass.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use derby_protocol::Device;
use derby_protocol::certification::{Certification, Checked, Stage};
use derby_protocol::race::RaceFile;
use indicatif::{ProgressBar, ProgressStyle};

use super::exit::Exit;
use super::flags::ProbeFlags;
use super::invocation;
use super::race_output::dated_file;
use super::terminal;
use crate::host::certify::{self, Certified};
use crate::host::devices::{self, ProbeSettings};
use crate::host::error::BadInput;
use crate::host::text::printable;
use crate::host::{files, platform};

#[derive(Args)]
pub(super) struct CertifyFlags {
    /// A device, or several that train together such as hpu:0+1; may be repeated [default: each of this machine's]
    #[arg(long, value_name = "ID")]
    device: Vec<String>,
    /// The file to write, which `report` takes [default: certify-DATE-ID.json]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    probe: ProbeFlags,
}

pub(super) async fn run(flags: CertifyFlags) -> Result<Exit> {
    let path = flags.out.clone().unwrap_or_else(|| dated_file("certify"));
    files::check_output(&path, "--out")?;
    let probe = flags.probe.settings();
    let devices = chosen(&flags.device, &probe)?;
    let mut signal = std::pin::pin!(platform::stop_signal()?);
    let mut done = Vec::new();
    for device in &devices {
        tokio::select! {
            biased;
            () = &mut signal => break,
            certified = certify_one(device, &probe) => done.push(certified?),
        }
    }
    if done.is_empty() {
        return Ok(Exit::Interrupted);
    }
    let (certifications, runs): (Vec<_>, Vec<_>) =
        done.into_iter().map(|done| (done.certification, done.benchmark)).unzip();
    let mut file = RaceFile::new(runs.concat());
    file.name = Some("Certification".into());
    file.commands = vec![invocation::repeatable()];
    file.certifications = certifications;
    // The file is still worth writing after standard output has gone.
    let _ = writeln!(io::stdout(), "{}", table(&file.certifications));
    if !file.lanes.is_empty() {
        let _ = writeln!(io::stdout(), "\n{}", terminal::standings_table(&file));
    }
    files::save_result(&path, file.to_json().as_bytes())?;
    terminal::note(&format!("Wrote {}", path.display()));
    Ok(match () {
        () if file.certifications.len() < devices.len() => Exit::Interrupted,
        () if file.certifications.iter().all(Certification::has_passed) => Exit::Finished,
        () => Exit::Failed,
    })
}

fn chosen(ids: &[String], probe: &ProbeSettings) -> Result<Vec<Device>, BadInput> {
    if ids.is_empty() {
        return Ok(devices::all(probe).into_iter().filter(|device| !device.id.contains('+')).collect());
    }
    let mut chosen = Vec::<Device>::new();
    for id in ids {
        let device = devices::choose(id, false, probe)?.candidates.remove(0);
        if chosen.iter().all(|other| other.id != device.id) {
            chosen.push(device);
        }
    }
    Ok(chosen)
}

async fn certify_one(device: &Device, probe: &ProbeSettings) -> Result<Certified> {
    terminal::note(&printable(&format!("Checking {}: {}", device.id, devices::describe(device))));
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg:32}")?;
    let bar = ProgressBar::new(certify::RUNS as u64).with_style(style).with_message("doctor");
    let show = |check: &Checked| {
        if let Some(problem) = &check.problem {
            bar.suspend(|| terminal::note(&printable(&format!("  FAILED {}: {problem}", check.name))));
        }
        bar.inc((check.stage != Stage::Doctor).into());
        bar.set_message(check.name.clone());
    };
    let certified = certify::certify(device, probe, show).await;
    bar.finish_and_clear();
    certified
}

fn table(certifications: &[Certification]) -> String {
    let rows = certifications.iter().map(|device| {
        let scores = [Stage::Doctor, Stage::Conformance, Stage::Benchmark].map(|stage| device.score(stage));
        [&[device.lane.clone(), device.device.clone()], &scores[..], &[device.outcome().into()]].concat()
    });
    terminal::table(&["ID", "DEVICE", "DOCTOR", "CONFORMANCE", "BENCHMARK", "RESULT"], rows)
}
