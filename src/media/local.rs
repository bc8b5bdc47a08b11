//! The medium on one leaf. ln ε is sampled at more nodes than the leaf has, so that its slopes lose no digits.

use super::pointwise::{at_nodes, range, values_at};
use super::setup::Setup;
use crate::math::legendre::{self, GaussRule};
use crate::region::Region;
use crate::source::separable::{apply, interpolation};
use crate::source::{Irregularity, Source, magnitude};
use crate::tree::{Key, Lattice};
use crate::{Error, Result};
use faer::{Mat, MatRef};

const MORE_NODES: usize = 4;

/// A leaf in which a coefficient varies by less than this share of the allowed error is uniform.
const NEGLIGIBLE: f64 = 1e-5;

/// ln ε is compared across a face at this share of the leaf's side, and twice that. It is known to `LEAST_JUMP` there.
const STEP: f64 = 1e-4;
const LEAST_JUMP: f64 = 1e-9;

/// What rounding leaves in a coefficient of ln ε.
const ROUNDING: f64 = 4e-15;

/// Interpolated samples of κ² may dip below zero, by this share of the kernel's own scale.
const MOST_UNDERSHOOT: f64 = 0.1;

#[derive(Default)]
pub struct Local {
    /// ∇ln ε as `[axis][node]`, or nothing where ε is constant, and its largest entry.
    pub slopes: Vec<f64>,
    pub steepest: f64,
    /// κ²/ε at the nodes, if there is screening. Where it jumps, these are its projection.
    pub screening: Vec<f64>,
    pub is_rough: bool,
    /// The least and the greatest ε. The least is not positive if the leaf is too coarse to tell.
    pub range: [f64; 2],
    /// What ln ε has beyond the leaf's polynomials, and beyond those that its slopes come from.
    pub lacking: f64,
    pub lacking_for_slopes: f64,
    /// What κ²/ε has beyond the leaf's polynomials, and between the nodes.
    pub screening_lacking: [f64; 2],
    /// The nodes that are next to a free face, and the ranges there of ε and of κ²/ε.
    pub outermost: Vec<usize>,
    pub at_faces: [[f64; 2]; 2],
}

pub fn not_positive(domain: &Region, cell: &Region, least: f64) -> Error {
    Error::Input(format!(
        "medium.permittivity must be positive, but is {least:.3e} near {}",
        domain.describe_centre(cell)
    ))
}

fn not_smooth(what: &str, domain: &Region, cell: &Region) -> Error {
    Error::Input(format!(
        "medium.permittivity {what} near {}, and sharp interfaces need an expression that is constant between its comparisons; \
         write it so, or smooth it over some width, as erf and tanh do",
        domain.describe_centre(cell)
    ))
}

/// Legendre series of the values at one rule's nodes.
struct Series {
    rule: GaussRule,
    analysis: Mat<f64>,
}

impl Series {
    fn new(order: usize) -> Self {
        let (rule, mut analysis, mut values) = (GaussRule::new(order), Mat::zeros(order, order), vec![0.0; order]);
        for (node, (&at, weight)) in rule.nodes.iter().zip(&rule.weights).enumerate() {
            legendre::evaluate(at, &mut values);
            values.iter().enumerate().for_each(|(power, value)| analysis[(power, node)] = weight * value);
        }
        Self { rule, analysis }
    }

    /// The root mean squares of the total degrees from `degree` on, and of the terms with one of the last two powers.
    fn tails(&self, dim: usize, values: &[f64], degree: usize) -> [f64; 2] {
        let (order, mut sums) = (self.rule.order(), [0.0; 2]);
        let terms = along_axes(dim, |_| self.analysis.as_ref(), values);
        for (line, terms) in terms.chunks_exact(order).enumerate() {
            let (x, y) = (line / order, line % order);
            let squares = |first: usize| terms[first.min(order)..].iter().map(|term| term * term).sum::<f64>();
            sums[0] += squares(degree.saturating_sub(x + y));
            sums[1] += squares(if x.max(y) + 2 >= order { 0 } else { order - 2 });
        }
        sums.map(f64::sqrt)
    }
}

