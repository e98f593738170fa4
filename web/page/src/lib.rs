//! The page.
//!
//! Each feature is a folder with its own state, actions, reducer, views and tests. A reducer is plain Rust: it changes
//! state and asks for effects, and never touches the browser. A folder uses only those in the lines below it:
//!
//! ```text
//! root                     draws the app again whenever the state has changed
//! io                       carries out effects, and turns what the browser reports into actions
//! app                      holds every feature's state, routes actions, and lays the page out
//! room
//! lessons, stage, sweep
//! history, lab, inspect, advice
//! race, data
//! build, agents
//! shell                    effects, the notice, tabs and locks
//! ui                       charts, fields and formats
//! ```
//!
//! A feature's `Context` lists all that `app` hands it from the features below.

mod advice;
mod agents;
mod app;
mod build;
mod data;
mod history;
mod inspect;
mod io;
mod lab;
mod lessons;
mod race;
mod room;
mod root;
mod shell;
mod stage;
mod sweep;
mod ui;

use wasm_bindgen::prelude::*;

/// Draws the page into `element`, and keeps it running.
#[wasm_bindgen]
pub fn start(element: web_sys::Element, platform: io::Platform) -> Result<(), JsError> {
    let runtime = io::Runtime::start(platform)?;
    ui::tooltip::install();
    yew::Renderer::<root::Root>::with_root_and_props(element, root::RootProps { runtime }).render();
    Ok(())
}
