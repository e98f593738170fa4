//! Products and copies of growing size, as far as the time allows.

use derby_protocol::EventKind;
use derby_protocol::lab::Measured;
use derby_training::EngineError;

use crate::recorder::Recorder;
use crate::{Work, Workbench, operands};

const PRODUCT_SIDES: [usize; 12] = [16, 32, 64, 128, 256, 512, 1024, 2048, 3072, 4500, 6144, 8192];

/// From 1 KiB to 64 MiB.
const COPY_SIDES: [usize; 9] = [16, 32, 64, 128, 256, 512, 1024, 2048, 4096];

/// A browser's clock is too coarse for less.
const ROUND_SECONDS: f64 = 0.04;
const MOST_REPEATS: usize = 1 << 16;

/// Work that is expected to take this long is done once: what a first time costs is then lost in it.
const LONG_SECONDS: f64 = 0.5;

pub(crate) async fn multiply(
    bench: &mut impl Workbench,
    recorder: &mut Recorder<impl FnMut(EventKind)>,
) -> Result<(), EngineError> {
    let (mut seconds_a_flop, largest) = (0.0, bench.largest());
    let works = if bench.is_host() { &[Work::Multiply][..] } else { &[Work::Multiply, Work::RoundTrip] };
    for side in PRODUCT_SIDES.into_iter().take_while(|&side| side <= largest) {
        let flops = 2.0 * (side as f64).powi(3);
        let (expected, mut times) = (flops * seconds_a_flop, Vec::new());
        if side > PRODUCT_SIDES[0] && !recorder.has_time_for(expected * works.len() as f64) {
            break;
        }
        bench.load(side, operands::matrices(side)?).await?;
        for &work in works {
            let seconds = steady(bench, work, expected).await?;
            if seconds.is_some() && !operands::are_rows(side, 0..side, &bench.result().await?, bench.rounding()) {
                return Err(wrong(&format!("product of two {side}×{side} matrices")));
            }
            times.push(seconds);
        }
        seconds_a_flop = times.iter().flatten().next().map_or(0.0, |seconds| seconds / flops);
        let (mut point, gflops) = (Measured::default(), |seconds: Option<f64>| Some(flops / seconds? / 1e9));
        (point.size, point.gflops, point.gflops_with_copies) = (side, gflops(times[0]), gflops(times[works.len() - 1]));
        recorder.record(point);
    }
    Ok(())
}

pub(crate) async fn copy(
    bench: &mut impl Workbench,
    recorder: &mut Recorder<impl FnMut(EventKind)>,
) -> Result<(), EngineError> {
    let mut expected = 0.0;
    for side in COPY_SIDES {
        if side > bench.largest() || side > COPY_SIDES[0] && !recorder.has_time_for(2.0 * expected) {
            break;
        }
        bench.load(side, operands::matrices(side)?).await?;
        let mut point = Measured::default();
        point.size = side * side * size_of::<f32>();
        point.send_seconds = steady(bench, Work::Send, expected).await?;
        point.fetch_seconds = steady(bench, Work::Fetch, expected).await?;
        let Some(seconds) = point.fetch_seconds else {
            return Err(EngineError::new(
                "This device copies inside each operation, so its copies cannot be timed alone. Use --ve-offload native.",
            ));
        };
        if !operands::is_left(side, &bench.result().await?) {
            return Err(wrong(&format!("copy of {} bytes", point.size)));
        }
        expected = 4.0 * seconds;
        recorder.record(point);
    }
    Ok(())
}

pub(crate) fn wrong(what: &str) -> EngineError {
    EngineError::new(format!("The device's {what} is wrong. Update its driver, or use another device."))
}

/// The seconds that `work` takes once: after a warm-up, the median of three rounds.
async fn steady(bench: &mut impl Workbench, work: Work, expected: f64) -> Result<Option<f64>, EngineError> {
    let Some(first) = bench.time(work, 1).await? else { return Ok(None) };
    if expected.min(first) >= LONG_SECONDS {
        return Ok(Some(first));
    }
    let (mut repeats, mut rounds) = (1, Vec::new());
    while rounds.len() < 3 {
        let seconds = bench.time(work, repeats).await?.unwrap_or_default().max(1e-6);
        if seconds < ROUND_SECONDS / 2.0 && repeats < MOST_REPEATS && rounds.is_empty() {
            repeats = (repeats * (ROUND_SECONDS / seconds).min(32.0) as usize).min(MOST_REPEATS);
        } else if seconds >= LONG_SECONDS {
            return Ok(Some(seconds / repeats as f64));
        } else {
            rounds.push(seconds / repeats as f64);
        }
    }
    rounds.sort_by(f64::total_cmp);
    Ok(Some(rounds[1]))
}
