//! The backward pass of a convolution that a max pool follows.
//!
//! Only each window's winner has a gradient, and ReLU and dropout zero many of those. So both gradients are sums
//! over a short list of *entries*. Winners differ between samples, so here a tile is turned into *planes*, which
//! are `[sample][row][column][channel]`: the lanes run along a patch, and an entry costs one pass over its patch.
#![expect(unsafe_code, reason = "bounds checks would double the inner loops")]

use derby_graph::{Shape, Window};
use derby_training::EngineError;
use fearless_simd::prelude::*;

use super::conv::grid;
use super::entries::Entries;
use super::{apart, lanes, load, load_unchecked, splat, store, store_unchecked, sum, tally, transpose};
use crate::buffer::Buffer;

/// Vectors of a patch that stay in registers at once.
const LONGEST_RUN: usize = 10;

/// Floats of the planes that one band of pooled rows reaches: they stay in cache from one channel to the next.
const BAND_FLOATS: usize = 24 * 1024;

/// In a table: a lane that only pads a vector.
const PADDING: u32 = u32::MAX;

/// Evenly spaced vectors of a patch.
#[derive(Clone, Copy)]
struct Run {
    first: usize,
    stride: usize,
    count: usize,
}

pub(crate) struct Sparse {
    input: Shape,
    pooled: Shape,
    needs_input_gradient: bool,
    /// Floats for each sample in the planes.
    plane: usize,
    /// For each float of a plane, its place in a tile.
    places: Vec<u32>,
    runs: Vec<Run>,
    /// Floats in all the vectors of the runs.
    patch: usize,
    /// For each weight in a row of parameters, its place among those.
    weights: Vec<u32>,
    fan_in: usize,
    /// For each pooled position and lane, the corner of its window's first patch.
    corners: Vec<u32>,
    /// For each place in a pool's window, how far its patch lies from the first.
    pub shifts: Vec<u32>,
    /// Pooled positions.
    band: usize,
}

/// What one worker needs for one such layer.
pub(crate) struct Scratch {
    x: Buffer,
    dx: Buffer,
    /// Both in the order of the runs. A lane that only pads a vector keeps a weight of zero.
    weights: Buffer,
    sums: Buffer,
    /// Each has the corner of its winner's patch in the planes.
    entries: Entries,
}

impl Sparse {
    /// `None` where the dense products are likely to be quicker. `input` is padded already.
    pub(crate) fn new(
        input: Shape,
        conv: Window,
        pool: Window,
        pooled: Shape,
        lanes: usize,
        needs_input_gradient: bool,
    ) -> Option<Self> {
        let Window { size: kernel, stride, .. } = conv;
        let channels = input.channels;
        // A store that overlaps part of an earlier one stalls the next load, so stored vectors must line up.
        let depth = if needs_input_gradient || channels >= lanes { channels.next_multiple_of(lanes) } else { channels };
        let row = input.columns * depth;
        let across = (kernel * depth).div_ceil(lanes);
        // In cycles for a pooled output, about half of which have a gradient.
        let passes = 1 + 2 * usize::from(needs_input_gradient);
        let sparse = 2.0 + 0.5 * (passes * (kernel * across).max(4)) as f64;
        let conv_area = (((input.rows - kernel) / stride + 1) * ((input.columns - kernel) / stride + 1)) as f64;
        let dense =
            0.65 * (passes.min(2) * channels * kernel * kernel) as f64 * conv_area / (pooled.area() * lanes) as f64;
        let plane = (input.rows * row).next_multiple_of(lanes) + lanes;
        if sparse >= dense || plane.checked_mul(lanes).is_none_or(|floats| floats >= PADDING as usize) {
            return None;
        }

        let cut = |count: usize| {
            let each = count.div_ceil(count.div_ceil(LONGEST_RUN));
            (0..count).step_by(each).map(move |first| (first, each.min(count - first)))
        };
        let runs: Vec<_> = if across >= kernel {
            let of_row =
                |y| cut(across).map(move |(first, count)| Run { first: y * row + first * lanes, stride: lanes, count });
            (0..kernel).flat_map(of_row).collect()
        } else {
            let of_column =
                |x| cut(kernel).map(move |(first, count)| Run { first: first * row + x * lanes, stride: row, count });
            (0..across).flat_map(of_column).collect()
        };
        let vectors = runs.iter().flat_map(|run| (0..run.count).map(move |vector| run.first + vector * run.stride));
        let taps = vectors
            .flat_map(|start| (start % row..start % row + lanes).map(move |at| (start / row, at / depth, at % depth)));
        let mut weights = vec![0; channels * kernel * kernel];
        for (place, (y, x, channel)) in (0..).zip(taps).filter(|&(_, (_, x, channel))| x < kernel && channel < channels)
        {
            weights[(channel * kernel + y) * kernel + x] = place;
        }
        let places = (0..plane).map(|at| match (at / depth, at % depth) {
            (pixel, channel) if pixel < input.area() && channel < channels => {
                ((channel * input.area() + pixel) * lanes) as u32
            }
            _ => PADDING,
        });
        let block = |rows: usize, columns: usize| grid(rows, columns, input.columns).map(move |at| at * depth * stride);
        let corners = block(pooled.rows, pooled.columns)
            .map(|corner| corner * pool.stride)
            .flat_map(|corner| (0..lanes).map(move |lane| (lane * plane + corner) as u32));
        let band_rows = (BAND_FLOATS / (lanes * row * stride * pool.stride * passes.min(2))).clamp(1, pooled.rows);
        Some(Self {
            input,
            pooled,
            needs_input_gradient,
            plane,
            places: places.collect(),
            patch: kernel * across * lanes,
            weights,
            runs,
            fan_in: channels * kernel * kernel,
            corners: corners.collect(),
            shifts: block(pool.size, pool.size).map(|shift| shift as u32).collect(),
            band: pooled.rows.div_ceil(pooled.rows.div_ceil(band_rows)) * pooled.columns,
        })
    }

