//! How much arithmetic the engine really does, and how much this processor could do.

use std::hint::black_box;
use std::num::NonZeroUsize;

use derby_dataset::Dataset;
use derby_spec::Plan;
use derby_training::{Batches, EngineError, Epoch, Step};
use fearless_simd::{Level, dispatch, prelude::*};
use web_time::Instant;

use crate::CpuEngine;
use crate::engine::Trainer;
use crate::kernels::{apart, has_32_registers, lanes, splat, tally};
use crate::method::Method;
use crate::threads::Threads;

/// Rounds of multiply-adds in one trial of the peak, which take about 20 ms. The best of so many trials counts.
const ROUNDS: usize = 10_000_000;
const TRIALS: usize = 15;

/// How many zeros a net skips changes as it learns, so the count goes on through its first epoch, or up to this.
const MOST_COUNTED: u64 = 200_000_000_000;

/// Returns the operations that the engine's products do for each image of training, at two for a multiply-add.
///
/// Terms that it skips, or that Winograd's algorithm saves, do not count. Nor do the lanes that a batch leaves empty.
pub fn flop_per_image(plan: &Plan, data: &Dataset, threads: NonZeroUsize) -> Result<f64, EngineError> {
    CpuEngine::check_memory(plan, threads)?;
    let (graph, level) = (plan.spec().graph(), Level::new());
    let lanes = dispatch!(level, simd => lanes(simd));
    let (batch_size, steps, method) = match Method::with_threads(plan, lanes, threads).0 {
        Method::Tiled => (plan.batch_size().next_multiple_of(lanes), plan.epoch_steps(), Method::Tiled),
        Method::ChannelsLast => (plan.batch_size(), 1, Method::ChannelsLast),
    };
    let mut trainer = Trainer::new(method, level, &graph, batch_size, 1)?;
    let epoch = Epoch::new(plan, 0);
    let order: Vec<_> = epoch.steps().flat_map(|step| step.samples).copied().collect();
    let mut order = order.into_iter().cycle();
    let (mut multiply_adds, mut images) = (0, 0);
    for index in 0..steps {
        let samples: Vec<_> = order.by_ref().take(batch_size).collect();
        let step = Step::new(index, &samples, plan.learning_rate(index));
        multiply_adds += tally::of(|| drop(trainer.take_steps(&graph, Batches::new(plan, data), &[step])));
        images += batch_size;
        if multiply_adds > MOST_COUNTED {
            break;
        }
    }
    Ok(2.0 * multiply_adds as f64 / images as f64)
}

/// Measures the operations a second that so many threads do on vectors that never leave their registers.
pub fn peak_flops(threads: NonZeroUsize) -> Result<f64, EngineError> {
    let (level, count) = (Level::new(), Threads::at_once(threads.get()));
    let threads = Threads::new(count)?;
    let lanes = dispatch!(level, simd => lanes(simd));
    let sums = if has_32_registers(lanes) { 24 } else { 12 };
    let trial = |_| {
        let began = Instant::now();
        threads.run(count, &|_, _| {
            dispatch!(level, simd => match sums {
                24 => apart!(simd, multiply_add::<_, 24>(simd)),
                _ => apart!(simd, multiply_add::<_, 12>(simd)),
            });
        });
        began.elapsed().as_secs_f64()
    };
    let seconds = (0..TRIALS).map(trial).fold(f64::INFINITY, f64::min);
    Ok((2 * lanes * sums * count) as f64 * ROUNDS as f64 / seconds)
}

#[inline(always)]
fn multiply_add<S: Simd, const SUMS: usize>(simd: S) {
    let [left, right] = black_box([splat(simd, 0.5), splat(simd, 0.25)]);
    let mut sums = black_box([splat(simd, 1.0); SUMS]);
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = sum.mul_add(left, right);
        }
    }
    let mut total = splat(simd, 0.0);
    for sum in sums {
        total += sum;
    }
    black_box(total);
}
