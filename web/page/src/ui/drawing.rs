//! Strokes on the pad, and the image that a net gets of them.
//!
//! The image is worked out from the points, because privacy browsers scramble what is read back from a canvas.

use derby_dataset::PIXELS;

const SIDE: usize = 28;

/// The side of the box that MNIST's digits were scaled to fit, before they were centred by their mass.
const BOX: f64 = 20.0;

/// Half of MNIST's usual stroke, in pixels.
const PEN_RADIUS: f64 = 1.25;

/// The least size of a drawing, in pixels of the pad. A smaller one is a tap, and is blown up no further.
const LEAST_EXTENT: f64 = 1.0;

const MOST_POINTS: usize = 4000;

/// A place in pixels of the 28×28 image.
pub(crate) type Point = [f64; 2];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Drawing {
    pub strokes: Vec<Vec<Point>>,
    /// Whether it is neither scaled nor centred.
    pub is_raw: bool,
}

impl Drawing {
    pub(crate) fn add(&mut self, point: Point, is_first: bool) {
        let point = point.map(|place| place.clamp(0.0, SIDE as f64));
        if self.strokes.iter().map(Vec::len).sum::<usize>() < MOST_POINTS && point.iter().all(|place| place.is_finite())
        {
            match self.strokes.last_mut().filter(|_| !is_first) {
                Some(stroke) => stroke.push(point),
                None => self.strokes.push(vec![point]),
            }
        }
    }

    /// Returns the image that a net gets, or `None` for a blank pad.
    pub(crate) fn image(&self) -> Option<[u8; PIXELS]> {
        let along = |axis: usize| self.strokes.iter().flatten().map(move |point| point[axis]);
        let [low, high] = [f64::min, f64::max].map(|pick| Some([along(0).reduce(pick)?, along(1).reduce(pick)?]));
        let low = low?;
        let high = high?;
        if self.is_raw {
            return Some(self.paint(1.0, [0.0; 2]));
        }
        // One scale for both axes keeps a thin 1 thin, and the pen is as wide however small the drawing was.
        let scale = (BOX - 2.0 * PEN_RADIUS) / (high[0] - low[0]).max(high[1] - low[1]).max(LEAST_EXTENT);
        let boxed = [0, 1].map(|axis| SIDE as f64 / 2.0 - scale * (low[axis] + high[axis]) / 2.0);
        let centre = centre_of_mass(&self.paint(scale, boxed));
        Some(self.paint(scale, [0, 1].map(|axis| boxed[axis] + MNIST_CENTRE - centre[axis])))
    }

    fn paint(&self, scale: f64, shift: Point) -> [u8; PIXELS] {
        let mut image = [0; PIXELS];
        let place = |point: Point| [0, 1].map(|axis| scale * point[axis] + shift[axis]);
        for stroke in &self.strokes {
            for (&from, &to) in stroke.iter().zip(stroke.iter().skip(1).chain(stroke.last())) {
                let from = place(from);
                let to = place(to);
                let near = |axis: usize| {
                    (from[axis].min(to[axis]) - 2.0) as usize..((from[axis].max(to[axis]) + 3.0) as usize).min(SIDE)
                };
                for (row, column) in near(1).flat_map(|row| near(0).map(move |column| (row, column))) {
                    let cover = PEN_RADIUS + 0.5 - distance([column as f64 + 0.5, row as f64 + 0.5], from, to);
                    let pixel = &mut image[row * SIDE + column];
                    *pixel = ((255.0 * cover) as u8).max(*pixel);
                }
            }
        }
        image
    }
}

/// The middle of pixel 14, where MNIST's images have their centre of mass.
const MNIST_CENTRE: f64 = 14.5;

pub(crate) fn centre_of_mass(image: &[u8; PIXELS]) -> Point {
    let moment =
        |place: fn(usize) -> usize| (0..PIXELS).map(|at| f64::from(image[at]) * (place(at) as f64 + 0.5)).sum::<f64>();
    let mass: f64 = image.iter().copied().map(f64::from).sum();
    [moment(|at| at % SIDE), moment(|at| at / SIDE)].map(|moment| moment / mass.max(1.0))
}

fn distance(point: Point, from: Point, to: Point) -> f64 {
    let [x, y] = [point[0] - from[0], point[1] - from[1]];
    let [dx, dy] = [to[0] - from[0], to[1] - from[1]];
    let along = ((x * dx + y * dy) / (dx * dx + dy * dy).max(f64::EPSILON)).clamp(0.0, 1.0);
    (x - along * dx).hypot(y - along * dy)
}
