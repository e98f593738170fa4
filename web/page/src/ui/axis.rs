//! A chart's axis: its range, its ticks, and where a value lies on it.

#[derive(Debug, PartialEq)]
pub(crate) struct Axis {
    low: f64,
    high: f64,
    logarithmic: bool,
    pub ticks: Vec<f64>,
}

impl Axis {
    /// Makes an axis from `low` to `high` exactly, with round ticks between.
    pub(crate) fn linear(low: f64, high: f64) -> Self {
        let high = if high > low + 1e-9 { high } else { low + 1.0 };
        let step = round_step(high - low);
        let ticks = ((low / step).ceil() as i64..=(high / step + 1e-9).floor() as i64).map(|tick| tick as f64 * step);
        Self { low, high, logarithmic: false, ticks: ticks.take(8).collect() }
    }

    /// Makes an axis from 0 to the first round number that is at least `highest`.
    pub(crate) fn up_to(highest: f64) -> Self {
        let step = round_step(highest.max(1e-3));
        Self::linear(0.0, (highest / step).ceil() * step)
    }

    /// Makes an axis from a round percentage below `lowest` up to 100.
    pub(crate) fn percent(lowest: f64) -> Self {
        let step = round_step((100.0 - lowest).max(2.0));
        Self::linear((((lowest / step).ceil() - 1.0) * step).max(0.0), 100.0)
    }

    /// Covers the range with ticks at 1 and 3 times the powers of ten, or at fewer if those are many.
    pub(crate) fn logarithmic(lowest: f64, highest: f64) -> Self {
        let mark =
            |half_decades: i32| 10f64.powi(half_decades.div_euclid(2)) * if half_decades % 2 == 0 { 1.0 } else { 3.0 };
        let first = (-14..14).rev().find(|&at| mark(at) <= lowest).unwrap_or(-14);
        let last = (first + 1..15).find(|&at| mark(at) >= highest).unwrap_or(15);
        let every = if last - first <= 6 { 1 } else { 2 * ((last - first + 13) / 14) };
        Self {
            low: mark(first),
            high: mark(last),
            logarithmic: true,
            ticks: (first..=last).filter(|at| at % every == 0).map(mark).collect(),
        }
    }

    /// Makes a logarithmic axis from the first tick to the last, or to `highest`.
    pub(crate) fn through(ticks: &[f64], highest: f64) -> Self {
        Self {
            low: ticks[0],
            high: ticks.iter().copied().fold(highest, f64::max),
            logarithmic: true,
            ticks: ticks.into(),
        }
    }

    pub(crate) fn is_logarithmic(&self) -> bool {
        self.logarithmic
    }

    /// Returns the value at a place from 0 to 100.
    pub(crate) fn value(&self, place: f64) -> f64 {
        if self.logarithmic {
            return self.low * (self.high / self.low).powf(place / 100.0);
        }
        self.low + (self.high - self.low) * place / 100.0
    }

    /// Returns where a value lies, from 0 to 100.
    pub(crate) fn place(&self, value: f64) -> f64 {
        let scaled = |value: f64| if self.logarithmic { value.ln() } else { value };
        100.0 * (scaled(value) - scaled(self.low)) / (scaled(self.high) - scaled(self.low))
    }
}

/// Returns the least of 1, 2 or 5 times a power of ten that cuts `span` into at most six parts.
fn round_step(span: f64) -> f64 {
    let power = 10f64.powf((span / 6.0).log10().floor());
    [1.0, 2.0, 5.0].map(|factor| factor * power).into_iter().find(|step| span / step <= 6.0).unwrap_or(10.0 * power)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_have_a_few_round_ticks_that_cover_the_data() {
        assert_eq!(Axis::linear(0.0, 1876.0).ticks, [0.0, 500.0, 1000.0, 1500.0]);
        assert_eq!(Axis::up_to(1876.0).ticks, [0.0, 500.0, 1000.0, 1500.0, 2000.0]);
        assert_eq!(Axis::up_to(0.0), Axis::linear(0.0, 1.0));
        assert_eq!(Axis::percent(95.3).ticks, [95.0, 96.0, 97.0, 98.0, 99.0, 100.0]);
        for (lowest, highest) in [(0.04, 2.3), (1.0, 1.0), (1e-6, 1e6)] {
            let axis = Axis::logarithmic(lowest, highest);
            assert!(
                (2..=8).contains(&axis.ticks.len()) && axis.place(lowest) >= 0.0 && axis.place(highest) <= 100.0,
                "{axis:?}"
            );
        }
    }
}
