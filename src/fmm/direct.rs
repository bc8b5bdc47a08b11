//! The field of a box's polynomial at a single point, by the same Gaussians as the tables.

use super::Coefficients;
use crate::engine::Pool;
use crate::kernel::{Mixture, Span};
use crate::math::gaussian::{self, DERIVATIVES, REACH};
use crate::math::layout::Layout;
use crate::math::polynomial::{PointBasis, contract};
use crate::region::Point;
use crate::tree::{Key, Kind, stencil};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, PoisonError};

/// The Gaussians that one SIMD pass takes.
const BATCH: usize = 8;
type Batch = [f64; BATCH];

/// A mixture serves distances up to this many diagonals, times a power of four.
const NEAR_DIAGONALS: f64 = 6.0;

/// Evaluates u at points. For each of u's real numbers a result holds the value and, if asked for,
/// its derivatives.
pub struct Direct<'a> {
    pub coefficients: Coefficients<'a>,
    pub gradient: bool,
    /// By depth and by range of distances.
    mixtures: Mutex<FxHashMap<(u32, i32), Arc<Mixture>>>,
}

/// One point's 1D integrals, by depth, range, axis, place and order: `[batch][derivative][power]`.
pub type Integrals = FxHashMap<(u32, i32, usize, u64, usize), Vec<Batch>>;

impl<'a> Direct<'a> {
    pub fn new(coefficients: Coefficients<'a>, gradient: bool) -> Self {
        Self { coefficients, gradient, mixtures: Mutex::default() }
    }

    /// The numbers in a result for each of u's.
    pub fn width(&self) -> usize {
        if self.gradient { 1 + self.coefficients.plan.inputs.dim } else { 1 }
    }

    /// Adds the polynomial u of an own leaf.
    pub fn interpolate(&self, leaf: Key, position: &Point, result: &mut [f64]) {
        let Coefficients { plan, totals, .. } = self.coefficients;
        self.add_series(
            &totals[plan.span(Pool::Totals, plan.boxes.locals.of(leaf) as usize)],
            &plan.outputs,
            leaf,
            position,
            result,
        );
    }

    /// Adds u in an own leaf from its local and the integrals over its neighbours. This needs no
    /// smoothness of u.
    pub fn integrate(&self, leaf: Key, position: &Point, result: &mut [f64]) {
        let Coefficients { plan, locals, .. } = self.coefficients;
        let (lattice, mut integrals) = (&plan.tree.lattice, Integrals::default());
        self.add_series(
            &locals[plan.span(Pool::Locals, plan.boxes.locals.of(leaf) as usize)],
            &plan.local_outputs,
            leaf,
            position,
            result,
        );
        let inside = lattice.within(leaf, position);
        for offset in stencil(lattice.dim()) {
            let Some(neighbour) = lattice.neighbour(leaf, offset) else { continue };
            let point: Point = std::array::from_fn(|axis| inside[axis] - offset[axis] as f64);
            if plan.tree.kind(neighbour) != Kind::Parent {
                self.add_box(neighbour, point, &mut integrals, result);
                continue;
            }
            // The children that touch the leaf are leaves; the others' moments serve at this distance.
            for child in neighbour.children(lattice.dim()) {
                let point = std::array::from_fn(|axis| 2.0 * point[axis] - (child.at[axis] & 1) as f64);
                self.add_box(child, point, &mut integrals, result);
            }
        }
    }

    fn add_series(&self, series: &[f64], layout: &Layout, key: Key, position: &Point, result: &mut [f64]) {
        let plan = self.coefficients.plan;
        let lattice = &plan.tree.lattice;
        let (basis, sides) = (PointBasis::new(layout.order, lattice.within(key, position)), lattice.sides(key.depth));
        for (index, result) in result.chunks_exact_mut(self.width()).enumerate() {
            let (lane, component) = plan.scheme.locate(index);
            let at =
                |derivative| contract(layout, &series[lane * layout.stride()..], component, basis.factors(derivative));
            result[0] += at(None);
            result[1..].iter_mut().enumerate().for_each(|(axis, slope)| *slope += at(Some(axis)) / sides[axis]);
        }
    }

    fn mixture(&self, depth: u32, range: i32, diagonal: f64) -> Arc<Mixture> {
        let plan = self.coefficients.plan;
        let span = Span {
            nearest: 0.0,
            detail: plan.tree.lattice.size(depth),
            farthest: NEAR_DIAGONALS * diagonal * 4f64.powi(range),
            accuracy: (0.1 * plan.scheme.accuracy).max(1e-16),
            at_jumps: self.gradient || plan.scheme.green.terms.iter().any(|term| term.derivatives() % 2 == 1),
        };
        let mut mixtures = self.mixtures.lock().unwrap_or_else(PoisonError::into_inner);
        mixtures.entry((depth, range)).or_insert_with(|| Arc::new(Mixture::new(&plan.scheme.green, span))).clone()
    }

