//! Applies the smooth part of a cut kernel: from moments to Fourier amplitudes, and back to locals.
//!
//! Along each axis, wave 2m is cos(ξₘx) and wave 2m + 1 is sin(ξₘx). The boxes of one depth form a
//! grid, so the transform goes one axis at a time: within columns, within slabs, and across them.

mod transform;

use super::Plan;
use super::spectrum::{Axis, Spectrum};
use crate::engine::Pool;
use crate::machine::Machine;
use crate::math::layout::Layout;
use crate::math::legendre::GaussRule;
use crate::tree::Key;
use faer::Mat;
use num_complex::Complex64;
use rayon::prelude::*;
use std::collections::BTreeMap;

/// The rank's boxes of the series' depth, by x and then by y.
type Grid = BTreeMap<u64, Slab>;
type Slab = BTreeMap<u64, Vec<Key>>;

pub struct LongRange {
    dim: usize,
    axes: [Axis; 3],
    order: usize,
    /// For each axis: (wave, box · order + power), the mean over the box of wave times polynomial.
    waves: [Mat<f64>; 3],
    /// The place of the first box along each axis.
    first: [u64; 3],
    coefficients: Vec<Vec<Complex64>>,
    volume: f64,
    /// The boxes whose moments this rank adds, and those whose locals it needs.
    sources: Grid,
    targets: Grid,
}

impl LongRange {
    pub fn new(plan: &Plan, spectrum: &Spectrum) -> Self {
        let (tree, lattice, order) = (&plan.tree, &plan.tree.lattice, spectrum.order);
        let (mut sources, mut targets) = (Grid::new(), Grid::new());
        for &key in plan.boxes.locals.keys.iter().filter(|key| key.depth == spectrum.depth) {
            let first_is_own = plan.boxes.leaves.contains(&tree.range(key).start);
            for grid in [Some(&mut targets), first_is_own.then_some(&mut sources)].into_iter().flatten() {
                grid.entry(key.at[0]).or_default().entry(key.at[1]).or_default().push(key);
            }
        }
        let sides = lattice.sides(spectrum.depth);
        let waves = std::array::from_fn(|axis| match axis < lattice.dim() {
            true => wave_means(&spectrum.axes[axis], sides[axis], lattice.count(spectrum.depth, axis) as usize, order),
            false => Mat::ones(1, 1),
        });
        let coefficients = spectrum.coefficients(&plan.scheme.green, lattice.periodic);
        let first = std::array::from_fn(|axis| lattice.span(spectrum.depth, axis).start);
        Self {
            dim: lattice.dim(),
            axes: spectrum.axes,
            order,
            waves,
            first,
            coefficients,
            volume: sides[..lattice.dim()].iter().product(),
            sources,
            targets,
        }
    }

    /// The bytes that a series takes on each rank.
    pub fn bytes(plan: &Plan, spectrum: &Spectrum) -> usize {
        let (scheme, waves) = (&plan.scheme, spectrum.modes() << plan.scheme.green.dim);
        let slabs = plan.tree.lattice.count(spectrum.depth, 0) as usize * spectrum.order;
        let planes = slabs * waves / (2 * spectrum.axes[0].count);
        size_of::<f64>()
            * (waves * (scheme.inputs() + scheme.outputs()) + planes + 2 * spectrum.modes() * scheme.green.terms.len())
    }

    /// Collective. `moments` and `locals` are the whole pools. Returns the seconds spent waiting for other ranks.
    pub fn apply(&self, machine: &Machine, plan: &Plan, moments: [&[f64]; 2], locals: &mut [f64]) -> f64 {
        let (scheme, size) = (&plan.scheme, self.waves.iter().map(Mat::nrows).product::<usize>());
        let mut amplitudes = vec![0.0; size * scheme.inputs()];
        for (index, amplitudes) in amplitudes.chunks_exact_mut(size).enumerate() {
            let (lane, component) = scheme.locate(index);
            let series = |key| {
                let (layout, series) = plan.moments_in(moments, key);
                (layout, &series[lane * layout.stride()..])
            };
            machine.pool.install(|| self.analyze(component, series, amplitudes));
        }
        let started = std::time::Instant::now();
        machine.comm.sum(&mut amplitudes);
        let waiting = started.elapsed().as_secs_f64();
        let fields = machine.pool.install(|| self.multiply(plan, &amplitudes, size));
        for (index, field) in fields.iter().enumerate() {
            let (lane, component) = scheme.locate(index);
            for (key, series) in machine.pool.install(|| self.synthesize(field)) {
                let start = plan.span(Pool::Locals, plan.boxes.locals.of(key) as usize).start
                    + lane * plan.local_outputs.stride();
                self.each_mode(&plan.local_outputs, component, |slot, powers| {
                    locals[start + slot] += series[self.place(powers)]
                });
            }
        }
        waiting
    }

