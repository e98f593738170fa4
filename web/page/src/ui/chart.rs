//! A chart as data: its curves, their colours and its axes.

use super::axis::Axis;

/// The number of colours that `assets/style/race.css` has for lanes.
pub(crate) const LANE_COLOURS: usize = 16;

/// The room that a curve's letter takes, in percent of the smallest chart.
const LETTER_SIZE: f64 = 6.5;

/// Changes each lane's index that would give it an earlier lane's colour, for as long as a colour is free.
pub(crate) fn spread_colours<'a>(indexes: impl Iterator<Item = &'a mut usize>) {
    let mut indexes: Vec<_> = indexes.collect();
    let is_among =
        |some: &[&mut usize], index: usize| some.iter().any(|other| **other % LANE_COLOURS == index % LANE_COLOURS);
    for place in 0..indexes.len() {
        if is_among(&indexes[..place], *indexes[place])
            && let Some(free) = (0..LANE_COLOURS).find(|&colour| !is_among(&indexes, colour))
        {
            *indexes[place] = free;
        }
    }
}

/// What picks a line's colour and dash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LineStyle {
    Lane(usize),
    /// An overlaid race's number, and the lane's place in it.
    Earlier(usize, usize),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Curve {
    pub label: String,
    pub style: LineStyle,
    pub points: Vec<[f64; 2]>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Chart {
    pub curves: Vec<Curve>,
    pub x: Axis,
    pub y: Axis,
    /// Curves that are drawn faintly behind the others, for comparison.
    pub faint: Vec<Curve>,
    /// Named heights, such as a target.
    pub levels: Vec<(&'static str, f64)>,
    /// Places on the horizontal axis to point out, each for one curve or for all.
    pub marks: Vec<(Option<LineStyle>, f64)>,
    /// Places on the horizontal axis where something was changed, each with what it became.
    pub changes: Vec<(String, f64)>,
}

impl Chart {
    pub(crate) fn new(curves: Vec<Curve>, x: Axis, y: Axis) -> Self {
        Self { curves, x, y, faint: Vec::new(), levels: Vec::new(), marks: Vec::new(), changes: Vec::new() }
    }

    /// Returns the overlaid races' letters, each with its place in percent from the top left.
    ///
    /// A letter stands at its curve's end, or just below another that is there already.
    pub(super) fn letters(&self) -> Vec<(char, [f64; 2])> {
        let end = |curve: &Curve| match (curve.style, curve.points.last()) {
            (LineStyle::Earlier(race, 0), Some(&[x, y])) => {
                Some((letter(race), [self.x.place(x), 100.0 - self.y.place(y)]))
            }
            _ => None,
        };
        let mut letters: Vec<_> = self.curves.iter().filter_map(end).collect();
        letters.sort_by(|(_, a), (_, b)| a[1].total_cmp(&b[1]));
        for index in 1..letters.len() {
            let [across, down] = letters[index].1;
            let above = letters[..index].iter().filter(|(_, other)| (other[0] - across).abs() < LETTER_SIZE);
            letters[index].1[1] = above.map(|(_, other)| other[1] + LETTER_SIZE).fold(down, f64::max);
        }
        letters
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.curves.iter().chain(&self.faint).all(|curve| curve.points.is_empty())
    }
}

/// Returns the letter by which an overlaid race is known.
pub(crate) fn letter(number: usize) -> char {
    char::from(b'A' + number as u8)
}

impl Curve {
    pub(crate) fn values(&self) -> impl Iterator<Item = f64> {
        self.points.iter().map(|&[_, value]| value)
    }

    /// Returns the point nearest to `x`, unless the curve is nowhere near it.
    pub(crate) fn near(&self, x: f64, within: f64) -> Option<[f64; 2]> {
        let nearest = self.points.iter().copied().min_by(|a, b| (a[0] - x).abs().total_cmp(&(b[0] - x).abs()));
        nearest.filter(|_| self.points.last().is_some_and(|last| x <= last[0] + within))
    }
}
