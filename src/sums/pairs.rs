//! Direct sums between points, with the sources in the lanes of the host's vectors.

use super::coupling::{inverse_power, products, transposed};
use crate::engine::PairTerm;
use crate::kernel::{Function, Green, Part, Profile, Radial};
use crate::math::lanes::{LANES, Lanes};
use crate::math::simd::widest;
use crate::region::Point;
use pulp::{Simd, WithSimd};
use std::f64::consts::PI;

/// The sources that are taken at a time, which with what is made of them fill the first cache.
const CHUNK: usize = 16 * LANES;

/// A point, with the variance of its Gaussian.
pub type Place = (Point, f64);

/// Sources by coordinate and by number of their amplitudes, padded with ones of no strength.
pub struct Columns {
    /// x, y, z, the variance, and the amplitude's numbers.
    columns: Vec<Vec<Lanes>>,
    count: usize,
}

impl Columns {
    pub fn new(numbers: usize) -> Self {
        Self { columns: vec![Vec::new(); 4 + numbers], count: 0 }
    }

    pub fn clear(&mut self) {
        self.count = 0;
    }

    pub fn push(&mut self, points: &[Point], shift: Point, variances: &[f64], amplitudes: &[f64]) {
        let (first, end, numbers) = (self.count, self.count + points.len(), self.columns.len() - 4);
        for (index, column) in self.columns.iter_mut().enumerate() {
            column.resize(column.len().max(end.div_ceil(LANES)), Lanes::default());
            let (values, padding) =
                bytemuck::cast_slice_mut(column)[first..end.next_multiple_of(LANES)].split_at_mut(points.len());
            match index {
                0..3 => values.iter_mut().zip(points).for_each(|(value, point)| *value = point[index] + shift[index]),
                3 => values.iter_mut().zip(variances).for_each(|(value, variance)| *value = *variance),
                _ => values
                    .iter_mut()
                    .zip(amplitudes.chunks_exact(numbers))
                    .for_each(|(value, all)| *value = all[index - 4]),
            }
            padding.fill(if index < 4 { values[0] } else { 0.0 });
        }
        self.count = end;
    }

    fn column(&self, index: usize) -> &[Lanes] {
        &self.columns[index][..self.count.div_ceil(LANES)]
    }
}

pub struct Pairs {
    /// Those of the kernel, and of its transpose.
    pub products: [Vec<PairTerm>; 2],
    pub radial: Radial,
    /// The functions as inverse powers, if they all are.
    pub powers: Option<Vec<(f64, i32)>>,
    /// Whether they are Laplace's in 2D, and so a logarithm and even powers.
    is_logarithm: bool,
    /// The greatest variance over the least. If Gaussians differ in width, the table is scaled for each pair.
    pub widening: f64,
    dim: usize,
    /// For Laplace's potential and gradient alone: which of its numbers the field begins with, and ends before.
    laplace: Option<[usize; 2]>,
    accuracy: f64,
}

impl Pairs {
    /// `variances` are the least and the greatest of a pair's Gaussians together.
    pub fn new(green: &Green, lanes: usize, whole: bool, variances: [f64; 2], accuracy: f64) -> Self {
        let parts = if green.is_complex() { &[Part::Real, Part::Imaginary][..] } else { &[Part::Real] };
        let (products, functions) = products(green, parts, lanes);
        let powers: Option<Vec<_>> =
            functions.iter().map(|function| inverse_power(green, function).filter(|_| variances[1] == 0.0)).collect();
        let laplace = powers.as_ref().and_then(|powers| {
            let number = |product: &PairTerm| match (
                &product.axes[..],
                product.factor * powers[product.function].0 * 4.0 * PI,
                product.input,
            ) {
                ([], 1.0, 0) if powers[product.function].1 == 0 => Some(0),
                (&[axis], -1.0, 0) if powers[product.function].1 == 1 => Some(1 + axis),
                _ => None,
            };
            let first = number(&products[0])?;
            let is_next = |(index, product): (usize, &PairTerm)| {
                product.output == index && number(product) == Some(first + index)
            };
            products.iter().enumerate().all(is_next).then_some([first, first + products.len()])
        });
        let is_plain =
            |own: &Function| own.term.profile == Profile::FLAT && (own.order > 0 || own.term.logarithm == 1.0);
        Self {
            is_logarithm: green.dim == 2
                && green.cut.is_none()
                && green.unit == 1.0
                && variances[1] == 0.0
                && functions.iter().all(is_plain),
            radial: Radial::new(green, functions, variances[1], whole, accuracy),
            products: [products.clone(), products.iter().map(transposed).collect()],
            widening: if variances[0] < variances[1] { variances[1] / variances[0] } else { 1.0 },
            dim: green.dim,
            powers,
            laplace,
            accuracy,
        }
    }

