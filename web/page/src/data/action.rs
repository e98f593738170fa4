//! What the user can do with data sets. A stored set is named by its digest.

use derby_studio::Switches;

pub(crate) enum DataAction {
    /// The user has picked files, which `io` holds. This is the first one's name.
    Picked(String),
    /// Reads the picked files anew, in this way.
    Switch(Switches),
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
}
