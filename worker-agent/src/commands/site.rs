//! `digit-derby site`: the page as static files, with recorded runs for visitors to race against.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use clap::Args;
use derby_protocol::catalogue::{self, Catalogue, Recording};
use derby_protocol::event::Snapshot;
use derby_protocol::{Event, EventKind};
use derby_spec::{Source, Spec, presets};

use super::exit::Exit;
use super::flags::{ChangeFlags, ProbeFlags};
use super::site_snapshots::SnapshotFiles;
use super::{site_sets, terminal};
use crate::agent::embedded;
use crate::agent::lessons::Lessons;
use crate::host::devices::{self, Choice};
use crate::host::engines::Setup;
use crate::host::error::BadInput;
use crate::host::files::{self, Readers};
use crate::host::inputs::Inputs;
use crate::host::library::Library;
use crate::host::runner::in_process::{self, SnapshotKeeper};
use crate::host::text::printable;
use crate::host::{blob, signals, specs};

/// The most forward FLOPs of a preset's run that is recorded unasked, which take a small CPU some seconds.
const MOST_FLOPS: u64 = 150_000_000_000;

#[derive(Args)]
#[command(mut_arg("changes", |set| set.requires("record")))]
pub(super) struct SiteFlags {
    /// Where to write the files
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A folder of lessons to add to the built-in ones
    #[arg(long, value_name = "DIR")]
    lessons: Option<PathBuf>,
    /// Record this spec or preset, and the page's first race, in place of all short presets; may be repeated
    #[arg(long, value_name = "SPEC")]
    record: Vec<PathBuf>,
    #[command(flatten)]
    set: ChangeFlags,
    /// Offer visitors this added set; may be repeated
    #[arg(long, value_name = "NAME")]
    data: Vec<String>,
    /// Where added sets are kept [default: the platform's data folder]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// The device to record on
    #[arg(long, value_name = "ID", default_value = "auto")]
    device: String,
    #[command(flatten)]
    probe: ProbeFlags,
}

pub(super) fn run(flags: &SiteFlags) -> Result<Exit> {
    if embedded::PAGE.is_empty() {
        bail!(BadInput("this build has no page; install one that has, as docs/install.md says".into()));
    }
    let folder = &flags.folder;
    let Lessons { mut catalogue, pictures } = Lessons::checked(flags.lessons.as_deref())?;
    catalogue.warnings.iter().for_each(|warning| terminal::note(&printable(warning)));
    let library = Library::locate(flags.state_dir.clone());
    let sets = site_sets::find(&flags.data, &library)?;
    let runs = to_record(flags, &sets, &library)?;
    let stop = signals::stop_flag()?;
    let device = devices::choose(&flags.device, false, &flags.probe.settings())?.candidates.remove(0);
    prepare(folder)?;
    let write = |name: &str, bytes: &[u8]| {
        files::replace(&folder.join(name), Readers::Anyone, bytes)
            .with_context(|| format!("cannot write {name} in {folder:?}"))
    };
    let earlier = fs::read(folder.join(catalogue::FILE)).unwrap_or_else(|_| b"{}".into());
    write(catalogue::FILE, &earlier)?;
    for name in pictures.names() {
        write(name, &pictures.read(name).context("a lesson's picture has just changed; run the command again")?.bytes)?;
    }
    for (index, inputs) in runs.iter().enumerate() {
        let spec = inputs.plan.spec();
        let mut events = Vec::new();
        let name = printable(spec.name().unwrap_or("a spec"));
        terminal::note(&format!(
            "Recording {} of {}: {name} on {} images",
            index + 1,
            runs.len(),
            inputs.plan.data().train
        ));
        let choice = Choice::only(device.clone());
        let setup = Setup::new(flags.probe.settings().python);
        let snapshots = SnapshotFiles::default();
        let keep = |named: &mut [Snapshot], weights: Vec<u8>| snapshots.keep(named, &weights);
        // Those of all presets would be most of the site's size.
        let keep = (!flags.record.is_empty() || *spec == presets::first_visit()).then_some(&keep as SnapshotKeeper);
        let outcome = in_process::run_with_snapshots(inputs, choice, &setup, &stop, keep, |event| events.push(event));
        if stop.load(Ordering::Relaxed) {
            return Ok(Exit::Interrupted);
        }
        if let EventKind::Failed(notice) = outcome.closing {
            bail!("{name} could not be recorded: {}", notice.message);
        }
        if let Some(weights) = &outcome.weights {
            snapshots.add_last(&mut events, weights);
        }
        snapshots.into_files().iter().try_for_each(|(name, bytes)| write(name, bytes))?;
        let (recording, json) = labelled(spec, events)?;
        write(&recording.url, &json)?;
        catalogue.recordings.push(recording);
    }
    catalogue.sets = sets.iter().map(|set| site_sets::write(set, &library, write)).collect::<Result<_>>()?;
    // A visitor who comes during an update gets the new front page only once all that it names is there.
    for (name, bytes) in embedded::PAGE.all().filter(|(name, _)| name != embedded::INDEX) {
        write(&name, &bytes)?;
    }
    write(catalogue::FILE, &serde_json::to_vec(&catalogue)?)?;
    write(specs::SCHEMA_FILE, specs::SCHEMA.as_bytes())?;
    write(embedded::INDEX, &embedded::PAGE.read(embedded::INDEX).unwrap_or_default())?;
    let earlier: Catalogue = serde_json::from_slice(&earlier).unwrap_or_default();
    site_sets::withdraw(&earlier.sets, &catalogue.sets, folder)?;
    writeln!(io::stdout(), "{}", folder.join(embedded::INDEX).display())?;
    Ok(Exit::Finished)
}

