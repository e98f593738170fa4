//! A plot's axis.

use crate::numbers;

pub(super) struct Axis {
    /// The two ends, after any logarithm.
    ends: [f64; 2],
    is_doubling: bool,
    /// Each tick's value and label.
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Covers the values with about five round ticks.
    pub(super) fn linear(values: impl Iterator<Item = f64>, from_zero: bool) -> Self {
        let [least, most] = extent(values.chain(from_zero.then_some(0.0)));
        let [least, most] = if most - least > 1e-9 * most.abs() { [least, most] } else { [least - 0.5, most + 0.5] };
        let magnitude = 10f64.powf(((most - least) / 5.0).log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * magnitude);
        let step = steps.into_iter().find(|step| (most - least) / step <= 5.0).unwrap_or(10.0 * magnitude);
        let ends = [(least / step).floor() * step, (most / step).ceil() * step];
        let decimals = (-step.log10().floor()).clamp(0.0, 9.0) as usize;
        let label = |value: f64| match value {
            1e6.. => format!("{}M", (value / 1e3).round() / 1e3),
            1e3.. if decimals == 0 => numbers::figure(value),
            _ => format!("{value:.decimals$}"),
        };
        let values = (0..8).map(|tick| ends[0] + f64::from(tick) * step).filter(|&value| value < ends[1] + step / 2.0);
        Self { ends, is_doubling: false, ticks: values.map(|value| (value, label(value))).collect() }
    }

    /// Covers sizes with ticks at powers of two.
    pub(super) fn doubling(values: impl Iterator<Item = f64>) -> Self {
        let [least, most] = extent(values.map(|value| value.max(1.0).log2()));
        let (first, last) = (least.floor() as usize, (most.ceil() as usize).max(least as usize + 1));
        let label = |power: usize| match power {
            ..14 => (1u32 << power).to_string(),
            14..20 => format!("{}K", 1u32 << (power - 10)),
            _ => format!("{}M", 2f64.powi(power as i32 - 20)),
        };
        let powers = (first..=last).step_by((last - first).div_ceil(6));
        let ticks = powers.map(|power| (2f64.powi(power as i32), label(power))).collect();
        Self { ends: [first as f64, last as f64], is_doubling: true, ticks }
    }

    /// Returns a value's place, from 0 to 1.
    pub(super) fn place(&self, value: f64) -> f64 {
        let value = if self.is_doubling { value.max(1.0).log2() } else { value };
        let place = (value - self.ends[0]) / (self.ends[1] - self.ends[0]);
        if place.is_finite() { place.clamp(0.0, 1.0) } else { 0.0 }
    }
}

fn extent(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let ends = values.filter(|value| value.is_finite()).map(|value| [value; 2]);
    ends.reduce(|[least, most], [value, _]| [least.min(value), most.max(value)]).unwrap_or([0.0, 1.0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_cover_the_values() {
        let labels = |axis: Axis| axis.ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ");
        assert_eq!(labels(Axis::linear([0.3, 2.31].into_iter(), true)), "0.0 0.5 1.0 1.5 2.0 2.5");
        assert_eq!(labels(Axis::linear([91.2, 98.7].into_iter(), false)), "90 92 94 96 98 100");
        assert_eq!(labels(Axis::doubling([16.0, 96.0].into_iter())), "16 32 64 128");
        assert_eq!(Axis::linear([7.0].into_iter(), false).place(7.0) as f32, 0.5);
    }
}
