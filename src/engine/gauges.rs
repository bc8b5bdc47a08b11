//! Sums over one box's numbers, from which its errors are estimated.

use crate::math::simd::magnitude;
use bytemuck_derive::{Pod, Zeroable};

/// A weight, and the place of the number that it multiplies.
pub type Weighted = (usize, f64);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct GaugeTerm {
    weight: f64,
    pub place: u32,
    /// Whether the sum so far is squared after it.
    ends_row: u32,
}

/// A box's *readings* are its unit, which is its largest number, and then each gauge's sum over the
/// numbers in that unit. So no square overflows or vanishes.
#[derive(Default)]
pub struct Gauges {
    pub terms: Vec<GaugeTerm>,
    /// Where each gauge's terms end.
    pub ends: Vec<u32>,
}

impl Gauges {
    fn extend(&mut self, row: impl IntoIterator<Item = Weighted>) {
        self.terms.extend(row.into_iter().map(|(place, weight)| GaugeTerm {
            weight,
            place: place as u32,
            ends_row: 0,
        }));
    }

    /// Adds a gauge that reads a weighted sum.
    pub fn sum(&mut self, row: impl IntoIterator<Item = Weighted>) {
        self.extend(row);
        self.ends.push(self.terms.len() as u32);
    }

    /// Adds one that reads the sum of the squares of such sums.
    pub fn squares(&mut self, rows: impl IntoIterator<Item = impl IntoIterator<Item = Weighted>>) {
        for row in rows {
            let first = self.terms.len();
            self.extend(row);
            self.terms[first..].last_mut().into_iter().for_each(|last| last.ends_row = 1);
        }
        self.ends.push(self.terms.len() as u32);
    }

    /// The number of a box's readings.
    pub fn width(&self) -> usize {
        1 + self.ends.len()
    }

    pub fn read(&self, numbers: &[f64], readings: &mut [f64]) {
        readings[0] = magnitude(numbers).clamp(f64::MIN_POSITIVE, f64::INFINITY);
        let (scale, mut first) = (readings[0].recip(), 0);
        for (reading, &end) in readings[1..].iter_mut().zip(&self.ends) {
            let (mut squares, mut row) = (0.0, 0.0);
            for term in &self.terms[std::mem::replace(&mut first, end as usize)..end as usize] {
                row += term.weight * (scale * numbers[term.place as usize]);
                if term.ends_row > 0 {
                    (squares, row) = (squares + row * row, 0.0);
                }
            }
            *reading = squares + row;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readings_are_in_units_of_the_largest_number() {
        let (mut gauges, mut readings) = (Gauges::default(), [0.0; 4]);
        gauges.sum([(0, 1.0), (1, 2.0)]);
        gauges.squares([vec![(0, 2.0)], vec![], vec![(1, 1.0), (2, 4.0)]]);
        gauges.squares([[]; 0]);
        let unit = 2f64.powi(900);
        gauges.read(&[0.5 * unit, -unit, unit], &mut readings);
        assert_eq!(readings, [unit, -1.5, 10.0, 0.0]);
        gauges.read(&[0.0, f64::NAN, 1.0], &mut readings);
        assert!(readings[0].is_nan());
    }
}
