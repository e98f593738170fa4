//! Weights and data sets by digest: in memory, in IndexedDB, and on their way to and from agents.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use derby_protocol::wire::{BlobPart, Reply, Request};
use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::Blob;
use yew::Callback;

use super::agent::Line;
use super::shelves::Shelves;
use super::{blob_of, describe};
use crate::model::action::{Action, Shelf};

/// Parts of an upload that are sent before the first is answered, which hides the network's delay.
const PARTS_AT_ONCE: usize = 4;

/// As many as an agent takes.
const MOST_PARTS: usize = 3072;

pub(super) struct Blobs {
    shelves: Shelves,
    dispatch: Callback<Action>,
    /// Each with whether it is a lane's result. Memory is all there is when IndexedDB is blocked.
    held: RefCell<BTreeMap<String, (Blob, bool)>>,
}

impl Blobs {
    pub(super) fn new(shelves: Shelves, dispatch: Callback<Action>) -> Self {
        Self { shelves, dispatch, held: RefCell::default() }
    }

    pub(super) fn held(&self, digest: &str) -> Option<Blob> {
        self.held.borrow().get(digest).map(|(blob, _)| blob.clone())
    }

    pub(super) fn hold(&self, digest: &str, blob: &Blob) {
        self.held.borrow_mut().insert(digest.into(), (blob.clone(), false));
    }

    pub(super) fn release(&self, digest: &str) {
        self.held.borrow_mut().remove(digest);
    }

    pub(super) fn keep_trained(self: &Rc<Self>, digest: String, blob: Blob) {
        self.held.borrow_mut().entry(digest.clone()).or_insert((blob.clone(), true));
        let blobs = Rc::clone(self);
        spawn_local(async move { blobs.shelve(digest, blob).await });
    }

    pub(super) fn forget_trained(&self) {
        self.held.borrow_mut().retain(|_, (_, is_trained)| !*is_trained);
    }

    pub(super) async fn shelve(&self, digest: String, blob: Blob) {
        if !self.shelves.change([(Shelf::Blobs, digest, blob.into())]).await {
            self.dispatch.emit(Action::StorageRefused);
        }
    }

    /// From this browser, or else from `agent`. It is [`held`](Self::held) afterwards.
    pub(super) async fn get(self: &Rc<Self>, digest: &str, agent: Option<Rc<Line>>) -> Result<Blob, String> {
        if let Some(blob) = self.held(digest) {
            return Ok(blob);
        }
        if let Some(blob) = self.shelves.get(Shelf::Blobs, digest).await.map(Blob::unchecked_from_js) {
            self.held.borrow_mut().insert(digest.into(), (blob.clone(), true));
            return Ok(blob);
        }
        let (line, parts) = (agent.ok_or("this browser does not have them; load their files here")?, Array::new());
        for index in 0..MOST_PARTS {
            let Reply::Blob(part) = line.exchange(&Request::fetch(digest, index)).await? else { break };
            parts.push(&Uint8Array::from(&part.bytes().unwrap_or_default()[..]));
            if index + 1 >= part.parts {
                self.keep_trained(digest.into(), blob_of(&parts));
                break;
            }
        }
        self.held(digest).ok_or_else(|| "the agent sent something else".into())
    }

    pub(super) async fn upload(self: &Rc<Self>, digest: &str, line: &Line, report: impl Fn(f64)) -> Result<(), String> {
        let blob = self.get(digest, None).await?;
        let (parts, mut answers) =
            ((blob.size() / BlobPart::BYTES as f64).ceil() as usize, std::collections::VecDeque::new());
        for part in 0..parts {
            let bytes = read(&blob, part).await.map_err(|error| describe(&error))?;
            answers.push_back(line.exchange(&Request::Upload(BlobPart::new(digest, part, parts, &bytes))));
            while let Some(answer) =
                (answers.len() >= PARTS_AT_ONCE || part + 1 == parts).then(|| answers.pop_front()).flatten()
            {
                answer.await?;
            }
            report(part as f64 / parts as f64);
        }
        Ok(())
    }
}

async fn read(blob: &Blob, part: usize) -> Result<Vec<u8>, JsValue> {
    let [start, end] = [part, part + 1].map(|part| part as f64 * BlobPart::BYTES as f64);
    Ok(Uint8Array::new(&JsFuture::from(blob.slice_with_f64_and_f64(start, end)?.array_buffer()).await?).to_vec())
}
