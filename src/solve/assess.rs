//! How well each leaf's polynomial stands for the field, judged after an application.

use super::demand::Demand;
use crate::comm::Comm;
use crate::engine::Pool;
use crate::fmm::{Coefficients, Operator, Plan};
use crate::math::layout::Layout;
use crate::math::polynomial::{differentiate, largest_at_corners};
use crate::region::Point;
use crate::tables::LEAF_DECAY;
use crate::tree::{Key, Kind};
use rayon::prelude::*;

/// One leaf's record. All are means over the leaf, or their roots.
#[derive(Clone, Copy, Debug, Default)]
pub struct LeafField {
    /// The size of u's largest component, and of its gradient's.
    pub size: f64,
    pub slope: f64,
    /// A lower bound on the largest component anywhere in the leaf.
    pub peak: f64,
    /// The size of the degrees that the leaf's order leaves out.
    pub tail: f64,
    pub source: f64,
    /// f·u.
    pub product: f64,
}

/// The same on every rank.
pub struct Assessment {
    /// For each leaf of the tree.
    pub leaves: Vec<LeafField>,
    /// For each depth, the norm of a box's largest moments; and of a leaf's, over `LEAF_DECAY` to the
    /// power of each degree. Both are raised for a wide source.
    moments: Vec<[f64; 2]>,
}

/// What a table leaves out is largest at a box's corners: in u by this much for each degree of its
/// order, and in the gradient by this much more, per order squared and box size.
const CORNER_GROWTH: f64 = 1.0 / 12.0;
const SLOPE_GROWTH: f64 = 0.15;

/// Those hold for a source in one family of boxes. The errors from a wider one add up at a vertex,
/// to at most this much more in 2D and in 3D.
const MOST_COHERENCE: [f64; 2] = [1.5, 4.0];

/// What rounding adds to the integral of f over a box, as a share of its parts.
const MASS_ROUNDING: f64 = 4e-15;

/// A norm that neither overflows nor vanishes.
fn norm(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let unit = values.clone().fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
    unit * values.map(|value| (value / unit).powi(2)).sum::<f64>().sqrt()
}

impl Assessment {
    /// Collective.
    pub fn new(comm: &Comm, operator: &Operator, gradient: bool) -> Self {
        let (own, moments) = operator.with_coefficients(|coefficients| {
            let plan = coefficients.plan;
            let leaves = plan
                .own_leaves()
                .par_iter()
                .enumerate()
                .map(|(slot, &leaf)| assess_leaf(coefficients, slot, leaf, gradient));
            (leaves.collect::<Vec<_>>(), largest_moments(coefficients))
        });
        let leaves = comm.all_gather(&own).into_iter().map(|[size, slope, peak, tail, source, product]| LeafField {
            size,
            slope,
            peak,
            tail,
            source,
            product,
        });
        Self {
            leaves: leaves.collect(),
            moments: moments.into_iter().map(|sizes| coherent_moments(comm, &operator.plan, sizes)).collect(),
        }
    }

    /// A lower bound on the field's largest magnitude in the domain.
    pub fn size(&self, plan: &Plan, demand: &Demand) -> f64 {
        let inner = plan.tree.leaves.iter().zip(&self.leaves).filter(|(leaf, _)| plan.tree.lattice.is_inner(**leaf));
        inner.map(|(_, field)| if demand.is_gradient() { field.slope } else { field.peak }).fold(0.0, f64::max)
    }

    /// The errors in a field from the truncation of the tables, and from cutting them down for leaves.
    pub fn table_errors(&self, plan: &Plan, demand: &Demand) -> [f64; 2] {
        let lattice = &plan.tree.lattice;
        let levels = plan.levels.far.iter().chain(&plan.levels.near).map(|(&depth, level)| {
            let (size, certificate) = (lattice.size(depth), &level.bundle.certificate);
            let (order, [plain, weighted]) = (certificate.order as f64, self.moments[depth as usize]);
            let slope = if demand.is_gradient() { SLOPE_GROWTH * order * order / size } else { 1.0 };
            // A bound is shared among the field's components.
            let unit = demand.green.response(size) * (CORNER_GROWTH * order).max(1.0) * slope
                / (demand.green.outputs.len() as f64).sqrt();
            let rounding = MASS_ROUNDING * demand.uniform_response(size);
            [(unit * certificate.error_bound + rounding) * plain, unit * level.leaf_bound * weighted]
        });
        [0, 1].map(|kind| norm(levels.clone().map(|errors| errors[kind])))
    }

    /// Each leaf's share of the squared L2 error over the domain, relative to the field's norm.
    pub fn volume_errors(&self, plan: &Plan, size: f64) -> Vec<f64> {
        let lattice = &plan.tree.lattice;
        let volume = |leaf: Key| {
            if lattice.is_inner(leaf) { 0.5f64.powi((lattice.dim() as u32 * leaf.depth) as i32) } else { 0.0 }
        };
        let leaves = plan.tree.leaves.iter().zip(&self.leaves);
        let square = |value: f64| if value == 0.0 { 0.0 } else { (value / size).powi(2) };
        let total: f64 = leaves.clone().map(|(&leaf, field)| volume(leaf) * square(field.size)).sum();
        leaves.map(|(&leaf, field)| volume(leaf) * square(field.tail) / total.max(f64::MIN_POSITIVE)).collect()
    }

