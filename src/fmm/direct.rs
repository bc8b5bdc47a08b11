//! The field of a box's polynomial at a single point, by the same Gaussians as the tables.

use super::Coefficients;
use crate::engine::Pool;
use crate::kernel::{Green, Mixture, Span};
use crate::math::gaussian::{self, REACH};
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

/// A point is no closer to a face than 4 to the minus this, in a box's sides, without being on it.
const MOST_CLOSENESS: i32 = 25;

/// Names the mixture for boxes of about one depth's size, at some distances from a point.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scales {
    depth: u32,
    /// The power of four that multiplies `NEAR_DIAGONALS`.
    range: i32,
    /// The power of four that divides the size, for the nearest face at which f may jump.
    closeness: i32,
    /// Whether the point has no local, and so lacks the kernel's constant.
    outside: bool,
}

/// Evaluates u at points. For each of u's real numbers a result holds the value and, if asked for,
/// its derivatives.
pub struct Direct<'a> {
    pub coefficients: Coefficients<'a>,
    pub gradient: bool,
    mixtures: Mutex<FxHashMap<Scales, Arc<Mixture>>>,
}

/// One point's 1D integrals, by mixture, depth, axis, place and order: `[batch][derivative][power]`.
pub type Integrals = FxHashMap<(Scales, u32, usize, u64, usize), Vec<Batch>>;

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
            &totals[plan.span(Pool::Totals, plan.boxes.targets.of(leaf) as usize)],
            &plan.outputs,
            leaf,
            position,
            result,
        );
    }

    /// Adds u in an own leaf from its local and the integrals over its neighbours. This needs no
    /// smoothness of u.
    pub fn integrate(&self, leaf: Key, position: &Point, result: &mut [f64]) {
        let plan = self.coefficients.plan;
        let (lattice, mut integrals) = (&plan.tree.lattice, Integrals::default());
        for (key, series) in self.coefficients.locals_over(leaf) {
            self.add_series(&series, &plan.local_outputs, key, position, result);
        }
        // Each box's edges cause terms that its neighbours' cancel, but only with the same Gaussians
        // and at exactly the same point. On this grid the shifts below do not round.
        let (grid, snaps) = (4f64.powi(MOST_CLOSENESS), self.is_scale_free());
        let inside = lattice.within(leaf, position).map(|x| if snaps { (x * grid).round() / grid } else { x });
        let gaps = inside.into_iter().map(|x| (x - (2.0 * x).round() / 2.0).abs()).filter(|&gap| gap > 0.0);
        let scales =
            Scales { depth: leaf.depth, range: 0, closeness: self.closeness(gaps.fold(1.0, f64::min)), outside: false };
        for offset in stencil(lattice.dim()) {
            let Some(neighbour) = lattice.neighbour(leaf, offset) else { continue };
            let point: Point = std::array::from_fn(|axis| inside[axis] - offset[axis] as f64);
            if plan.tree.kind(neighbour) != Kind::Parent {
                self.add_box(neighbour, point, scales, &mut integrals, result);
                continue;
            }
            // The children that touch the leaf are leaves; the others' moments serve at this distance.
            for child in neighbour.children(lattice.dim()) {
                let point = std::array::from_fn(|axis| 2.0 * point[axis] - (child.at[axis] & 1) as f64);
                self.add_box(child, point, scales, &mut integrals, result);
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

    /// With as many derivatives as the kernel gives back, a jump in f acts at full strength on
    /// Gaussians of every width down to the distance from it.
    fn is_scale_free(&self) -> bool {
        self.coefficients.plan.scheme.green.smoothing() <= i32::from(self.gradient)
    }

    fn closeness(&self, gap: f64) -> i32 {
        if self.is_scale_free() { (-gap.log(4.0).floor() as i32).clamp(1, MOST_CLOSENESS) } else { 1 }
    }

    fn mixture(&self, scales: Scales) -> Arc<Mixture> {
        let (scheme, lattice) = (&self.coefficients.plan.scheme, &self.coefficients.plan.tree.lattice);
        let diagonal = lattice.sides(scales.depth).into_iter().fold(0.0, f64::hypot);
        let span = Span {
            nearest: 0.0,
            detail: lattice.size(scales.depth) / 4f64.powi(scales.closeness),
            farthest: NEAR_DIAGONALS * diagonal * 4f64.powi(scales.range),
            accuracy: (0.1 * scheme.accuracy).max(1e-16),
            at_jumps: scheme.green.smoothing() - i32::from(self.gradient) < 2,
        };
        let mut mixtures = self.mixtures.lock().unwrap_or_else(PoisonError::into_inner);
        let green =
            || Green { constant_from: scheme.green.constant_from.filter(|_| !scales.outside), ..scheme.green.clone() };
        mixtures.entry(scales).or_insert_with(|| Arc::new(Mixture::new(&green(), span))).clone()
    }

    /// Adds the field of a box's moments at a point outside it, given in the box's unit coordinates.
    pub fn add_outside(&self, key: Key, point: Point, integrals: &mut Integrals, result: &mut [f64]) {
        let sides = self.coefficients.plan.tree.lattice.sides(key.depth);
        let diagonal = sides.into_iter().fold(0.0, f64::hypot);
        let [gap, farthest] = distances(sides, point).map(|distance| distance / diagonal);
        let range = (farthest / NEAR_DIAGONALS).log(4.0).ceil().max(0.0) as i32;
        let scales = Scales { depth: key.depth, range, closeness: self.closeness(gap), outside: true };
        self.add_box(key, point, scales, integrals, result);
    }

    fn add_box(&self, key: Key, point: Point, scales: Scales, integrals: &mut Integrals, result: &mut [f64]) {
        let (plan, (layout, series)) = (self.coefficients.plan, self.coefficients.moments_of(key));
        if series.iter().all(|&coefficient| coefficient == 0.0) {
            return;
        }
        let sides = plan.tree.lattice.sides(key.depth);
        let (mixture, [gap, _]) = (self.mixture(scales), distances(sides, point));
        let highest = mixture.entries.iter().flat_map(|entry| entry.derivative).max().unwrap_or_default();
        let derivatives = highest + 1 + usize::from(self.gradient);
        let place = |axis: usize| (scales, key.depth, axis, point[axis].to_bits(), layout.order);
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

/// The least and the greatest distance from a box to a point in its unit coordinates.
fn distances(sides: [f64; 3], point: Point) -> [f64; 2] {
    let length = |along: fn(f64) -> f64| (0..3).map(|axis| sides[axis] * along(point[axis])).fold(0.0, f64::hypot);
    [length(|x| (-x).max(x - 1.0).max(0.0)), length(|x| x.max(1.0 - x))]
}

fn axis_integrals(rates: &[f64], side: f64, x: f64, derivatives: usize, order: usize) -> Vec<Batch> {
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
