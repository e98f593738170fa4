//! How samples reach the ranks. `python/derby_torch/serve.py` describes the bytes.

use std::ops::Range;

use derby_graph::random::{Key, Stream};
use derby_process::Frame;
use derby_training::{Batch, Batches};
use serde::Serialize;
use serde_json::{Value, json};

/// A set goes to the ranks in frames of about this many bytes, so that no process holds a second copy of it.
pub(crate) const PIECE_BYTES: usize = 16 << 20;

/// Where the ranks get their images from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Storage {
    /// Each rank keeps the whole set as the net's inputs, which spares a small net's steps the normalisation.
    Values,
    /// Each rank keeps the whole set's bytes, and cuts its windows.
    Bytes,
    /// Each rank draws the images of a synthetic set, and cuts its windows.
    Drawn,
    /// The windows travel with each request.
    Sent,
}

impl Storage {
    /// Returns the bytes that a rank keeps for each byte of the set.
    pub(crate) fn bytes_per_pixel(self) -> u64 {
        match self {
            Self::Values => 4,
            Self::Bytes => 1,
            Self::Drawn | Self::Sent => 0,
        }
    }

    /// Returns the `data` of the request `load`.
    pub(crate) fn describe(self, batches: Batches) -> Value {
        let view = batches.view();
        let [train, test] = batches.whole_set();
        json!({
            "storage": self,
            "images": train.len() + test.len(),
            "image": view.image,
            "pad": view.pad,
            "is_whole_image": view.is_whole_image(),
        })
    }

    /// Returns the requests that give each rank the images that it keeps.
    pub(crate) fn image_requests(self, batches: Batches<'_>) -> impl Iterator<Item = Frame> {
        let size = batches.view().image.size();
        let parts = batches.whole_set().map(|part| part.in_memory().filter(|_| self.bytes_per_pixel() > 0));
        let pieces = parts.into_iter().flatten().flat_map(move |part| part.chunks(PIECE_BYTES.next_multiple_of(size)));
        pieces.scan(0, move |sent, piece| {
            let request = Frame::with_payload(json!({"op": "images", "first": *sent}), piece.into());
            *sent += piece.len() / size;
            Some(request)
        })
    }

    /// Encodes the samples at some places of each batch.
    pub(crate) fn selection(self, batches: Batches, shares: &[(Batch, Range<usize>)]) -> Vec<u8> {
        let samples = || shares.iter().flat_map(|(batch, places)| places.clone().map(move |place| (batch, place)));
        let mut bytes = Vec::new();
        for (batch, place) in samples() {
            let crop = batch.crop(place);
            let image = self.image_number(batches, batch.position(place));
            let record = [image, batch.label(place), crop.top as u32, crop.left as u32, crop.is_mirrored.into()];
            bytes.extend_from_slice(record.map(u32::to_le_bytes).as_flattened());
        }
        if self == Self::Sent {
            let start = bytes.len();
            let size = batches.view().window.size();
            bytes.resize(start + samples().count() * size, 0);
            for ((batch, place), window) in samples().zip(bytes[start..].chunks_exact_mut(size)) {
                batch.read(place, window);
            }
        }
        bytes
    }

    fn image_number(self, batches: Batches, position: usize) -> u32 {
        if self != Self::Drawn {
            return position as u32;
        }
        let (part, sample) = position.checked_sub(batches.whole_set()[0].len()).map_or((0, position), |test| (1, test));
        Key::new(0, Stream::SyntheticPixels).derive(part).derive(sample).bits()
    }
}

/// Returns one rank's part of a batch. The first ranks get one sample more, as in the Python package.
pub(crate) fn share(batch_size: usize, rank: usize, ranks: usize) -> Range<usize> {
    let start = |rank: usize| rank * (batch_size / ranks) + rank.min(batch_size % ranks);
    start(rank)..start(rank + 1)
}

/// Returns the places that a rank trains on. One with no share still joins the collectives, with a sample of no weight.
pub(crate) fn training_places(batch_size: usize, rank: usize, ranks: usize) -> Range<usize> {
    Some(share(batch_size, rank, ranks)).filter(|share| !share.is_empty()).unwrap_or(0..1)
}
