use derby_graph::Shape;

/// How one sample's values lie: `[row][column][channel]`, with `depth` floats for each pixel.
///
/// The depth is a whole number of *panels*, which are two vectors each. The spare channels hold finite numbers that
/// nothing reads, and their gradients are zero. Only an image that goes straight into convolutions has no spare channels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub shape: Shape,
    pub depth: usize,
}

impl Layout {
    pub(super) fn new(shape: Shape, panel: usize) -> Self {
        Self { shape, depth: shape.channels.next_multiple_of(panel) }
    }

    /// Returns the floats of one sample.
    pub(super) fn size(self) -> usize {
        self.shape.area() * self.depth
    }

    /// Lists where a sample's values lie, in the spec's order of `[channel, row, column]`.
    pub(super) fn places(self) -> impl Iterator<Item = usize> {
        (0..self.shape.channels).flat_map(move |channel| (channel..self.size()).step_by(self.depth))
    }
}
