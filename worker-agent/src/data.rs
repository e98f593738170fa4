//! `digit-derby data`, and the reading of a data set's files.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use derby_dataset::BUILT_IN;
use derby_files::{ImportOptions, Imported, Importer, Summary};
use indicatif::HumanCount;
use walkdir::WalkDir;

use crate::cli::{DataCommand, DataOptions, DataSwitches};
use crate::exit::{BadInput, Exit};
use crate::state::Library;
use crate::{machine, terminal};

/// Deep enough for torchvision's `data/MNIST/raw/`.
const DEEPEST: usize = 4;

pub(crate) fn data(options: &DataOptions) -> Result<Exit> {
    let (library, mut out) = (Library::locate(options.state_dir.clone()), io::stdout());
    match &options.command {
        DataCommand::Inspect { paths, switches } => show(&import(paths, switches)?.summary, options.json)?,
        DataCommand::Add { name, paths, switches, replace } => {
            let name = name.to_lowercase();
            if !machine::is_identifier(&name) || BUILT_IN.iter().any(|(taken, _)| *taken == name) {
                return Err(BadInput(format!(
                    "{name:?} cannot name a set; use 1 to 64 letters, digits, `-` or `_`, and not mnist"
                ))
                .into());
            }
            let Imported { summary, pack, .. } = import(paths, switches)?;
            if !library.add(&name, &summary.source, &pack, *replace)? {
                return Err(
                    BadInput(format!("another set is called {name}; choose another name, or add --replace")).into()
                );
            }
            show(&summary, options.json)?;
            terminal::note(&format!(
                "Added. To use it, give `train` --data {name}, or a spec \"data\": {{\"dataset\": \"{name}\"}}."
            ));
        }
        DataCommand::List if options.json => {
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

pub(crate) fn import(paths: &[PathBuf], switches: &DataSwitches) -> Result<Imported, BadInput> {
    let mut options = ImportOptions::default();
    (options.transpose, options.labels_from_one) = (switches.transpose, switches.labels_from_one);
    options.label_column.clone_from(&switches.label_column);
    let (mut importer, bad) = (Importer::new(options), |error: derby_files::ImportError| BadInput(error.to_string()));
    for path in paths {
        let unreadable = |at: &Path, error: io::Error| {
            BadInput(format!("cannot read {at:?}: {error}; give a data set's files, or their folder or zip"))
        };
        let walk = WalkDir::new(path).max_depth(DEEPEST).follow_links(true).sort_by_file_name().into_iter();
        for entry in
            walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."))
        {
            let entry = entry.map_err(|error| {
                let at = error.path().unwrap_or(path).to_path_buf();
                unreadable(&at, error.into_io_error().unwrap_or(io::ErrorKind::InvalidInput.into()))
            })?;
            if entry.file_type().is_file() {
                // Folders above the chosen one say nothing about which part is the test.
                let name = entry.path().strip_prefix(path.parent().unwrap_or(path)).unwrap_or(entry.path());
                let file = File::open(entry.path()).map_err(|error| unreadable(entry.path(), error))?;
                importer.add(&name.to_string_lossy().replace('\\', "/"), BufReader::new(file)).map_err(bad)?;
            }
        }
    }
    importer.finish().map_err(bad)
}

fn count(number: usize) -> String {
    HumanCount(number as u64).to_string()
}

fn show(summary: &Summary, json: bool) -> Result<()> {
    let (mut out, source) = (io::stdout(), &summary.source);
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
    summary.notes.iter().try_for_each(|note| writeln!(out, "{}", terminal::printable(note)))?;
    let rows = summary
        .class_counts
        .iter()
        .enumerate()
        .map(|(class, [train, test])| vec![class.to_string(), count(*train), count(*test)]);
    Ok(writeln!(out, "{}", terminal::table(&["CLASS", "TRAIN", "TEST"], rows))?)
}
