//! Carries out the effects for collected pictures: the webcam, their records, and the set that they become.

use std::rc::Rc;

use derby_dataset::blob::{Details, Header, SetWriter};
use derby_spec::net::Shape;
use derby_spec::{DataSize, Source};
use gloo_timers::callback::Timeout;
use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use yew::Callback;

use super::blobs::Blobs;
use super::js::{blob_of, describe, field};
use super::platform::Platform;
use crate::app::Action;
use crate::data::DataAction;
use crate::data::collection::{CollectAction, Medium, PREFIX};
use crate::shell::{Collecting, ObjectStore, StorageArea};

/// The time between the pictures of a recording.
const FRAME_MS: u32 = 120;

/// So many pictures are decoded or hashed in one task.
const PICTURES_AT_ONCE: usize = 100;

#[derive(Clone)]
pub(super) struct Collector {
    pub platform: Platform,
    pub blobs: Rc<Blobs>,
    pub dispatch: Callback<Action>,
}

impl Collector {
    pub(super) fn perform(&self, effect: Collecting) {
        let this = self.clone();
        match effect {
            Collecting::Load => spawn_local(this.load()),
            Collecting::Store(records) => spawn_local(async move {
                let changes = records.into_iter().map(|(key, json)| (ObjectStore::Blobs, key, json.into()));
                let is_taken = this.platform.database().change(changes).await;
                this.dispatch.emit(Action::Stored(StorageArea::Database(ObjectStore::Blobs), is_taken));
            }),
            Collecting::StartCamera => spawn_local(async move {
                let outcome = this.platform.camera().start().await;
                this.send(CollectAction::Camera(outcome.map_err(|error| describe(&error))));
            }),
            Collecting::StopCamera => self.platform.camera().stop(),
            Collecting::Snap(class) => spawn_local(async move {
                let frame = this.platform.camera().frame(Medium::Camera.shape().rows).await;
                this.send(match frame {
                    Ok(pixels) => CollectAction::Taken(class, Uint8Array::new(&pixels).to_vec()),
                    Err(error) => CollectAction::Camera(Err(describe(&error))),
                });
            }),
            Collecting::Wait(recording) => {
                _ = Timeout::new(FRAME_MS, move || this.send(CollectAction::Due(recording))).forget()
            }
            Collecting::Pack { shape, class_names, parts } => spawn_local(async move {
                let packed = this.pack(shape, class_names, parts).await.map_err(|error| error.to_string());
                this.dispatch.emit(Action::Data(DataAction::Packed(packed)));
            }),
        }
    }

    /// Gives a class the pictures in these files, and names those that the browser cannot read.
    pub(super) async fn add_photos(&self, class: u64, files: &Array) {
        let Shape { rows, columns, .. } = Medium::Camera.shape();
        let mut unread = Vec::new();
        for file in files.iter() {
            match self.platform.pixels_of(field(&file, "blob").unchecked_ref(), rows, columns).await {
                Ok(pixels) => self.send(CollectAction::Taken(class, Uint8Array::new(&pixels).to_vec())),
                Err(_) => unread.extend(field(&file, "name").as_string()),
            }
        }
        if let [first, rest @ ..] = &unread[..] {
            let others = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            let problem = format!("This browser cannot read {first}{others} as a picture. Use JPEG or PNG.");
            self.dispatch.emit(Action::Notify(Err(problem)));
        }
    }

    fn send(&self, action: CollectAction) {
        self.dispatch.emit(Action::Data(DataAction::Collect(action)));
    }

    async fn load(self) {
        let texts = self.platform.database().under(ObjectStore::Blobs, PREFIX).await;
        for some in texts.chunks(PICTURES_AT_ONCE) {
            let records = some.iter().filter_map(|json| serde_json::from_str(&json.as_string()?).ok());
            self.send(CollectAction::Loaded(Some(records.collect())));
            self.platform.next_task().await;
        }
        self.send(CollectAction::Loaded(None));
    }

    /// Writes a set's blob, and holds it.
    async fn pack(
        &self,
        shape: Shape,
        class_names: Vec<String>,
        parts: [Vec<(u32, Rc<[u8]>)>; 2],
    ) -> std::io::Result<(Source, Details)> {
        let header = Header::new(DataSize::new(parts[0].len(), parts[1].len(), class_names.len()), shape);
        let mut bytes = Vec::new();
        let mut writer = SetWriter::new(header, &mut bytes)?;
        for part in &parts {
            writer.labels(&part.iter().map(|(label, _)| *label).collect::<Vec<_>>())?;
            for some in part.chunks(PICTURES_AT_ONCE) {
                some.iter().try_for_each(|(_, image)| writer.image(image))?;
                self.platform.next_task().await;
            }
        }
        let (source, details) = writer.finish(class_names)?;
        self.blobs.hold(&source.digest, &blob_of(&Array::of1(&Uint8Array::from(&bytes[..]))));
        Ok((source, details))
    }
}
