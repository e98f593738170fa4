//! Carries out the reducer's effects, and turns what the browser reports into actions.

mod address;
mod agent;
mod blobs;
mod clicks;
mod digest;
mod downloads;
mod history;
mod keeping;
mod shelves;
mod storage;
mod store;
mod studio;
mod workers;

use wasm_bindgen::prelude::*;
use web_sys::Blob;

pub(crate) use store::Store;
pub(crate) use studio::Pick;

#[wasm_bindgen]
extern "C" {
    /// What `web/js/boot.js` provides.
    #[derive(Clone)]
    pub type Platform;
    #[wasm_bindgen(method, getter)]
    fn manifest(this: &Platform) -> String;
    #[wasm_bindgen(method, getter)]
    fn catalogue(this: &Platform) -> String;
    #[wasm_bindgen(method, getter)]
    fn computer(this: &Platform) -> String;
    #[wasm_bindgen(method, getter, js_name = hasSimd)]
    fn has_simd(this: &Platform) -> bool;
    #[wasm_bindgen(method, js_name = probeWebGpu)]
    async fn probe_webgpu(this: &Platform) -> JsValue;
    #[wasm_bindgen(method)]
    async fn diagnose(this: &Platform, address: &str) -> JsValue;
    #[wasm_bindgen(method, js_name = saveFile)]
    fn save_file(this: &Platform, name: &str, blob: &Blob);
    #[wasm_bindgen(method, catch, js_name = saveChart)]
    async fn save_chart(this: &Platform, id: &str) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch, js_name = copyText)]
    async fn copy_text(this: &Platform, text: &str) -> Result<(), JsValue>;
    #[wasm_bindgen(method, js_name = filesOf)]
    fn files_of(this: &Platform, event: &web_sys::Event) -> js_sys::Promise;
    #[wasm_bindgen(method, catch, js_name = splitRace)]
    async fn split_race(this: &Platform, file: &JsValue) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, js_name = nextTask)]
    async fn next_task(this: &Platform);
    #[wasm_bindgen(method, getter)]
    fn shelves(this: &Platform) -> shelves::Shelves;
    #[wasm_bindgen(method, getter)]
    fn inspector(this: &Platform) -> studio::Studio;
    #[wasm_bindgen(method, getter)]
    fn importer(this: &Platform) -> studio::Studio;
    #[wasm_bindgen(method, js_name = keepAwake)]
    fn keep_awake(this: &Platform, wanted: bool);
}

fn window() -> web_sys::Window {
    web_sys::window().expect_throw("the page runs in a window")
}

/// Of strings, bytes and other blobs.
fn blob_of(parts: &js_sys::Array) -> Blob {
    Blob::new_with_str_sequence(parts).expect_throw("any parts make a blob")
}

/// Up to `length` bytes of a blob.
async fn read_slice(blob: &Blob, start: usize, length: usize) -> Result<Vec<u8>, JsValue> {
    let slice = blob.slice_with_f64_and_f64(start as f64, start as f64 + length as f64)?;
    Ok(js_sys::Uint8Array::new(&wasm_bindgen_futures::JsFuture::from(slice.array_buffer()).await?).to_vec())
}

fn field(object: &JsValue, name: &str) -> JsValue {
    object.is_object().then(|| js_sys::Reflect::get(object, &name.into()).ok()).flatten().unwrap_or_default()
}

/// 64 random bits in hex.
fn random_id() -> String {
    let mut bytes = [0; 8];
    window()
        .crypto()
        .and_then(|crypto| crypto.get_random_values_with_u8_array(&mut bytes))
        .expect_throw("every browser has random numbers");
    format!("{:016x}", u64::from_le_bytes(bytes))
}

/// A JavaScript error's message.
fn describe(error: &JsValue) -> String {
    error
        .dyn_ref::<js_sys::Error>()
        .map(|error| error.message().into())
        .or_else(|| error.as_string())
        .unwrap_or_default()
}
