//! The flags that bring a trained net.

use std::path::PathBuf;

use clap::Args;

use super::changes::ChangeFlags;
use crate::host::library::Library;
use crate::host::model::ModelSettings;

#[derive(Args)]
#[command(mut_arg("changes", |set| set.requires("spec")))]
pub(crate) struct ModelFlags {
    /// A file from --save or from the page. With --spec, any safetensors or torch.save file
    weights: PathBuf,
    /// The net's spec or preset, for weights that another program saved
    #[arg(long)]
    spec: Option<PathBuf>,
    #[command(flatten)]
    set: ChangeFlags,
    /// Where added sets are kept [default: the platform's data folder]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

impl ModelFlags {
    pub(crate) fn settings(&self) -> ModelSettings {
        let library = Library::locate(self.state_dir.clone());
        ModelSettings {
            weights: self.weights.clone(),
            spec: self.spec.clone(),
            changes: self.set.changes.clone(),
            library,
        }
    }
}
