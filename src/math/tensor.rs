//! Between values at a box's tensor nodes and its Legendre coefficients, one axis at a time.

use super::layout::{Layout, PADDING};
use super::legendre::{self, GaussRule};
use super::real::Real;
use super::simd::{Shape, TILE_VECTORS, multiply, prefetch};
use aligned_vec::{AVec, avec};
use pulp::{Arch, Simd, WithSimd};

/// Marks a tensor coefficient that is not stored.
pub const ABSENT: u32 = u32::MAX;

/// The length of an AVX-512 vector.
const WIDEST_BYTES: usize = 64;

/// One square matrix applied along every axis of a `[x][y][z]` array.
#[derive(Clone)]
pub struct AxisMap<T = f64> {
    pub dim: usize,
    pub order: usize,
    /// The length to which the last axis is padded.
    pub width: usize,
    /// `[output][input]`.
    pub matrix: Vec<T>,
    /// `[input][output]`, with padded rows.
    transposed: AVec<T>,
}

/// Which side of an [`AxisMap`] holds nothing at or past total degree `order`.
#[derive(Clone, Copy, PartialEq)]
pub enum Triangular {
    Neither,
    Input,
    Output,
}

/// Two padded arrays to work in.
pub struct Workspace<T = f64>([AVec<T>; 2]);

impl AxisMap {
    /// From values at the Gauss nodes to coefficients.
    pub fn analysis(dim: usize, order: usize) -> Self {
        let (values, weights) = (Self::synthesis(dim, order).matrix, GaussRule::new(order).weights);
        Self::new(dim, order, |power, node| weights[node] * values[node * order + power])
    }

    /// From coefficients to values at the Gauss nodes.
    pub fn synthesis(dim: usize, order: usize) -> Self {
        let mut values = vec![0.0; order * order];
        for (row, &node) in values.chunks_exact_mut(order).zip(&GaussRule::new(order).nodes) {
            legendre::evaluate(node, row);
        }
        Self::new(dim, order, |node, power| values[node * order + power])
    }

    pub fn transposed(&self) -> Self {
        Self::new(self.dim, self.order, |output, input| self.matrix[input * self.order + output])
    }

    fn new(dim: usize, order: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let width = order.next_multiple_of(PADDING);
        let matrix = (0..order * order).map(|index| entry(index / order, index % order)).collect();
        let mut transposed = avec![0.0; order * width];
        for index in 0..order * order {
            transposed[index / order * width + index % order] = entry(index % order, index / order);
        }
        Self { dim, order, width, matrix, transposed }
    }

    pub fn rounded<T: Real>(&self) -> AxisMap<T> {
        let Self { dim, order, width, .. } = *self;
        let transposed = AVec::from_iter(0, self.transposed.iter().copied().map(T::of));
        AxisMap { dim, order, width, matrix: self.matrix.iter().copied().map(T::of).collect(), transposed }
    }
}

impl<T: Real> AxisMap<T> {
    /// The number of entries in an array without padding.
    pub fn size(&self) -> usize {
        self.order.pow(self.dim as u32)
    }

    pub fn workspace(&self) -> Workspace<T> {
        Workspace([(); 2].map(|()| avec![T::ZERO; self.size() / self.order * self.width]))
    }

    /// The result, with its last axis padded to `width`. The part of it that `Triangular::Output`
    /// spares is left undefined.
    pub fn apply<'a>(&self, input: &[T], skip: Triangular, workspace: &'a mut Workspace<T>) -> &'a [T] {
        self.apply_and_fetch(input, skip, workspace, &[])
    }

    /// The same, while `next` is brought into the cache.
    pub fn apply_and_fetch<'a>(
        &self,
        input: &[T],
        skip: Triangular,
        workspace: &'a mut Workspace<T>,
        next: &[T],
    ) -> &'a [T] {
        let passes = Passes { map: self, input, skip, workspace, next };
        let fills_widest = (self.width * size_of::<T>()).is_multiple_of(WIDEST_BYTES);
        if fills_widest {
            Arch::new().dispatch(passes)
        } else {
            T::dispatch(passes)
        }
        &workspace.0[3 - self.dim]
    }

    /// Copies a result of `apply` without its padding.
    pub fn unpad(&self, padded: &[T], output: &mut [T]) {
        for (line, padded) in output.chunks_exact_mut(self.order).zip(padded.chunks_exact(self.width)) {
            // Two blocks that overlap are faster than a call that takes any length.
            match (line.len(), padded[..self.order].last_chunk::<PADDING>()) {
                (..=16, Some(last)) => {
                    line[..PADDING].copy_from_slice(&padded[..PADDING]);
                    line[self.order - PADDING..].copy_from_slice(last);
                }
                _ => line.copy_from_slice(&padded[..self.order]),
            }
        }
    }

    /// The powers of the tensor coefficient with this index.
    pub fn powers(&self, index: usize) -> [usize; 3] {
        let digit = |axis: usize| index / self.order.pow((self.dim - 1 - axis) as u32) % self.order;
        std::array::from_fn(|axis| if axis < self.dim { digit(axis) } else { 0 })
    }

    /// For each tensor coefficient of total degree below the order, its slot.
    pub fn slots(&self, layout: &Layout, component: usize) -> Vec<u32> {
        let slot = |powers: [usize; 3]| match powers.iter().sum::<usize>() < self.order.min(layout.order) {
            true => layout.slot(component, powers) as u32,
            false => ABSENT,
        };
        (0..self.size()).map(|index| slot(self.powers(index))).collect()
    }
}

