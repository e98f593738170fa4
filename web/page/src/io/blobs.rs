//! Weights and data sets by digest: in memory, in IndexedDB, and at the agents and the site that have them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use derby_protocol::event::Snapshot;
use futures_channel::oneshot;
use js_sys::Array;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::Blob;
use yew::Callback;

use super::database::Database;
use super::js::blob_of;
use super::snapshots::{Kept, Snapshots};
use super::socket::{Socket, Sockets};
use super::{digest, transfers};
use crate::app::Action;
use crate::data::DataAction;
use crate::shell::{ObjectStore, Origin, StorageArea};

type Outcome = Result<Blob, String>;

pub(super) struct Blobs {
    database: Database,
    sockets: Rc<Sockets>,
    dispatch: Callback<Action>,
    /// The blobs in memory, each with whether it is a lane's result. They are all there is if IndexedDB is blocked.
    held: RefCell<BTreeMap<String, (Blob, bool)>>,
    pub snapshots: Snapshots,
    origins: RefCell<Vec<Origin>>,
    /// Who waits for each blob that is being fetched.
    waiting: RefCell<BTreeMap<String, Vec<oneshot::Sender<Outcome>>>>,
    /// The parts that had come of each blob when its fetch failed.
    partial: RefCell<BTreeMap<String, Array>>,
}

impl Blobs {
    pub(super) fn new(database: Database, sockets: Rc<Sockets>, dispatch: Callback<Action>) -> Self {
        Self {
            database,
            sockets,
            dispatch,
            held: RefCell::default(),
            snapshots: Snapshots::default(),
            origins: RefCell::default(),
            waiting: RefCell::default(),
            partial: RefCell::default(),
        }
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

    /// Takes the list of the sets that agents and the site offer.
    pub(super) fn locate(&self, origins: Vec<Origin>) {
        self.origins.replace(origins);
    }

    /// Gets a blob from this browser, or else from where it is on offer, or from `agent`. It is [`held`](Self::held)
    /// afterwards, unless it is only a snapshot.
    pub(super) async fn get(self: &Rc<Self>, digest: &str, agent: Option<Rc<Socket>>) -> Outcome {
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
        let origin = self.origins.borrow().iter().find(|origin| origin.digest == digest).cloned();
        match self.snapshots.find(digest) {
            Some(Kept::Here(blob)) => return Ok(blob),
            Some(Kept::OnSite) => {}
            _ if origin.is_none() && agent.is_none() => return Err(problem.into()),
            _ => {}
        }
        let (tell, told) = oneshot::channel();
        let is_first = {
            let mut waiting = self.waiting.borrow_mut();
            let others = waiting.entry(digest.into()).or_default();
            others.push(tell);
            others.len() == 1
        };
        if is_first {
            let outcome = self.fetch(digest, origin, agent).await;
            let waiting = self.waiting.borrow_mut().remove(digest);
            waiting.into_iter().flatten().for_each(|tell| drop(tell.send(outcome.clone())));
        }
        told.await.unwrap_or_else(|_| Err(problem.into()))
    }

    /// Fetches a blob from an agent, and keeps no copy.
    pub(super) async fn borrow(&self, digest: &str, agent: &str) -> Outcome {
        let arrived = Array::new();
        transfers::fetch(digest, &*self.sockets.get(agent).ok_or("the agent is out of reach")?, &arrived, drop).await?;
        checked(&arrived, digest).await
    }

    async fn fetch(self: &Rc<Self>, digest: &str, origin: Option<Origin>, agent: Option<Rc<Socket>>) -> Outcome {
        if let Some(blob) = self.held(digest) {
            return Ok(blob);
        }
        let arrived = self.partial.borrow_mut().remove(digest).unwrap_or_default();
        let show = |fraction| self.dispatch.emit(Action::Data(DataAction::Fetching(digest.into(), fraction)));
        let report = |fraction| origin.iter().for_each(|_| show(Some(fraction)));
        let socket = origin.as_ref().and_then(|origin| self.sockets.get(origin.agent.as_ref()?)).or(agent);
        let snapshot = self.snapshots.find(digest);
        let outcome = match (&origin, socket) {
            _ if matches!(snapshot, Some(Kept::OnSite)) => {
                transfers::download(&[Snapshot::file_name(digest)], &arrived, report).await
            }
            (Some(origin), _) if origin.bytes > transfers::MOST_BYTES => Err(transfers::TOO_LARGE.into()),
            (Some(Origin { agent: None, pieces, .. }), _) => transfers::download(pieces, &arrived, report).await,
            (_, Some(socket)) => transfers::fetch(digest, &socket, &arrived, report).await,
            (_, None) => Err("the agent is out of reach".into()),
        };
        origin.iter().for_each(|_| show(None));
        if let Err(problem) = outcome {
            self.partial.borrow_mut().insert(digest.into(), arrived);
            return Err(problem);
        }
        let blob = checked(&arrived, digest).await?;
        if snapshot.is_some() {
            return Ok(self.snapshots.keep(digest, blob));
        }
        // A set is too large to fetch again for each race, even where the browser will not store it.
        origin.iter().for_each(|_| self.hold(digest, &blob));
        self.keep_trained(digest.into(), blob.clone());
        Ok(blob)
    }
}

/// Joins the parts that have arrived, if they make the blob that was asked for.
async fn checked(parts: &Array, digest: &str) -> Outcome {
    let blob = blob_of(parts);
    if has_digest(&blob, digest).await { Ok(blob) } else { Err("something else arrived in its place".into()) }
}

pub(super) async fn has_digest(blob: &Blob, wanted: &str) -> bool {
    digest::of_blob(blob).await.is_ok_and(|found| found == wanted)
}
