//! The errors of the tables and of the leaves' polynomials, estimated after an application.

use super::Demand;
use super::leaf_field::{FieldGauges, LeafField, corner_growth, norm};
use crate::comm::Comm;
use crate::engine::{Gauges, Pool};
use crate::fmm::Program;
use crate::math::layout::Layout;
use crate::math::real::Precision;
use crate::operator::Operator;
use crate::region::Point;
use crate::tables::LEAF_DECAY;
use crate::tree::{Key, Lattice};
use rayon::prelude::*;

pub struct FieldEstimate {
    /// For each own leaf. The rest is the same on every rank.
    pub leaves: Vec<LeafField>,
    pub has_source: bool,
    pub is_finite: bool,
    /// Of the field and of its gradient: a lower bound on the largest magnitude in the domain, and the root mean square.
    sizes: [f64; 2],
    norms: [f64; 2],
    /// For each depth, the norm of a box's largest moments; and of a leaf's, over `LEAF_DECAY` to the
    /// power of each degree. Both are raised for a wide source.
    pub moments: Vec<[f64; 2]>,
    /// The largest size of f in a leaf on an edge of the box.
    edge_source: f64,
}

/// What a table leaves out is largest at a box's corners: in u by this much for each degree of its
/// order, and in the gradient by this much more, per order squared and box size.
const CORNER_GROWTH: f64 = 1.0 / 12.0;
const SLOPE_GROWTH: f64 = 0.15;

/// Those hold for a source in one family of boxes. The errors from a wider one add up at a vertex,
/// to at most this much more in 2D and in 3D.
const MOST_COHERENCE: [f64; 2] = [1.5, 4.0];

/// A table reaches so many boxes along each axis.
const REACH: u64 = 3;

/// What rounding adds to the integral of f over a box, as a share of its parts.
const MASS_ROUNDING: f64 = 4e-15;

/// What single precision adds to a table's bound.
const SINGLE_ROUNDING: f64 = 3e-7;

/// Boxes are summed so many at a time, which gives the same bits on any threads.
const BOXES_AT_ONCE: usize = 64;

impl FieldEstimate {
    /// Collective.
    pub fn new(operator: &Operator, gradient: bool) -> Self {
        let (comm, program) = (&operator.machine().comm, &operator.program);
        let [sources, parents] = [Pool::Moments, Pool::ParentMoments].map(|pool| BoxSource::all(operator, pool));
        let (field, products) =
            (FieldGauges::new(&program.outputs, program.scheme.parts(), gradient), operator.products());
        let leaves = operator.gauge((Pool::Totals, products.len()), &field.gauges, |slot, readings| LeafField {
            source: sources[slot].mean,
            source_size: sources[slot].size,
            product: products[slot],
            ..field.record(readings, program.sides_of(slot))
        });
        let moments = operator.machine().pool.install(|| largest_moments(program, [&sources, &parents]));
        let (threads, lattice) = (&operator.machine().pool, &program.tree.lattice);
        let own = || program.own_leaves().par_iter().copied().zip(&leaves);
        let greatest = |of: &(dyn Fn(Key, &LeafField) -> f64 + Sync)| {
            comm.max(threads.install(|| own().map(|(key, field)| of(key, field)).reduce(|| 0.0, f64::max)))
        };
        let size =
            |of: fn(&LeafField) -> f64| greatest(&|key, field| if lattice.is_inner(key) { of(field) } else { 0.0 });
        let whole_norm = |is_gradient| {
            let term =
                |(key, field): (Key, &LeafField)| lattice.share(key).sqrt() * field.size_and_tail(is_gradient)[0];
            let terms: Vec<f64> = threads.install(|| own().map(term).collect());
            norm(comm.all_gather(&[norm(terms.iter().copied())]).into_iter())
        };
        Self {
            has_source: greatest(&|_, field| field.source_size) > 0.0,
            is_finite: greatest(&|_, field| f64::from(!(field.size + field.slope).is_finite())) == 0.0,
            sizes: [size(|field| field.peak), size(|field| field.slope)],
            norms: [whole_norm(false), if gradient { whole_norm(true) } else { 0.0 }],
            edge_source: greatest(&|key, field| if is_on_edge(lattice, key) { field.source_size } else { 0.0 }),
            moments: moments.into_iter().map(|sizes| coherent_moments(comm, program, sizes)).collect(),
            leaves,
        }
    }

    /// A lower bound on the field's largest magnitude in the domain.
    pub fn size(&self, demand: &Demand) -> f64 {
        self.sizes[usize::from(demand.is_gradient())]
    }

