//! What the Data view asks of the browser: where to fetch sets, and how to collect pictures for one.

use std::rc::Rc;

use derby_spec::net::Shape;

/// Where a set that this browser does not keep can be fetched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub digest: String,
    pub bytes: u64,
    /// The address of the agent that has it, or `None` for the static site.
    pub agent: Option<String>,
    /// The URLs of its pieces on that site.
    pub pieces: Vec<String>,
}

/// An effect for the pictures that a user collects. A class is named by its ID.
#[derive(Debug, PartialEq)]
pub(crate) enum Collecting {
    /// Reads all stored classes and pictures.
    Load,
    /// Stores these records under these keys, and deletes those that are `None`.
    Store(Vec<(String, Option<String>)>),
    StartCamera,
    StopCamera,
    /// Takes a picture with the webcam for a class.
    Snap(u64),
    /// Says in a moment that the next picture of this recording is due.
    Wait(usize),
    /// Writes a set's blob. The training part and the test part each list labels with their images.
    Pack {
        shape: Shape,
        class_names: Vec<String>,
        parts: [Vec<(u32, Rc<[u8]>)>; 2],
    },
}
