//! The browser features that `web/js` provides, since Rust has no stable bindings for them.

use wasm_bindgen::prelude::*;
use web_sys::Blob;

use super::database::Database;

#[wasm_bindgen]
extern "C" {
    /// What `web/js/boot.js` provides.
    #[derive(Clone)]
    pub type Platform;
    #[wasm_bindgen(method, getter)]
    pub(super) fn manifest(this: &Platform) -> String;
    #[wasm_bindgen(method, getter)]
    pub(super) fn catalogue(this: &Platform) -> String;
    #[wasm_bindgen(method, getter)]
    pub(super) fn computer(this: &Platform) -> String;
    #[wasm_bindgen(method, getter)]
    pub(super) fn cores(this: &Platform) -> usize;
    #[wasm_bindgen(method, getter, js_name = hasSimd)]
    pub(super) fn has_simd(this: &Platform) -> bool;
    #[wasm_bindgen(method, getter, js_name = hasRelaxedSimd)]
    pub(super) fn has_relaxed_simd(this: &Platform) -> bool;
    #[wasm_bindgen(method, js_name = probeWebGpu)]
    pub(super) async fn probe_webgpu(this: &Platform) -> JsValue;
    #[wasm_bindgen(method)]
    pub(super) async fn diagnose(this: &Platform, address: &str) -> JsValue;
    #[wasm_bindgen(method, js_name = saveFile)]
    pub(super) fn save_file(this: &Platform, name: &str, blob: &Blob);
    #[wasm_bindgen(method, catch, js_name = saveChart)]
    pub(super) async fn save_chart(this: &Platform, id: &str) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch, js_name = copyText)]
    pub(super) async fn copy_text(this: &Platform, text: &str) -> Result<(), JsValue>;
    #[wasm_bindgen(method, js_name = filesOf)]
    pub(super) fn files_of(this: &Platform, event: &web_sys::Event) -> js_sys::Promise;
    #[wasm_bindgen(method, catch, js_name = pixelsOf)]
    pub(super) async fn pixels_of(
        this: &Platform,
        picture: &Blob,
        rows: usize,
        columns: usize,
    ) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = splitRace)]
    pub(super) async fn split_race(this: &Platform, file: &JsValue) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, js_name = nextTask)]
    pub(super) async fn next_task(this: &Platform);
    #[wasm_bindgen(method, getter)]
    pub(super) fn database(this: &Platform) -> Database;
    #[wasm_bindgen(method, getter)]
    pub(super) fn tabs(this: &Platform) -> Tabs;
    #[wasm_bindgen(method, getter)]
    pub(super) fn inspector(this: &Platform) -> StudioWorker;
    #[wasm_bindgen(method, getter, js_name = fileWorker)]
    pub(super) fn file_worker(this: &Platform) -> StudioWorker;
    #[wasm_bindgen(method, getter)]
    pub(super) fn camera(this: &Platform) -> Camera;
    #[wasm_bindgen(method, js_name = keepAwake)]
    pub(super) fn keep_awake(this: &Platform, wanted: bool);

    /// The browser's other tabs, as `web/js/tabs.js` talks to them. A lane is named by its first run.
    pub(super) type Tabs;
    #[wasm_bindgen(method)]
    pub(super) fn hold(this: &Tabs, lanes: Vec<String>);
    #[wasm_bindgen(method, js_name = areHeld)]
    pub(super) async fn are_held(this: &Tabs, lanes: Vec<String>, patience_ms: u32) -> JsValue;
    /// Calls the listener when another tab has taken a lane of this one's.
    #[wasm_bindgen(method)]
    pub(super) fn watch(this: &Tabs, listener: &JsValue);

    /// The webcam, as `web/js/camera.js` drives it. Its errors are sentences for the user.
    pub(super) type Camera;
    #[wasm_bindgen(method, catch)]
    pub(super) async fn start(this: &Camera) -> Result<(), JsValue>;
    #[wasm_bindgen(method)]
    pub(super) fn stop(this: &Camera);
    #[wasm_bindgen(method, catch)]
    pub(super) async fn frame(this: &Camera, side: usize) -> Result<JsValue, JsValue>;

    /// The studio or the file worker, as `web/js/studio.js` drives it.
    pub(super) type StudioWorker;
    #[wasm_bindgen(method, catch)]
    pub(super) async fn ask(this: &StudioWorker, question: &str, files: &js_sys::Array) -> Result<JsValue, JsValue>;
    /// Asks a question that can be cancelled. `on_progress` gets the fraction of the files that has been read.
    #[wasm_bindgen(method, catch, js_name = ask)]
    pub(super) async fn read(
        this: &StudioWorker,
        question: &str,
        files: &js_sys::Array,
        on_progress: &JsValue,
    ) -> Result<JsValue, JsValue>;
    /// Has all such questions fail that have no answer yet.
    #[wasm_bindgen(method)]
    pub(super) fn cancel(this: &StudioWorker);
    /// Ends the worker once it has answered, which gives its memory back.
    #[wasm_bindgen(method)]
    pub(super) fn rest(this: &StudioWorker);
}
