//! What the user can do with data sets. A stored set is named by its digest.

use derby_dataset::blob::Details;
use derby_spec::Source;
use derby_studio::Switches;

use super::collection::CollectAction;

pub(crate) enum DataAction {
    /// The user has picked files, which `io` holds. This is the first one's name.
    Picked(String),
    /// Reads the picked files anew, in this way.
    Switch(Switches),
    /// This fraction of the picked files has been read.
    Reading(f64),
    /// Forgets the picked files, and stops reading them.
    Discard,
    /// Names the set that is being looked at.
    Name(String),
    /// Stores the set that is being looked at, and uses it.
    Keep,
    /// Has the next race train on this set, or with `None` on MNIST.
    Use(Option<String>),
    /// Gives a set a new name.
    Rename(String, String),
    /// Moves a set to the removed ones, from where it can be restored.
    Remove(String),
    /// Brings a removed set back.
    Restore(String),
    /// Deletes a removed set for good.
    Erase(String),
    /// Has the agent at this address share the set of this name, or stop sharing it.
    Share {
        agent: String,
        name: String,
        is_shared: bool,
    },
    /// This fraction of an offered set has arrived. With `None` it is all here, or has failed to come.
    Fetching(String, Option<f64>),
    /// Tries again to show the present set's images.
    Retry,
    Collect(CollectAction),
    /// The collected pictures have become this set, or have failed to.
    Packed(Result<(Source, Details), String>),
}

impl DataAction {
    /// Returns whether this is one of a quick succession of reports, and nothing that the user has done.
    pub(crate) fn is_progress(&self) -> bool {
        matches!(self, Self::Reading(_) | Self::Fetching(..) | Self::Collect(CollectAction::Due(_)))
    }
}
