//! One panel of a folded product, on one host thread.

use super::schedule::{Group, Schedule, Tile};
use super::{Direction, NONE, Product};
use crate::math::layout::{PADDING, hadamard};
use crate::math::real::Real;
use crate::math::simd::{self, Shape, multiply_strip};
use pulp::{Simd, WithSimd};
use std::ops::Range;

/// The vectors that a step reads.
#[derive(Clone, Copy)]
pub struct Sources<'a, T> {
    pub values: &'a [T],
    /// The index of the first vector in `values`.
    pub first: usize,
    pub stride: usize,
}

impl<'a, T> Sources<'a, T> {
    pub fn get(&self, vector: u32) -> &'a [T] {
        &self.values[(vector as usize - self.first) * self.stride..][..self.stride]
    }
}

pub struct Panel<'a, 'b, T> {
    pub product: &'a Product,
    pub table: &'a [T],
    pub schedule: &'a Schedule<'a>,
    pub columns: Range<usize>,
    pub sources: Sources<'a, T>,
    /// The panel's targets in the order of their indices; empty for `NONE`.
    pub targets: &'a mut [&'b mut [T]],
    pub zeros: &'a [T],
    pub scratch: &'a mut [T],
}

impl<T: Real> WithSimd for Panel<'_, '_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (product, Schedule { groups, tiles, stride }) = (self.product, self.schedule);
        let length = self.columns.len() * stride;
        let (panel, folded) = std::mem::take(&mut self.scratch)[..2 * length].split_at_mut(length);
        let (scales, reach) = (&product.scales[self.columns.clone()], product.table.stencil_size());
        let stencils = &product.stencils[self.columns.start * reach..self.columns.end * reach];
        let gathers = product.direction == Direction::Gather;
        for ((scratch, column), scale) in panel.chunks_exact_mut(*stride).zip(self.columns.clone()).zip(scales) {
            if gathers {
                scratch[..self.targets[0].len()].fill(T::ZERO);
            } else {
                let source = self.sources.get(product.singles[column]);
                scratch.iter_mut().zip(source).for_each(|(copy, value)| *copy = T::of(*scale) * *value);
            }
        }
        for (group, own_tiles) in groups {
            let mut images = stencils.chunks_exact(reach).flat_map(|stencil| &stencil[group.images.clone()]);
            if images.all(|&vector| vector == NONE) {
                continue;
            }
            self.transform(simd, group, stencils, folded, true);
            for index in own_tiles.clone() {
                let (inputs, outputs) = if gathers { (&*folded, &mut *panel) } else { (&*panel, &mut *folded) };
                multiply_tile(simd, self.table, &tiles[index..], inputs, outputs, *stride);
            }
            self.transform(simd, group, stencils, folded, false);
        }
        if gathers {
            for ((target, sums), scale) in self.targets.iter_mut().zip(panel.chunks_exact(*stride)).zip(scales) {
                for (entry, value) in target.iter_mut().zip(sums) {
                    *entry = T::of(*scale) * *value + if product.accumulate { *entry } else { T::ZERO };
                }
            }
        }
    }
}

impl<T: Real> Panel<'_, '_, T> {
    /// What a group needs before or after its tiles: a gather folds, and a scatter unfolds.
    #[inline(always)]
    fn transform<S: Simd>(&mut self, simd: S, group: &Group, stencils: &[u32], folded: &mut [T], before: bool) {
        let (reach, product) = (stencils.len() / self.columns.len(), self.product);
        for (column, scratch) in folded.chunks_exact_mut(self.schedule.stride).enumerate() {
            let lines = &mut scratch[..group.size()];
            let images = column * reach + group.images.start..column * reach + group.images.end;
            // The spans are too short for the processor to see them coming.
            let next = images.start + reach..(images.end + reach).min(stencils.len());
            match (product.direction, before) {
                (Direction::Gather, true) => next
                    .filter(|&image| stencils[image] != NONE)
                    .for_each(|image| simd::prefetch(&self.sources.get(stencils[image])[group.span.clone()])),
                (Direction::Scatter, false) => next
                    .for_each(|image| simd::prefetch(self.targets[image].get(group.span.clone()).unwrap_or_default())),
                _ => {}
            }
            match (product.direction, before, images.len()) {
                (Direction::Gather, true, 1) => fold::<S, T, 1>(simd, self.inputs(group, &stencils[images]), lines),
                (Direction::Gather, true, 2) => fold::<S, T, 2>(simd, self.inputs(group, &stencils[images]), lines),
                (Direction::Gather, true, 4) => fold::<S, T, 4>(simd, self.inputs(group, &stencils[images]), lines),
                (Direction::Gather, true, _) => fold::<S, T, 8>(simd, self.inputs(group, &stencils[images]), lines),
                (Direction::Gather, false, _) => return,
                (_, true, _) => lines.fill(T::ZERO),
                (_, _, 1) => unfold::<S, T, 1>(simd, lines, &mut self.targets[images], group, product.accumulate),
                (_, _, 2) => unfold::<S, T, 2>(simd, lines, &mut self.targets[images], group, product.accumulate),
                (_, _, 4) => unfold::<S, T, 4>(simd, lines, &mut self.targets[images], group, product.accumulate),
                _ => unfold::<S, T, 8>(simd, lines, &mut self.targets[images], group, product.accumulate),
            }
        }
    }

