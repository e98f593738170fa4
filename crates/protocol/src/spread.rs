//! Repeated measurements, and the one rule that says when two of them differ.

/// A single run is trusted to within this share of its figure, and the median of several to within this over their number.
const LEAST_NOISE: f64 = 0.1;

/// Sums up the repeats of one figure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub median: f64,
    pub least: f64,
    pub most: f64,
    pub count: usize,
}

impl Spread {
    /// This is [`is_below`](Self::is_below) in words.
    pub const RULE: &str = "A difference is beyond the noise only if the two ranges do not overlap. \
        A few runs understate the noise, so each range is first widened to at least its median ± 10% \
        divided by its number of runs.";

    /// Sums up the finite values. It returns `None` if there is none.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values.into_iter().filter(|value| value.is_finite()).collect();
        values.sort_by(f64::total_cmp);
        let count = values.len();
        let least = *values.first()?;
        let median = values[(count - 1) / 2].midpoint(values[count / 2]);
        Some(Self { median, least, most: values[count - 1], count })
    }

    /// Tells whether this figure is the smaller one beyond the noise.
    pub fn is_below(&self, other: &Self) -> bool {
        self.most.max(self.median + self.margin()) < other.least.min(other.median - other.margin())
    }

    /// Writes the median, and after it the range if there are several values.
    pub fn in_words(&self, write: impl Fn(f64) -> String) -> String {
        let [median, least, most] = [self.median, self.least, self.most].map(write);
        if least == most { median } else { format!("{median} ({least} to {most})") }
    }

    fn margin(&self) -> f64 {
        self.median.abs() * LEAST_NOISE / self.count as f64
    }
}
