//! The Web Worker that looks inside models. `web/js/studio-worker.js` is its other half.

mod examination;
mod sheets;
mod studio;
mod watcher;

use derby_studio::file::{File, Reader};
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
#[derive(Default)]
pub struct Studio(studio::Studio);

#[wasm_bindgen]
impl Studio {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns the answer as JSON, and its bytes.
    pub fn ask(&mut self, question: &str, files: Vec<File>) -> Result<Vec<JsValue>, JsError> {
        let files = files.into_iter().map(|file| (file.name(), Reader::buffered(file)));
        let (answer, bytes) =
            self.0.answer(serde_json::from_str(question)?, files).map_err(|error| JsError::new(&error.to_string()))?;
        Ok(vec![serde_json::to_string(&answer)?.into(), Uint8Array::from(&bytes[..]).into()])
    }
}
