//! Why an agent, or its workshop's room, says no.

use serde::{Deserialize, Serialize};

/// Says why an agent has not carried out a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Refusal {
    pub reason: Reason,
    /// This gives the cause and the cure, for the user.
    pub message: String,
    /// This is the run that the refused request named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// This is the blob to upload before submitting again, or that could not be sent or stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

impl Refusal {
    /// Makes a refusal that names no run and no blob.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), run: None, digest: None }
    }

    /// Names the blob that the refusal is about.
    pub fn for_blob(self, digest: impl Into<String>) -> Self {
        Self { digest: Some(digest.into()), ..self }
    }

    /// Names the run that the refusal is about.
    pub fn about(self, run: impl Into<String>) -> Self {
        Self { run: Some(run.into()), ..self }
    }
}

/// Names the kind of a refusal, for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    Token,
    Version,
    Malformed,
    Spec,
    Device,
    /// Something is too large, or would take too long.
    Limit,
    /// The agent has too much of something for now.
    Busy,
    Forbidden,
    Conflict,
    UnknownRun,
    /// The agent lacks the spec's data set or first weights.
    MissingBlob,
    Storage,
    /// The workshop needs a nickname, or another.
    Nickname,
    #[serde(other)]
    Unknown,
}