    /// The error of a leaf's polynomial at a point in its unit box. Legendre polynomials, and
    /// their slopes more so, grow towards the faces.
    pub fn point_error(&self, plan: &Plan, demand: &Demand, leaf: usize, point: &Point) -> f64 {
        let (order, dim) = (plan.scheme.order as f64, plan.inputs.dim);
        let sines = point[..dim].iter().map(|x| (4.0 * x * (1.0 - x)).max(0.0).sqrt());
        let growth: f64 = sines.clone().map(|sine| (1.13 / sine.sqrt()).min(corner_growth(&plan.outputs))).product();
        let slope = sines.map(|sine| (2.0 * order / sine).min(order * order)).fold(0.0, f64::max);
        let size = plan.tree.lattice.size(plan.tree.leaves[leaf].depth);
        3.0 * self.leaves[leaf].tail * growth * if demand.is_gradient() { slope / size } else { 1.0 }
    }
}

/// Along each axis, the value at a corner of the first modes that a layout leaves out.
fn corner_growth(layout: &Layout) -> f64 {
    (2.0 * layout.order as f64 / layout.dim as f64 + 1.0).sqrt()
}

/// Collective. One depth's largest moments, raised by the number of boxes that have about as much.
fn coherent_moments(comm: &Comm, plan: &Plan, [plain, weighted, total]: [f64; 3]) -> [f64; 2] {
    let (largest, dim) = ([plain, weighted].map(|size| comm.max(size)), plan.inputs.dim);
    let mut boxes = [(total / largest[0].max(f64::MIN_POSITIVE)).powi(2)];
    comm.sum(&mut boxes);
    let images = if plan.tree.lattice.periodic { 3f64.powi(dim as i32) } else { 1.0 };
    let coherence = (images * boxes[0] / 2f64.powi(dim as i32)).powf(2.0 / 3.0).clamp(1.0, MOST_COHERENCE[dim - 2]);
    largest.map(|size| coherence * size)
}

/// For each depth, this rank's two largest moments, and the norm of all that it owns.
fn largest_moments(coefficients: Coefficients) -> Vec<[f64; 3]> {
    let (plan, boxes) = (coefficients.plan, &coefficients.plan.boxes);
    let mut weights = vec![0.0; plan.inputs.stride()];
    plan.inputs.modes.iter().for_each(|mode| weights[mode.slot] = LEAF_DECAY.powi(-(mode.degree() as i32)));
    let sizes = |&key: &Key| {
        let series = coefficients.moments_of(key).1.iter();
        let weighted = series.clone().zip(weights.iter().cycle()).map(|(moment, weight)| moment * weight);
        (key, [norm(series.copied()), if boxes.moments.has(key) { norm(weighted) } else { 0.0 }])
    };
    let mut largest = vec![[0.0f64; 3]; plan.tree.depth() as usize + 1];
    for (key, sizes) in boxes.moments.keys.par_iter().chain(&boxes.parents.keys).map(sizes).collect::<Vec<_>>() {
        let is_own = plan.tree.kind(key) != Kind::Absent && boxes.leaves.contains(&plan.tree.range(key).start);
        let [plain, weighted, total] = &mut largest[key.depth as usize];
        (*plain, *weighted) = (plain.max(sizes[0]), weighted.max(sizes[1]));
        *total = total.hypot(if is_own { sizes[0] } else { 0.0 });
    }
    largest
}

fn assess_leaf(coefficients: Coefficients, slot: usize, leaf: Key, gradient: bool) -> [f64; 6] {
    let Coefficients { plan, moments, totals, .. } = coefficients;
    let (layout, order, sides) = (&plan.outputs, plan.scheme.order, plan.tree.lattice.sides(leaf.depth));
    let (source, field) = (&moments[plan.span(Pool::Moments, slot)], &totals[plan.span(Pool::Totals, slot)]);
    let unit = field.iter().fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
    // The squares by degree, and the size of the largest component, with its parts together.
    let squares = |series: &[f64]| {
        let (mut by_degree, mut by_component) = (vec![0.0; layout.order], vec![0.0; layout.components]);
        for (mode, lane) in
            series.chunks_exact(layout.stride()).flat_map(|lane| layout.modes.iter().map(move |mode| (mode, lane)))
        {
            let square = (lane[mode.slot] / unit).powi(2);
            by_degree[mode.degree()] += square;
            by_component[mode.component] += square;
        }
        (by_degree, unit * by_component.into_iter().fold(0.0, f64::max).sqrt())
    };
    let (by_degree, size) = squares(field);
    let slope_along = |axis: usize| {
        let lanes = field.chunks_exact(layout.stride()).flat_map(|lane| differentiate(layout, order, lane, axis));
        squares(&lanes.collect::<Vec<_>>()).1 / sides[axis]
    };
    let slope = (0..if gradient { layout.dim } else { 0 }).map(slope_along).fold(0.0, f64::max);
    // The last two degrees, continued as a geometric series.
    let mut windows = by_degree[..order].rchunks(2.min(order / 2)).map(|window| window.iter().sum::<f64>());
    let (last, before) = (windows.next().unwrap_or_default(), windows.next().unwrap_or_default());
    let ratio = if last < before { (last / before).clamp(0.01, 0.7) } else { 0.7 };
    let product = if source.len() == field.len() { source.iter().zip(field).map(|(f, u)| f * u).sum() } else { 0.0 };
    let tail = unit * (last * ratio / (1.0 - ratio)).sqrt();
    let corner = field.chunks_exact(layout.stride()).map(|lane| largest_at_corners(layout, lane)).fold(0.0, f64::max);
    [
        size,
        slope,
        size.max(corner - 3.0 * tail * corner_growth(layout).powi(layout.dim as i32)),
        tail,
        source[0],
        product,
    ]
}
