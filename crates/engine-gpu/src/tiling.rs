//! How a product is shared among workgroups and their threads. Sizes count blocks of 4×4.

use std::ops::RangeInclusive;

use derby_protocol::Device;

const MOST_THREADS: usize = 128;

/// 12 of the 16 KiB that a workgroup may share.
const MOST_SHARED_BLOCKS: usize = 192;

/// Enough to give each of a large GPU's multiprocessors some.
const WANTED_GROUPS: usize = 128;

/// With fewer, a GPU cannot hide the wait for memory.
const WANTED_THREADS: usize = 16_384;

/// A thread that has fewer blocks to multiply spends longer on its sum's way out than on the sum.
const LEAST_DEPTH: usize = 8;

/// A longer sum of a weight's gradient is cut into parts, since float32 loses accuracy along it.
const MOST_DEPTH: usize = 8192;

/// On a software GPU, a product with this many multiplications of blocks gives each thread two columns. That saves loads,
/// but takes longer to compile.
const WIDE_FROM: usize = 50_000;

/// From this many, each thread also gets up to `MOST_HEIGHT` rows, for the same gain and price.
const TALL_FROM: usize = 500_000;
const MOST_HEIGHT: usize = 4;

/// A software GPU runs a workgroup's threads in the lanes of a vector, so with fewer than the first some lanes are idle.
const DIRECT_THREADS: RangeInclusive<usize> = 4..=16;

/// How a workgroup's threads get their operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    /// Through shared memory: `wgsl/product.wgsl`.
    Shared,
    /// Each for itself: `wgsl/product_direct.wgsl`.
    Direct,
}

impl Style {
    pub(crate) fn of(device: &Device) -> Self {
        let is_forced = std::env::var_os("DERBY_GPU_STYLE").is_some_and(|style| style == "shared");
        if device.software && !is_forced { Self::Direct } else { Self::Shared }
    }
}

/// A workgroup has `rows / height × columns / width × layers` threads. Each layer takes its share of the depth.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub style: Style,
    pub rows: usize,
    pub columns: usize,
    /// Rows for each thread.
    pub height: usize,
    /// Columns for each thread.
    pub width: usize,
    pub layers: usize,
    /// What a workgroup loads at once.
    pub depth: usize,
    /// Workgroups down the result.
    pub row_groups: usize,
}

impl Tiling {
    /// For `copies` products of one shape.
    pub(crate) fn new(style: Style, all_rows: usize, all_columns: usize, all_depth: usize, copies: usize) -> Self {
        if style == Style::Direct {
            let blocks = [all_rows, all_columns, all_depth, copies].into_iter().fold(1, usize::saturating_mul);
            return Self::direct(all_rows, all_columns, blocks);
        }
        let mut columns = even(all_columns, 16);
        let mut rows = even(all_rows, (MOST_THREADS / columns).min(16));
        let groups = |rows: usize, columns: usize| copies * all_rows.div_ceil(rows) * all_columns.div_ceil(columns);
        let most_layers = (all_depth / LEAST_DEPTH).max(1);
        // A small, deep product has few tiles. Smaller ones spread it out, and layers fill their workgroups again.
        while groups(rows, columns) < WANTED_GROUPS
            && rows.max(columns) > 4
            && rows * columns * most_layers > MOST_THREADS
        {
            let larger = if rows > columns { &mut rows } else { &mut columns };
            *larger = larger.div_ceil(2);
        }
        let tile = rows * columns;
        let wanted_layers = WANTED_THREADS.div_ceil(groups(rows, columns) * tile).max(32usize.div_ceil(tile));
        let room = MOST_SHARED_BLOCKS / (rows + columns);
        let layers = wanted_layers.min(MOST_THREADS / tile).min(most_layers).min(room);
        let depth = layers * even(all_depth.div_ceil(layers), (room / layers).min(LEAST_DEPTH));
        Self { style, rows, columns, height: 1, width: 1, layers, depth, row_groups: all_rows.div_ceil(rows) }
    }

    /// For products that multiply so many blocks in all.
    fn direct(all_rows: usize, all_columns: usize, blocks: usize) -> Self {
        let (least_threads, most_threads) = DIRECT_THREADS.into_inner();
        let width = if blocks >= WIDE_FROM { all_columns.min(2) } else { 1 };
        let across = even(all_columns.div_ceil(width), most_threads);
        let most_height = if blocks >= TALL_FROM { all_rows * across / least_threads } else { 1 };
        let height = even(all_rows, most_height.clamp(1, MOST_HEIGHT));
        // A small batch has few columns, so rows fill the workgroup.
        let rows = height * even(all_rows.div_ceil(height), most_threads / across);
        let row_groups = all_rows.div_ceil(rows);
        Self { style: Style::Direct, rows, columns: width * across, height, width, layers: 1, depth: 1, row_groups }
    }

    /// Into how many separate sums to cut a product that is very deep, or deep with a small result.
    pub(crate) fn parts(rows: usize, columns: usize, depth: usize) -> usize {
        let to_fill_the_gpu = WANTED_THREADS.div_ceil(rows * columns).min(depth / (2 * LEAST_DEPTH));
        to_fill_the_gpu.clamp(1, WANTED_GROUPS).max(depth.div_ceil(MOST_DEPTH))
    }

    /// Returns at most how many times a thread goes round the loops of a product this deep. A loop's last test counts too.
    pub(crate) fn iterations(&self, all_depth: usize) -> usize {
        match self.style {
            Style::Direct => all_depth,
            Style::Shared => {
                let loads = |side: usize| (self.depth * side).div_ceil(self.threads());
                all_depth.div_ceil(self.depth) * (loads(self.rows) + loads(self.columns) + self.depth / self.layers + 4)
            }
        }
    }

    pub(crate) fn threads(&self) -> usize {
        self.rows / self.height * self.columns / self.width * self.layers
    }

    pub(crate) fn shared_blocks(&self) -> usize {
        (self.depth * (self.rows + self.columns)).max(if self.layers > 1 { self.threads() } else { 0 })
    }
}

/// The smallest size that cuts `whole` into as few pieces as `most` does.
fn even(whole: usize, most: usize) -> usize {
    whole.div_ceil(whole.div_ceil(most))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_software_gpus_lanes_are_full_at_any_batch_size() {
        for (channels, quads) in
            [64, 100, 512].into_iter().flat_map(|channels| (1..=32).map(move |quads| (channels, quads)))
        {
            for pixels in [1, 16, 4096] {
                let tiling = Tiling::new(Style::Direct, channels / 4, quads, 144, pixels);
                assert!(DIRECT_THREADS.contains(&tiling.threads()), "{tiling:?}");
            }
        }
    }

    #[test]
    fn every_shape_stays_within_a_workgroups_limits() {
        let sizes = [1, 2, 3, 5, 13, 16, 17, 33, 200, 2305, 100_000];
        for (rows, columns) in sizes.into_iter().flat_map(|rows| sizes.map(|columns| (rows, columns))) {
            for (depth, copies) in sizes.into_iter().flat_map(|depth| [1, 9, 576].map(|copies| (depth, copies))) {
                let tiling = Tiling::new(Style::Shared, rows, columns, depth, copies);
                assert!((1..=MOST_THREADS).contains(&tiling.threads()), "{tiling:?}");
                assert!(
                    tiling.shared_blocks() <= MOST_SHARED_BLOCKS && tiling.depth.is_multiple_of(tiling.layers),
                    "{tiling:?}"
                );
            }
        }
    }
}
