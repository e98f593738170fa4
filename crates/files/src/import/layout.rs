//! From the sides of an array's items to an image's shape, and from a file's order of pixels to ours.

use derby_graph::Shape;
use derby_spec::limits;

/// Says how a file has an image's pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub shape: Shape,
    /// The order is `[row, column, channel]`.
    pub has_channels_last: bool,
}

impl Layout {
    pub(super) fn planar(channels: usize, rows: usize, columns: usize) -> Self {
        Self { shape: Shape::image(channels, rows, columns), has_channels_last: false }
    }

    /// Returns the layout of items with these sides, or the cure. Without `is_any_shape` they must be 28×28.
    pub(super) fn of(sides: &[u64], is_any_shape: bool) -> Result<Self, String> {
        let all: Vec<_> = sides.iter().map(|&side| side.try_into().unwrap_or(usize::MAX)).collect();
        let long: Vec<_> = all.iter().copied().filter(|&side| side != 1).collect();
        let is_channels = |side: usize| side <= limits::CHANNELS;
        let last = |rows, columns, channels| Self { has_channels_last: true, ..Self::planar(channels, rows, columns) };
        let layout = match (&long[..], if all.len() > 3 { &long[..] } else { &all[..] }) {
            ([28, 28] | [784], _) => Self::planar(1, 28, 28),
            _ if !is_any_shape => return Err("use grey images of 28×28, and labels that are single numbers".into()),
            (_, &[rows, columns]) => Self::planar(1, rows, columns),
            (_, &[a, b, c]) => match (is_channels(a), is_channels(c)) {
                (true, false) => Self::planar(a, b, c),
                (false, true) => last(a, b, c),
                (true, true) if b == c && a != b => Self::planar(a, b, c),
                (true, true) if a == b && b != c => last(a, b, c),
                (true, true) => return Err("use larger images, whose channels can be told from their sides".into()),
                (false, false) => return Err(format!("use 1 to {} channels, first or last", limits::CHANNELS)),
            },
            _ => {
                return Err("reshape images to rows and columns, with any channels first or last".into());
            }
        };
        let Shape { channels, rows, columns, .. } = layout.shape;
        match channels > 0 && [rows, columns].iter().all(|side| (1..=limits::SIDE).contains(side)) {
            true => Ok(layout),
            false => Err(format!("use images with sides of 1 to {}", limits::SIDE)),
        }
    }

    /// Returns the shape that [`Self::arrange`] gives.
    pub(super) fn arranged_shape(self, transpose: bool) -> Shape {
        let Shape { channels, rows, columns, .. } = self.shape;
        if transpose { Shape::image(channels, columns, rows) } else { self.shape }
    }

    /// Returns an image as `[channel, row, column]`. It uses `spare` if the pixels have to move.
    pub(super) fn arrange<'a>(self, image: &'a [u8], transpose: bool, spare: &'a mut Vec<u8>) -> &'a [u8] {
        let Shape { channels, rows, columns, .. } = self.shape;
        let [channel_step, mut row_step, mut column_step] = match self.has_channels_last && channels > 1 {
            true => [1, columns * channels, channels],
            false if transpose => [rows * columns, columns, 1],
            false => return image,
        };
        if transpose {
            std::mem::swap(&mut row_step, &mut column_step);
        }
        let Shape { rows, columns, .. } = self.arranged_shape(transpose);
        spare.resize(image.len(), 0);
        for (index, line) in spare.chunks_exact_mut(columns).enumerate() {
            let pixels = image[index / rows * channel_step + index % rows * row_step..].iter().step_by(column_step);
            line.iter_mut().zip(pixels).for_each(|(to, from)| *to = *from);
        }
        spare
    }
}
