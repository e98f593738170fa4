//! Race files and other exports, on their way into and out of the page.
//!
//! A long race is megabytes of JSON, so each of its lanes is written and read in a task of its own.

use std::rc::Rc;

use derby_protocol::race::{self, RaceFile};
use derby_spec::limits;
use js_sys::{Array, Function, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::Blob;

use super::{Store, blob_of, describe};
use crate::model::action::{Action, Effect, Shelf};
use crate::model::csv;
use crate::model::history::{HistoryAction, Purpose};

const MOST_RACE_BYTES: f64 = 200e6;
const MOST_LANES: usize = 256;

impl Store {
    /// Carries out the effects that store, fetch and export.
    pub(super) async fn keep(self: Rc<Self>, effect: Effect) {
        match effect {
            Effect::KeepRace(id, race) => self.keep_race(id, *race).await,
            Effect::KeepSet(set) => self.keep_set(set).await,
            Effect::Amend { shelf, key, field, value } => self.amend(shelf, key, field, value).await,
            Effect::Discard(keys) => self.discard(keys).await,
            Effect::FetchRace(id, purpose) => {
                let file = self.platform.shelves().get(Shelf::Events, &id).await;
                self.read_race(Some(id), purpose, file).await;
            }
            Effect::SaveText { name, text } => self.platform.save_file(&name, &blob_of(&Array::of1(&text.into()))),
            Effect::SaveRace { name, race } => self.platform.save_file(&name, &self.write_race(&race).await),
            Effect::SaveCsv { name, race, lanes } => {
                let parts = lanes.iter().flat_map(|(lane, record)| csv::rows(&race, lane, record));
                self.platform.save_file(&name, &self.gather([csv::HEADER.into()].into_iter().chain(parts)).await);
            }
            Effect::SaveChart(id) => self
                .platform
                .save_chart(id)
                .await
                .unwrap_or_else(|error| self.complain("The chart cannot be saved", &describe(&error))),
            Effect::Copy { text, done } => match self.platform.copy_text(&text).await {
                Ok(()) => self.dispatch(Action::Tell(Some(Ok(done)))),
                Err(error) => self.complain("Nothing was copied", &describe(&error)),
            },
            _ => {}
        }
    }

    /// From the history with its `id`, or from a user, whose file may also be a spec.
    pub(super) async fn read_race(self: &Rc<Self>, id: Option<String>, purpose: Purpose, file: Option<JsValue>) {
        let file = file.map(Blob::unchecked_from_js);
        if let Some(text) = spec_text(file.as_ref().filter(|_| id.is_none())).await {
            return self.dispatch(Action::SpecPicked(text));
        }
        let race = match file {
            Some(file) => self.parse_race(&file).await,
            None => Err("the browser no longer has it".into()),
        };
        self.dispatch(Action::History(HistoryAction::Read(id, purpose, race)));
    }

    pub(super) fn complain(self: &Rc<Self>, what: &str, cause: &str) {
        self.dispatch(Action::Tell(Some(Err(format!("{what}: {}.", cause.trim_end_matches('.'))))));
    }

    pub(super) async fn parse_race(&self, file: &Blob) -> Result<Box<RaceFile>, String> {
        if file.size() > MOST_RACE_BYTES {
            return Err(format!("it is over the limit of {} MB", MOST_RACE_BYTES / 1e6));
        }
        let no_race = |cause: String| {
            format!(
                "it is no race file, or is cut short ({cause:.120}); use a file from Save race, or from digit-derby race or merge"
            )
        };
        let parts: Function =
            self.platform.split_race(file).await.map_err(|error| no_race(describe(&error)))?.unchecked_into();
        let next = || parts.call0(&JsValue::NULL).ok()?.as_string();
        let head: serde_json::Value = serde_json::from_str(&next().unwrap_or_default()).unwrap_or_default();
        if head["format"] != race::FORMAT {
            return Err(no_race("it lacks the `format`".into()));
        }
        if head["version"].as_u64() > Some(race::VERSION.into()) {
            return Err(format!(
                "it has version {}, and this page reads up to {}; upgrade Digit Derby",
                head["version"],
                race::VERSION
            ));
        }
        let mut race: Box<RaceFile> = serde_json::from_value(head).map_err(|error| no_race(error.to_string()))?;
        loop {
            self.platform.next_task().await;
            let Some(lane) = next() else { return Ok(race) };
            if race.lanes.len() == MOST_LANES {
                return Err(format!("it is over the limit of {MOST_LANES} lanes"));
            }
            race.lanes.push(serde_json::from_str(&lane).map_err(|error| no_race(error.to_string()))?);
            self.platform.next_task().await;
        }
    }

    pub(super) async fn write_race(&self, race: &RaceFile) -> Blob {
        let mut head = RaceFile::new(Vec::new());
        (head.name, head.spec) = (race.name.clone(), race.spec.clone());
        // `lanes` is the last field, so they go just before the end.
        let empty = head.to_json();
        let (start, end) = empty.split_at(empty.rfind(']').unwrap_or_default());
        let parts = race.lanes.iter().enumerate().flat_map(|(index, lane)| {
            [if index > 0 { "," } else { "" }.into(), serde_json::to_string(lane).unwrap_or_default()]
        });
        self.gather([start.into()].into_iter().chain(parts).chain([end.into()])).await
    }

    async fn gather(&self, parts: impl Iterator<Item = String>) -> Blob {
        let all = Array::new();
        self.platform.next_task().await;
        for part in parts {
            all.push(&blob_of(&Array::of1(&Uint8Array::from(part.as_bytes()))));
            self.platform.next_task().await;
        }
        blob_of(&all)
    }
}

/// A small file that has layers, and no lanes.
async fn spec_text(file: Option<&Blob>) -> Option<String> {
    let bytes =
        JsFuture::from(file.filter(|file| file.size() <= limits::TEXT_BYTES as f64)?.array_buffer()).await.ok()?;
    derby_spec::decode_text(&Uint8Array::new(&bytes).to_vec())
        .filter(|text| text.contains("\"layers\"") && !text.contains("\"lanes\""))
}
