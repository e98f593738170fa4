//! The flags that bring a spec, and users' own data and weights.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use derby_files::ImportOptions;
use derby_spec::limits;

use super::changes::ChangeFlags;
use crate::commands::terminal;
use crate::host::inputs::{InputSettings, Inputs};
use crate::host::library::Library;
use crate::host::specs;

#[derive(Args, Default)]
pub(crate) struct ImportFlags {
    /// The images have rows and columns swapped, as in EMNIST
    #[arg(long)]
    pub transpose: bool,
    /// The labels count from 1, as in EMNIST's letters
    #[arg(long)]
    pub labels_from_one: bool,
    /// A table's label column: its heading, or its number from 1 [default: `label` or the like, or else the first]
    #[arg(long, value_name = "COLUMN")]
    pub label_column: Option<String>,
    /// Scale each image's shorter side to N, and crop its centre to N×N [default: the images' own size]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=limits::SIDE as i64))]
    pub size: Option<u16>,
    /// Drop the images' colour
    #[arg(long, alias = "gray")]
    pub grey: bool,
    /// Give grey images three channels, for weights that were trained on colour
    #[arg(long, alias = "color", conflicts_with = "grey")]
    pub colour: bool,
    /// Go on without pictures that are damaged, missing, or in a format that is not read
    #[arg(long)]
    pub skip_damaged: bool,
}

#[derive(Args)]
pub(crate) struct InputFlags {
    #[arg(help = format!("A spec's JSON file, - for standard input, or a preset: {}", specs::preset_names()))]
    pub spec: PathBuf,
    #[command(flatten)]
    pub set: ChangeFlags,
    /// Train on these folders of pictures, a set's files or archive, or an added set's name; may be repeated
    #[arg(long, value_name = "PATH")]
    pub data: Vec<PathBuf>,
    #[command(flatten)]
    pub switches: ImportFlags,
    /// Start from the weights in this file: safetensors, or a state dict or checkpoint from torch.save
    #[arg(long, value_name = "FILE")]
    pub init: Option<PathBuf>,
    /// If those weights are for another number of classes, give the last layer fresh ones
    #[arg(long, requires = "init")]
    pub replace_head: bool,
    /// Where added sets are kept [default: the platform's data folder]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
}

impl ImportFlags {
    pub(crate) fn settings(&self) -> ImportOptions {
        let mut settings = ImportOptions::default();
        settings.transpose = self.transpose;
        settings.labels_from_one = self.labels_from_one;
        settings.label_column.clone_from(&self.label_column);
        settings.size = self.size.map(Into::into);
        settings.grey = self.grey;
        settings.colour = self.colour;
        settings.skip_damaged = self.skip_damaged;
        settings
    }
}

impl InputFlags {
    pub(crate) fn library(&self) -> Library {
        Library::locate(self.state_dir.clone())
    }

    /// Reads the files that the flags name, and prints the remarks on the data set.
    pub(crate) fn read(&self) -> Result<Inputs> {
        let settings = InputSettings {
            spec: self.spec.clone(),
            changes: self.set.changes.clone(),
            data: self.data.clone(),
            import: self.switches.settings(),
            init: self.init.clone(),
            replace_head: self.replace_head,
            library: self.library(),
        };
        Inputs::read(&settings, terminal::note, &terminal::import_display())
    }
}
