//! The SHA-256 of what the browser has kept. Its own `crypto.subtle` is missing on a page served over plain http.

use js_sys::Uint8Array;
use sha2::{Digest, Sha256};
use wasm_bindgen::JsValue;
use web_sys::Blob;

use super::js::read_slice;

/// The bytes that are hashed in one go, which are too few for a pause that anyone would notice.
const BYTES_AT_ONCE: usize = 2 << 20;

/// Returns a blob's digest in hex. It fails if the browser can no longer read the blob.
pub(super) async fn of_blob(blob: &Blob) -> Result<String, JsValue> {
    let mut hash = Sha256::new();
    for start in (0..blob.size() as usize).step_by(BYTES_AT_ONCE) {
        hash.update(read_slice(blob, start, BYTES_AT_ONCE).await?);
    }
    Ok(hex::encode(hash.finalize()))
}

/// Returns whether these are the contents of a built file, whose name ends with the start of their digest.
pub(super) fn matches_name(name: &str, bytes: &Uint8Array) -> bool {
    let start = name.rsplit(['-', '.']).nth(1).unwrap_or(name);
    hex::encode(Sha256::digest(bytes.to_vec())).starts_with(start)
}
