//! Why a picture cannot be used.

use std::fmt::Display;

/// A picture may have this many pixels, as those of phones' largest sensors just do.
const MOST_PIXELS: u64 = 200_000_000;

/// Names the cause and the cure, but not the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PictureError(pub(crate) String);

impl PictureError {
    pub(super) fn damaged(cause: impl Display) -> Self {
        let cause: String = cause.to_string().chars().filter(|&c| c != '"' && !c.is_control()).take(100).collect();
        Self(format!("it is damaged or cut short ({cause}); fetch it again"))
    }
}

/// Refuses a picture by its header, before there is any memory for it.
pub(super) fn check_sides([rows, columns]: [usize; 2]) -> Result<(), PictureError> {
    match rows as u64 * columns as u64 {
        0 => Err(PictureError::damaged("it has no pixels")),
        1..=MOST_PIXELS => Ok(()),
        _ => Err(PictureError(format!(
            "it is {columns}×{rows}, which is over the limit of {} million pixels; scale it down",
            MOST_PIXELS / 1_000_000
        ))),
    }
}
