//! Engines and MNIST pieces: fetched when a race first needs them, and kept while the page lives.
//!
//! The pieces also go into IndexedDB, from where the next visit has them ready before Start is pressed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use derby_spec::Plan;
use derby_spec::net::Shape;
use derby_studio::{Gallery, Sheet};
use futures_channel::oneshot;
use futures_util::future::join_all;
use js_sys::Uint8Array;
use serde::Deserialize;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{ReadableStreamDefaultReader, ReadableStreamReadResult, Response};

use super::database::Database;
use super::digest;
use super::js::{describe, window};
use crate::shell::{BrowserEngine, ObjectStore};

/// The files that the bundler made.
#[derive(Deserialize)]
pub(super) struct Manifest {
    pub worker: String,
    pub player: String,
    cpu: EngineFiles,
    gpu: EngineFiles,
    burn: EngineFiles,
    gallery: FirstImages,
    piece_samples: usize,
    train: Vec<File>,
    test: Vec<File>,
}

/// MNIST's first test images.
#[derive(Deserialize)]
struct FirstImages {
    pixels: Vec<u8>,
    labels: Vec<usize>,
}

#[derive(Deserialize)]
pub(super) struct EngineFiles {
    pub glue: String,
    pub wasm: File,
}

#[derive(Deserialize)]
pub(super) struct File {
    url: String,
    bytes: u32,
    /// Its size when compressed, which is its weight in the progress bar.
    transfer: u32,
}

impl Manifest {
    pub(super) fn gallery(&self) -> Gallery {
        let images = Sheet::of_images(Shape::image(1, 28, 28), &self.gallery.pixels);
        Gallery { images, labels: self.gallery.labels.clone() }
    }

    pub(super) fn engine(&self, engine: BrowserEngine) -> &EngineFiles {
        match engine {
            BrowserEngine::Cpu => &self.cpu,
            BrowserEngine::Gpu => &self.gpu,
            BrowserEngine::Burn => &self.burn,
        }
    }

    /// Returns the training and the test pieces that a plan uses.
    pub(super) fn pieces(&self, plan: &Plan) -> [&[File]; 2] {
        if plan.spec().source().is_some() || plan.spec().synthetic().is_some() {
            return [&[], &[]];
        }
        [(&self.train, plan.data().train), (&self.test, plan.data().test)]
            .map(|(pieces, samples)| &pieces[..samples.div_ceil(self.piece_samples).min(pieces.len())])
    }
}

pub(super) struct Downloads {
    pub manifest: Manifest,
    database: Rc<Database>,
    arrived: RefCell<BTreeMap<String, Uint8Array>>,
    /// The files that are on their way, each with those who wait for it. Dropping a sender wakes its waiter.
    coming: RefCell<BTreeMap<String, Vec<oneshot::Sender<()>>>>,
}

impl Downloads {
    pub(super) fn new(manifest: Manifest, database: Database) -> Self {
        Self { manifest, database: Rc::new(database), arrived: RefCell::default(), coming: RefCell::default() }
    }

    /// Reads the pieces that an earlier visit has stored.
    pub(super) async fn load_stored(&self) {
        let load = async |piece: &File| {
            let stored = self
                .database
                .get(ObjectStore::Blobs, &piece.url)
                .await
                .and_then(|bytes| bytes.dyn_into::<Uint8Array>().ok());
            // A damaged piece is downloaded again, and then stored over this one.
            let sound = stored.filter(|bytes| digest::matches_name(&piece.url, bytes));
            self.arrived.borrow_mut().extend(sound.map(|bytes| (piece.url.clone(), bytes)));
        };
        join_all(self.pieces().map(load)).await;
    }

    fn pieces(&self) -> impl Iterator<Item = &File> {
        self.manifest.train.iter().chain(&self.manifest.test)
    }

    pub(super) fn get(&self, file: &File) -> Option<Uint8Array> {
        self.arrived.borrow().get(&file.url).cloned()
    }

