//! Takes the files that a user picks or drops, and finds out what they are.

use std::cell::RefCell;
use std::rc::Rc;

use derby_spec::{Spec, limits};
use gloo_events::{EventListener, EventListenerOptions};
use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{Blob, DragEvent, Element, Event};
use yew::Callback;

use super::collector::Collector;
use super::js::{failure, field, read_slice, window};
use super::platform::Platform;
use super::race_file;
use crate::app::{Action, FileKind};
use crate::build::BuildAction;
use crate::data::DataAction;
use crate::history::HistoryAction;
use crate::inspect::InspectAction;
use crate::shell::Purpose;

/// The most bytes of a safetensors header to read. The longest spec and the list of its tensors fit.
const LONGEST_HEADER: u64 = 1 << 20;

/// Holds the files that were last picked, until the reducer has the studio read them.
pub(super) struct Picker {
    platform: Platform,
    collector: Collector,
    dispatch: Callback<Action>,
    data: RefCell<Array>,
    weights: RefCell<Array>,
    picture: RefCell<Array>,
}

impl Picker {
    pub(super) fn new(platform: Platform, collector: Collector, dispatch: Callback<Action>) -> Self {
        Self {
            platform,
            collector,
            dispatch,
            data: RefCell::default(),
            weights: RefCell::default(),
            picture: RefCell::default(),
        }
    }

    /// Returns the files of a data set. They stay, since the user can have them read in another way.
    pub(super) fn data(&self) -> Array {
        self.data.borrow().clone()
    }

    pub(super) fn take_weights(&self) -> Array {
        self.weights.take()
    }

    /// Returns the picture's file. It stays, since another net may need another size.
    pub(super) fn picture(&self) -> Array {
        self.picture.borrow().clone()
    }

    /// Takes the files of a drop or of an input's change. Without a `kind`, the name or the type of a lone file decides.
    pub(super) fn pick(self: &Rc<Self>, event: &Event, kind: Option<FileKind>) {
        let picker = Rc::clone(self);
        // Files that are chosen or dropped on a class's card are pictures for that class.
        let card = event.target().and_then(|target| target.dyn_into::<Element>().ok()?.closest("[data-fills]").ok()?);
        let class = card.and_then(|card| card.get_attribute("data-fills")?.parse().ok());
        let files = JsFuture::from(self.platform.files_of(event));
        spawn_local(async move {
            let action = match files.await {
                Ok(files) if let Some(class) = class => {
                    return picker.collector.add_photos(class, files.unchecked_ref()).await;
                }
                Ok(files) => picker.action_for(files.unchecked_into(), kind).await,
                Err(error) => Some(Action::Notify(Err(failure("The files cannot be read", &error)))),
            };
            if let Some(action) = action {
                picker.dispatch.emit(action);
            }
        });
    }

    /// Takes files that are dropped anywhere on the page, where a browser would otherwise leave it to show them.
    pub(super) fn take_drops(self: &Rc<Self>) {
        for name in ["dragover", "drop"] {
            let picker = Rc::clone(self);
            let take = move |event: &Event| {
                let dragged = event.unchecked_ref::<DragEvent>().data_transfer();
                if dragged.is_some_and(|dragged| dragged.types().includes(&"Files".into(), 0)) {
                    event.prevent_default();
                    if name == "drop" {
                        picker.pick(event, None);
                    }
                }
            };
            EventListener::new_with_options(&window(), name, EventListenerOptions::enable_prevent_default(), take)
                .forget();
        }
    }

    /// Returns the action that these files make, or `None` if there are no files.
    async fn action_for(&self, files: Array, kind: Option<FileKind>) -> Option<Action> {
        let name = field(&files.get(0), "name").as_string()?;
        let first: Blob = field(&files.get(0), "blob").unchecked_into();
        let is_lone = |ending: &str| files.length() == 1 && name.to_lowercase().contains(ending);
        let kind = kind
            .or(is_lone(".json").then_some(FileKind::Json))
            .or((files.length() == 1 && is_named_as_weights(&name)).then_some(FileKind::Weights))
            .or((files.length() == 1 && first.type_().starts_with("image/")).then_some(FileKind::Picture));
        Some(match kind {
            Some(FileKind::Json) => match spec_text(&first).await {
                Some(text) => Action::Build(BuildAction::SpecPicked(text)),
                None => Action::History(HistoryAction::Read(
                    None,
                    Purpose::Open,
                    race_file::parse(&self.platform, &first).await,
                )),
            },
            Some(FileKind::Weights) => {
                let saved_with = saved_spec(&first).await;
                self.weights.replace(files);
                Action::Build(BuildAction::WeightsPicked(saved_with.map(Box::new)))
            }
            Some(FileKind::Picture) => {
                self.picture.replace(files);
                Action::Inspect(InspectAction::PicturePicked)
            }
            Some(FileKind::Data) | None => {
                self.data.replace(files);
                Action::Data(DataAction::Picked(name))
            }
        })
    }
}

fn is_named_as_weights(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_ending = |part| ["safetensors", "pt", "pth", "ckpt"].contains(&part);
    name.starts_with("pytorch_model") || name.split('.').skip(1).any(is_ending)
}

/// Returns a file's text if it is a spec: a small file that has layers, and no lanes.
async fn spec_text(file: &Blob) -> Option<String> {
    if file.size() > limits::TEXT_BYTES as f64 {
        return None;
    }
    let bytes = JsFuture::from(file.array_buffer()).await.ok()?;
    derby_spec::decode_text(&Uint8Array::new(&bytes).to_vec())
        .filter(|text| text.contains("layers") && !text.contains("\"lanes\""))
}

/// Reads the spec in the header of a safetensors file, which follows its own length. The studio checks the rest.
async fn saved_spec(file: &Blob) -> Option<Spec> {
    let length = u64::from_le_bytes(read_slice(file, 0, 8).await.ok()?.try_into().ok()?);
    let header = read_slice(file, 8, length.min(LONGEST_HEADER) as usize).await.ok()?;
    Spec::read(serde_json::from_slice::<serde_json::Value>(&header).ok()?["__metadata__"]["spec"].as_str()?).ok()
}
