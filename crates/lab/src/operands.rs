//! The matrices, and the check of what a device makes of them.
//!
//! They hold whole numbers from −31 to 31. Every partial sum of a product is then exact in float32 for sides up
//! to 17,000, whatever the order, so the check needs no tolerance. The numbers are exact in tf32 and bf16 too, but bf16
//! rounds the product.

use std::ops::Range;

use derby_training::EngineError;

const LEFT: u32 = 0;
const RIGHT: u32 = 0x5000_0001;
const PROBE: u32 = 0xA000_0003;

fn value(matrix: u32, index: usize) -> f32 {
    let spread = (index as u32 ^ matrix).wrapping_mul(0x9E37_79B9);
    let bits = (spread ^ (spread >> 15)).wrapping_mul(0x85EB_CA6B) >> 16;
    ((bits * 63) >> 16) as f32 - 31.0
}

/// Allocates zeros, and returns an error in place of the abort that a failed allocation would be.
pub fn zeros(count: usize) -> Result<Vec<f32>, EngineError> {
    let mut values = Vec::new();
    values.try_reserve_exact(count).map_err(|_| EngineError::new("Memory ran out at the next size."))?;
    values.resize(count, 0.0);
    Ok(values)
}

pub(crate) fn matrices(side: usize) -> Result<[Vec<f32>; 2], EngineError> {
    for_rows(side, 0..side)
}

/// Returns what some rows of the product need: those rows of the left matrix, and all of the right one.
pub(crate) fn for_rows(side: usize, rows: Range<usize>) -> Result<[Vec<f32>; 2], EngineError> {
    let mut both = [zeros(rows.len() * side)?, zeros(side * side)?];
    for (values, (matrix, first)) in both.iter_mut().zip([(LEFT, rows.start * side), (RIGHT, 0)]) {
        values.iter_mut().enumerate().for_each(|(index, place)| *place = value(matrix, first + index));
    }
    Ok(both)
}

pub(crate) fn is_left(side: usize, values: &[f32]) -> bool {
    values.len() == side * side && values.iter().enumerate().all(|(index, &got)| got == value(LEFT, index))
}

/// Freivalds's check, `left · (right · x) = product · x`, which covers every element in a time that grows with the square.
pub(crate) fn are_rows(side: usize, rows: Range<usize>, product: &[f32], rounding: f64) -> bool {
    fn times(rows: Range<usize>, matrix: impl Fn(usize) -> f32, vector: &[f64]) -> Vec<f64> {
        let row = |row: usize| (row * vector.len()..).zip(vector).map(|(index, x)| f64::from(matrix(index)) * x).sum();
        rows.map(row).collect()
    }
    // Never zero, so that no column goes unseen.
    let x: Vec<_> = (0..side).map(|index| f64::from(value(PROBE, index)) + 32.0).collect();
    if product.len() != rows.len() * side {
        return false;
    }
    let got = times(0..rows.len(), |index| product[index], &x);
    let sizes = times(0..rows.len(), |index| product[index].abs(), &x);
    let wanted = times(rows, |index| value(LEFT, index), &times(0..side, |index| value(RIGHT, index), &x));
    got.iter()
        .zip(wanted)
        .zip(sizes)
        .all(|((got, wanted), size)| size.is_finite() && (got - wanted).abs() <= rounding * size)
}
