//! One panel of a folded product, on one host thread.

use super::packed::{Group, Packed};
use super::{Direction, NONE, Product};
use crate::math::layout::hadamard;
use crate::math::simd::{Shape, multiply};
use pulp::{Simd, WithSimd};
use std::ops::Range;

/// The vectors that a step reads.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub values: &'a [f64],
    /// The index of the first vector in `values`.
    pub first: usize,
    pub stride: usize,
}

impl<'a> Sources<'a> {
    pub fn get(&self, vector: u32) -> &'a [f64] {
        &self.values[(vector as usize - self.first) * self.stride..][..self.stride]
    }
}

pub struct Panel<'a, 'b> {
    pub product: &'a Product,
    pub packed: &'a Packed,
    pub groups: &'a [Group],
    pub columns: Range<usize>,
    pub sources: Sources<'a>,
    /// The panel's targets in the order of their indices; empty for `NONE`.
    pub targets: &'a mut [&'b mut [f64]],
    pub single_stride: usize,
    pub zeros: &'a [f64],
    pub scratch: &'a mut [f64],
}

impl WithSimd for Panel<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (product, stride) = (self.product, self.single_stride);
        let scratch = std::mem::take(&mut self.scratch);
        let (singles, folded) = scratch.split_at_mut(self.columns.len() * stride);
        let (scales, reach) = (&product.scales[self.columns.clone()], product.table.stencil_size());
        let stencils = &product.stencils[self.columns.start * reach..self.columns.end * reach];
        let gathers = product.direction == Direction::Gather;
        for ((single, column), scale) in singles.chunks_exact_mut(stride).zip(self.columns.clone()).zip(scales) {
            if gathers {
                single.fill(0.0);
            } else {
                let source = self.sources.get(product.singles[column]);
                single.iter_mut().zip(source).for_each(|(copy, value)| *copy = scale * value);
            }
        }
        for group in self.groups {
            let mut images = stencils.chunks_exact(reach).flat_map(|stencil| &stencil[group.images.clone()]);
            if images.any(|&vector| vector != NONE) {
                match group.images.len() {
                    1 => self.group::<S, 1>(simd, group, stencils, singles, folded),
                    2 => self.group::<S, 2>(simd, group, stencils, singles, folded),
                    4 => self.group::<S, 4>(simd, group, stencils, singles, folded),
                    _ => self.group::<S, 8>(simd, group, stencils, singles, folded),
                }
            }
        }
        if gathers {
            for ((target, single), scale) in self.targets.iter_mut().zip(singles.chunks_exact(stride)).zip(scales) {
                for (entry, value) in target.iter_mut().zip(single) {
                    *entry = scale * value + if product.accumulate { *entry } else { 0.0 };
                }
            }
        }
    }
}

impl Panel<'_, '_> {
    /// `folded` is `[column][image][entry]`.
    #[inline(always)]
    fn group<S: Simd, const IMAGES: usize>(
        &mut self,
        simd: S,
        group: &Group,
        stencils: &[u32],
        singles: &mut [f64],
        folded: &mut [f64],
    ) {
        let (length, reach) = (group.span.len(), stencils.len() / self.columns.len());
        let folded = &mut folded[..self.columns.len() * IMAGES * length];
        let gathers = self.product.direction == Direction::Gather;
        if gathers {
            for (lines, stencil) in folded.chunks_exact_mut(IMAGES * length).zip(stencils.chunks_exact(reach)) {
                let inputs: [&[f64]; IMAGES] = std::array::from_fn(|image| match stencil[group.images.start + image] {
                    NONE => &self.zeros[..length],
                    vector => &self.sources.get(vector)[group.span.clone()],
                });
                fold(simd, inputs, lines);
            }
        } else {
            folded.fill(0.0);
        }
        let (wide, single) = (IMAGES * length, self.single_stride);
        for (image, &(block, start)) in group.members.iter().enumerate() {
            for tile in &self.packed.tiles[self.packed.blocks[block].clone()] {
                let (b, b_stride, c, c_stride) = match gathers {
                    true => (&folded[image * length..], wide, &mut singles[start + tile.row..], single),
                    false => (&singles[start..], single, &mut folded[image * length + tile.row..], wide),
                };
                let (rows, columns, depth) = (tile.height, self.columns.len(), tile.depth);
                let shape = Shape { rows, columns, depth, a_stride: rows, b_stride, c_stride, accumulate: true };
                multiply(simd, shape, &self.packed.values[tile.offset..], b, c);
            }
        }
        if !gathers {
            for (lines, targets) in folded.chunks_exact(wide).zip(self.targets.chunks_exact_mut(reach)) {
                unfold::<S, IMAGES>(simd, lines, &mut targets[group.images.clone()], group, self.product.accumulate);
            }
        }
    }
}

#[inline(always)]
fn transform<S: Simd, const IMAGES: usize>(simd: S, lines: [&[S::f64s]; IMAGES], index: usize) -> [S::f64s; IMAGES] {
    let mut values = [lines[0][index]; IMAGES];
    for (value, line) in values.iter_mut().zip(lines) {
        *value = line[index];
    }
    hadamard(
        &mut values,
        #[inline(always)]
        |a, b| (simd.add_f64s(a, b), simd.sub_f64s(a, b)),
    );
    values
}

#[inline(always)]
fn fold<S: Simd, const IMAGES: usize>(simd: S, inputs: [&[f64]; IMAGES], output: &mut [f64]) {
    let (inputs, output) = (inputs.map(|input| S::as_simd_f64s(input).0), S::as_mut_simd_f64s(output).0);
    let length = inputs[0].len();
    for index in 0..length {
        for (image, value) in transform(simd, inputs, index).into_iter().enumerate() {
            output[image * length + index] = value;
        }
    }
}

#[inline(always)]
fn unfold<S: Simd, const IMAGES: usize>(
    simd: S,
    input: &[f64],
    targets: &mut [&mut [f64]],
    group: &Group,
    accumulate: bool,
) {
    let (length, first) = (group.span.len() / S::F64_LANES, group.span.start / S::F64_LANES);
    let inputs: [_; IMAGES] = std::array::from_fn(|image| &S::as_simd_f64s(input).0[image * length..][..length]);
    for index in 0..length {
        for (target, value) in targets.iter_mut().zip(transform(simd, inputs, index)) {
            if let Some(entry) = S::as_mut_simd_f64s(target).0.get_mut(first + index) {
                *entry = if accumulate { simd.add_f64s(*entry, value) } else { value };
            }
        }
    }
}
