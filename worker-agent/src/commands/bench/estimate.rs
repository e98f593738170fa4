//! The mean of some rounds' speeds, and how far it can be trusted.

use serde::Serialize;

/// 95% of a normal distribution lies within so many standard deviations of its mean.
const Z_95: f64 = 1.96;

/// A measured speed, in images a second. A single round has a mean and nothing more.
#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Estimate {
    pub mean: f64,
    /// Half the width of the mean's 95% interval.
    pub margin: Option<f64>,
    /// 1.96 standard deviations of the rounds themselves, with no correction for their number, as Horovod prints.
    pub spread: Option<f64>,
}

impl Estimate {
    pub(super) fn of(speeds: &[f64]) -> Self {
        let count = speeds.len() as f64;
        let mean = speeds.iter().sum::<f64>() / count;
        let variance = speeds.iter().map(|speed| (speed - mean).powi(2)).sum::<f64>() / count;
        let variance = (speeds.len() > 1).then_some(variance);
        Self {
            mean,
            margin: variance.map(|variance| t_95(speeds.len() - 1) * (variance / (count - 1.0)).sqrt()),
            spread: variance.map(|variance| Z_95 * variance.sqrt()),
        }
    }
}

/// Returns Student's t for 95%, to three decimals.
fn t_95(degrees_of_freedom: usize) -> f64 {
    match degrees_of_freedom {
        1 => 12.706,
        2 => 4.303,
        3 => 3.182,
        // The Cornish-Fisher series in 1 / degrees, highest power first.
        _ => {
            [1.5895, 2.5559, 2.8225, 2.3723, Z_95].iter().fold(0.0, |sum, term| sum / degrees_of_freedom as f64 + term)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_is_students_and_the_spread_is_horovods() {
        for (degrees, tabled) in [(4, 2.776), (9, 2.262), (29, 2.045), (120, 1.980)] {
            assert!((t_95(degrees) - tabled).abs() < 1e-3, "{degrees}");
        }
        let expected = Estimate { mean: 100.0, margin: Some(t_95(9)), spread: Some(3.0 * 1.96) };
        assert_eq!(Estimate::of(&[97.0, 103.0].repeat(5)), expected);
        assert_eq!(Estimate::of(&[5.0]), Estimate { mean: 5.0, margin: None, spread: None });
    }
}
