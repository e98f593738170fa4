//! MNIST in pieces, so that a run on the first samples fetches only those.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use derby_dataset::Samples;
use serde_json::{Value, json};

use crate::site::Site;

pub(crate) const PIECE_SAMPLES: usize = 2000;

/// As many as the first screen shows.
const GALLERY_IMAGES: usize = 20;

/// Returns the pieces' manifest entries, in order.
pub(crate) fn add_pieces(target: &Path, site: &mut Site, part: &str) -> Result<Vec<Value>> {
    let [images, labels] = files_of(part);
    let name = |index: usize| format!("mnist-{part}-{index:02}.bin");
    let folder = crate::cache::cached(target, part, &[&images, &labels], |folder| {
        eprintln!("Cutting MNIST's {part} set into pieces");
        let samples = Samples::from_idx(&fs::read(&images)?, &fs::read(&labels)?, usize::MAX)?;
        for (index, first) in (0..samples.len()).step_by(PIECE_SAMPLES).enumerate() {
            fs::write(folder.join(name(index)), samples.piece(first..samples.len().min(first + PIECE_SAMPLES)))?;
        }
        Ok(())
    })?;
    let names = (0..).map(name).take_while(|name| folder.join(name).exists());
    names.map(|name| site.add(&name, &fs::read(folder.join(&name))?)).collect()
}

/// Returns the first test images for the manifest, so that the first screen has them before any piece has come.
pub(crate) fn gallery() -> Result<Value> {
    let [images, labels] = files_of("t10k").map(fs::read);
    let samples = Samples::from_idx(&images?, &labels?, GALLERY_IMAGES)?;
    Ok(json!({"pixels": samples.images().as_flattened(), "labels": samples.labels()}))
}

fn files_of(part: &str) -> [PathBuf; 2] {
    ["images-idx3", "labels-idx1"].map(|kind| PathBuf::from(format!("assets/mnist/{part}-{kind}-ubyte.gz")))
}