    /// Adds the field of a box's moments at a point given in the box's unit coordinates.
    pub fn add_box(&self, key: Key, point: Point, integrals: &mut Integrals, result: &mut [f64]) {
        let (plan, (layout, series)) = (self.coefficients.plan, self.coefficients.moments_of(key));
        let sides = plan.tree.lattice.sides(key.depth);
        if series.iter().all(|&coefficient| coefficient == 0.0) {
            return;
        }
        let length =
            |along: &dyn Fn(f64) -> f64| (0..3).map(|axis| sides[axis] * along(point[axis])).fold(0.0, f64::hypot);
        let (gap, farthest, diagonal) =
            (length(&|x| (-x).max(x - 1.0).max(0.0)), length(&|x| x.max(1.0 - x)), length(&|_| 1.0));
        let range = (farthest / (NEAR_DIAGONALS * diagonal)).log(4.0).ceil().max(0.0) as i32;
        let mixture = self.mixture(key.depth, range, diagonal);
        let highest = mixture.entries.iter().flat_map(|entry| entry.derivative).max().unwrap_or_default();
        let derivatives = highest + 1 + usize::from(self.gradient);
        let place = |axis: usize| (key.depth, range, axis, point[axis].to_bits(), layout.order);
        for axis in 0..layout.dim {
            integrals
                .entry(place(axis))
                .or_insert_with(|| axis_integrals(&mixture.rates, sides[axis], point[axis], derivatives, layout.order));
        }
        let reaching = mixture.rates.partition_point(|rate| rate * gap < REACH);
        let (lanes, width) = (plan.scheme.lanes(), self.width());
        for (entry, lane) in mixture.entries.iter().flat_map(|entry| (0..lanes).map(move |lane| (entry, lane))) {
            let result = &mut result[(entry.output * lanes + lane) * width..][..width];
            for (batch, weights) in entry.weights[..reaching].chunks(BATCH).enumerate() {
                let factors = std::array::from_fn(|axis| {
                    let factor = |extra: usize| match axis < layout.dim {
                        true => {
                            &integrals[&place(axis)]
                                [(batch * derivatives + entry.derivative[axis] + extra) * layout.order..]
                                [..layout.order]
                        }
                        false => &[[1.0; BATCH]][..],
                    };
                    [factor(0), factor(usize::from(self.gradient))]
                });
                let series = &series[lane * layout.stride()..];
                let sums = pulp::Arch::new().dispatch(
                    #[inline(always)]
                    || contract_batch(layout, series, entry.input, factors),
                );
                for (total, sums) in result.iter_mut().zip(sums) {
                    *total += weights.iter().zip(sums).map(|(weight, sum)| weight * sum).sum::<f64>();
                }
            }
        }
    }
}

fn axis_integrals(rates: &[f64], side: f64, x: f64, derivatives: usize, order: usize) -> Vec<Batch> {
    debug_assert!(derivatives <= DERIVATIVES);
    let mut integrals = vec![[0.0; BATCH]; rates.len().div_ceil(BATCH) * derivatives * order];
    let mut moments = vec![0.0; derivatives * order];
    let scales: Vec<f64> = (0..moments.len()).map(|index| side.powi(1 - (index / order) as i32)).collect();
    for (gaussian, rate) in rates.iter().enumerate() {
        gaussian::moments(rate * side, x, order, &mut moments);
        let batch = integrals[gaussian / BATCH * moments.len()..].iter_mut();
        batch
            .zip(moments.iter().zip(&scales))
            .for_each(|(batch, (moment, scale))| batch[gaussian % BATCH] = moment * scale);
    }
    integrals
}

/// The value and its three derivatives for each Gaussian; `factors[axis]` is (plain, differentiated).
#[inline(always)]
fn contract_batch(layout: &Layout, series: &[f64], component: usize, factors: [[&[Batch]; 2]; 3]) -> [Batch; 4] {
    #[inline(always)]
    fn add(sum: &mut Batch, a: &Batch, b: &Batch) {
        for lane in 0..BATCH {
            sum[lane] += a[lane] * b[lane];
        }
    }
    let [[x, x_slope], [y, y_slope], [z, z_slope]] = factors;
    let mut volume = [[0.0; BATCH]; 4];
    for k in 0..layout.depth() {
        let mut plane = [[0.0; BATCH]; 3];
        for j in 0..layout.order - k {
            let mut line = [[0.0; BATCH]; 2];
            for ((&slot, value), slope) in layout.line(component, j, k).iter().zip(x).zip(x_slope) {
                add(&mut line[0], &[series[slot]; BATCH], value);
                add(&mut line[1], &[series[slot]; BATCH], slope);
            }
            add(&mut plane[0], &line[0], &y[j]);
            add(&mut plane[1], &line[1], &y[j]);
            add(&mut plane[2], &line[0], &y_slope[j]);
        }
        for index in 0..3 {
            add(&mut volume[index], &plane[index], &z[k]);
        }
        add(&mut volume[3], &plane[0], &z_slope[k]);
    }
    volume
}
