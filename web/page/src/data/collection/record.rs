//! Classes and pictures as IndexedDB keeps them. Each has a record of its own, so that tabs never undo each other's work.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::state::{Class, Collection, Medium, Picture};

/// What the records' keys start with. It carries the version of their format.
pub(crate) const PREFIX: &str = "collection.v1/";

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Record {
    Class { id: u64, medium: Medium, name: String },
    Picture { id: u64, class: u64, pixels: String },
}

/// A key, and the record to put there or `None` to delete it.
type Change = (String, Option<String>);

fn put(id: u64, record: &Record) -> Change {
    (delete(id).0, serde_json::to_string(record).ok())
}

pub(super) fn delete(id: u64) -> Change {
    (format!("{PREFIX}{id:016}"), None)
}

/// Stores a class, and these of its pictures.
pub(super) fn store(class: &Class, pictures: &[Picture]) -> Vec<Change> {
    let own = put(class.id, &Record::Class { id: class.id, medium: class.medium, name: class.name.clone() });
    let picture = |Picture { id, pixels }: &Picture| {
        put(*id, &Record::Picture { id: *id, class: class.id, pixels: STANDARD.encode(pixels) })
    };
    [own].into_iter().chain(pictures.iter().map(picture)).collect()
}

/// Takes records in the order of their keys, in which a class comes before its pictures.
pub(super) fn load(collection: &mut Collection, records: Vec<Record>) {
    for record in records {
        let (Record::Class { id, .. } | Record::Picture { id, .. }) = record;
        collection.latest_id = collection.latest_id.max(id);
        match record {
            Record::Class { medium, name, .. } => {
                collection.classes.push(Class { id, medium, name, pictures: Vec::new() })
            }
            Record::Picture { class, pixels, .. } => {
                if let (Some(class), Ok(pixels)) = (collection.class_mut(class), STANDARD.decode(pixels))
                    && pixels.len() == class.medium.shape().size()
                {
                    class.pictures.push(Picture { id, pixels: pixels.into() });
                }
            }
        }
    }
}
