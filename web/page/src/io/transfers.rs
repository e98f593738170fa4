//! A blob's parts on their way to an agent, or from an agent or the site. After a cut, each goes on where it stopped.

use std::collections::VecDeque;

use derby_protocol::wire::{BlobPart, Reply, Request};
use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, Response};

use super::js::{blob_of, describe, read_slice, window};
use super::socket::Socket;

/// The parts that are on their way before the first is answered, which hides the network's delay.
const PARTS_AT_ONCE: usize = 4;

/// The most bytes in a blob that the page fetches, which is also its limit for a set.
pub(super) const MOST_BYTES: u64 = 1_000_000_000;

pub(super) const TOO_LARGE: &str = "that is over a browser's limit of 1 GB; race it on the agent's lanes";

/// Sends the parts of a blob that the agent lacks. The answer to the first part says which those are.
pub(super) async fn upload(digest: &str, blob: &Blob, socket: &Socket, report: impl Fn(f64)) -> Result<(), String> {
    let parts = (blob.size() / BlobPart::BYTES as f64).ceil() as usize;
    let mut answers = VecDeque::new();
    let mut unsent = 0;
    let mut most_at_once = 1;
    loop {
        while unsent < parts && answers.len() < most_at_once {
            let bytes = read_slice(blob, unsent * BlobPart::BYTES, BlobPart::BYTES).await;
            let part = BlobPart::new(digest, unsent, parts, &bytes.map_err(|error| describe(&error))?);
            answers.push_back(socket.exchange(&Request::Upload(part)));
            unsent += 1;
        }
        let Some(answer) = answers.pop_front() else { return Ok(()) };
        if let Reply::Received { part, next, .. } = answer.await? {
            let lacking = next.unwrap_or(part.saturating_add(1)).min(parts);
            unsent = unsent.max(lacking);
            report(lacking as f64 / parts as f64);
        }
        most_at_once = PARTS_AT_ONCE;
    }
}

/// Fetches the parts of a blob that follow those which have `arrived`, and adds them.
pub(super) async fn fetch(digest: &str, socket: &Socket, arrived: &Array, report: impl Fn(f64)) -> Result<(), String> {
    let mut answers = VecDeque::new();
    // Each answer says how many parts there are.
    let mut parts = arrived.length() as usize + 1;
    loop {
        while answers.len() < PARTS_AT_ONCE && arrived.length() as usize + answers.len() < parts {
            answers.push_back(socket.exchange(&Request::fetch(digest, arrived.length() as usize + answers.len())));
        }
        let Some(answer) = answers.pop_front() else { return Ok(()) };
        let Reply::Blob(part) = answer.await? else { return Ok(()) };
        parts = part.parts;
        if parts as u64 > MOST_BYTES.div_ceil(BlobPart::BYTES as u64) {
            return Err(TOO_LARGE.into());
        }
        arrived.push(&blob_of(&Array::of1(&Uint8Array::from(&part.bytes().unwrap_or_default()[..]))));
        report(f64::from(arrived.length()) / parts as f64);
    }
}

/// Does the same with a static site's pieces.
pub(super) async fn download(pieces: &[String], arrived: &Array, report: impl Fn(f64)) -> Result<(), String> {
    for url in pieces.iter().skip(arrived.length() as usize) {
        let piece = async {
            let response: Response = JsFuture::from(window().fetch_with_str(url)).await?.unchecked_into();
            if !response.ok() {
                return Err(format!("HTTP {}", response.status()).into());
            }
            JsFuture::from(response.blob()?).await
        };
        let failed = |error| format!("{url} did not arrive ({}); check the connection", describe(&error));
        arrived.push(&piece.await.map_err(failed)?);
        report(f64::from(arrived.length()) / pieces.len() as f64);
    }
    Ok(())
}