    pub(crate) fn scratch(&self, lanes: usize) -> Result<Scratch, EngineError> {
        let (planes, rows) = ((self.plane * lanes) as u64, self.patch as u64 * self.pooled.channels as u64);
        let if_needed = |floats: u64| Buffer::new(if self.needs_input_gradient { floats } else { 0 });
        let entries = Entries::new(self.band * lanes);
        Ok(Scratch {
            x: Buffer::new(planes)?,
            dx: if_needed(planes)?,
            weights: if_needed(rows)?,
            sums: Buffer::new(rows)?,
            entries,
        })
    }

    /// Before a step's first tile.
    pub(crate) fn begin(&self, parameters: &[f32], scratch: &mut Scratch) {
        scratch.sums.fill(0.0);
        for (packed, row) in scratch.weights.chunks_exact_mut(self.patch).zip(parameters.chunks_exact(self.fan_in + 1))
        {
            for (&weight, &place) in row.iter().zip(&self.weights) {
                packed[place as usize] = weight;
            }
        }
    }

    /// After its last: adds the weights' sums to `gradient`.
    pub(crate) fn end(&self, scratch: &Scratch, gradient: &mut [f32]) {
        for (packed, row) in scratch.sums.chunks_exact(self.patch).zip(gradient.chunks_exact_mut(self.fan_in + 1)) {
            for (total, &place) in row.iter_mut().zip(&self.weights) {
                *total += packed[place as usize];
            }
        }
    }

    /// From the pool's `dy` and `winners`, which hold `shifts` as bits. Adds to the biases in `gradient`, and sets `dx`.
    #[inline(always)]
    pub(crate) fn backward<S: Simd>(
        &self,
        simd: S,
        [x, winners, dy]: [&[f32]; 3],
        scratch: &mut Scratch,
        gradient: &mut [f32],
        dx: &mut [f32],
    ) {
        let lanes = lanes(simd);
        let (tile, channel) = (self.input.size() * lanes, self.pooled.area() * lanes);
        let last_corner = self.last_corner(lanes);
        for (index, dy) in dy.chunks_exact(self.pooled.size() * lanes).enumerate() {
            let winners = &winners[index * dy.len()..][..dy.len()];
            apart!(simd, self.spread(simd, &x[index * tile..][..tile], &mut scratch.x));
            scratch.dx.fill(0.0);
            for first in (0..channel).step_by(self.band * lanes) {
                let band = first..channel.min(first + self.band * lanes);
                for (o, (dy, winners)) in dy.chunks_exact(channel).zip(winners.chunks_exact(channel)).enumerate() {
                    let corners =
                        self.corners[band.clone()].chunks_exact(lanes).zip(winners[band.clone()].chunks_exact(lanes));
                    let corners = corners.map(
                        #[inline(always)]
                        |(first, shift)| {
                            let corner = S::u32s::from_slice(simd, first) + S::f32s::from_slice(simd, shift).to_bits();
                            corner.min(last_corner)
                        },
                    );
                    let count = apart!(simd, scratch.entries.list(simd, &dy[band.clone()], corners));
                    if count > 0 {
                        apart!(simd, self.visit(simd, o, count, scratch));
                    }
                }
            }
            for (row, dy) in gradient.chunks_exact_mut(self.fan_in + 1).zip(dy.chunks_exact(channel)) {
                row[self.fan_in] += sum(simd, dy).reduce_sum();
            }
            if self.needs_input_gradient {
                apart!(simd, self.collect(simd, &scratch.dx, &mut dx[index * tile..][..tile]));
            }
        }
    }