fn along_axes<'a>(dim: usize, matrix: impl Fn(usize) -> MatRef<'a, f64>, values: &[f64]) -> Vec<f64> {
    let last = if dim == 3 { matrix(2) } else { MatRef::from_column_major_slice(&[1.0], 1, 1) };
    apply([matrix(0), matrix(1), last], values)
}

pub struct Sampler<'a> {
    setup: &'a Setup,
    lattice: &'a Lattice,
    own: Series,
    finer: Series,
    /// From the finer nodes to values, and to slopes, at the leaf's own.
    to_values: Mat<f64>,
    to_slopes: Mat<f64>,
}

impl<'a> Sampler<'a> {
    pub fn new(setup: &'a Setup, lattice: &'a Lattice, order: usize) -> Self {
        let (own, finer) = (Series::new(order), Series::new(order + MORE_NODES));
        let (to_values, slopes) = (interpolation(&finer.rule, &own.rule.nodes), finer.rule.differentiation());
        let slopes = MatRef::from_row_major_slice(&slopes, order + MORE_NODES, order + MORE_NODES);
        Self { setup, lattice, own, finer, to_slopes: crate::math::dense::product(&to_values, slopes), to_values }
    }

    pub fn sample(&self, key: Key) -> Result<Local> {
        let (source, rule, allowed) =
            (&*self.setup.task.medium.permittivity, &self.finer.rule, self.setup.task.allowed_error());
        let (domain, cell, dim) = (&self.lattice.domain, self.lattice.cell(key), self.lattice.dim());
        let values = at_nodes(source, &cell, rule)?;
        let [least, most] = range(values.iter().copied());
        if least <= 0.0 {
            // The projection of sampled values overshoots on a cell that is too coarse for them.
            return match source.is_projected() && least + source.unseen(&cell, rule, &values, 0.0) > 0.0 {
                true => Ok(Local { range: [least, most], lacking: f64::INFINITY, ..Local::default() }),
                false => Err(not_positive(domain, &cell, least)),
            };
        } else if source.irregularity(&cell) == Irregularity::Cut {
            return Err(not_smooth("has a jump or a kink", domain, &cell));
        }
        self.require_continuous(key, &cell)?;
        let logarithms = Vec::from_iter(values.iter().map(|value| (value / least).ln()));
        let [lacking, last] = self.finer.tails(dim, &logarithms, self.own.rule.order());
        let at_own_nodes = |slope: Option<usize>| {
            along_axes(
                dim,
                |axis| if Some(axis) == slope { &self.to_slopes } else { &self.to_values }.as_ref(),
                &logarithms,
            )
        };
        let mut local = Local {
            range: [least, most],
            lacking: lacking + source.unseen(&cell, rule, &values, allowed * least) / least,
            lacking_for_slopes: (last - ROUNDING).max(0.0),
            outermost: self.outermost(key, self.own.rule.order()),
            at_faces: [range(self.outermost(key, rule.order()).into_iter().map(|node| values[node])), range([])],
            ..Local::default()
        };
        for axis in (0..dim).filter(|_| most / least - 1.0 > NEGLIGIBLE * allowed) {
            local.slopes.extend(at_own_nodes(Some(axis)).into_iter().map(|slope| slope / cell.side(axis)));
        }
        local.steepest = magnitude(&local.slopes);
        if let Some(screening) = &self.setup.task.medium.screening {
            let permittivity = at_own_nodes(None).into_iter().map(|logarithm| least * logarithm.exp());
            self.add_screening(&**screening, &cell, permittivity, &mut local)?;
        }
        Ok(local)
    }

