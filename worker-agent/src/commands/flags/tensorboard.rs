//! The flag that logs runs for TensorBoard.

use std::cell::RefCell;
use std::path::PathBuf;

use clap::Args;
use derby_protocol::EventKind;

use crate::commands::terminal;
use crate::host::error::BadInput;
use crate::host::tensorboard::TensorBoard;

#[derive(Args)]
pub(crate) struct TensorBoardFlags {
    /// Log losses and accuracy for TensorBoard during the run, in a folder for each lane inside this one
    #[arg(long, value_name = "DIR")]
    tensorboard: Option<PathBuf>,
}

impl TensorBoardFlags {
    /// Returns what logs an event of the named lane. Without the flag, that does nothing.
    pub(crate) fn logger(&self) -> Result<impl Fn(&str, &EventKind) + use<>, BadInput> {
        let board = self.tensorboard.as_deref().map(TensorBoard::create).transpose()?.map(RefCell::new);
        Ok(move |lane: &str, event: &EventKind| {
            if let Some(Err(problem)) = board.as_ref().map(|board| board.borrow_mut().log(lane, event)) {
                terminal::note(&problem);
            }
        })
    }
}