    /// The errors in a field from the truncation of the tables, from cutting them down for leaves, and from single precision.
    pub fn table_errors(&self, program: &Program, demand: &Demand) -> [f64; 3] {
        let lattice = &program.tree.lattice;
        let single = if program.scheme.precision == Precision::Single { SINGLE_ROUNDING } else { 0.0 };
        let tables = [&program.levels.far, &program.levels.near, &program.levels.smooth];
        let levels = tables.into_iter().flatten().map(|(&depth, level)| {
            let (size, quality) = (lattice.size(depth), &level.bundle.quality);
            let (order, [plain, weighted]) = (quality.order as f64, self.moments[depth as usize]);
            let slope = if demand.is_gradient() { SLOPE_GROWTH * order * order / size } else { 1.0 };
            // A bound is shared among the field's components.
            let unit = demand.green.response(size) * (CORNER_GROWTH * order).max(1.0) * slope
                / (demand.green.outputs.len() as f64).sqrt();
            let uniform = demand.uniform_response(size);
            let bound = unit * quality.error_bound + MASS_ROUNDING * uniform;
            [bound * plain, unit * level.leaf_bound * weighted, single * (unit + uniform) * plain]
        });
        [0, 1, 2].map(|kind| norm(levels.clone().map(|errors| errors[kind])))
    }

    /// The root mean square of a field over the domain.
    pub fn norm(&self, demand: &Demand) -> f64 {
        self.norms[usize::from(demand.is_gradient())]
    }

    /// Each own leaf's share of a field's squared L2 error over the domain, relative to the field's norm.
    pub fn volume_errors(&self, program: &Program, demand: &Demand) -> Vec<f64> {
        let (whole, leaves) = (self.norm(demand), program.own_leaves().iter().zip(&self.leaves));
        let relative = |tail: f64| if tail == 0.0 { 0.0 } else { tail / whole.max(f64::MIN_POSITIVE) };
        let term = |(&leaf, field): (&Key, &LeafField)| {
            program.tree.lattice.share(leaf) * relative(field.size_and_tail(demand.is_gradient())[1]).powi(2)
        };
        leaves.map(term).collect()
    }

    /// The error of an own leaf's polynomial at a point in its unit box. Legendre polynomials, and
    /// their slopes more so, grow towards the faces.
    pub fn point_error(&self, program: &Program, demand: &Demand, leaf: usize, point: &Point) -> f64 {
        let (order, dim) = (program.scheme.order as f64, program.inputs.dim);
        let sines = point[..dim].iter().map(|x| (4.0 * x * (1.0 - x)).max(0.0).sqrt());
        let growth: f64 = sines.clone().map(|sine| (1.13 / sine.sqrt()).min(corner_growth(&program.outputs))).product();
        let slope = sines.map(|sine| (2.0 * order / sine).min(order * order)).fold(0.0, f64::max);
        let size = program.tree.lattice.size(program.own_leaves()[leaf].depth);
        3.0 * self.leaves[leaf].tail * growth * if demand.is_gradient() { slope / size } else { 1.0 }
    }

    /// Where the box cuts f off along an edge, u is singular, and a smoother part of u can hide that in the
    /// coefficients. A polynomial misses what the jump causes within size/order² of the edge.
    pub fn edge_error(&self, program: &Program, demand: &Demand, leaf: usize, point: &Point) -> f64 {
        let (lattice, key, resolution) =
            (&program.tree.lattice, program.own_leaves()[leaf], (program.scheme.order as f64).powi(-2));
        let distance = edge_distance(lattice, key, point);
        if distance > 0.5 {
            return 0.0;
        }
        let jump = if lattice.is_inner(key) { self.leaves[leaf].source_size } else { self.edge_source };
        jump * demand.response(resolution * lattice.size(key.depth)) * (resolution / distance).min(1.0)
    }
}

pub fn is_on_edge(lattice: &Lattice, leaf: Key) -> bool {
    edge_distance(lattice, leaf, &[0.5; 3]) < 1.0
}

/// How far a point of a leaf's unit box is from the line of an edge between faces that are not periodic, or from a corner in 2D, in the leaf's sides.
fn edge_distance(lattice: &Lattice, leaf: Key, point: &Point) -> f64 {
    let position = lattice.position_in(leaf, point);
    let from_faces = |axis: usize| match axis < lattice.dim() && !lattice.boundary.0[axis].is_periodic() {
        true => position[axis].abs().min((position[axis] - lattice.roots[axis] as f64).abs()),
        false => f64::INFINITY,
    };
    let [x, y, z] = [0, 1, 2].map(from_faces);
    x.max(y).min(y.max(z)).min(z.max(x)) * (1u64 << lattice.level(leaf)) as f64
}

