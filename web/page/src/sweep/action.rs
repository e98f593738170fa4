//! What the user can do with a sweep.

use super::setting::SweptSetting;

pub(crate) enum SweepAction {
    /// Chooses the setting to vary, and suggests values for it.
    Choose(SweptSetting),
    /// Takes the values as the user has typed them.
    Type(String),
    Run,
    /// Gives the net in the editor the value of the latest sweep's run with this index.
    Use(usize),
}
