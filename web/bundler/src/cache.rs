//! Keeps a build step's output until its inputs change.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use anyhow::Result;

/// Returns the folder that `make` fills, made again only when `inputs` or this program have changed.
pub(crate) fn cached(
    target: &Path,
    name: &str,
    inputs: &[&Path],
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let folder = target.join("parts").join(name);
    let program = env::current_exe()?;
    let changed = |path: &Path| fs::metadata(path)?.modified();
    let times = inputs.iter().copied().chain([&*program]).map(changed).collect::<Result<Vec<SystemTime>, _>>()?;
    let (stamp, stamp_file) = (format!("{times:?}"), folder.join("stamp"));
    if !fs::read_to_string(&stamp_file).is_ok_and(|known| known == stamp) {
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        make(&folder)?;
        fs::write(stamp_file, stamp)?;
    }
    Ok(folder)
}
