//! M2M and L2L on a CPU: between boxes and their children, one axis at a time, in a twentieth of a table's flops.

use super::axis_pass::{LANES, Lanes, Pass, add};
use super::host_product::Sources;
use super::{Direction, NONE};
use crate::math::real::Real;
use crate::math::simd::widest;
use rayon::prelude::*;
use std::sync::Arc;

/// Vectors, whose lengths are multiples of `LANES`, become the lanes of one.
#[inline(always)]
fn interleave<T: Real>(vectors: [&[T]; LANES], lanes: &mut [Lanes<T>]) {
    for (index, square) in lanes.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        *square = transposed(&std::array::from_fn(|lane| vectors[lane].as_chunks().0[index]));
    }
}

/// The reverse, into every `step`th vector. Those that are empty are left out.
#[inline(always)]
fn separate<T: Real>(lanes: &[Lanes<T>], vectors: &mut [&mut [T]], step: usize, accumulate: bool, scale: f64) {
    for (index, square) in lanes.as_chunks::<LANES>().0.iter().enumerate() {
        for (lane, line) in transposed(square).iter().enumerate() {
            match vectors.get_mut(lane * step).and_then(|vector| vector.as_chunks_mut().0.get_mut(index)) {
                Some(entries) if accumulate => add(entries, scale, line),
                Some(entries) => *entries = line.map(|value| T::of(scale) * value),
                None => {}
            }
        }
    }
}

#[inline(always)]
fn transposed<T: Real>(square: &[Lanes<T>; LANES]) -> [Lanes<T>; LANES] {
    let mut result = *square;
    for (row, line) in result.iter_mut().enumerate() {
        for (column, entry) in line.iter_mut().enumerate() {
            *entry = square[column][row];
        }
    }
    result
}

/// A scatter restricts each parent to its children, and a gather projects theirs onto it. Only the host runs it.
pub struct LevelTransfer {
    pub passes: Arc<[Pass]>,
    pub direction: Direction,
    pub parents: Vec<u32>,
    pub children: Vec<u32>,
    pub accumulate: bool,
    pub scale: f64,
}

impl LevelTransfer {
    pub fn flops(&self) -> f64 {
        let terms = self.passes.iter().enumerate().map(|(level, pass)| pass.terms() << level);
        2.0 * (terms.sum::<usize>() * self.parents.len()) as f64
    }

    /// The lengths of a thread's arrays: the parent, then the two halves that each pass makes.
    fn lengths(&self) -> impl Iterator<Item = usize> {
        [self.passes[0].lengths[0]].into_iter().chain(self.passes.iter().map(|pass| 2 * pass.lengths[1]))
    }

    /// The numbers of scratch that a thread needs.
    pub(super) fn scratch(&self) -> usize {
        LANES * self.lengths().sum::<usize>()
    }

    /// `scratch` lends the calling thread its own.
    pub(super) fn run<T: Real>(
        &self,
        (sources, zeros): (Sources<T>, &[T]),
        mut targets: Vec<&mut [T]>,
        scratch: impl Fn(&mut dyn FnMut(&mut [T])) + Sync,
    ) {
        let (siblings, reach) = (1 << self.passes.len(), targets.len() / self.parents.len());
        let (all, members) = match self.direction {
            Direction::Gather => (&self.children, siblings),
            Direction::Scatter => (&self.parents, 1),
        };
        all.par_chunks(LANES * members).zip(targets.par_chunks_mut(LANES * reach)).for_each(|(inputs, targets)| {
            let input = |index: usize| match inputs.get(index) {
                None | Some(&NONE) => zeros,
                Some(&input) => sources.get(input),
            };
            let in_lanes = |member: usize| std::array::from_fn(|lane| input(lane * members + member));
            let inputs = Vec::from_iter((0..members).map(in_lanes));
            scratch(&mut |scratch| {
                let mut rest = scratch.as_chunks_mut().0;
                let mut arrays = Vec::from_iter(self.lengths().filter_map(|length| rest.split_off_mut(..length)));
                widest(
                    #[inline(always)]
                    || match self.direction {
                        Direction::Gather => self.gather(&inputs, &mut arrays, targets),
                        Direction::Scatter => self.scatter(inputs[0], &mut arrays, targets),
                    },
                );
            });
        });
    }

    /// One pair of children is finished before the next is begun, so that the arrays stay in the cache.
    #[inline(always)]
    fn scatter<T: Real>(&self, parents: [&[T]; LANES], arrays: &mut [&mut [Lanes<T>]], children: &mut [&mut [T]]) {
        let dim = self.passes.len();
        interleave(parents, arrays[0]);
        for child in (0..1 << dim).step_by(2) {
            for (level, pass) in self.passes.iter().enumerate().filter(|(level, _)| child % (1 << (dim - level)) == 0) {
                let ((above, below), length) = (arrays.split_at_mut(level + 1), pass.lengths[0]);
                pass.split(&above[level][(child >> (dim - level) & 1) * length..][..length], below[0]);
            }
            for (own, half) in (child..).zip(arrays[dim].chunks_exact(arrays[dim].len() / 2)) {
                separate(half, &mut children[own..], 1 << dim, self.accumulate, self.scale);
            }
        }
    }

    /// The same backwards.
    #[inline(always)]
    fn gather<T: Real>(&self, children: &[[&[T]; LANES]], arrays: &mut [&mut [Lanes<T>]], parents: &mut [&mut [T]]) {
        let dim = self.passes.len();
        for child in (0..1 << dim).step_by(2) {
            for (own, half) in (child..).zip(arrays[dim].chunks_exact_mut(self.passes[dim - 1].lengths[1])) {
                interleave(children[own], half);
            }
            for level in (0..dim).rev().filter(|level| (child + 2) % (1 << (dim - level)) == 0) {
                let ((above, below), length) = (arrays.split_at_mut(level + 1), self.passes[level].lengths[0]);
                self.passes[level]
                    .merge(below[0], &mut above[level][(child >> (dim - level) & 1) * length..][..length]);
            }
        }
        separate(arrays[0], parents, 1, self.accumulate, self.scale);
    }
}
