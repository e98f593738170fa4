//! Runs a trained net on pictures' files.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::Result;
use derby_dataset::Images;
use derby_engine_cpu::Predictor;
use derby_files::picture::{self, PictureError};
use derby_spec::net::Shape;
use walkdir::WalkDir;

use super::error::BadInput;
use super::files;
use super::model::Model;

const MOST_PICTURE_BYTES: u64 = 1 << 30;

const ON_PAPER: &str = "Dark ink on paper, here and in any later picture, is made light on black and centred, as in \
                        MNIST. --as-is prevents that.";
const TOO_LIGHT: &str =
    "This picture is light, and the net was trained on dark ones. If its answers are poor, try --invert.";

/// What to do about a picture whose light and dark may be the other way round than in the net's set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ink {
    /// For a net that was trained on MNIST, a digit on paper is made to look like MNIST's.
    Detected,
    AsItIs,
    Inverted,
}

pub(crate) struct Classifier<'a> {
    model: &'a Model,
    predictor: Predictor,
    ink: Ink,
}

/// What a net makes of one picture.
pub(crate) struct Prediction {
    pub logits: Vec<f32>,
    /// What the user should know about how the picture was prepared.
    pub remark: Option<&'static str>,
}

impl Prediction {
    pub(crate) fn probabilities(&self) -> Vec<f32> {
        let largest = self.logits.iter().copied().fold(f32::MIN, f32::max);
        let powers = || self.logits.iter().map(|&logit| (f64::from(logit) - f64::from(largest)).exp());
        let sum: f64 = powers().sum();
        powers().map(|power| (power / sum) as f32).collect()
    }

    /// Returns the classes, the likeliest first. On a tie the lower comes first, as in an evaluation.
    pub(crate) fn ranking(&self) -> Vec<usize> {
        let mut classes: Vec<_> = (0..self.logits.len()).collect();
        classes.sort_by(|&a, &b| self.logits[b].total_cmp(&self.logits[a]));
        classes
    }
}

impl<'a> Classifier<'a> {
    pub(crate) fn new(model: &'a Model, ink: Ink) -> Result<Self> {
        Ok(Self { model, predictor: Predictor::new(&model.plan, &model.weights)?, ink })
    }

    pub(crate) fn predict(&mut self, path: &Path) -> Result<Prediction, BadInput> {
        let refuse = |problem: &dyn Display| BadInput(format!("{}: {problem}", path.display()));
        let bytes = files::read_within(path, MOST_PICTURE_BYTES).map_err(|error| refuse(&error))?;
        let (image, remark) = self.prepare(&bytes).map_err(|error| refuse(&error))?;
        let images =
            Images::new(self.model.spec().image_shape(), image, vec![0]).expect("it was prepared for this shape");
        let logits = self.predictor.logits_of(&images);
        match logits.iter().all(|logit| logit.is_finite()) {
            true => Ok(Prediction { logits, remark }),
            false => Err(refuse(&"the net's answer is not finite; use the weights of a run that did not diverge")),
        }
    }

    fn prepare(&self, bytes: &[u8]) -> Result<(Vec<u8>, Option<&'static str>), PictureError> {
        let spec = self.model.spec();
        let is_mnist = spec.dataset() == "mnist" && spec.source().is_none();
        if is_mnist
            && self.ink == Ink::Detected
            && let Some(digit) = picture::digit_on_paper(bytes)?
        {
            return Ok((digit, Some(ON_PAPER)));
        }
        let Shape { channels, rows, columns, .. } = spec.image_shape();
        let mut image = picture::prepare(bytes, [channels, rows, columns])?;
        if self.ink == Ink::Inverted {
            image.iter_mut().for_each(|byte| *byte = 255 - *byte);
        }
        let is_set_dark = self.model.details.as_ref().map_or(is_mnist, |set| matches!(set.mean[..], [..0.35]));
        let mean = image.iter().map(|&byte| f64::from(byte) / 255.0).sum::<f64>() / image.len() as f64;
        Ok((image, (self.ink == Ink::Detected && is_set_dark && mean > 0.65).then_some(TOO_LIGHT)))
    }
}

/// Returns the paths, with each folder's pictures in its place. They are sorted, and hidden files are left out.
pub(crate) fn pictures_in(paths: &[PathBuf]) -> Result<Vec<PathBuf>, BadInput> {
    let mut pictures = Vec::new();
    for path in paths {
        let before = pictures.len();
        let walk = WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            // What cannot be opened stays in the list, and is reported in its turn.
            let found = entry.map_or_else(|error| error.path().unwrap_or(path).into(), |entry| entry.into_path());
            if derby_files::is_named_as_picture(&found.to_string_lossy()) && !found.is_dir() {
                pictures.push(found);
            }
        }
        match pictures.len() - before {
            0 if path.is_dir() => {
                return Err(BadInput(format!("{path:?} has no pictures; give JPEG, PNG, WebP, BMP or GIF files")));
            }
            0 => pictures.push(path.clone()),
            _ => {}
        }
    }
    Ok(pictures)
}
