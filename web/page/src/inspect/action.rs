//! What the user can do under Draw and Mistakes.

use super::drawing::Point;

pub(crate) enum InspectAction {
    /// Adds a point to the drawing. The first of a stroke begins a new one.
    Pen {
        point: Point,
        is_first: bool,
    },
    /// Clears the drawing.
    Wipe,
    /// Switches the scaling and centring of the drawing on or off.
    ToggleRaw,
    /// Looks inside the model at this index.
    Choose(usize),
    /// Shows the images of a cell of the confusion matrix, or with `None` the most confident mistakes.
    Show(Option<[usize; 2]>),
    SaveWeights,
    /// Loads the models again, after a failure.
    Retry,
}
