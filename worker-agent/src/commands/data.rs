//! `digit-derby data`: inspects data sets, and keeps them under names.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use derby_dataset::BUILT_IN;
use derby_files::{Imported, Summary};
use indicatif::HumanCount;

use super::exit::Exit;
use super::flags::ImportFlags;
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
        /// IDX, CSV or NumPy files, or a folder or zip of them
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        switches: ImportFlags,
    },
    /// Keep a set under a name that specs can use
    Add {
        name: String,
        /// IDX, CSV or NumPy files, or a folder or zip of them
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        /// Take the name from another set
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        switches: ImportFlags,
    },
    /// List the sets that specs can name
    List,
    /// Delete a set that was added
    Remove { name: String },
}

pub(super) fn run(flags: &DataFlags) -> Result<Exit> {
    let library = Library::locate(flags.state_dir.clone());
    let mut out = io::stdout();
    match &flags.command {
        DataCommand::Inspect { paths, switches } => {
            show(&import::read(paths, &switches.settings())?.summary, flags.json)?
        }
        DataCommand::Add { name, paths, switches, replace } => {
            let name = name.to_lowercase();
            if !machine::is_identifier(&name) || BUILT_IN.iter().any(|(taken, _)| *taken == name) {
                return Err(BadInput(format!(
                    "{name:?} cannot name a set; use 1 to 64 letters, digits, `-` or `_`, and not mnist"
                ))
                .into());
            }
            let Imported { summary, pack, .. } = import::read(paths, &switches.settings())?;
            if !library.add(&name, &summary.source, &pack, *replace)? {
                return Err(
                    BadInput(format!("another set is called {name}; choose another name, or add --replace")).into()
                );
            }
            show(&summary, flags.json)?;
            terminal::note(&format!(
                "Added. To use it, give `train` --data {name}, or a spec \"data\": {{\"dataset\": \"{name}\"}}."
            ));
        }
        DataCommand::List if flags.json => {
            writeln!(
                out,
                "{}",
                serde_json::to_string(&library.named().into_iter().collect::<std::collections::BTreeMap<_, _>>())?
            )?;
        }
        DataCommand::List => {
            let added = library.named().into_iter().map(|(name, source)| (name, source.size()));
            let sets = BUILT_IN.iter().map(|&(name, size)| (name.to_owned(), size)).chain(added);
            let rows = sets.map(|(name, size)| vec![name, count(size.train), count(size.test), count(size.classes)]);
            writeln!(out, "{}", terminal::table(&["NAME", "TRAIN", "TEST", "CLASSES"], rows))?;
        }
        DataCommand::Remove { name } => match library.source(&name.to_lowercase())? {
            Some(_) => library.forget(&name.to_lowercase())?,
            None => {
                return Err(BadInput(format!(
                    "no set {name:?} was added; `digit-derby data list` has those that were"
                ))
                .into());
            }
        },
    }
    Ok(Exit::Finished)
}

fn count(number: usize) -> String {
    HumanCount(number as u64).to_string()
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
    summary.notes.iter().try_for_each(|note| writeln!(out, "{}", printable(note)))?;
    let rows = summary
        .class_counts
        .iter()
        .enumerate()
        .map(|(class, [train, test])| vec![class.to_string(), count(*train), count(*test)]);
    Ok(writeln!(out, "{}", terminal::table(&["CLASS", "TRAIN", "TEST"], rows))?)
}
