//! The places where the browser stores what outlasts the page.

use derby_protocol::lab::Topic;

/// A value in the browser's local and session storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StorageKey {
    Agents,
    Race,
    /// The net in the editor, the lessons and the charts' overlays.
    Work,
    /// This browser's identity.
    Client,
    /// How fast each lane has trained.
    Speeds,
    /// The chosen number of workers of `browser/cpu`.
    Workers,
    /// The latest sweep, with its results.
    Sweep,
    /// The lab's latest experiment of a topic.
    Lab(Topic),
}

impl StorageKey {
    /// Returns the name that the value is stored under, which carries the version of its format.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Agents => "derby.v1.agents",
            Self::Race => "derby.v3.race",
            Self::Work => "derby.v2.work",
            Self::Client => "derby.v1.client",
            Self::Speeds => "derby.v1.speeds",
            Self::Workers => "derby.v1.workers",
            Self::Sweep => "derby.v1.sweep",
            Self::Lab(Topic::Matmul) => "derby.v1.lab.matmul",
            Self::Lab(Topic::Transfer) => "derby.v1.lab.transfer",
            Self::Lab(Topic::Split) => "derby.v1.lab.split",
            Self::Lab(_) => "derby.v1.lab.batch",
        }
    }

    /// Returns the names under which earlier versions stored it, in forms that this one reads. The newest is first.
    pub(crate) fn older_names(self) -> &'static [&'static str] {
        if self == Self::Race { &["derby.v2.race", "derby.v1.race"] } else { &[] }
    }

    /// Returns whether each tab has its own value. A new tab starts from the one that any tab wrote last.
    pub(crate) fn is_per_tab(self) -> bool {
        matches!(self, Self::Race | Self::Work | Self::Sweep)
    }
}

/// What the local and session storage held when the page loaded.
#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    pub agents: Option<String>,
    pub race: Option<String>,
    pub work: Option<String>,
    pub speeds: Option<String>,
    pub workers: Option<String>,
    pub sweep: Option<String>,
    /// The lab's experiments, one for each topic that has been measured.
    pub lab: Vec<String>,
    /// The keys that this very tab wrote, before a reload.
    pub own: Vec<StorageKey>,
}

/// One of IndexedDB's object stores, as in `web/js/database.js`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ObjectStore {
    /// The history's entries, as JSON.
    Races,
    /// The race files of those entries.
    Events,
    /// The names and sizes of users' data sets, as JSON.
    Sets,
    /// Weights and users' data by digest, MNIST's pieces by file name, collected pictures, and lanes' checkpoints.
    Blobs,
}

/// Any place that the browser can refuse to write to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StorageArea {
    Local(StorageKey),
    Database(ObjectStore),
    /// The lanes' checkpoints, whose loss has a warning of its own.
    Checkpoints,
}
