//! Who this user is to agents, which let a guest control only the runs of their own identity.

use serde::{Deserialize, Serialize};

use crate::host::json_file::JsonFile;
use crate::host::{files, machine};

#[derive(Serialize, Deserialize)]
struct Client {
    client: String,
}

/// Returns this user's identity. Where it cannot be kept, it lasts for one command.
pub(crate) fn identity() -> String {
    let fresh = Client { client: machine::random_hex::<16>() };
    let kept = files::default_state_root().and_then(|folder| {
        let file = JsonFile::new(folder.join("client.json"), 1);
        files::create_private_folder(&folder).ok()?;
        file.create_if_missing(&fresh).ok()?;
        file.read().ok()
    });
    kept.unwrap_or(fresh).client
}