    /// The pairs of x and y powers, numbered by x and then y; those of one x are consecutive.
    fn pairs(&self, x: usize) -> std::ops::Range<usize> {
        let start = |x: usize| x * (2 * self.order + 1 - x) / 2;
        start(x)..start(x + 1)
    }

    fn z_powers(&self) -> usize {
        if self.dim == 3 { self.order } else { 1 }
    }

    /// A mode's place in a box's `[pair][z]`.
    fn place(&self, [x, y, z]: [usize; 3]) -> usize {
        (self.pairs(x).start + y) * self.z_powers() + z
    }

    /// Visits each mode's slot with its powers.
    fn each_mode(&self, layout: &Layout, component: usize, mut visit: impl FnMut(usize, [usize; 3])) {
        let order = self.order.min(layout.order);
        for z in 0..self.z_powers().min(order) {
            for y in 0..order - z {
                let line = layout.line(component, y, z).iter().take(order - y - z);
                line.enumerate().for_each(|(x, &slot)| visit(slot, [x, y, z]));
            }
        }
    }

    /// The amplitudes of u, for each of its real numbers.
    fn multiply(&self, plan: &Plan, amplitudes: &[f64], size: usize) -> Vec<Vec<f64>> {
        let (scheme, [_, ys, zs]) = (&plan.scheme, self.waves.each_ref().map(Mat::nrows));
        let (parts, [_, y_modes, z_modes]) = (scheme.parts(), self.axes.map(|axis| axis.count));
        let mut fields = vec![vec![0.0; size]; scheme.outputs()];
        for (term, coefficients) in scheme.green.terms.iter().zip(&self.coefficients) {
            // For each wave: the one that the term's derivatives turn into it, and their factor.
            let [along_x, along_y, along_z] = std::array::from_fn(|axis| -> Vec<(usize, f64)> {
                let derive = |(wave, factor): (usize, f64), _| {
                    (wave ^ 1, factor * self.axes[axis].frequency(wave / 2) * if wave % 2 == 0 { 1.0 } else { -1.0 })
                };
                (0..self.waves[axis].nrows()).map(|wave| (0..term.derivative[axis]).fold((wave, 1.0), derive)).collect()
            });
            let source = |part: usize, index: usize| {
                if part < parts { amplitudes[(term.input * parts + part) * size + index] } else { 0.0 }
            };
            for part in 0..parts {
                fields[term.output * parts + part].par_chunks_mut(zs).enumerate().for_each(|(line, field)| {
                    let ((x, x_factor), (y, y_factor)) = (along_x[line / ys], along_y[line % ys]);
                    for (sum, &(z, z_factor)) in field.iter_mut().zip(&along_z) {
                        let index = (x * ys + y) * zs + z;
                        let value = coefficients[(x / 2 * y_modes + y / 2) * z_modes + z / 2]
                            * Complex64::new(source(0, index), source(1, index));
                        *sum +=
                            term.factor * x_factor * y_factor * z_factor * if part == 0 { value.re } else { value.im };
                    }
                });
            }
        }
        fields
    }
}

/// By parts, ∫ Pₙ(y) e^(iφy) dy = √(2n + 1) (iφ)ⁿ/n! ∫ (y − y²)ⁿ e^(iφy) dy. Long waves may dwarf the field,
/// and in this form their rounding does not leak into the high degrees.
fn wave_means(axis: &Axis, side: f64, boxes: usize, order: usize) -> Mat<f64> {
    let rule = GaussRule::new(order + 12 + (axis.frequency(axis.count) * side / 2.0) as usize);
    let mut means = Mat::zeros(2 * axis.count, boxes * order);
    for mode in 0..axis.count {
        let (phase, mut first) = (axis.frequency(mode) * side, vec![Complex64::ZERO; order]);
        for (&node, &weight) in rule.nodes.iter().zip(&rule.weights) {
            let mut term = Complex64::from_polar(weight, phase * node);
            for (power, sum) in first.iter_mut().enumerate() {
                *sum += term * ((2 * power + 1) as f64).sqrt();
                term *= Complex64::I * phase * node * (1.0 - node) / (power + 1) as f64;
            }
        }
        for (at, shift) in (0..boxes).map(|at| (at, Complex64::cis(phase * at as f64))) {
            for (power, mean) in first.iter().map(|mean| mean * shift).enumerate() {
                (means[(2 * mode, at * order + power)], means[(2 * mode + 1, at * order + power)]) = (mean.re, mean.im);
            }
        }
    }
    means
}