/// Collective. One depth's largest moments, raised by the number of boxes that have about as much.
fn coherent_moments(comm: &Comm, program: &Program, [plain, weighted, total]: [f64; 3]) -> [f64; 2] {
    let (largest, dim) = ([plain, weighted].map(|size| comm.max(size)), program.inputs.dim);
    let mut boxes = [(total / largest[0].max(f64::MIN_POSITIVE)).powi(2)];
    comm.sum(&mut boxes);
    let coherence = (boxes[0] / 2f64.powi(dim as i32)).powf(2.0 / 3.0).clamp(1.0, MOST_COHERENCE[dim - 2]);
    largest.map(|size| coherence * size)
}

/// How many times a box counts among those of its depth that reach one vertex, with its images.
fn copies(lattice: &Lattice, key: Key) -> f64 {
    let along = |axis: usize| {
        let (ends, span) = (lattice.boundary.0[axis], lattice.span(key.depth, axis));
        let gaps = [key.at[axis].saturating_sub(span.start), (span.end - 1).saturating_sub(key.at[axis])];
        match ends.is_periodic() {
            true => (2.0 * REACH as f64 / (span.end - span.start) as f64).clamp(1.0, 3.0),
            false => 1.0 + (0..2).filter(|&end| ends.wall(end).is_some() && gaps[end] < REACH).count() as f64,
        }
    };
    (0..lattice.dim()).map(along).product()
}

/// The mean of f over a box, the norm of its moments, and for a leaf that over `LEAF_DECAY` to the power of each degree.
struct BoxSource {
    mean: f64,
    size: f64,
    weighted: f64,
}

impl BoxSource {
    /// For each box in one of the two pools of moments.
    fn all(operator: &Operator, pool: Pool) -> Vec<Self> {
        let (program, is_leaf, mut gauges) = (&operator.program, pool == Pool::Moments, Gauges::default());
        let (layout, slots): (&Layout, _) = if is_leaf {
            (&program.inputs, &program.boxes.moments)
        } else {
            (&program.parent_inputs, &program.boxes.parents)
        };
        let weighted = |decay: f64| {
            let starts = (0..program.scheme.parts()).map(|lane| lane * layout.stride());
            starts.flat_map(move |start| {
                layout.modes.iter().map(move |mode| [(start + mode.slot, decay.powi(-(mode.degree() as i32)))])
            })
        };
        gauges.sum([(0, 1.0)]);
        gauges.squares(weighted(1.0));
        gauges.squares(weighted(LEAF_DECAY).filter(|_| is_leaf));
        operator.gauge((pool, slots.len()), &gauges, |_, readings| {
            let [size, weighted] = [2, 3].map(|at| readings[0] * readings[at].sqrt());
            Self { mean: readings[0] * readings[1], size, weighted }
        })
    }
}

/// For each depth, this rank's two largest moments, and the norm of all that it owns and of their images.
fn largest_moments(program: &Program, [leaves, parents]: [&[BoxSource]; 2]) -> Vec<[f64; 3]> {
    let boxes = &program.boxes;
    let sizes = |key: Key, source: &BoxSource| {
        let is_own = program.tree.find(key).is_some_and(|leaves| boxes.leaves.contains(&leaves.start));
        let weight = if is_own { copies(&program.tree.lattice, key).sqrt() } else { 0.0 };
        (key.depth as usize, [source.size, source.weighted, weight * source.size])
    };
    let by_depth = |all: &mut dyn Iterator<Item = (usize, [f64; 3])>| {
        let mut largest = vec![[0.0f64; 3]; program.tree.depth() as usize + 1];
        for (depth, sizes) in all {
            let [plain, weighted, total] = largest[depth];
            largest[depth] = [plain.max(sizes[0]), weighted.max(sizes[1]), total.hypot(sizes[2])];
        }
        largest
    };
    let [leaves, parents] = [(&boxes.moments, leaves), (&boxes.parents, parents)]
        .map(|(slots, sources)| slots.keys.par_chunks(BOXES_AT_ONCE).zip(sources.par_chunks(BOXES_AT_ONCE)));
    let of_chunk = |(keys, sources): (&[Key], &[BoxSource])| {
        by_depth(&mut keys.iter().zip(sources).map(|(&key, source)| sizes(key, source)))
    };
    let parts: Vec<_> = leaves.chain(parents).map(of_chunk).collect();
    by_depth(&mut parts.into_iter().flat_map(|part| part.into_iter().enumerate()))
}
