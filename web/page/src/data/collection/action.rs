//! What can happen to the collected pictures. Classes and pictures are named by their IDs.

use super::record::Record;
use super::state::Medium;
use crate::ui::drawing::Point;

pub(crate) enum CollectAction {
    /// Shows a medium's classes, or with `None` goes back to the present set.
    Open(Option<Medium>),
    /// Here are the next stored records, or with `None` there are no more.
    Loaded(Option<Vec<Record>>),
    AddClass,
    Rename(u64, String),
    RemoveClass(u64),
    RemovePicture {
        class: u64,
        picture: u64,
    },
    /// Brings back what was last removed.
    Restore,
    StartCamera,
    /// The webcam is on, or has failed for this reason.
    Camera(Result<(), String>),
    /// Takes a picture for a class, and goes on until `Release`.
    Hold(u64),
    Release,
    /// The next picture of the recording with this number is due.
    Due(usize),
    /// A camera has given a class this picture, as red, green, blue and alpha.
    Taken(u64, Vec<u8>),
    /// The pen has come to a point, which may begin a stroke.
    Pen(Point, bool),
    Wipe,
    /// Moves the drawing from the pad to a class.
    AddDrawing(u64),
    /// Makes a set of the classes in view, and trains on it.
    Train,
}
