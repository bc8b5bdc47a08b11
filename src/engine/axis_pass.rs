//! One axis of M2M or L2L, for several boxes at a time.

use crate::math::layout::{Layout, Mode, PADDING, butterflies};
use crate::math::legendre::restriction;
use crate::math::real::Real;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The columns that go through the passes together, as the lanes of vectors.
pub const LANES: usize = PADDING;
pub type Lanes<T> = [T; LANES];

/// Restricts a polynomial along one axis, to the even and the odd part of its two halves. Their sum
/// is the upper half, and their difference the lower.
pub struct Pass {
    /// The length of the whole, and of each half.
    pub(super) lengths: [usize; 2],
    /// From the whole to the two parts, and back.
    to_parts: Sparse,
    to_whole: Sparse,
}

/// A matrix by rows: each entry's column and value, and where each row starts.
struct Sparse {
    entries: Vec<(u32, f64)>,
    starts: Vec<u32>,
}

impl Sparse {
    /// From (row, column, value), by counting: every plan makes several of these, and a sort would show in its time.
    fn new(rows: usize, all: impl DoubleEndedIterator<Item = (usize, usize, f64)> + Clone) -> Self {
        let mut starts = vec![0; rows + 1];
        all.clone().for_each(|(row, ..)| starts[row] += 1);
        (0..rows).for_each(|row| starts[row + 1] += starts[row]);
        let mut entries = vec![(0, 0.0); starts[rows] as usize];
        for (row, column, value) in all.rev() {
            starts[row] -= 1;
            entries[starts[row] as usize] = (column as u32, value);
        }
        Self { entries, starts }
    }

    #[inline(always)]
    fn row_times<T: Real>(&self, row: usize, values: &[Lanes<T>]) -> Lanes<T> {
        let mut sum = [T::ZERO; LANES];
        for &(column, entry) in &self.entries[self.starts[row] as usize..self.starts[row + 1] as usize] {
            add(&mut sum, entry, &values[column as usize]);
        }
        sum
    }
}

impl Pass {
    /// From a parent's slots to its children's. The last axis comes first, so that they end in mirror order.
    pub fn all(parent: &Layout, child: &Layout) -> Arc<[Self]> {
        let (order, upper_half) = (parent.order, restriction(parent.order, 0.5, 0.5));
        let (mut modes, mut length) = (parent.modes.clone(), parent.stride());
        let pass = |axis: usize| {
            let kept = modes.iter().filter(|mode| mode.powers[axis..].iter().sum::<usize>() < child.order);
            let place = |(index, mode): (usize, &Mode)| Mode {
                slot: if axis == 0 { child.slot(mode.component, mode.powers) } else { index },
                ..*mode
            };
            let halves: Vec<Mode> = kept.enumerate().map(place).collect();
            let slots: FxHashMap<_, _> = halves.iter().map(|mode| ((mode.component, mode.powers), mode.slot)).collect();
            let (half, mut terms) = (if axis == 0 { child.stride() } else { halves.len() }, Vec::new());
            for &Mode { component, powers, slot } in &modes {
                for power in 0..=powers[axis] {
                    let lower = std::array::from_fn(|other| if other == axis { power } else { powers[other] });
                    let place = slots.get(&(component, lower)).map(|place| (powers[axis] - power) % 2 * half + place);
                    terms.extend(place.map(|place| (slot, place, upper_half[power * order + powers[axis]])));
                }
            }
            modes = halves;
            let whole = std::mem::replace(&mut length, half);
            Self {
                lengths: [whole, half],
                to_parts: Sparse::new(2 * half, terms.iter().map(|&(slot, place, share)| (place, slot, share))),
                to_whole: Sparse::new(whole, terms.iter().map(|&(slot, place, share)| (slot, place, 0.5 * share))),
            }
        };
        (0..parent.dim).rev().map(pass).collect()
    }

    /// The multiplications for one lane.
    pub(super) fn terms(&self) -> usize {
        self.to_whole.entries.len()
    }

    #[inline(always)]
    pub(super) fn split<T: Real>(&self, whole: &[Lanes<T>], halves: &mut [Lanes<T>]) {
        let half = self.lengths[1];
        for place in 0..half {
            let (even, odd) = (self.to_parts.row_times(place, whole), self.to_parts.row_times(half + place, whole));
            halves[place] = std::array::from_fn(|lane| even[lane] + odd[lane]);
            halves[half + place] = std::array::from_fn(|lane| even[lane] - odd[lane]);
        }
    }

    #[inline(always)]
    pub(super) fn merge<T: Real>(&self, halves: &mut [Lanes<T>], whole: &mut [Lanes<T>]) {
        butterflies(halves.as_flattened_mut());
        for (slot, sum) in whole.iter_mut().enumerate() {
            *sum = self.to_whole.row_times(slot, halves);
        }
    }
}

#[inline(always)]
pub fn add<T: Real>(sum: &mut Lanes<T>, factor: f64, values: &Lanes<T>) {
    *sum = std::array::from_fn(|lane| sum[lane] + T::of(factor) * values[lane]);
}
