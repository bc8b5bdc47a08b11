//! How well a leaf's polynomial stands for the source, judged from its Legendre coefficients.

use super::demand::Demand;
use crate::Result;
use crate::math::legendre::GaussRule;
use crate::math::tensor::{AxisMap, Triangular, Workspace};
use crate::region::Region;
use crate::source::Source;
use crate::tables::LEAF_DECAY;

/// The most real numbers in a value of f whose mean matters: a complex vector.
pub const MEANS: usize = 6;

/// One leaf's record. All sizes are those of f.
#[derive(Clone, Copy, Debug, Default)]
pub struct Survey {
    /// The root mean square.
    pub size: f64,
    /// The same, with each coefficient divided by `LEAF_DECAY` to the power of its degree.
    pub rough: f64,
    /// The same, of what the total degree leaves out.
    pub tail: f64,
    /// The error in the low moments, from degrees that the nodes cannot tell from them.
    pub alias: f64,
    /// What may hide between the nodes, if it is more than `negligible`.
    pub unseen: f64,
    pub negligible: f64,
    pub means: [f64; MEANS],
}

pub type Words = [f64; 6 + MEANS];

impl Survey {
    pub fn to_words(self) -> Words {
        let head = [self.size, self.rough, self.tail, self.alias, self.unseen, self.negligible];
        std::array::from_fn(|index| if index < 6 { head[index] } else { self.means[index - 6] })
    }

    pub fn from_words([size, rough, tail, alias, unseen, negligible, means @ ..]: Words) -> Self {
        Self { size, rough, tail, alias, unseen, negligible, means }
    }
}

/// The error that a leaf's flaws cause in one field, per unit of each.
#[derive(Clone, Copy)]
pub struct Sensitivity {
    tail: f64,
    alias: f64,
    pub unseen: f64,
}

impl Sensitivity {
    /// A residual that is orthogonal to the leaf's polynomials acts only over the node spacing.
    /// It peaks in the corners, which counts where the kernel hardly smooths it.
    /// Wrong moments act far away, and add up along the surface of a jump in f.
    pub fn new(demand: &Demand, size: f64, order: usize, domain_size: f64, projected: bool) -> Self {
        let (order, dim) = (order as f64, demand.green.dim as f64);
        let (local, whole) = (demand.response_below(size / order), demand.response_below(size));
        let corner = (2.0 * order / dim + 1.0).powf(dim / 2.0) * demand.response_below(size / (order * order));
        // Where it does not smooth at all, the leaves' mismatch grows as a logarithm towards their edges.
        let is_scale_free = demand.green.smoothing() <= i32::from(demand.is_gradient());
        let tail = (2.0 * local).max(corner * if is_scale_free { 3.0 } else { 0.7 });
        let coherent = if demand.is_gradient() { 4.0 * whole } else { (whole * demand.response(domain_size)).sqrt() };
        let uniform = demand.uniform_response(size);
        match projected {
            true => Self { tail, alias: 0.0, unseen: local / 2.0 },
            false => Self { tail, alias: coherent / 4.0 + uniform, unseen: whole / 2.0 + uniform },
        }
    }

    pub fn error(&self, survey: &Survey) -> f64 {
        self.tail * survey.tail + self.alias * survey.alias + self.unseen * survey.unseen
    }
}

pub struct Surveyor<'a> {
    source: &'a dyn Source,
    rule: GaussRule,
    map: AxisMap,
    /// For each tensor coefficient: its place in a padded array, its highest power, and its total
    /// degree, or the order if it is dropped.
    coefficients: Vec<(usize, usize, usize)>,
}

impl<'a> Surveyor<'a> {
    pub fn new(source: &'a dyn Source, dim: usize, order: usize) -> Self {
        let map = AxisMap::analysis(dim, order);
        let describe = |index: usize| {
            let [x, y, z] = map.powers(index);
            (index / order * map.width + index % order, x.max(y).max(z), order.min(x + y + z))
        };
        Self { source, rule: GaussRule::new(order), coefficients: (0..map.size()).map(describe).collect(), map }
    }

    pub fn scratch(&self) -> (Vec<f64>, Workspace) {
        let numbers = self.source.components() * if self.source.is_complex() { 2 } else { 1 };
        (vec![0.0; numbers * self.map.size()], self.map.workspace())
    }

    pub fn survey(
        &self,
        cell: &Region,
        negligible: f64,
        (values, workspace): &mut (Vec<f64>, Workspace),
    ) -> Result<Survey> {
        self.source.sample(cell, &self.rule, values)?;
        let order = self.map.order;
        // Squares are taken relative to the largest value, so that none overflows or vanishes.
        let unit = values.iter().fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
        let (mut by_power, mut by_degree, mut means, inverse) =
            (vec![0.0; order], vec![0.0; order + 1], [0.0; MEANS], unit.recip());
        for (index, values) in values.chunks_exact(self.map.size()).enumerate() {
            let series = self.map.apply(values, Triangular::Neither, workspace);
            means.get_mut(index).into_iter().for_each(|mean| *mean = series[0]);
            for &(place, power, degree) in &self.coefficients {
                let square = (series[place] * inverse).powi(2);
                by_power[power] += square;
                by_degree[degree] += square;
            }
        }
        // The squares of the last `width` powers, and their ratio to those before.
        let decay = |width: usize| {
            let mut windows = by_power.rchunks(width).map(|window| window.iter().sum::<f64>());
            let (last, before) = (windows.next().unwrap_or_default(), windows.next().unwrap_or_default());
            (last, if last < before { last / before } else { 1.0 })
        };
        let (last, ratio) = decay(2.min(order / 2));
        let window = (order / 3).clamp(1, 4);
        let alias = (last * decay(window).1.powf(order as f64 / window as f64) - ROUNDING.powi(2)).max(0.0);
        Ok(Survey {
            size: unit * by_power.iter().sum::<f64>().sqrt(),
            rough: unit * by_degree[..order].iter().rfold(0.0, |sum, square| sum / LEAF_DECAY.powi(2) + square).sqrt(),
            tail: unit * (by_degree[order] + last * ratio - ROUNDING.powi(2)).max(0.0).sqrt(),
            alias: unit * alias.sqrt(),
            unseen: self.source.unseen(cell, &self.rule, values, negligible),
            negligible,
            means,
        })
    }
}

/// Coefficients below this share of the largest value are noise, which does not add up.
const ROUNDING: f64 = 4e-15;
