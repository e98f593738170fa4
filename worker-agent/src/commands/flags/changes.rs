//! The flag that changes a spec's fields.

use clap::Args;

use crate::host::spec_changes::Change;

#[derive(Args)]
pub(crate) struct ChangeFlags {
    /// Change a field of the spec, such as epochs=3, optimizer.lr=0.1 or layers.0.channels=16; may be repeated
    #[arg(long = "set", value_name = "PATH=VALUE")]
    pub changes: Vec<Change>,
}
