//! The Web Worker that reads and writes users' files. `web/js/studio-worker.js` is its other half.
//!
//! Its readers are large, so the page fetches it only when a user has chosen a file. It keeps nothing between questions.

mod export;
mod report;
mod set;
mod weights;

use std::error::Error;

use derby_files::picture;
use derby_studio::file::{File, Reader, contents};
use derby_studio::{Answer, FileQuestion};
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

const MOST_PICTURE_BYTES: u64 = 1 << 28;

/// Returns the answer as JSON, and its bytes.
#[wasm_bindgen]
pub fn ask(question: &str, files: Vec<File>) -> Result<Vec<JsValue>, JsError> {
    let (answer, bytes) =
        answer(serde_json::from_str(question)?, files).map_err(|error| JsError::new(&error.to_string()))?;
    Ok(vec![serde_json::to_string(&answer)?.into(), Uint8Array::from(&bytes[..]).into()])
}

fn answer(question: FileQuestion, files: Vec<File>) -> Result<(Answer, Vec<u8>), Box<dyn Error>> {
    let files = files.into_iter().map(|file| (file.name(), Reader::buffered(file)));
    match question {
        FileQuestion::ImportWeights { spec } => {
            weights::import(&spec, &contents(files, derby_files::weights::MOST_BYTES)?.concat())
        }
        FileQuestion::Prepare(target) => {
            let bytes = contents(files, MOST_PICTURE_BYTES)?.concat();
            let digit = if target.is_mnist { picture::digit_on_paper(&bytes)? } else { None };
            Ok((Answer::Prepared(digit.map_or_else(|| picture::prepare(&bytes, target.shape), Ok)?), Vec::new()))
        }
        FileQuestion::Export(export) => export::write(export, &contents(files, u64::MAX)?.concat()),
        FileQuestion::ImportData(switches) => set::import(switches, files),
        FileQuestion::Report { file_name, title, has_baseline } => {
            Ok((Answer::Reported, report::write(&file_name, title, has_baseline, &contents(files, u64::MAX)?)?))
        }
    }
}
