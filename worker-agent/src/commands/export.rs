//! `digit-derby export`: a trained net as an ONNX model, or as a PyTorch script that trains it further.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, Args};
use derby_export::ScriptFiles;

use super::exit::Exit;
use super::flags::ModelFlags;
use super::terminal::note;
use crate::host::error::BadInput;
use crate::host::files::{self, Readers};
use crate::host::model::{Model, ModelSettings};

#[derive(Args)]
#[command(group = ArgGroup::new("format").required(true).multiple(true))]
pub(super) struct ExportFlags {
    #[command(flatten)]
    model: ModelFlags,
    /// Write an ONNX model, whose input is float32 [batch, channels, rows, columns] from 0 to 1
    #[arg(long, value_name = "FILE", group = "format")]
    onnx: Option<PathBuf>,
    /// Write a PyTorch script that loads the weights, trains on, and saves its own
    #[arg(long, value_name = "FILE", group = "format")]
    pytorch: Option<PathBuf>,
}

pub(super) fn run(flags: &ExportFlags) -> Result<Exit> {
    let settings = flags.model.settings();
    let model = Model::read(&settings, note)?;
    for (path, flag) in [(&flags.onnx, "--onnx"), (&flags.pytorch, "--pytorch")] {
        let Some(path) = path else { continue };
        files::check_output(path, flag)?;
        if path.canonicalize().is_ok_and(|path| settings.weights.canonicalize().is_ok_and(|weights| weights == path)) {
            bail!(BadInput(format!("{flag} would replace the weights; give it another file")));
        }
    }
    if flags.onnx == flags.pytorch {
        bail!(BadInput("--onnx and --pytorch name the same file; give each its own".into()));
    }
    if let Some(path) = &flags.onnx {
        write(path, &derby_export::onnx_model(model.spec(), &model.weights, model.class_names()))?;
    }
    if let Some(path) = &flags.pytorch {
        write_script(path, &model, &settings)?;
    }
    Ok(Exit::Finished)
}

fn write_script(path: &Path, model: &Model, settings: &ModelSettings) -> Result<()> {
    let mut weights = settings.weights.clone();
    // Another program's file may have any form and any names, and the script reads only ours.
    if settings.spec.is_some() {
        weights = path.with_added_extension("safetensors");
        write(&weights, &derby_files::weights::encode_with(&model.plan, &model.weights, model.details.as_ref()))?;
    }
    let source = model.spec().source();
    let set = source.and_then(|source| settings.library.path_of(&source.digest));
    let named = ScriptFiles {
        weights: Some(as_seen_from(path, &weights)?),
        set: set.as_deref().map(|set| as_seen_from(path, set)).transpose()?,
        details: model.details.as_ref(),
    };
    write(path, derby_export::pytorch_script_with(&model.plan, &named).as_bytes())?;
    if source.is_some() && set.is_none() {
        note(
            "Give the script your set's folder of pictures, .npz file, or IDX or CIFAR files. For any other form, \
             keep the set with `digit-derby data add`, and export again.",
        );
    }
    Ok(())
}

/// A file in the script's folder is named from there, so that the two can move together. Any other gets its whole path.
fn as_seen_from(script: &Path, file: &Path) -> Result<String> {
    let [script, file] = [std::path::absolute(script)?, std::path::absolute(file)?];
    let within = script.parent().and_then(|folder| file.strip_prefix(folder).ok());
    let text = within.unwrap_or(&file).to_str();
    Ok(text.ok_or_else(|| BadInput(format!("a script cannot name {file:?}, which is not Unicode; rename it")))?.into())
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    files::replace(path, Readers::Anyone, bytes).with_context(|| format!("cannot write {path:?}"))?;
    note(&format!("Wrote {}", path.display()));
    Ok(())
}