fn to_record(flags: &SiteFlags, sets: &[(String, Source)], library: &Library) -> Result<Vec<Inputs>> {
    let inputs = |spec| Inputs::of(spec, library.clone());
    let is_short = |Inputs { plan, .. }: &Inputs| {
        plan.spec().flops() * (plan.data().train * plan.spec().epochs()) as u64 <= MOST_FLOPS
    };
    if flags.record.is_empty() {
        let forms = presets::ALL.iter().flat_map(|preset| presets::SUBSETS.map(|subset| preset.on_subset(subset)));
        return Ok(forms.flat_map(inputs).filter(is_short).collect());
    }
    let mut runs = vec![inputs(presets::first_visit())?];
    for source in &flags.record {
        let spec = specs::read(source, &flags.set.changes, library)?;
        let is_offered = |digest: &str| sets.iter().any(|(_, set)| set.digest == digest);
        let is_unknown = spec.dataset() != "mnist" && spec.synthetic().is_none() && spec.source().is_none();
        if is_unknown || !spec.blobs().all(is_offered) {
            bail!(BadInput(format!(
                "{source:?} needs data or weights that visitors lack; record a spec on MNIST, on a synthetic set or on one of --data"
            )));
        }
        runs.push(inputs(spec)?);
    }
    Ok(runs)
}

/// Creates the site's folder. Another site's front page is never overwritten.
fn prepare(folder: &Path) -> Result<(), BadInput> {
    if folder.join(embedded::INDEX).exists() && !folder.join(catalogue::FILE).exists() {
        return Err(BadInput(format!("{folder:?} has another site's index.html; name a folder of its own")));
    }
    fs::create_dir_all(folder)
        .map_err(|error| BadInput(format!("cannot create {folder:?}: {error}; name another folder")))
}

fn labelled(spec: &Spec, mut events: Vec<Event>) -> Result<(Recording, Vec<u8>)> {
    let mut recording = Recording::default();
    let today = humantime::format_rfc3339(SystemTime::now()).to_string();
    for event in &mut events {
        if let EventKind::Started(started) = &mut event.kind {
            let caution = format!("A recording of a real run on {today:.10}, not live. {}", started.device.caution);
            started.device.caution = caution.trim().into();
            started.device.host = "recording".into();
            started.ranks.iter_mut().for_each(|rank| rank.host = "its host".into());
            for host in &mut started.hosts {
                host.hide_from_guest();
                host.name = "its host".into();
            }
            recording.device = started.device.clone();
        }
    }
    let json = serde_json::to_vec(&events)?;
    recording.spec_digest = spec.digest();
    recording.url = format!("recording-{:.12}.json", blob::digest(&json));
    Ok((recording, json))
}