    /// Fetches what is still missing, and reports the fraction done. Returns the engines that cannot run, and why.
    pub(super) async fn fetch(
        &self,
        plan: Option<&Plan>,
        engines: &[BrowserEngine],
        report: impl Fn(f64),
    ) -> Vec<(BrowserEngine, String)> {
        let wasm = engines.iter().map(|&engine| (&self.manifest.engine(engine).wasm, Some(engine)));
        let pieces = plan.into_iter().flat_map(|plan| self.manifest.pieces(plan)).flatten().map(|piece| (piece, None));
        let missing: Vec<_> = wasm.chain(pieces).filter(|(file, _)| self.get(file).is_none()).collect();
        let total = missing.iter().map(|(file, _)| f64::from(file.transfer)).sum::<f64>();
        let done = Cell::new(0.0);
        let outcomes = join_all(missing.iter().map(|(file, _)| {
            self.fetch_file(file, |bytes| {
                done.set(done.get() + f64::from(bytes) / f64::from(file.bytes) * f64::from(file.transfer));
                report(done.get() / total);
            })
        }));
        let outcomes = outcomes.await;
        let failure = |engine: BrowserEngine| {
            let mut needed =
                missing.iter().zip(&outcomes).filter(|((_, only_for), _)| only_for.is_none_or(|only| only == engine));
            let (url, error) = needed.find_map(|((file, _), outcome)| Some((&file.url, outcome.as_ref().err()?)))?;
            Some((
                engine,
                format!("Could not download {url} ({}). Check the connection, and run it again.", describe(error)),
            ))
        };
        engines.iter().copied().filter_map(failure).collect()
    }

    /// Returns these pieces, and first fetches those that are missing.
    pub(super) async fn contents(&self, pieces: &[&File]) -> Result<Vec<Uint8Array>, String> {
        let outcomes =
            join_all(pieces.iter().filter(|piece| self.get(piece).is_none()).map(|piece| self.fetch_file(piece, drop)))
                .await;
        outcomes
            .into_iter()
            .collect::<Result<(), _>>()
            .map_err(|error| format!("the images did not arrive ({})", describe(&error)))?;
        Ok(pieces.iter().filter_map(|piece| self.get(piece)).collect())
    }

    /// The first screen and a race may want the same file at once.
    async fn fetch_file(&self, file: &File, advance: impl Fn(u32)) -> Result<(), JsValue> {
        let (wake, woken) = oneshot::channel();
        let is_coming = self.coming.borrow_mut().get_mut(&file.url).map(|waiting| waiting.push(wake)).is_some();
        if is_coming {
            let _ = woken.await;
            if self.get(file).is_some() {
                advance(file.bytes);
                return Ok(());
            }
        }
        self.coming.borrow_mut().entry(file.url.clone()).or_default();
        let outcome = self.download(file, advance).await;
        self.coming.borrow_mut().remove(&file.url);
        outcome
    }

    async fn download(&self, file: &File, advance: impl Fn(u32)) -> Result<(), JsValue> {
        let response: Response = JsFuture::from(window().fetch_with_str(&file.url)).await?.unchecked_into();
        let body = response.body().filter(|_| response.ok()).ok_or_else(|| format!("HTTP {}", response.status()))?;
        let reader = ReadableStreamDefaultReader::new(&body)?;
        let contents = Uint8Array::new_with_length(file.bytes);
        let mut length = 0;
        while length <= file.bytes {
            let read: ReadableStreamReadResult = JsFuture::from(reader.read()).await?.unchecked_into();
            let Ok(part) = read.get_value().dyn_into::<Uint8Array>() else { break };
            if length + part.length() <= file.bytes {
                contents.set(&part, length);
                advance(part.length());
            }
            length += part.length();
        }
        // A captive portal, or a host that answers every path with its front page.
        if length != file.bytes {
            return Err("the server sent something else".into());
        }
        if self.pieces().any(|piece| piece.url == file.url) {
            let database = Rc::clone(&self.database);
            let change = (ObjectStore::Blobs, file.url.clone(), contents.clone().into());
            // If the browser refuses, the next visit downloads it again.
            spawn_local(async move { _ = database.change([change]).await });
        }
        self.arrived.borrow_mut().insert(file.url.clone(), contents);
        Ok(())
    }
}
