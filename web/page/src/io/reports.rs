//! Has the file worker write a report, and gives that to the user.

use derby_studio::FileQuestion;
use js_sys::Array;
use wasm_bindgen::JsCast;
use web_sys::Blob;
use yew::Callback;

use super::js::describe;
use super::platform::Platform;
use super::{race_file, studio};
use crate::app::Action;
use crate::shell::{ObjectStore, ReportOrder, Reported};

pub(super) async fn save(platform: Platform, dispatch: Callback<Action>, order: ReportOrder) {
    match write(&platform, &order).await {
        Ok(report) => platform.save_file(&order.file_name, &report),
        Err(problem) => dispatch.emit(Action::Notify(Err(format!("The report cannot be written: {problem}.")))),
    }
}

async fn write(platform: &Platform, order: &ReportOrder) -> Result<Blob, String> {
    if !platform.has_simd() {
        return Err("this browser is too old for WebAssembly SIMD; update it".into());
    }
    let mut files = Vec::new();
    for race in order.races.iter().chain(&order.baseline) {
        files.push(match race {
            Reported::Shown(race) => race_file::write(platform, race).await,
            Reported::Stored(id) => {
                let file = platform.database().get(ObjectStore::Events, id).await;
                file.ok_or("the browser no longer has one of its races")?.unchecked_into()
            }
        });
    }
    let question = FileQuestion::Report {
        file_name: order.file_name.clone(),
        title: order.title.clone(),
        has_baseline: order.baseline.is_some(),
    };
    let worker = platform.file_worker();
    let reply = worker.ask(&serde_json::to_string(&question).unwrap_or_default(), &studio::unnamed(files)).await;
    worker.rest();
    Ok(reply.map_err(|error| describe(&error))?.unchecked_into::<Array>().get(1).unchecked_into())
}
