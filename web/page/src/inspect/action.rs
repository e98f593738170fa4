//! What the user can do under Inside and Mistakes, and on the pad.

use derby_dataset::blob::Details;
use derby_studio::Format;

use crate::ui::drawing::Point;

pub(crate) enum InspectAction {
    /// Adds a point to the drawing. The first of a stroke begins a new one.
    Pen { point: Point, is_first: bool },
    /// Clears the drawing.
    Wipe,
    /// Switches the scaling and centring of the drawing on or off.
    ToggleRaw,
    /// The user has picked a picture, which `io` holds.
    PicturePicked,
    /// Looks inside the model at this index.
    Choose(usize),
    /// Shows the images of a cell of the confusion matrix, or with `None` the most confident mistakes.
    Show(Option<[usize; 2]>),
    /// Saves the chosen model. The details are those of its set.
    Export(Format, Option<Details>),
    /// Loads the models again, after a failure.
    Retry,
}
