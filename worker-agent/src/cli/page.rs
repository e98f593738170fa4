//! The options of the commands that offer the page.

use std::path::PathBuf;

use clap::Args;

use super::ProbeOptions;

#[derive(Args)]
#[command(next_help_heading = "Teaching")]
pub(crate) struct TeachingOptions {
    /// Open a room on the local network, and print its address, join code and QR code
    #[arg(long)]
    pub workshop: bool,
    /// Start with an empty room. The last one's file is kept beside it
    #[arg(long, requires = "workshop")]
    pub new_room: bool,
    /// A folder of lessons to add to the built-in ones
    #[arg(long, value_name = "DIR")]
    pub lessons: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct SiteOptions {
    /// Where to write the files
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// A folder of lessons to add to the built-in ones
    #[arg(long, value_name = "DIR")]
    pub lessons: Option<PathBuf>,
    /// Record this spec or preset, and the page's first race, in place of all short presets; may be repeated
    #[arg(long, value_name = "SPEC")]
    pub record: Vec<PathBuf>,
    /// The device to record on
    #[arg(long, value_name = "ID", default_value = "auto")]
    pub device: String,
    #[command(flatten)]
    pub probe: ProbeOptions,
}
