//! `digit-derby predict`: what a trained net makes of pictures.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;

use super::exit::Exit;
use super::flags::ModelFlags;
use super::terminal::note;
use crate::host::classifier::{self, Classifier, Ink, Prediction};
use crate::host::error::BadInput;
use crate::host::model::Model;
use crate::host::text::printable;

#[derive(Args)]
pub(super) struct PredictFlags {
    #[command(flatten)]
    model: ModelFlags,
    /// JPEG, PNG, WebP, BMP or GIF files, or folders of them
    #[arg(value_name = "PICTURE", required = true)]
    pictures: Vec<PathBuf>,
    /// How many classes to print for each picture
    #[arg(long, value_name = "N", default_value = "3")]
    top: NonZeroUsize,
    /// Only scale and crop, even a dark digit on paper for a net that was trained on MNIST
    #[arg(long)]
    as_is: bool,
    /// Swap light and dark, for a net that was trained on light shapes on black
    #[arg(long, conflicts_with = "as_is")]
    invert: bool,
    /// Print a JSON object for each picture, with every class's probability
    #[arg(long)]
    json: bool,
}

/// One line of `--json`.
#[derive(Serialize)]
struct Line<'a> {
    file: &'a str,
    class: usize,
    label: &'a str,
    probabilities: &'a [f32],
    logits: &'a [f32],
}

pub(super) fn run(flags: &PredictFlags) -> Result<Exit> {
    let model = Model::read(&flags.model.settings(), note)?;
    let ink = match (flags.as_is, flags.invert) {
        (true, _) => Ink::AsItIs,
        (_, true) => Ink::Inverted,
        _ => Ink::Detected,
    };
    let mut classifier = Classifier::new(&model, ink)?;
    let pictures = classifier::pictures_in(&flags.pictures)?;
    let mut remarks = Vec::new();
    let mut unread = 0;
    for path in &pictures {
        match classifier.predict(path) {
            Ok(prediction) => {
                if let Some(remark) = prediction.remark.filter(|remark| !remarks.contains(remark)) {
                    note(&printable(&format!("{}: {remark}", path.display())));
                    remarks.push(remark);
                }
                writeln!(io::stdout(), "{}", line(flags, &model, path, &prediction)?)?;
            }
            Err(error) if pictures.len() == 1 => bail!(error),
            Err(error) => {
                note(&printable(&error.to_string()));
                unread += 1;
            }
        }
    }
    if unread > 0 {
        bail!(BadInput(format!("{unread} of {} pictures could not be read", pictures.len())));
    }
    Ok(Exit::Finished)
}

fn line(flags: &PredictFlags, model: &Model, path: &Path, prediction: &Prediction) -> Result<String> {
    let name = |class: usize| model.class_names().get(class).cloned().unwrap_or_else(|| class.to_string());
    let file = &path.to_string_lossy();
    let (ranking, probabilities) = (prediction.ranking(), &prediction.probabilities());
    if flags.json {
        let class = ranking[0];
        return Ok(serde_json::to_string(&Line {
            file,
            class,
            label: &name(class),
            probabilities,
            logits: &prediction.logits,
        })?);
    }
    let likeliest = ranking.iter().take(flags.top.get());
    let guesses: Vec<_> =
        likeliest.map(|&class| format!("{} ({:.1}%)", name(class), 100.0 * probabilities[class])).collect();
    Ok(printable(&format!("{file}: {}", guesses.join(", "))))
}
