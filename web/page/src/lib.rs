//! The page. `model` is plain Rust: one state, one reducer, and the effects that it asks for. `io`
//! carries those out and turns what the browser reports into actions. `view` draws the state.

mod io;
mod model;
mod view;

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
pub fn start(root: web_sys::Element, platform: io::Platform) -> Result<(), JsError> {
    let store = io::Store::open(platform)?;
    yew::Renderer::<view::App>::with_root_and_props(root, view::AppProps { store }).render();
    Ok(())
}
