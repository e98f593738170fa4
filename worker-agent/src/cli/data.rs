//! The options that bring users' own data and weights.

use std::path::PathBuf;

use clap::{Args, Subcommand};

#[derive(Args)]
pub(crate) struct DataOptions {
    #[command(subcommand)]
    pub command: DataCommand,
    /// Where added sets are kept [default: the platform's data folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub(crate) enum DataCommand {
    /// Read a set, and show its parts and classes
    Inspect {
        /// IDX, CSV or NumPy files, or a folder or zip of them
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        switches: DataSwitches,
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
        switches: DataSwitches,
    },
    /// List the sets that specs can name
    List,
    /// Delete a set that was added
    Remove { name: String },
}

#[derive(Args, Default)]
pub(crate) struct DataSwitches {
    /// The images have rows and columns swapped, as in EMNIST
    #[arg(long)]
    pub transpose: bool,
    /// The labels count from 1, as in EMNIST's letters
    #[arg(long)]
    pub labels_from_one: bool,
    /// A table's label column: its heading, or its number from 1 [default: `label` or the like, or else the first]
    #[arg(long, value_name = "COLUMN")]
    pub label_column: Option<String>,
}

#[derive(Args)]
pub(crate) struct InputOptions {
    #[arg(help = format!("A spec's JSON file, or a preset: {}", crate::input::preset_names()))]
    pub spec: PathBuf,
    /// Train on these IDX, CSV or NumPy files, their folder or zip, or an added set's name; may be repeated
    #[arg(long, value_name = "PATH")]
    pub data: Vec<PathBuf>,
    #[command(flatten)]
    pub switches: DataSwitches,
    /// Start from the weights in this safetensors file
    #[arg(long, value_name = "FILE")]
    pub init: Option<PathBuf>,
    /// Where added sets are kept [default: the platform's data folder]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
}
