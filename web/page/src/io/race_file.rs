//! Reads and writes race files.
//!
//! A long race is megabytes of JSON, so each of its lanes is written and read in a task of its own.

use derby_protocol::race::{self, RaceFile};
use js_sys::{Array, Function, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::Blob;

use super::js::{blob_of, describe, read_slice};
use super::platform::Platform;

const MOST_RACE_BYTES: f64 = 200e6;
const MOST_LANES: usize = 256;

pub(super) async fn parse(platform: &Platform, file: &Blob) -> Result<Box<RaceFile>, String> {
    if file.size() > MOST_RACE_BYTES {
        return Err(format!("it is over the limit of {} MB", MOST_RACE_BYTES / 1e6));
    }
    derby_spec::refuse_lfs_pointer(&read_slice(file, 0, derby_spec::LFS_POINTER_START).await.unwrap_or_default())?;
    let no_race = |cause: String| {
        format!(
            "it is no race file, or is cut short ({cause:.120}); use a file from Save race, or from digit-derby race or merge"
        )
    };
    let parts: Function = platform.split_race(file).await.map_err(|error| no_race(describe(&error)))?.unchecked_into();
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
        platform.next_task().await;
        let Some(lane) = next() else { return Ok(race) };
        check_lanes(race.lanes.len() + 1)?;
        race.lanes.push(serde_json::from_str(&lane).map_err(|error| no_race(error.to_string()))?);
        platform.next_task().await;
    }
}

pub(super) fn check_lanes(count: usize) -> Result<(), String> {
    if count > MOST_LANES { Err(format!("it is over the limit of {MOST_LANES} lanes")) } else { Ok(()) }
}

pub(super) async fn write(platform: &Platform, race: &RaceFile) -> Blob {
    let mut head = RaceFile::new(Vec::new());
    head.name.clone_from(&race.name);
    head.spec.clone_from(&race.spec);
    head.commands.clone_from(&race.commands);
    head.certifications.clone_from(&race.certifications);
    // `lanes` is the last field, so they go just before the end.
    let empty = head.to_json();
    let (start, end) = empty.split_at(empty.rfind(']').unwrap_or_default());
    let parts = race.lanes.iter().enumerate().flat_map(|(index, lane)| {
        [if index > 0 { "," } else { "" }.into(), serde_json::to_string(lane).unwrap_or_default()]
    });
    gather(platform, [start.into()].into_iter().chain(parts).chain([end.into()])).await
}

/// Joins texts into a blob, and lets the browser draw between them.
pub(super) async fn gather(platform: &Platform, parts: impl Iterator<Item = String>) -> Blob {
    let all = Array::new();
    platform.next_task().await;
    for part in parts {
        all.push(&blob_of(&Array::of1(&Uint8Array::from(part.as_bytes()))));
        platform.next_task().await;
    }
    blob_of(&all)
}
