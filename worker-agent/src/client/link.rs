//! Reads an agent's link as a user gives it.

use std::io::Read;

use derby_protocol::AgentLink;

use crate::host::error::BadInput;
use crate::host::{machine, text};

/// Reads a link, or `@FILE` for the link in a file, which keeps the token out of `ps`.
pub(crate) fn read_link(argument: &str) -> Result<AgentLink, BadInput> {
    let Some(path) = argument.strip_prefix('@') else {
        return argument.parse().map_err(|error| BadInput(format!("{error}")));
    };
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(64 << 10).read_to_end(&mut bytes));
    read.map_err(|error| BadInput(format!("cannot read the link in {path:?}: {error}")))?;
    // The file may be the agent's whole output.
    let text = text::decode(&bytes);
    let link = text.split_whitespace().find(|word| word.contains("token=")).unwrap_or(&text);
    link.parse().map_err(|error| BadInput(format!("{path}: {error}")))
}

/// Takes the `NAME=` off the front of a link, if it has one.
pub(crate) fn split_name(argument: &str) -> (Option<&str>, &str) {
    let named = argument.split_once('=').filter(|(name, _)| machine::is_identifier(name));
    named.map_or((None, argument), |(name, link)| (Some(name), link))
}