    #[inline(always)]
    fn inputs<const IMAGES: usize>(&self, group: &Group, vectors: &[u32]) -> [&[T]; IMAGES] {
        std::array::from_fn(|image| match vectors[image] {
            NONE => &self.zeros[..group.span.len()],
            vector => &self.sources.get(vector)[group.span.clone()],
        })
    }
}

/// The first of the tiles on a panel, while the second is fetched.
#[inline(always)]
fn multiply_tile<S: Simd, T: Real>(
    simd: S,
    table: &[T],
    tiles: &[Tile],
    inputs: &[T],
    outputs: &mut [T],
    stride: usize,
) {
    let (Tile { offset, height, stride: a_stride, depth, input, output }, width) =
        (tiles[0], simd::strip_columns::<S, T>());
    let next = tiles.get(1).map_or(&[][..], |next| &table[next.offset..][..next.depth * next.stride]);
    let mut ahead = next.chunks((next.len() / (inputs.len() / stride).div_ceil(width) + 1).next_multiple_of(PADDING));
    for (inputs, outputs) in inputs.chunks(width * stride).zip(outputs.chunks_mut(width * stride)) {
        simd::prefetch(ahead.next().unwrap_or_default());
        let shape = Shape {
            rows: height.next_multiple_of(T::lanes::<S>()),
            columns: inputs.len() / stride,
            depth,
            a_stride,
            b_stride: stride,
            c_stride: stride,
            accumulate: true,
        };
        multiply_strip(simd, shape, &table[offset..], &inputs[input..], &mut outputs[output..]);
    }
}

#[inline(always)]
fn transform<S: Simd, T: Real, const IMAGES: usize>(
    simd: S,
    lines: [&[T::Vector<S>]; IMAGES],
    index: usize,
) -> [T::Vector<S>; IMAGES] {
    let mut values = [lines[0][index]; IMAGES];
    for image in 1..IMAGES {
        values[image] = lines[image][index];
    }
    hadamard(
        &mut values,
        #[inline(always)]
        |a, b| (T::plus(simd, a, b), T::minus(simd, a, b)),
    );
    values
}

#[inline(always)]
fn fold<S: Simd, T: Real, const IMAGES: usize>(simd: S, inputs: [&[T]; IMAGES], output: &mut [T]) {
    let (inputs, output) = (inputs.map(|input| T::vectors::<S>(input)), T::vectors_mut::<S>(output));
    let length = inputs[0].len();
    for index in 0..length {
        for (image, value) in transform::<S, T, IMAGES>(simd, inputs, index).into_iter().enumerate() {
            output[image * length + index] = value;
        }
    }
}

#[inline(always)]
fn unfold<S: Simd, T: Real, const IMAGES: usize>(
    simd: S,
    input: &[T],
    targets: &mut [&mut [T]],
    group: &Group,
    accumulate: bool,
) {
    let (length, first) = (group.span.len() / T::lanes::<S>(), group.span.start / T::lanes::<S>());
    let inputs: [_; IMAGES] = std::array::from_fn(|image| &T::vectors::<S>(input)[image * length..][..length]);
    for index in 0..length {
        for (target, value) in targets.iter_mut().zip(transform::<S, T, IMAGES>(simd, inputs, index)) {
            if let Some(entry) = T::vectors_mut::<S>(target).get_mut(first + index) {
                *entry = if accumulate { T::plus(simd, *entry, value) } else { value };
            }
        }
    }
}
