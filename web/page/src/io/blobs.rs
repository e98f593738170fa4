//! Weights and data sets by digest: in memory, in IndexedDB, and on their way to and from agents.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use derby_protocol::wire::{BlobPart, Reply, Request};
use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::Blob;
use yew::Callback;

use super::database::Database;
use super::digest;
use super::js::{blob_of, describe, read_slice};
use super::socket::Socket;
use crate::app::Action;
use crate::shell::{ObjectStore, StorageArea};

/// The parts of an upload that are sent before the first is answered, which hides the network's delay.
const PARTS_AT_ONCE: usize = 4;

/// The most parts of a blob, which is as many as an agent takes.
const MOST_PARTS: usize = 3072;

pub(super) struct Blobs {
    database: Database,
    dispatch: Callback<Action>,
    /// The blobs in memory, each with whether it is a lane's result. They are all there is if IndexedDB is blocked.
    held: RefCell<BTreeMap<String, (Blob, bool)>>,
}

impl Blobs {
    pub(super) fn new(database: Database, dispatch: Callback<Action>) -> Self {
        Self { database, dispatch, held: RefCell::default() }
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
        spawn_local(async move { blobs.store(digest, blob).await });
    }

    pub(super) fn forget_trained(&self) {
        self.held.borrow_mut().retain(|_, (_, is_trained)| !*is_trained);
    }

    pub(super) async fn store(&self, digest: String, blob: Blob) {
        let is_taken = self.database.change([(ObjectStore::Blobs, digest, blob.into())]).await;
        self.dispatch.emit(Action::Stored(StorageArea::Database(ObjectStore::Blobs), is_taken));
    }

    /// Gets a blob from this browser, or else from `agent`. It is [`held`](Self::held) afterwards.
    pub(super) async fn get(self: &Rc<Self>, digest: &str, agent: Option<Rc<Socket>>) -> Result<Blob, String> {
        if let Some(blob) = self.held(digest) {
            return Ok(blob);
        }
        let mut problem = "this browser has no copy; load the files here";
        if let Some(blob) = self.database.get(ObjectStore::Blobs, digest).await.map(Blob::unchecked_from_js) {
            if has_digest(&blob, digest).await {
                self.held.borrow_mut().insert(digest.into(), (blob.clone(), true));
                return Ok(blob);
            }
            problem = "this browser's copy is damaged; load the files here again";
        }
        let socket = agent.ok_or(problem)?;
        let parts = Array::new();
        for index in 0..MOST_PARTS {
            let Reply::Blob(part) = socket.exchange(&Request::fetch(digest, index)).await? else { break };
            parts.push(&Uint8Array::from(&part.bytes().unwrap_or_default()[..]));
            if index + 1 >= part.parts {
                let blob = blob_of(&parts);
                if has_digest(&blob, digest).await {
                    self.keep_trained(digest.into(), blob);
                }
                break;
            }
        }
        self.held(digest).ok_or_else(|| "the agent sent something else".into())
    }

    pub(super) async fn upload(
        self: &Rc<Self>,
        digest: &str,
        socket: &Socket,
        report: impl Fn(f64),
    ) -> Result<(), String> {
        let blob = self.get(digest, None).await?;
        let parts = (blob.size() / BlobPart::BYTES as f64).ceil() as usize;
        let mut answers = std::collections::VecDeque::new();
        for part in 0..parts {
            let bytes =
                read_slice(&blob, part * BlobPart::BYTES, BlobPart::BYTES).await.map_err(|error| describe(&error))?;
            answers.push_back(socket.exchange(&Request::Upload(BlobPart::new(digest, part, parts, &bytes))));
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

async fn has_digest(blob: &Blob, wanted: &str) -> bool {
    digest::of_blob(blob).await.is_ok_and(|found| found == wanted)
}