struct Passes<'a, T> {
    map: &'a AxisMap<T>,
    input: &'a [T],
    skip: Triangular,
    workspace: &'a mut Workspace<T>,
    next: &'a [T],
}

impl<T: Real> WithSimd for Passes<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { map, input, skip, workspace: Workspace([first, second]), next } = self;
        let (order, width) = (map.order, map.width);
        let (planes, plane) = (if map.dim == 3 { order } else { 1 }, order * width);
        let rows = order.next_multiple_of(T::lanes::<S>());
        let along_z = Shape {
            rows,
            columns: order,
            depth: order,
            a_stride: width,
            b_stride: order,
            c_stride: width,
            accumulate: false,
        };
        let mut pieces = next.chunks((next.len() / (3 * planes) + 1).next_multiple_of(PADDING));
        let mut fetch = || prefetch(pieces.next().unwrap_or_default());
        for x in 0..planes {
            let lines = if skip == Triangular::Input { order - x } else { order };
            let (first, second) = (&mut first[x * plane..], &mut second[x * plane..]);
            let shape = Shape { columns: lines, depth: lines, ..along_z };
            fetch();
            multiply(simd, shape, &map.transposed, &input[x * order * order..], first);
            fetch();
            multiply(simd, Shape { depth: lines, ..along_z }, first, &map.matrix, second);
        }
        // Lines of one vector go three at a time, so that a broadcast serves as many.
        let at_once = if width == T::lanes::<S>() { TILE_VECTORS } else { 1 };
        for y in (0..if map.dim == 3 { order } else { 0 }).step_by(at_once) {
            let columns = if skip == Triangular::Output { order - y } else { order };
            let rows = columns.next_multiple_of(T::lanes::<S>()) * at_once.min(order - y);
            let shape = Shape { rows, columns, a_stride: plane, c_stride: plane, ..along_z };
            (0..at_once).for_each(|_| fetch());
            multiply(simd, shape, &second[y * width..], &map.matrix, &mut first[y * width..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn analysis_undoes_synthesis_of_a_total_degree_polynomial() {
        let mut random = fastrand::Rng::with_seed(2);
        for (dim, order) in [(2, 1), (2, 9), (3, 2), (3, 15), (3, 17)] {
            let (up, down) = (AxisMap::synthesis(dim, order), AxisMap::analysis(dim, order));
            let kept = |index| up.powers(index).iter().sum::<usize>() < order;
            let series: Vec<f64> = (0..up.size()).map(|i| if kept(i) { random.f64() } else { 0.0 }).collect();
            let (mut workspace, mut values, mut back) = (up.workspace(), series.clone(), series.clone());
            up.unpad(up.apply(&series, Triangular::Input, &mut workspace), &mut values);
            for skip in [Triangular::Neither, Triangular::Output] {
                down.unpad(down.apply(&values, skip, &mut workspace), &mut back);
                for index in (0..up.size()).filter(|&i| kept(i) || skip == Triangular::Neither) {
                    assert!((back[index] - series[index]).abs() < 1e-13);
                }
            }
        }
    }

    #[test]
    fn singles_match_doubles_at_every_width() {
        let mut random = fastrand::Rng::with_seed(4);
        for (dim, order) in [(2, 9), (3, 7), (3, 8), (3, 11), (3, 15), (3, 16), (3, 17), (3, 25)] {
            let exact = AxisMap::analysis(dim, order);
            let (rounded, values) = (exact.rounded::<f32>(), Vec::from_iter((0..exact.size()).map(|_| random.f32())));
            let (mut expected, mut found) = (Vec::from_iter(values.iter().copied().map(f64::from)), values.clone());
            exact.unpad(exact.apply(&expected.clone(), Triangular::Neither, &mut exact.workspace()), &mut expected);
            for skip in [Triangular::Neither, Triangular::Output] {
                rounded.unpad(rounded.apply(&values, skip, &mut rounded.workspace()), &mut found);
                let is_set =
                    |&index: &usize| skip == Triangular::Neither || exact.powers(index).iter().sum::<usize>() < order;
                for index in (0..exact.size()).filter(is_set) {
                    assert!((f64::from(found[index]) - expected[index]).abs() < 1e-6, "order {order}, entry {index}");
                }
            }
        }
    }
}
