//! Puts questions to the studio and the file worker, with the files that they need. `web/js/studio.js` is the other side.

use std::cell::RefCell;
use std::rc::Rc;

use derby_spec::Plan;
use derby_studio::{Answer, Exported, FileQuestion, Question};
use js_sys::{Array, Object, Reflect, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::Blob;
use yew::Callback;

use super::blobs::Blobs;
use super::downloads::{Downloads, File};
use super::js::{blob_of, describe};
use super::picker::Picker;
use super::platform::Platform;
use super::socket::Sockets;
use crate::app::Action;
use crate::build::draft;
use crate::data::DataAction;
use crate::shell::Attachment;

pub(super) struct Studio {
    pub platform: Platform,
    pub blobs: Rc<Blobs>,
    pub downloads: Rc<Downloads>,
    pub sockets: Rc<Sockets>,
    pub picker: Rc<Picker>,
    pub dispatch: Callback<Action>,
    /// The digest and the pack of the latest data set that was read. It is stored only if the user takes it.
    pub pack: RefCell<Option<(String, Blob)>>,
}

impl Studio {
    pub(super) fn take_pack(&self, digest: &str) -> Option<Blob> {
        self.pack.borrow_mut().take_if(|(own, _)| own == digest).map(|(_, pack)| pack)
    }

    /// Returns the answer to a question, and saves or holds any bytes that come with it.
    pub(super) async fn ask(&self, question: &Question, attachment: Attachment) -> Result<Answer, String> {
        if !self.platform.has_simd() {
            return Err("this browser is too old for WebAssembly SIMD; update it".into());
        }
        let files = self.files(question, attachment).await?;
        let reply = if let Question::File(question) = question {
            let worker = self.platform.file_worker();
            let json = serde_json::to_string(question).unwrap_or_default();
            let reply = if let FileQuestion::ImportData(_) = question {
                let report = self.dispatch.reform(|fraction| Action::Data(DataAction::Reading(fraction)));
                let report = Closure::<dyn Fn(f64)>::new(move |fraction| report.emit(fraction));
                worker.read(&json, &files, report.as_ref()).await
            } else {
                worker.ask(&json, &files).await
            };
            worker.rest();
            reply
        } else {
            self.platform.inspector().ask(&serde_json::to_string(question).unwrap_or_default(), &files).await
        };
        let reply: Array = reply.map_err(|error| describe(&error))?.unchecked_into();
        let answer =
            serde_json::from_str(&reply.get(0).as_string().unwrap_or_default()).map_err(|error| error.to_string())?;
        let bytes: Blob = reply.get(1).unchecked_into();
        match &answer {
            Answer::Exported(exported) => self.save(exported, &bytes).await?,
            Answer::Data(preview) => drop(self.pack.replace(Some((preview.source.digest.clone(), bytes)))),
            Answer::NeedsSwitch(..)
            | Answer::Browsed(_)
            | Answer::Gallery(_)
            | Answer::Prepared(_)
            | Answer::Reported
            | Answer::Scene(_) => {}
            Answer::Weights(spec, _) => {
                let digest = spec["init"].as_str().unwrap_or_default();
                self.blobs.hold(digest, &bytes);
                self.blobs.store(digest.into(), bytes).await;
            }
            Answer::Loaded(_) | Answer::Read(_) | Answer::Examined(_) | Answer::Shown(_) | Answer::Augmented(_) => {}
        }
        Ok(answer)
    }

    /// Saves an exported net, with any script and the set that the script reads.
    async fn save(&self, exported: &Exported, net: &Blob) -> Result<(), String> {
        self.platform.save_file(&exported.name, net);
        if let Some(script) = &exported.script {
            self.platform.save_file("train.py", &blob_of(&Array::of1(&Uint8Array::from(script.as_bytes()))));
        }
        if let Some((digest, name)) = &exported.set {
            let lacking = |problem| format!("its script also needs the data set, but {problem}");
            self.platform.save_file(name, &self.blobs.get(digest, None).await.map_err(lacking)?);
        }
        Ok(())
    }

    /// Fetches the files that an attachment stands for.
    async fn files(&self, question: &Question, attachment: Attachment) -> Result<Array, String> {
        Ok(match attachment {
            Attachment::None => Array::new(),
            Attachment::Picked if matches!(question, Question::File(FileQuestion::ImportData(_))) => self.picker.data(),
            Attachment::Picked if matches!(question, Question::File(FileQuestion::Prepare(_))) => self.picker.picture(),
            Attachment::Picked => self.picker.take_weights(),
            Attachment::Blob { digest, agent } => {
                let weights = self.blobs.get(&digest, agent.and_then(|agent| self.sockets.get(&agent))).await;
                unnamed([weights.map_err(|problem| format!("it needs its weights, but {problem}"))?])
            }
            Attachment::TestImages(plan) => self.images(&plan, &self.downloads.manifest.pieces(&plan)[1..]).await?,
            Attachment::AllImages(plan) => self.images(&plan, &self.downloads.manifest.pieces(&plan)).await?,
        })
    }

    /// Fetches a plan's pack, or else these pieces of MNIST.
    async fn images(&self, plan: &Plan, pieces: &[&[File]]) -> Result<Array, String> {
        if let Some(source) = plan.spec().source() {
            let set = draft::blob_in_words(plan.spec(), &source.digest);
            let pack = self.blobs.get(&source.digest, None).await;
            return Ok(unnamed([pack.map_err(|problem| format!("it needs {set}, but {problem}"))?]));
        }
        let pieces = self.downloads.contents(&pieces.iter().copied().flatten().collect::<Vec<_>>()).await?;
        Ok(unnamed(pieces.iter().map(|piece| blob_of(&Array::of1(piece)))))
    }
}

/// Makes the worker's list of files from blobs that have no names.
pub(super) fn unnamed(blobs: impl IntoIterator<Item = Blob>) -> Array {
    let file = |blob: Blob| {
        let file = Object::new();
        let _ = Reflect::set(&file, &"name".into(), &"".into()).and(Reflect::set(&file, &"blob".into(), &blob));
        file
    };
    blobs.into_iter().map(file).collect()
}
