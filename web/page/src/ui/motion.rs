//! Whether the user wants things to move.

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    type MediaQueryList;
    #[wasm_bindgen(js_name = matchMedia)]
    fn match_media(query: &str) -> MediaQueryList;
    #[wasm_bindgen(method, getter)]
    fn matches(this: &MediaQueryList) -> bool;
}

pub(crate) fn is_reduced() -> bool {
    match_media("(prefers-reduced-motion: reduce)").matches()
}