    fn add_screening(
        &self,
        source: &dyn Source,
        cell: &Region,
        permittivity: impl Iterator<Item = f64>,
        local: &mut Local,
    ) -> Result<()> {
        let (rule, least, domain) = (&self.own.rule, local.range[0], &self.lattice.domain);
        let (mut values, scale) = (at_nodes(source, cell, rule)?, self.setup.uniform + domain.size().powi(-2));
        let negligible = self.setup.task.allowed_error() * least * scale;
        let is_cut = source.irregularity(cell) == Irregularity::Cut;
        let unseen = if is_cut { 0.0 } else { source.unseen(cell, rule, &values, negligible) };
        let lowest = range(values.iter().copied())[0] + if source.is_projected() { unseen } else { 0.0 };
        if lowest < -if source.is_projected() { MOST_UNDERSHOOT * least * scale } else { negligible } {
            let place = domain.describe_centre(cell);
            return Err(Error::Input(format!(
                "medium.screening must not be negative, but is {lowest:.3e} near {place}"
            )));
        } else if is_cut {
            source.integrate(cell, rule, 0.1 * negligible, &mut values)?;
        }
        values.iter_mut().zip(permittivity).for_each(|(value, permittivity)| *value /= permittivity);
        local.is_rough = is_cut || source.is_projected();
        let tail = self.own.tails(cell.dim, &values, rule.order())[0];
        local.screening_lacking = if local.is_rough { [tail + unseen / least, 0.0] } else { [tail, unseen / least] };
        local.at_faces[1] = range(local.outermost.iter().map(|&node| values[node]));
        local.screening = values;
        Ok(())
    }

    /// A jump along a leaf's face is in no leaf.
    fn require_continuous(&self, key: Key, cell: &Region) -> Result<()> {
        let (domain, mut points) = (&self.lattice.domain, Vec::new());
        for axis in 0..cell.dim {
            let offset = [0, 1, 2].map(|other| i64::from(other == axis));
            let beyond = self
                .lattice
                .image(key, offset)
                .filter(|(other, mirror)| self.lattice.is_inner(*other) && mirror.axes == 0);
            for (face, steps) in beyond.into_iter().flat_map(|(other, _)| {
                [(cell.upper[axis], [-1.0, -2.0]), (self.lattice.cell(other).lower[axis], [1.0, 2.0])]
            }) {
                let along = |own: usize, steps: f64| match own == axis {
                    true => face + steps * STEP * cell.side(own),
                    false => cell.lower[own] + 0.381_966 * cell.side(own),
                };
                points.extend(steps.map(|steps| [0, 1, 2].map(|own| along(own, steps))));
            }
        }
        let values = values_at(&*self.setup.task.medium.permittivity, domain, &points, STEP * cell.side(0))?;
        // Each side is continued to the face along a straight line. What that leaves of a smooth ε is far below its step.
        let is_jump = |four: &[f64]| {
            let steps = [four[0] / four[1], four[2] / four[3]].map(f64::ln);
            let jump = (four[0] / four[2]).ln() + steps[0] - steps[1];
            jump.abs() > self.setup.task.allowed_error().max(LEAST_JUMP) + steps[0].abs() + steps[1].abs()
        };
        if values.chunks_exact(4).any(is_jump) { Err(not_smooth("jumps", domain, cell)) } else { Ok(()) }
    }

    /// Those of a leaf's nodes of some order that are next to a free face.
    fn outermost(&self, key: Key, order: usize) -> Vec<usize> {
        let (dim, mut faces) = (self.lattice.dim(), self.setup.free_faces());
        let position = |end: usize| self.lattice.position_in(key, &[end as f64; 3]);
        faces.retain(|&(axis, end)| position(end)[axis] == (end as u64 * self.lattice.roots[axis]) as f64);
        let is_next = |node: usize, &(axis, end): &(usize, usize)| {
            node / order.pow((dim - 1 - axis) as u32) % order == end * (order - 1)
        };
        let count = if faces.is_empty() { 0 } else { order.pow(dim as u32) };
        (0..count).filter(|&node| faces.iter().any(|face| is_next(node, face))).collect()
    }
}

impl Local {
    /// Adds ∇ln ε·∇u to `sums`, for a gradient as `[node][axis][re, im]`.
    pub fn add_drift(&self, gradient: &[f64], sums: &mut [f64]) {
        let dim = gradient.len() / sums.len();
        let nodes = self.slopes.len() / dim;
        let Some(parts) = sums.len().checked_div(nodes) else { return };
        for (axis, slopes) in self.slopes.chunks_exact(nodes).enumerate() {
            for part in 0..parts {
                let entries = sums.chunks_exact_mut(parts).zip(gradient.chunks_exact(dim * parts)).zip(slopes);
                entries.for_each(|((sum, gradient), slope)| sum[part] += slope * gradient[axis * parts + part]);
            }
        }
    }
}
