//! Makes a dark digit on paper look like one of MNIST's, which are light on black, fill a box of 20×20, and have their
//! centre of mass in the middle. A net that has seen only those reads any other at little better than chance.

use super::decode::decode;
use super::error::PictureError;
use super::raster::Raster;

const SIDE: usize = 28;
const BOX: f64 = 20.0;

/// The middle of pixel 14, where MNIST's images have their centre of mass.
const CENTRE: f64 = 14.5;

/// MNIST's usual stroke, in its own pixels.
const STROKE: f64 = 2.4;

/// A larger picture is first scaled down to this, at which a pen's line still shows.
const LONGEST: usize = 400;

/// Ink is at least this much darker than its paper.
const LEAST_CONTRAST: u8 = 30;

/// Returns MNIST's 28×28 bytes, or `None` if the picture is not dark ink on light paper.
pub fn digit_on_paper(bytes: &[u8]) -> Result<Option<Vec<u8>>, PictureError> {
    let mut raster = decode(bytes, Some([LONGEST; 2]), true)?.grey();
    let longest = raster.sides()[0].max(raster.sides()[1]);
    if longest > LONGEST {
        let sides = raster.sides().map(|side| (side * LONGEST / longest).max(1));
        raster = raster.fitted(sides);
    }
    let [rows, columns] = raster.sides();
    let page = Plane { pixels: raster.pixels, rows, columns };
    Ok(page.is_paper().then(|| page.ink()).flatten().map(Plane::boxed))
}

struct Plane {
    pixels: Vec<u8>,
    rows: usize,
    columns: usize,
}

impl Plane {
    /// On paper, the usual pixel is much nearer to the lightest than to the darkest.
    fn is_paper(&self) -> bool {
        let mut sorted = self.pixels.clone();
        sorted.sort_unstable();
        let [darkest, usual, lightest] = [1, 1000, 1980].map(|rank| sorted[sorted.len() * rank / 2000]);
        usual - darkest >= LEAST_CONTRAST && (usual - darkest) / 2 > lightest - usual
    }

    /// Returns how dark the strokes are against the paper around them, without shadows, grain and specks.
    fn ink(&self) -> Option<Self> {
        // Growing the light parts and shrinking them again wipes out what is narrow, and leaves a shadow's edge in place.
        let radius = self.rows.max(self.columns).div_ceil(8);
        let paper = self.filtered(radius, u8::max).filtered(radius, u8::min);
        let darkness: Vec<_> = paper.pixels.iter().zip(&self.pixels).map(|(paper, pixel)| paper - pixel).collect();
        let peak = f64::from(darkness.iter().copied().max().filter(|&peak| peak >= LEAST_CONTRAST)?);
        let stretched = darkness.iter().map(|&dark| ((f64::from(dark) / peak - 0.25) / 0.6 * 255.0) as u8);
        let mut ink = Self { pixels: stretched.collect(), ..*self };
        let marks = ink.marks();
        let largest = marks.iter().map(Vec::len).max()?;
        marks.iter().filter(|mark| mark.len() * 10 < largest).flatten().for_each(|&at| ink.pixels[at] = 0);
        Some(ink)
    }

    /// Returns the pixels of each connected mark.
    fn marks(&self) -> Vec<Vec<usize>> {
        let mut unseen: Vec<_> = self.pixels.iter().map(|&pixel| pixel > 0).collect();
        let mut marks = Vec::new();
        for first in 0..unseen.len() {
            let mut mark = Vec::new();
            let mut next = vec![first];
            while let Some(at) = next.pop() {
                if std::mem::take(&mut unseen[at]) {
                    mark.push(at);
                    let columns = near(at % self.columns, 1, self.columns);
                    for row in near(at / self.columns, 1, self.rows) {
                        next.extend(columns.clone().map(|column| row * self.columns + column));
                    }
                }
            }
            marks.extend((!mark.is_empty()).then_some(mark));
        }
        marks
    }

    /// Takes a plane that has some ink, and gives it MNIST's size, place and width of stroke.
    fn boxed(self) -> Vec<u8> {
        let inked = || (0..self.pixels.len()).filter(|&at| self.pixels[at] > 0);
        let place = |at: usize| [at / self.columns, at % self.columns];
        let weight = |at: usize| f64::from(self.pixels[at]) / 255.0;
        let span = |axis: usize| {
            let along = || inked().map(|at| place(at)[axis]);
            along().max().unwrap_or(0) - along().min().unwrap_or(0) + 1
        };
        let extent = span(0).max(span(1)) as f64;
        let mass: f64 = inked().map(weight).sum();
        let centre =
            [0, 1].map(|axis| inked().map(|at| weight(at) * (place(at)[axis] as f64 + 0.5)).sum::<f64>() / mass);
        // A line's area is its width times half of its outline.
        let step = |at: usize, by: usize| (weight(at) - at.checked_sub(by).map_or(0.0, weight)).abs();
        let outline: f64 = (0..self.pixels.len()).map(|at| step(at, 1).hypot(step(at, self.columns))).sum();
        let growth = ((STROKE * extent / BOX - 2.0 * mass / outline) / 2.0) as usize;

        let scale = (extent + 2.0 * growth as f64) / BOX;
        let side = (SIDE as f64 * scale).round() as usize;
        let shift = centre.map(|centre| (CENTRE * scale - centre).round() as isize);
        let mut square = Self { pixels: vec![0; side * side], rows: side, columns: side };
        for at in inked() {
            let moved = |axis: usize| place(at)[axis].checked_add_signed(shift[axis]).filter(|&moved| moved < side);
            if let Some((row, column)) = moved(0).zip(moved(1)) {
                square.pixels[row * side + column] = self.pixels[at];
            }
        }
        Raster::new(square.filtered(growth, u8::max).pixels, 1, [side; 2]).fitted([SIDE; 2]).pixels
    }

    /// Gives each pixel the largest or the smallest value of the square around it.
    fn filtered(&self, radius: usize, pick: impl Fn(u8, u8) -> u8 + Copy) -> Self {
        // Each pass goes along the rows, and swaps rows and columns for the next.
        let pass = |plane: &Self| {
            let windows = (0..plane.columns).map(|column| near(column, radius, plane.columns));
            let picked = windows.flat_map(|window| {
                plane
                    .pixels
                    .chunks(plane.columns)
                    .filter_map(move |row| row[window.clone()].iter().copied().reduce(pick))
            });
            Self { pixels: picked.collect(), rows: plane.columns, columns: plane.rows }
        };
        pass(&pass(self))
    }
}

fn near(place: usize, radius: usize, count: usize) -> std::ops::Range<usize> {
    place.saturating_sub(radius)..count.min(place + radius + 1)
}
