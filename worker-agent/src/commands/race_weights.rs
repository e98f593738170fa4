//! `race --save`: the winner's weights in a file, or every lane's in a folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use derby_protocol::EventKind;
use derby_protocol::race::LaneLog;

use super::terminal::note;
use crate::client::race::{Lane, RaceSettings, WeightStore};
use crate::host::error::BadInput;
use crate::host::files;

/// Where a race's weights go.
pub(super) struct Destination {
    path: PathBuf,
    is_folder: bool,
}

impl Destination {
    /// Finds out before the race that `path` can be written, and has the lanes keep their weights.
    pub(super) fn new(path: &Path, race_file: &Path, settings: &mut RaceSettings) -> Result<Self> {
        let is_folder = path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
        if is_folder {
            std::fs::create_dir_all(path)
                .map_err(|error| BadInput(format!("cannot make the folder {path:?}: {error}; give --save another")))?;
        } else if std::path::absolute(path)? == std::path::absolute(race_file)? {
            bail!(BadInput("--save and --out name the same file; give each its own".into()));
        }
        files::check_output(&if is_folder { path.join("weights.safetensors") } else { path.into() }, "--save")?;
        settings.weights = Some(WeightStore::new().context("cannot make a temporary folder for the weights")?);
        Ok(Self { path: path.into(), is_folder })
    }

    /// Writes the weights of runs that have finished. Each log comes with the lane that ran it.
    pub(super) async fn save(&self, mut runs: Vec<(&Lane, &LaneLog)>, settings: &RaceSettings) -> Result<()> {
        runs.retain(|(_, log)| log.events.last().is_some_and(|last| matches!(last.kind, EventKind::Finished(_))));
        runs.sort_by_key(|(_, log)| log.rank.unwrap_or(usize::MAX));
        if runs.is_empty() {
            note(&format!("No run finished, so nothing was written to {:?}.", self.path));
        }
        runs.truncate(if self.is_folder { usize::MAX } else { 1 });
        let mut names = Vec::new();
        let mut outcome = Ok(());
        for (lane, log) in runs {
            let path =
                if self.is_folder { self.path.join(file_name(&log.lane, &mut names)) } else { self.path.clone() };
            let saved = async {
                let digest = log.events.last().and_then(|last| last.kind.weights());
                let digest = digest.ok_or_else(|| anyhow!("they were not kept; check the free space on its disk"))?;
                files::save_result(&path, &lane.weights(digest, settings).await?)
            };
            match saved.await.with_context(|| format!("the weights of {}", log.lane)) {
                Ok(()) => note(&format!("Wrote {}, with the weights of {}", path.display(), log.lane)),
                // One lost agent is not to cost the other lanes' weights.
                failure => outcome = outcome.and(failure),
            }
        }
        outcome
    }
}

/// Makes a file's name of a lane's, which differs from those that are `taken`.
fn file_name(lane: &str, taken: &mut Vec<String>) -> String {
    let is_kept = |c: char| c.is_ascii_alphanumeric() || "=+.-_".contains(c);
    let words: Vec<_> = lane.split(|c| !is_kept(c)).filter(|word| !word.is_empty()).collect();
    let stem = format!("{:.150}", words.join("_").trim_start_matches('.')).to_ascii_lowercase();
    let earlier = taken.iter().filter(|known| **known == stem).count();
    taken.push(stem.clone());
    if earlier == 0 { format!("{stem}.safetensors") } else { format!("{stem}~{}.safetensors", earlier + 1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lane_gets_a_file_of_its_own_inside_the_folder() {
        let mut taken = Vec::new();
        assert_eq!(
            ["far/cuda:0+1", "far:CUDA/0+1", "../x", "lr=0.1, seed=2"].map(|lane| file_name(lane, &mut taken)),
            ["far_cuda_0+1", "far_cuda_0+1~2", "_x", "lr=0.1_seed=2"].map(|stem| format!("{stem}.safetensors"))
        );
    }
}
