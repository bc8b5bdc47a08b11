//! Sampling on a device that has the whole operator. A leaf's values and moments never leave it: the host
//! gets the sums that judge the leaf, and searches for what the nodes may miss.

use super::held::Held;
use super::leaf_source::{Allowance, MEANS};
use super::sampler::{Sampler, Spectrum};
use crate::Result;
use crate::engine::{Extent, Formula, Gauges, NONE, Sampling, extent};
use crate::fmm::Program;
use crate::machine::Machine;
use crate::source::Expression;
use crate::tree::Lattice;
use rayon::prelude::*;

/// The most leaves whose readings are held at a time.
const LEAVES_AT_ONCE: usize = 1 << 18;

pub struct DeviceSampler<'a> {
    sampler: &'a Sampler<'a>,
    expression: &'a Expression,
    formula: Formula,
}

impl<'a> DeviceSampler<'a> {
    /// None unless the source is a formula that a device can take.
    pub fn new(sampler: &'a Sampler) -> Option<Self> {
        let expression = sampler.source.as_expression()?;
        Some(Self { sampler, expression, formula: expression.formula()? })
    }

    pub fn sampling<'s>(&'s self, cells: &'s [Extent]) -> Sampling<'s> {
        Sampling { formula: &self.formula, nodes: &self.sampler.rule.nodes, analysis: &self.sampler.nodal.map, cells }
    }

    /// For each number of a box's moments, the coefficient that it is.
    pub fn places(&self, Program { inputs, scheme, .. }: &Program) -> Vec<u32> {
        let (map, parts) = (&self.sampler.nodal.map, self.sampler.parts());
        let mut places = vec![NONE; scheme.parts() * inputs.stride()];
        for (part, mode) in (0..parts).flat_map(|part| inputs.modes.iter().map(move |mode| (part, mode))) {
            let index = mode.powers[..map.dim].iter().fold(0, |index, power| index * map.order + power);
            places[part * inputs.stride() + mode.slot] = ((mode.component * parts + part) * map.size() + index) as u32;
        }
        places
    }

    /// The sums of a [`Spectrum`], one list after another, and how many means are among them.
    fn gauges(&self) -> (Gauges, usize) {
        let (map, outputs) = (&self.sampler.nodal.map, self.formula.outputs.len());
        let (mut by_power, mut by_degree) = (vec![Vec::new(); map.order], vec![Vec::new(); map.order + 1]);
        for place in 0..outputs * map.size() {
            let [x, y, z] = map.powers(place % map.size());
            by_power[x.max(y).max(z)].push([(place, 1.0)]);
            by_degree[(x + y + z).min(map.order)].push([(place, 1.0)]);
        }
        let (mut gauges, means) = (Gauges::default(), outputs.min(MEANS));
        (0..means).for_each(|output| gauges.sum([(output * map.size(), 1.0)]));
        by_power.into_iter().chain(by_degree).for_each(|rows| gauges.squares(rows));
        (gauges, means)
    }

    /// Samples those leaves that get an allowance, but for any whose values the host must look into.
    pub fn sample(
        &self,
        machine: &Machine,
        lattice: &Lattice,
        leaves: &mut [Held],
        allowance: &(impl Fn(&Held) -> Option<Allowance> + Sync),
    ) -> Result<()> {
        let ((gauges, means), order) = (self.gauges(), self.sampler.layout.order);
        let judge = |((leaf, allowance), readings): ((&mut Held, Allowance), &[f64])| {
            let (unit, (first, squares)) = (readings[0], readings[1..].split_at(means));
            let means = std::array::from_fn(|at| first.get(at).map_or(0.0, |mean| unit * mean));
            let spectrum = Spectrum { unit, means, by_power: &squares[..order], by_degree: &squares[order..] };
            if let Some(record) =
                self.sampler.judge_from_sums(self.expression, &lattice.cell(leaf.key), allowance, spectrum)
            {
                *leaf = Held { key: leaf.key, record, is_sampled: true, moments: Box::default() };
            }
        };
        for leaves in leaves.chunks_mut(LEAVES_AT_ONCE) {
            let due = leaves.par_iter_mut().filter_map(|leaf| allowance(leaf).map(|own| (leaf, own)));
            let due: Vec<_> = machine.pool.install(|| due.collect());
            let cells: Vec<_> =
                machine.pool.install(|| due.par_iter().map(|(leaf, _)| extent(lattice.cell(leaf.key))).collect());
            if !due.is_empty() {
                let readings = machine.device.gauge_formula(self.sampling(&cells), &gauges)?;
                machine.pool.install(|| due.into_par_iter().zip(readings.par_chunks(gauges.width())).for_each(judge));
            }
        }
        Ok(())
    }
}
