use std::hint::black_box;
use std::num::NonZeroUsize;
use std::ops::Range;

use derby_lab::{Work, Workbench};
use derby_training::EngineError;
use fearless_simd::{Level, dispatch};
use web_time::Instant;

use crate::buffer::{Buffer, LINE};
use crate::kernels::matrix;
use crate::threads::Threads;

/// Multiplications for each thread. With fewer, threads spend longer meeting than working.
const LEAST_WORK_A_THREAD: u64 = 500_000;

/// This runs the device lab on a CPU, with the product that the engine trains on. A copy is one within main memory.
pub struct CpuWorkbench {
    threads: usize,
    loaded: Option<Loaded>,
}

struct Loaded {
    side: usize,
    matrices: [Vec<f32>; 2],
    /// Each thread's rows, and its scratch.
    bands: Vec<(Range<usize>, Buffer)>,
    pool: Threads,
    result: Buffer,
    /// From one row of `result` to the next.
    stride: usize,
}

impl CpuWorkbench {
    pub fn new(threads: NonZeroUsize) -> Self {
        Self { threads: threads.get().min(Threads::MOST_THREADS), loaded: None }
    }

    fn loaded(&mut self) -> Result<&mut Loaded, EngineError> {
        self.loaded.as_mut().ok_or_else(|| EngineError::new("No matrices are loaded."))
    }
}

impl Workbench for CpuWorkbench {
    fn is_host(&self) -> bool {
        true
    }

    async fn load(&mut self, side: usize, matrices: [Vec<f32>; 2]) -> Result<(), EngineError> {
        self.loaded = None;
        let rows = matrices[0].len() / side;
        let work = rows as u64 * (side as u64).pow(2);
        let threads = (work / LEAST_WORK_A_THREAD).clamp(1, self.threads.min(rows) as u64) as usize;
        let band = |index: usize| {
            Ok((index * rows / threads..(index + 1) * rows / threads, Buffer::new(matrix::SCRATCH as u64)?))
        };
        let bands = (0..threads).map(band).collect::<Result<_, EngineError>>()?;
        let (pool, result) = (Threads::new(threads)?, Buffer::new((rows * padded(side)) as u64)?);
        self.loaded = Some(Loaded { side, matrices, bands, pool, result, stride: side });
        Ok(())
    }

    async fn time(&mut self, work: Work, repeats: usize) -> Result<Option<f64>, EngineError> {
        let Loaded { side, matrices: [left, right], bands, pool, result, stride } = self.loaded()?;
        let (side, level, pool) = (*side, Level::new(), &*pool);
        if matches!(work, Work::Send | Work::Fetch) {
            *stride = side;
            let began = Instant::now();
            (0..repeats).for_each(|_| black_box(&mut result[..left.len()]).copy_from_slice(left));
            return Ok(Some(began.elapsed().as_secs_f64()));
        }
        *stride = padded(side);
        let band = |(rows, scratch): &mut (Range<usize>, Buffer), result: &mut [f32]| {
            let operands = [&left[rows.start * side..rows.end * side], &right[..]];
            dispatch!(level, simd => matrix::multiply(simd, [side, padded(side)], operands, scratch, result));
        };
        let began = Instant::now();
        for _ in 0..repeats {
            pool.each(bands, result, &|(rows, _)| rows.len() * padded(side), &band);
        }
        Ok(Some(began.elapsed().as_secs_f64()))
    }

    async fn result(&mut self) -> Result<Vec<f32>, EngineError> {
        let Loaded { side, matrices: [left, _], result, stride, .. } = self.loaded()?;
        let mut values = derby_lab::zeros(left.len())?;
        values.chunks_mut(*side).zip(result.chunks(*stride)).for_each(|(to, from)| to.copy_from_slice(&from[..*side]));
        Ok(values)
    }
}

/// The odd cache line keeps the rows of a block out of each other's cache sets.
fn padded(side: usize) -> usize {
    (side.div_ceil(LINE) | 1) * LINE
}
