//! The user's own checkpoint: the file that `train` goes on from, and the one that it keeps up to date.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use derby_spec::Plan;
use derby_training::{Checkpoint, CheckpointError};

use super::error::BadInput;
use super::files;

/// This many bytes of a file show whether it is a checkpoint.
const TELLING_BYTES: u64 = 256;

/// Returns the bytes of a checkpoint that fits the plan, or `None` if there is no such file yet.
pub(crate) fn read(path: &Path, plan: &Plan) -> Result<Option<Vec<u8>>, BadInput> {
    let refuse = |problem: &dyn std::fmt::Display| BadInput(format!("cannot resume from {path:?}: {problem}"));
    let most = Checkpoint::most_bytes(plan.spec());
    let bytes = match read_start(path, most + 1) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|error| refuse(&error))?,
    };
    derby_spec::refuse_lfs_pointer(&bytes).map_err(|error| refuse(&error))?;
    // The checkpoint of a larger net is not read to its end.
    if bytes.len() as u64 > most
        && let Ok((spec, _)) = Checkpoint::peek(&bytes)
        && spec.digest() != plan.spec().digest()
    {
        return Err(refuse(&Checkpoint::refusal(&spec, plan.spec())));
    }
    Checkpoint::from_bytes(&bytes).and_then(|checkpoint| checkpoint.check(plan)).map_err(|error| refuse(&error))?;
    Ok(Some(bytes))
}

fn read_start(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The file that has a run's latest checkpoint.
pub(crate) struct CheckpointFile {
    path: PathBuf,
    /// Whether it still has the checkpoint of an earlier run, which is not to be lost.
    has_other_run: bool,
    /// The latest checkpoint, if it could not be written.
    unwritten: Option<Vec<u8>>,
    /// The steps done in the checkpoint of this run that the file has.
    step: Option<usize>,
    notify: fn(&str),
}

impl CheckpointFile {
    /// Finds out before the run that the file cannot be written, or is something else. `resumed` is the file that the run
    /// goes on from, with its bytes. `notify` gets what the user should know.
    pub(crate) fn open(path: &Path, resumed: Option<(&Path, &[u8])>, notify: fn(&str)) -> Result<Self, BadInput> {
        files::check_output(path, "--checkpoint")?;
        let start = path.is_file().then(|| read_start(path, TELLING_BYTES).ok()).flatten().unwrap_or_default();
        if matches!(Checkpoint::peek(&start), Err(CheckpointError::NotOne)) {
            return Err(BadInput(format!(
                "{path:?} is not a checkpoint, and would be lost; give --checkpoint another file"
            )));
        }
        files::remove_drafts_of(path);
        let mut file =
            Self { path: path.into(), has_other_run: !start.is_empty(), unwritten: None, step: None, notify };
        match resumed {
            Some((from, bytes)) if files::is_same(from, path) => {
                file.has_other_run = false;
                file.step = step_of(bytes);
            }
            // The run takes no checkpoint until it has got further.
            Some((_, bytes)) => file.write(bytes.into()),
            None => {}
        }
        Ok(file)
    }

    /// Replaces the file whole or not at all. A failure leaves the last checkpoint in place, and the run goes on.
    pub(crate) fn write(&mut self, bytes: Vec<u8>) {
        match self.set_other_run_aside().and_then(|()| files::replace_again(&self.path, &bytes)) {
            Ok(()) => {
                self.unwritten = None;
                self.step = step_of(&bytes);
            }
            Err(error) if self.unwritten.replace(bytes).is_none() => {
                let path = &self.path;
                (self.notify)(&format!("Cannot write the checkpoint {path:?}: {error}. The run tries again later."));
            }
            Err(_) => {}
        }
    }

    /// Tries once more to write a checkpoint that failed. Returns the file's path and steps, if it has one of this run.
    pub(crate) fn close(mut self) -> Result<Option<(PathBuf, usize)>> {
        if let Some(bytes) = self.unwritten.take() {
            self.set_other_run_aside()?;
            files::save_result(&self.path, &bytes)?;
            self.step = step_of(&bytes);
        }
        Ok(self.step.map(|step| (self.path, step)))
    }

    fn set_other_run_aside(&mut self) -> io::Result<()> {
        if self.has_other_run {
            let path = self.path.canonicalize()?;
            let mut aside = path.clone().into_os_string();
            aside.push(".previous");
            fs::rename(&path, &aside)?;
            (self.notify)(&format!("{:?} had an earlier checkpoint, which is now in {aside:?}.", self.path));
            self.path = if self.path.is_symlink() { path } else { std::mem::take(&mut self.path) };
            self.has_other_run = false;
        }
        Ok(())
    }
}

fn step_of(bytes: &[u8]) -> Option<usize> {
    Checkpoint::peek(bytes).ok().map(|(_, step)| step)
}
