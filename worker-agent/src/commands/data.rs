//! `digit-derby data`: inspects data sets, and keeps them under names.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use derby_dataset::BUILT_IN;
use derby_dataset::blob::Details;
use derby_files::Summary;
use derby_spec::Source;
use indicatif::HumanCount;
use serde::Serialize;

use super::exit::Exit;
use super::flags::ImportFlags;
use super::get::{self, GetFlags};
use super::terminal;
use crate::host::error::BadInput;
use crate::host::library::Library;
use crate::host::text::printable;
use crate::host::{import, machine};

#[derive(Args)]
pub(super) struct DataFlags {
    #[command(subcommand)]
    command: DataCommand,
    /// Where added sets are kept [default: the platform's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum DataCommand {
    /// Read a set, and show its parts and classes
    Inspect {
        /// Folders of pictures, or IDX, CSV, ARFF, NumPy, parquet or CIFAR files; loose, or in a zip or tar
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        switches: ImportFlags,
    },
    /// Keep a set under a name that specs can use
    Add {
        name: String,
        /// Folders of pictures, or IDX, CSV, ARFF, NumPy, parquet or CIFAR files; loose, or in a zip or tar
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        /// Take the name from another set
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        switches: ImportFlags,
    },
    /// Download a well-known set, and keep it under its name
    Get(GetFlags),
    /// Let the agent's guests and its workshop see a set, fetch it and train on it
    Share { name: String },
    /// Keep a set from guests and a workshop again
    Unshare { name: String },
    /// List the sets that specs can name
    List,
    /// Delete a set that was added
    Remove { name: String },
}

/// A set in the JSON of `data list`.
#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    source: Source,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    shared: bool,
}

pub(super) fn run(flags: &DataFlags) -> Result<Exit> {
    let library = Library::locate(flags.state_dir.clone());
    let mut out = io::stdout();
    match &flags.command {
        DataCommand::Inspect { paths, switches } => show(
            &import::read(paths, &switches.settings(), &library, &terminal::import_display())?.write(&mut io::sink())?,
            flags.json,
        )?,
        DataCommand::Add { name, paths, switches, replace } => {
            let name = name.to_lowercase();
            if !machine::is_identifier(&name) || BUILT_IN.iter().any(|(taken, _)| *taken == name) {
                return Err(BadInput(format!(
                    "{name:?} cannot name a set; use 1 to 64 letters, digits, `-` or `_`, and not mnist"
                ))
                .into());
            }
            let set = import::read(paths, &switches.settings(), &library, &terminal::import_display())?;
            let (summary, draft) = import::write(set, &library)?;
            if !library.add(&name, &summary.source, &summary.details, draft, *replace)? {
                return Err(
                    BadInput(format!("another set is called {name}; choose another name, or add --replace")).into()
                );
            }
            show(&summary, flags.json)?;
            terminal::note(&format!(
                "Added. To use it, give `train` --data {name}, or a spec \"data\": {{\"dataset\": \"{name}\"}}."
            ));
        }
        DataCommand::Get(asked) => {
            get::run(asked, &library)?.iter().try_for_each(|summary| show(summary, flags.json))?
        }
        DataCommand::Share { name } => library.share(&name.to_lowercase(), true)?,
        DataCommand::Unshare { name } => library.share(&name.to_lowercase(), false)?,
        DataCommand::List if flags.json => {
            let listed = |(name, source): (String, Source)| {
                let shared = library.is_shared(&name, &source);
                (name, Listed { source, shared })
            };
            let sets: BTreeMap<_, _> = library.named().into_iter().map(listed).collect();
            writeln!(out, "{}", serde_json::to_string(&sets)?)?;
        }
        DataCommand::List => {
            let added = library.named().into_iter();
            let added =
                added.map(|(name, source)| (library.is_shared(&name, &source), name, source.size(), source.shape));
            let sets = BUILT_IN.iter().map(|&(name, size)| (true, name.to_owned(), size, [1, 28, 28])).chain(added);
            let rows = sets.map(|(is_shared, name, size, sides)| {
                let shared = if is_shared { "yes" } else { "no" };
                vec![name, count(size.train), count(size.test), count(size.classes), shape(sides), shared.into()]
            });
            writeln!(out, "{}", terminal::table(&["NAME", "TRAIN", "TEST", "CLASSES", "SHAPE", "SHARED"], rows))?;
        }
        DataCommand::Remove { name } => library.forget(&name.to_lowercase())?,
    }
    Ok(Exit::Finished)
}

fn count(number: usize) -> String {
    HumanCount(number as u64).to_string()
}

fn shape([channels, rows, columns]: [usize; 3]) -> String {
    format!("{channels}×{rows}×{columns}")
}

fn show(summary: &Summary, json: bool) -> Result<()> {
    let mut out = io::stdout();
    let source = &summary.source;
    if json {
        return Ok(writeln!(out, "{}", serde_json::to_string(summary)?)?);
    }
    writeln!(
        out,
        "{} training and {} test images in {} classes. Digest {}",
        count(source.train),
        count(source.test),
        source.classes,
        source.digest
    )?;
    let Details { mean, std, class_names } = &summary.details;
    let [mean, std] = [mean, std].map(|numbers| numbers.iter().map(f64::to_string).collect::<Vec<_>>().join(", "));
    writeln!(out, "The images are {}, with mean {mean} and deviation {std}.", shape(source.shape))?;
    summary.notes.iter().try_for_each(|note| writeln!(out, "{}", printable(note)))?;
    let rows = summary.class_counts.iter().enumerate().map(|(class, [train, test])| {
        [class.to_string(), count(*train), count(*test)].into_iter().chain(class_names.get(class).cloned()).collect()
    });
    let headings = ["CLASS", "TRAIN", "TEST", "NAME"];
    Ok(writeln!(out, "{}", terminal::table(&headings[..if class_names.is_empty() { 3 } else { 4 }], rows))?)
}
