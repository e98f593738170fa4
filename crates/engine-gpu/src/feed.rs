//! How samples reach the device: `pixels` and `order` in `wgsl/fetch.wgsl`.

use std::ops::Range;

use derby_graph::Graph;
use derby_spec::Plan;
use derby_training::{Batch, Batches, View};

/// The most slices in one upload. The GPU starts on one while the host writes the next.
pub(crate) const SLOTS: usize = 64;

/// The most images that are sent at once, unless one slice has more. The GPU waits while the host reads the first.
const UPLOAD_BYTES: u64 = 8 << 20;

pub(crate) struct Feed {
    /// A set that fits a binding, and is not augmented, stays on the device. Otherwise each upload brings its own images.
    pub is_resident: bool,
    /// The most slices that are uploaded together.
    pub slots: usize,
    /// The size of `pixels`.
    pub pixel_bytes: u64,
    /// The size of `order`.
    pub order_bytes: u64,
    /// `pixels` starts with the net's input for each channel and byte.
    pub table_bytes: u64,
    image_bytes: usize,
    /// Each image starts on a word.
    stride: usize,
}

impl Feed {
    /// The images will take at most `bytes`, or those of one slice of `quads` if that is more.
    pub(crate) fn new(plan: &Plan, graph: &Graph, quads: usize, bytes: u64) -> Self {
        let table_bytes = size_of_val(graph.pixel_values()) as u64;
        let image_bytes = graph.input().shape.size();
        let stride = image_bytes.next_multiple_of(4);
        let room = bytes.saturating_sub(table_bytes);
        let whole_set = (plan.data().train + plan.data().test) as u64 * stride as u64;
        let is_resident = View::of(plan.spec()).is_whole_image() && whole_set <= room;
        let samples = 4 * quads as u64;
        let (slots, images) = if is_resident {
            (SLOTS as u64, whole_set)
        } else {
            let slice = samples * stride as u64;
            let slots = (room.min(UPLOAD_BYTES) / slice).clamp(1, SLOTS as u64);
            (slots, slots * slice)
        };
        let slots = slots.min(bytes / (8 * samples)).max(1);
        Self {
            is_resident,
            slots: slots as usize,
            pixel_bytes: table_bytes + images,
            order_bytes: 8 * slots * samples,
            table_bytes,
            image_bytes,
            stride,
        }
    }

    /// Hands `write` a resident set in pieces, each with its offset in `pixels`.
    pub(crate) fn send_set(&self, batches: Batches<'_>, write: impl Fn(u64, &[u8])) {
        let mut at = self.table_bytes;
        for part in batches.whole_set().into_iter().filter(|_| self.is_resident) {
            if let Some(pixels) = part.in_memory().filter(|_| self.stride == self.image_bytes) {
                write(at, pixels);
            } else {
                let mut pixels = vec![0; part.len() * self.stride];
                for (sample, image) in pixels.chunks_exact_mut(self.stride).enumerate() {
                    part.read(sample, 0, &mut image[..self.image_bytes]);
                }
                write(at, &pixels);
            }
            at += (part.len() * self.stride) as u64;
        }
    }

    /// Lists some of a batch's samples in `order`, each with its position and label, and adds any images that they need.
    pub(crate) fn list(&self, batch: Batch<'_>, places: Range<usize>, order: &mut Vec<[u32; 2]>, images: &mut Vec<u8>) {
        for place in places {
            let position = if self.is_resident { batch.position(place) } else { order.len() };
            order.push([position as u32, batch.label(place)]);
            if !self.is_resident {
                images.resize((position + 1) * self.stride, 0);
                batch.read(place, &mut images[position * self.stride..][..self.image_bytes]);
            }
        }
    }
}
