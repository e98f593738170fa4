//! Users' files, and the questions to the studio workers. `web/js/studio.js` is the other side.

use std::cell::RefCell;
use std::rc::Rc;

use derby_spec::Spec;
use derby_studio::{Answer, Question};
use gloo_events::{EventListener, EventListenerOptions};
use js_sys::{Array, Object, Reflect};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{Blob, DragEvent, Event};

use super::{Store, blob_of, describe, field, read_slice, window};
use crate::model::action::{Action, Attachment};
use crate::model::history::Purpose;
use crate::model::sets::{self, DataAction};

/// Room for the longest spec, and for the list of its tensors.
const LONGEST_HEADER: u64 = 1 << 20;

#[wasm_bindgen]
extern "C" {
    pub(super) type Studio;
    #[wasm_bindgen(method, catch)]
    async fn ask(this: &Studio, question: &str, files: &Array) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method)]
    fn rest(this: &Studio);
}

/// What a user's files are meant as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pick {
    Data,
    Weights,
    /// A race file or a spec.
    Json,
}

#[derive(Default)]
pub(super) struct Picked {
    data: RefCell<Array>,
    weights: RefCell<Array>,
    /// Of the latest set that was read. It is stored only if the user takes it.
    pub pack: RefCell<Option<Blob>>,
}

impl Store {
    /// Takes the files of a drop or of an input's change. Without `pick`, the name of a lone file decides.
    pub(crate) fn pick(self: &Rc<Self>, event: &Event, pick: Option<Pick>) {
        let (store, files) = (Rc::clone(self), JsFuture::from(self.platform.files_of(event)));
        spawn_local(async move {
            let files: Array = match files.await {
                Ok(files) => files.unchecked_into(),
                Err(error) => return store.complain("The files cannot be read", &describe(&error)),
            };
            let Some(name) = field(&files.get(0), "name").as_string() else { return };
            let is_lone = |ending: &str| files.length() == 1 && name.to_lowercase().contains(ending);
            match pick.or(is_lone(".json").then_some(Pick::Json)).or(is_lone(".safetensors").then_some(Pick::Weights)) {
                Some(Pick::Json) => store.read_race(None, Purpose::Open, Some(field(&files.get(0), "blob"))).await,
                Some(Pick::Weights) => {
                    let saved_with = saved_spec(field(&files.get(0), "blob").unchecked_ref()).await;
                    store.picked.weights.replace(files);
                    store.dispatch(Action::WeightsPicked(saved_with.map(Box::new)));
                }
                Some(Pick::Data) | None => {
                    store.picked.data.replace(files);
                    store.dispatch(Action::Data(DataAction::Picked(name)));
                }
            }
        });
    }

    /// Anywhere on the page, where a browser would otherwise leave it to show the file.
    pub(super) fn take_drops(self: &Rc<Self>) {
        for name in ["dragover", "drop"] {
            let store = Rc::clone(self);
            let take = move |event: &Event| {
                if event
                    .unchecked_ref::<DragEvent>()
                    .data_transfer()
                    .is_some_and(|dragged| dragged.types().includes(&"Files".into(), 0))
                {
                    event.prevent_default();
                    if name == "drop" {
                        store.pick(event, None);
                    }
                }
            };
            EventListener::new_with_options(&window(), name, EventListenerOptions::enable_prevent_default(), take)
                .forget();
        }
    }

    pub(super) async fn ask(self: Rc<Self>, question: Question, attachment: Attachment) {
        let answer = self.consult(&question, attachment).await;
        self.dispatch(Action::Answered(question, answer));
    }

    async fn consult(self: &Rc<Self>, question: &Question, attachment: Attachment) -> Result<Answer, String> {
        if !self.platform.has_simd() {
            return Err("this browser is too old for WebAssembly SIMD; update it".into());
        }
        let is_import = attachment == Attachment::Picked;
        let files = match attachment {
            Attachment::None => Array::new(),
            Attachment::Picked if matches!(question, Question::ImportData(_)) => self.picked.data.borrow().clone(),
            Attachment::Picked => self.picked.weights.take(),
            Attachment::Blob { digest, agent } => {
                let line = agent.and_then(|agent| self.agents.borrow().get(&agent).cloned());
                unnamed([self
                    .blobs
                    .get(&digest, line)
                    .await
                    .map_err(|problem| format!("it needs its weights, but {problem}"))?])
            }
            Attachment::TestImages(plan) => match plan.spec().source() {
                Some(source) => {
                    let set = sets::blob_in_words(plan.spec(), &source.digest);
                    let pack = self.blobs.get(&source.digest, None).await;
                    unnamed([pack.map_err(|problem| format!("it needs {set}, but {problem}"))?])
                }
                None => {
                    unnamed(self.downloads.test_pieces(&plan).await?.iter().map(|piece| blob_of(&Array::of1(piece))))
                }
            },
        };
        let studio = if is_import { self.platform.importer() } else { self.platform.inspector() };
        let reply = studio.ask(&serde_json::to_string(question).unwrap_or_default(), &files).await;
        if is_import {
            studio.rest();
        }
        let reply: Array = reply.map_err(|error| describe(&error))?.unchecked_into();
        let answer =
            serde_json::from_str(&reply.get(0).as_string().unwrap_or_default()).map_err(|error| error.to_string())?;
        let bytes: Blob = reply.get(1).unchecked_into();
        match &answer {
            Answer::Saved => self.platform.save_file("weights.safetensors", &bytes),
            Answer::Data(_) => drop(self.picked.pack.replace(Some(bytes))),
            Answer::Weights(spec) => {
                let digest = spec["init"].as_str().unwrap_or_default();
                self.blobs.hold(digest, &bytes);
                self.blobs.shelve(digest.into(), bytes).await;
            }
            _ => {}
        }
        Ok(answer)
    }
}

/// The spec in the header of a safetensors file, which follows its own length. The studio checks the rest.
async fn saved_spec(file: &Blob) -> Option<Spec> {
    let length = u64::from_le_bytes(read_slice(file, 0, 8).await.ok()?.try_into().ok()?);
    let header = read_slice(file, 8, length.min(LONGEST_HEADER) as usize).await.ok()?;
    Spec::parse(serde_json::from_slice::<serde_json::Value>(&header).ok()?["__metadata__"]["spec"].as_str()?).ok()
}

fn unnamed(blobs: impl IntoIterator<Item = Blob>) -> Array {
    let file = |blob: Blob| {
        let file = Object::new();
        let _ = Reflect::set(&file, &"name".into(), &"".into()).and(Reflect::set(&file, &"blob".into(), &blob));
        file
    };
    blobs.into_iter().map(file).collect()
}
