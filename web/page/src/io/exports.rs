//! Gives the user files and clipboard text.

use derby_protocol::Record;
use derby_protocol::race::RaceFile;
use js_sys::Array;
use wasm_bindgen::JsValue;
use yew::Callback;

use super::js::{blob_of, failure};
use super::platform::Platform;
use super::race_file;
use crate::app::Action;
use crate::race::csv;

#[derive(Clone)]
pub(super) struct Exports {
    pub platform: Platform,
    pub dispatch: Callback<Action>,
}

impl Exports {
    pub(super) async fn save_text(self, name: String, text: String) {
        self.platform.save_file(&name, &blob_of(&Array::of1(&JsValue::from(text))));
    }

    pub(super) async fn save_race(self, name: String, race: Box<RaceFile>) {
        self.platform.save_file(&name, &race_file::write(&self.platform, &race).await);
    }

    pub(super) async fn save_csv(self, name: String, race: String, lanes: Vec<(String, Record)>) {
        let rows = lanes.iter().flat_map(|(lane, record)| csv::rows(&race, lane, record));
        let file = race_file::gather(&self.platform, [csv::HEADER.into()].into_iter().chain(rows)).await;
        self.platform.save_file(&name, &file);
    }

    pub(super) async fn save_chart(self, id: &'static str) {
        if let Err(error) = self.platform.save_chart(id).await {
            self.dispatch.emit(Action::Notify(Err(failure("The chart cannot be saved", &error))));
        }
    }

    pub(super) async fn copy(self, text: String, done: String) {
        let outcome = self.platform.copy_text(&text).await;
        self.dispatch
            .emit(Action::Notify(outcome.map(|()| done).map_err(|error| failure("Nothing was copied", &error))));
    }
}
