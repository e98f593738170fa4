//! Carries out the reducer's effects, and turns what the browser reports into actions.

mod address;
mod agent;
mod downloads;
mod storage;
mod store;
mod workers;

use wasm_bindgen::prelude::*;

pub(crate) use store::Store;

#[wasm_bindgen]
extern "C" {
    /// What `web/js/boot.js` provides.
    #[derive(Clone)]
    pub type Platform;
    #[wasm_bindgen(method, getter)]
    fn manifest(this: &Platform) -> String;
    #[wasm_bindgen(method, getter, js_name = hasSimd)]
    fn has_simd(this: &Platform) -> bool;
    #[wasm_bindgen(method, js_name = probeWebGpu)]
    async fn probe_webgpu(this: &Platform) -> JsValue;
    #[wasm_bindgen(method)]
    async fn diagnose(this: &Platform, address: &str) -> JsValue;
    #[wasm_bindgen(method, js_name = saveFile)]
    fn save_file(this: &Platform, name: &str, json: &str);
    #[wasm_bindgen(method, js_name = keepAwake)]
    fn keep_awake(this: &Platform, wanted: bool);
}

fn window() -> web_sys::Window {
    web_sys::window().expect_throw("the page runs in a window")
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
