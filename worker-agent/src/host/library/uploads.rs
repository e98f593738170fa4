//! Takes blobs into the library, a part at a time.

use std::path::Path;

use derby_protocol::wire::{BlobPart, Reason, Refusal};
use derby_spec::is_digest;
use tempfile::NamedTempFile;

use super::{drafts, partials};
use crate::host::blob::{self, Assembly};
use crate::host::files;

/// What one sender may put into a library.
pub(crate) struct Allowance {
    /// The library stays within this many bytes.
    pub library_bytes: u64,
    /// The sender's identity, if it is a guest.
    pub guest: Option<String>,
    /// Whether the sender has to show that it has the blob, by sending all of it even if it is here.
    pub must_send_all: bool,
}

/// Takes one part of a blob, and returns the first part that is lacking. With none lacking, the blob is stored.
pub(super) fn receive(
    folder: &Path,
    upload: &mut Assembly<NamedTempFile>,
    part: &BlobPart,
    allowance: &Allowance,
) -> Result<usize, Refusal> {
    if part.part == 0 {
        // What an earlier try has left must not take the room of this one.
        *upload = Assembly::default();
        drafts::clear_abandoned(folder);
    }
    let partial = partials::name_of(part, allowance.guest.as_deref());
    // Other uploads grow too, so the room is checked at every part.
    let has_room = || has_room(folder, part, partial.as_deref(), allowance);
    if !has_room() {
        partials::clear(folder, None, partial.as_deref());
        if !has_room() {
            let message = format!(
                "The agent's store of data sets and weights has no room for {} MB more. Its owner can raise --max-library.",
                blob::bytes_of(part.parts).div_ceil(1_000_000)
            );
            return Err(Refusal::new(Reason::Limit, message));
        }
    }
    let create_folder = || {
        files::create_private_folder(folder)
            .map_err(|error| Refusal::new(Reason::Storage, format!("The blob has no place: {error:#}.")))
    };
    if let Some(name) = partial {
        create_folder()?;
        return partials::add(&folder.join(name), &folder.join(&part.digest), part, allowance.must_send_all);
    }
    let open = || create_folder().and_then(|()| drafts::create(folder).map_err(blob::cannot_store));
    if let Some(draft) = upload.add_to(part, open)? {
        drafts::keep(draft, &folder.join(&part.digest)).map_err(blob::cannot_store)?;
    }
    Ok(part.part + 1)
}

fn has_room(folder: &Path, part: &BlobPart, partial: Option<&str>, allowance: &Allowance) -> bool {
    let mut used = 0;
    let mut come = blob::bytes_of(part.part.saturating_add(1));
    for (name, metadata) in files::list(folder) {
        if partial.is_some() && !allowance.must_send_all && name == part.digest {
            return true;
        } else if Some(&*name) == partial {
            come = come.max(metadata.len());
        }
        if is_digest(&name) || drafts::is_draft(&name) || partials::is_partial(&name) {
            used += metadata.len();
        }
    }
    blob::bytes_of(part.parts).saturating_sub(come).saturating_add(used) <= allowance.library_bytes
}