    /// Adds the field of `sources`, or that of the transposed kernel, to each target's numbers.
    pub fn add(&self, transposed: bool, sources: &Columns, targets: &[Place], fields: &mut [f64]) {
        match self.laplace.filter(|numbers| !transposed || *numbers == [0, 1]) {
            Some(numbers) => {
                pulp::Arch::new().dispatch(Laplace { sources, targets, fields, numbers, accuracy: self.accuracy })
            }
            None => widest(
                #[inline(always)]
                || self.add_products(&self.products[usize::from(transposed)], sources, targets, fields),
            ),
        }
    }

    #[inline(always)]
    fn add_products(&self, products: &[PairTerm], sources: &Columns, targets: &[Place], fields: &mut [f64]) {
        const VECTORS: usize = CHUNK / LANES;
        let (width, mut offsets) = (fields.len() / targets.len(), [[Lanes::default(); VECTORS]; 4]);
        let mut functions = vec![[Lanes::default(); VECTORS]; self.radial.functions.len()];
        for first in (0..sources.column(0).len()).step_by(VECTORS) {
            let count = VECTORS.min(sources.column(0).len() - first);
            let column = |index: usize| &sources.column(index)[first..first + count];
            for ((point, variance), field) in targets.iter().zip(fields.chunks_exact_mut(width)) {
                #[expect(clippy::needless_range_loop, reason = "it indexes seven arrays")]
                for at in 0..count {
                    let (x, y, z) = (
                        Lanes::from(point[0]) - column(0)[at],
                        Lanes::from(point[1]) - column(1)[at],
                        Lanes::from(point[2]) - column(2)[at],
                    );
                    (offsets[0][at], offsets[1][at], offsets[2][at], offsets[3][at]) = (x, y, z, x * x + y * y + z * z);
                }
                self.set_functions(&offsets[3][..count], (column(3), *variance), &mut functions);
                for PairTerm { output, input, factor, function, axes } in products {
                    let mut sum = Lanes::default();
                    for (at, &amplitude) in column(4 + input).iter().enumerate() {
                        let mut term = functions[*function][at] * amplitude;
                        for &axis in axes {
                            term = term * offsets[axis][at];
                        }
                        sum += term;
                    }
                    field[*output] += factor * sum.sum();
                }
            }
        }
    }

    #[inline(always)]
    fn set_functions(
        &self,
        squares: &[Lanes],
        (variances, own): (&[Lanes], f64),
        functions: &mut [[Lanes; CHUNK / LANES]],
    ) {
        if let Some(powers) = &self.powers {
            for (at, squares) in squares.iter().enumerate() {
                let inverse = squares.map(
                    #[inline(always)]
                    |square| if square > 0.0 { square.sqrt().recip() } else { 0.0 },
                );
                for (function, &(factor, power)) in functions.iter_mut().zip(powers) {
                    function[at] = inverse * factor;
                    for _ in 0..power {
                        function[at] = function[at] * (inverse * inverse);
                    }
                }
            }
            return;
        } else if self.is_logarithm {
            for (function, values) in self.radial.functions.iter().zip(functions) {
                for (value, squares) in values.iter_mut().zip(squares) {
                    *value = logarithm(squares, function.order);
                }
            }
            return;
        }
        let [squares, variances]: [&[f64]; 2] = [squares, variances].map(bytemuck::cast_slice);
        let values: &mut [f64] = bytemuck::cast_slice_mut(functions.as_flattened_mut());
        for (at, &square) in squares.iter().enumerate() {
            if self.widening > 1.0 {
                self.set_scaled(square, (variances[at] + own) / self.radial.variance, &mut values[at..]);
            } else {
                self.radial.evaluate(square, &mut values[at..], CHUNK);
                self.radial.add_waves(square, &mut values[at..], CHUNK);
            }
        }
    }

    /// For Laplace's profile and `ratio` times the table's variance: gₙ(r²) is ratio^(1 − d/2 − n) gₙ(r²/ratio).
    #[inline(always)]
    fn set_scaled(&self, square: f64, ratio: f64, values: &mut [f64]) {
        let inverse = ratio.recip();
        self.radial.evaluate(square * inverse, values, CHUNK);
        for (value, function) in values.iter_mut().step_by(CHUNK).zip(&self.radial.functions) {
            *value *= inverse.powi(function.order as i32) * if self.dim == 3 { inverse.sqrt() } else { 1.0 };
            if self.dim == 2 && function.order == 0 {
                *value -= function.term.logarithm * ratio.ln() / (4.0 * PI);
            }
        }
    }
}

/// (r⁻¹ d/dr)ⁿ of −ln(r)/2π, or zero at no distance.
#[inline(always)]
pub fn logarithm(squares: &Lanes, order: usize) -> Lanes {
    if order == 0 {
        return squares.map(|square| if square > 0.0 { square.ln() } else { 0.0 }) * (-0.25 / PI);
    }
    let inverse = squares.map(
        #[inline(always)]
        |square| if square > 0.0 { square.recip() } else { 0.0 },
    );
    let mut value = inverse * (-0.5 / PI);
    for step in 1..order {
        value = value * inverse * (-2.0 * step as f64);
    }
    value
}

