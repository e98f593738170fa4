//! Makes and reads JavaScript's own values: the window, blobs, objects and errors.

use wasm_bindgen::prelude::*;
use web_sys::Blob;

pub(super) fn window() -> web_sys::Window {
    web_sys::window().expect_throw("the page runs in a window")
}

/// Makes a blob of strings, bytes and other blobs.
pub(super) fn blob_of(parts: &js_sys::Array) -> Blob {
    Blob::new_with_str_sequence(parts).expect_throw("any parts make a blob")
}

/// Reads up to `length` bytes of a blob.
pub(super) async fn read_slice(blob: &Blob, start: usize, length: usize) -> Result<Vec<u8>, JsValue> {
    let slice = blob.slice_with_f64_and_f64(start as f64, start as f64 + length as f64)?;
    Ok(js_sys::Uint8Array::new(&wasm_bindgen_futures::JsFuture::from(slice.array_buffer()).await?).to_vec())
}

pub(super) fn field(object: &JsValue, name: &str) -> JsValue {
    object.is_object().then(|| js_sys::Reflect::get(object, &name.into()).ok()).flatten().unwrap_or_default()
}

/// Returns 64 random bits in hex.
pub(super) fn random_id() -> String {
    let mut bytes = [0; 8];
    window()
        .crypto()
        .and_then(|crypto| crypto.get_random_values_with_u8_array(&mut bytes))
        .expect_throw("every browser has random numbers");
    format!("{:016x}", u64::from_le_bytes(bytes))
}

/// Returns a JavaScript error's message.
pub(super) fn describe(error: &JsValue) -> String {
    error
        .dyn_ref::<js_sys::Error>()
        .map(|error| error.message().into())
        .or_else(|| error.as_string())
        .unwrap_or_default()
}

/// Returns the page's own address, up to its final `/`.
pub(super) fn page_address() -> String {
    window()
        .location()
        .href()
        .and_then(|page| web_sys::Url::new_with_base(".", &page))
        .expect_throw("a page has an address")
        .href()
}

/// Makes a sentence of what has failed and of the JavaScript error that says why.
pub(super) fn failure(what: &str, error: &JsValue) -> String {
    format!("{what}: {}.", describe(error).trim_end_matches('.'))
}