    /// The last place in the planes at which a whole patch fits.
    #[inline(always)]
    fn last_corner(&self, lanes: usize) -> u32 {
        let last = self.runs[self.runs.len() - 1];
        (self.plane * lanes - (last.first + (last.count - 1) * last.stride + lanes)) as u32
    }

    /// A tile into planes.
    #[inline(always)]
    fn spread<S: Simd>(&self, simd: S, tile: &[f32], planes: &mut [f32]) {
        let lanes = lanes(simd);
        for (block, places) in self.places.chunks_exact(lanes).enumerate() {
            transpose(
                simd,
                #[inline(always)]
                |lane| if places[lane] == PADDING { splat(simd, 0.0) } else { load(simd, tile, places[lane] as usize) },
                #[inline(always)]
                |sample, vector| store(simd, planes, sample * self.plane + block * lanes, vector),
            );
        }
    }

    /// Planes into a tile.
    #[inline(always)]
    fn collect<S: Simd>(&self, simd: S, planes: &[f32], tile: &mut [f32]) {
        let lanes = lanes(simd);
        for (block, places) in self.places.chunks_exact(lanes).enumerate() {
            transpose(
                simd,
                #[inline(always)]
                |sample| load(simd, planes, sample * self.plane + block * lanes),
                #[inline(always)]
                |lane, vector| {
                    if places[lane] != PADDING {
                        store(simd, tile, places[lane] as usize, vector);
                    }
                },
            );
        }
    }

    /// Takes output channel `o` through its first `count` entries.
    #[inline(always)]
    fn visit<S: Simd>(&self, simd: S, o: usize, count: usize, scratch: &mut Scratch) {
        tally::add([count, self.fan_in, 1 + usize::from(self.needs_input_gradient)]);
        let mut at = o * self.patch;
        for &run in &self.runs {
            macro_rules! with_lengths {
                ($($length:literal)*) => {
                    match run.count {
                        $($length => self.visit_run::<S, $length>(simd, run, at, count, scratch),)*
                        _ => unreachable!("no run is longer than {LONGEST_RUN}"),
                    }
                };
            }
            with_lengths!(1 2 3 4 5 6 7 8 9 10);
            at += run.count * lanes(simd);
        }
    }

    /// `sums[at + k] += Σ_entry gradient · x[corner + k]`, and `dx[corner + k] += gradient · weights[at + k]`
    #[inline(always)]
    fn visit_run<S: Simd, const LENGTH: usize>(
        &self,
        simd: S,
        run: Run,
        at: usize,
        count: usize,
        scratch: &mut Scratch,
    ) {
        let (lanes, entries, mut held) = (lanes(simd), scratch.entries.first(count), [splat(simd, 0.0); LENGTH]);
        let reach = self.last_corner(lanes) as usize + run.first + (LENGTH - 1) * run.stride + lanes;
        let (x, sums) = (scratch.x[..reach].as_ptr(), &mut scratch.sums[at..][..LENGTH * lanes]);
        for (corner, gradient) in entries.clone() {
            let (gradient, start) = (splat(simd, gradient), x.wrapping_add(corner + run.first));
            for (vector, sum) in held.iter_mut().enumerate() {
                // SAFETY: `backward` keeps each corner within `last_corner`, so this lies within `reach`.
                *sum = gradient.mul_add(unsafe { load_unchecked(simd, start.add(vector * run.stride)) }, *sum);
            }
        }
        for (vector, sum) in held.iter().copied().enumerate() {
            store(simd, sums, vector * lanes, load(simd, sums, vector * lanes) + sum);
        }
        if !self.needs_input_gradient {
            return;
        }
        let (dx, weights) = (scratch.dx[..reach].as_mut_ptr(), &scratch.weights[at..][..LENGTH * lanes]);
        for (vector, weight) in held.iter_mut().enumerate() {
            *weight = load(simd, weights, vector * lanes);
        }
        for (corner, gradient) in entries.clone() {
            let (gradient, start) = (splat(simd, gradient), dx.wrapping_add(corner + run.first));
            for (vector, weight) in held.iter().copied().enumerate() {
                // SAFETY: as above.
                unsafe {
                    let place = start.add(vector * run.stride);
                    store_unchecked(simd, place, gradient.mul_add(weight, load_unchecked(simd, place)));
                }
            }
        }
    }
}