/// The sums of 1/4πr and its gradient, all in registers.
struct Laplace<'a> {
    sources: &'a Columns,
    targets: &'a [Place],
    fields: &'a mut [f64],
    numbers: [usize; 2],
    accuracy: f64,
}

impl WithSimd for Laplace<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match (self.numbers[1] > 1, self.accuracy >= 4e-8) {
            (false, true) => self.add::<S, false, false>(simd),
            (false, false) => self.add::<S, false, true>(simd),
            (true, true) => self.add::<S, true, false>(simd),
            (true, false) => self.add::<S, true, true>(simd),
        }
    }
}

impl Laplace<'_> {
    #[inline(always)]
    fn add<S: Simd, const GRADIENT: bool, const EXACT: bool>(self, simd: S) {
        /// Targets that go together, so that their chains of operations overlap.
        const TOGETHER: usize = 4;
        let [xs, ys, zs, charges] =
            [0, 1, 2, 4].map(|index| S::as_simd_f64s(bytemuck::cast_slice(self.sources.column(index))).0);
        let width = self.numbers[1] - self.numbers[0];
        for (targets, fields) in self.targets.chunks(TOGETHER).zip(self.fields.chunks_mut(TOGETHER * width)) {
            let mut sums = [[simd.splat_f64s(0.0); 4]; TOGETHER];
            let points: [Point; TOGETHER] = std::array::from_fn(|at| targets[at.min(targets.len() - 1)].0);
            for at in 0..xs.len() {
                for target in 0..TOGETHER {
                    let x = simd.sub_f64s(xs[at], simd.splat_f64s(points[target][0]));
                    let y = simd.sub_f64s(ys[at], simd.splat_f64s(points[target][1]));
                    let z = simd.sub_f64s(zs[at], simd.splat_f64s(points[target][2]));
                    let inverse = inverse_root::<S, EXACT>(
                        simd,
                        simd.mul_add_e_f64s(x, x, simd.mul_add_e_f64s(y, y, simd.mul_f64s(z, z))),
                    );
                    let sums = &mut sums[target];
                    sums[0] = simd.mul_add_e_f64s(charges[at], inverse, sums[0]);
                    if GRADIENT {
                        let cubed = simd.mul_f64s(simd.mul_f64s(charges[at], inverse), simd.mul_f64s(inverse, inverse));
                        sums[1] = simd.mul_add_e_f64s(cubed, x, sums[1]);
                        sums[2] = simd.mul_add_e_f64s(cubed, y, sums[2]);
                        sums[3] = simd.mul_add_e_f64s(cubed, z, sums[3]);
                    }
                }
            }
            for (field, sums) in fields.chunks_exact_mut(width).zip(sums) {
                for (value, &sum) in field.iter_mut().zip(&sums[self.numbers[0]..]) {
                    *value += simd.reduce_sum_f64s(sum) / (4.0 * PI);
                }
            }
        }
    }
}

/// 1/√square, or zero for zero. Halving the exponent's bits is right to 4%, a step of third order brings that to
/// 1e-4, and each of Newton's squares the error: to 2e-8, or if `EXACT` to rounding.
#[inline(always)]
fn inverse_root<S: Simd, const EXACT: bool>(simd: S, square: S::f64s) -> S::f64s {
    if S::F64_LANES == 1 {
        let square: f64 = bytemuck::cast(square);
        return simd.splat_f64s(if square > 0.0 { square.sqrt().recip() } else { 0.0 });
    }
    let halved = simd.wrapping_dyn_shr_u32s(bytemuck::cast(square), simd.splat_u32s(1));
    let mut root: S::f64s = bytemuck::cast(simd.sub_u32s(simd.splat_u32s(0x5fe6_eb50), halved));
    let negated = simd.neg_f64s(square);
    let error = simd.mul_add_e_f64s(simd.mul_f64s(negated, root), root, simd.splat_f64s(1.0));
    let series = simd.mul_add_e_f64s(error, simd.splat_f64s(0.375), simd.splat_f64s(0.5));
    root = simd.mul_add_e_f64s(simd.mul_f64s(root, error), series, root);
    let half = simd.mul_f64s(square, simd.splat_f64s(-0.5));
    for _ in 0..1 + usize::from(EXACT) {
        let error = simd.mul_add_e_f64s(simd.mul_f64s(half, root), root, simd.splat_f64s(0.5));
        root = simd.mul_add_e_f64s(root, error, root);
    }
    simd.select_f64s(simd.greater_than_f64s(square, simd.splat_f64s(0.0)), root, simd.splat_f64s(0.0))
}
