//! Values on a tree stand for a density that volx cannot sample again. They are judged as its own
//! samples are, by what their leaves' Legendre coefficients say of the degrees beyond the nodes.

use super::{Leaves, Report, Solver};
use crate::Result;
use crate::estimate::{Allowance, Demand, LeafSource, SOURCE_SHARE, Sampler, Sensitivity};
use crate::math::layout::Layout;
use crate::math::legendre::GaussRule;
use crate::region::Region;
use crate::source::rounding::Rounding;
use crate::source::{Piecewise, Source};
use crate::tree::{Key, Lattice, Partition};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// The verdict on a source's own tree.
pub struct Tabulation {
    /// For each of its leaves.
    records: Vec<LeafSource>,
    /// The estimated error that it causes in the fields.
    error: f64,
    warnings: Vec<String>,
    /// The boxes that have children in the tree that should be filled next.
    parents: Vec<Key>,
}

impl Tabulation {
    pub fn record(&self, report: &mut Report) {
        report.estimated_error = report.estimated_error.max(self.error);
        report.method["estimated-errors"]["data"] = self.error.into();
        report.warnings.extend(self.warnings.iter().cloned());
    }
}

/// The values as samples, which were taken where the nodes' coordinates were rounded to.
struct Samples<'a>(&'a Piecewise, Rounding);

impl Source for Samples<'_> {
    fn components(&self) -> usize {
        self.0.components()
    }

    fn is_complex(&self) -> bool {
        self.0.is_complex()
    }

    fn sample(&self, cell: &Region, rule: &GaussRule, values: &mut [f64]) -> Result<()> {
        self.0.sample(cell, rule, values)
    }

    fn noise(&self, cell: &Region, rule: &GaussRule) -> f64 {
        self.1.at_nodes(self, cell, rule)
    }
}

impl Tabulation {
    /// Weighs a source's values on a tree against the fields that were found. An `earlier` verdict saves sampling them.
    pub fn judge(
        solver: &Solver,
        lattice: &Lattice,
        values: &Piecewise,
        demands: &[Demand],
        earlier: Option<Self>,
    ) -> Result<Self> {
        let (leaves, order) = values.fixed_leaves().expect("values on a tree have leaves");
        let records = earlier.map_or_else(|| sample(solver, values, leaves, order), |earlier| Ok(earlier.records))?;
        let (domain, tolerance, deepest) = (&lattice.domain, solver.settings.tolerance, solver.deepest(lattice));
        let excesses = excesses(domain, demands, leaves, order, &records);
        let (worst, &excess) = excesses.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).expect("it has leaves");
        let mut parents = Vec::new();
        for (leaf, &own) in leaves.iter().zip(&excesses) {
            let Some(key) = lattice.key_of(leaf) else { continue };
            let depth = (key.depth + u32::from(excess > 1.0 && own > SOURCE_SHARE)).min(deepest);
            parents.extend((depth > lattice.root_depth).then(|| key.ancestor(depth - 1)));
        }
        // A root mean square over the box, as a share of the values'.
        let share = |part: fn(&LeafSource) -> f64| {
            let norm = |part: fn(&LeafSource) -> f64| {
                let weight = |leaf: &Region| (leaf.volume() / domain.volume()).sqrt();
                leaves.iter().zip(&records).map(|(leaf, record)| weight(leaf) * part(record)).fold(0.0, f64::hypot)
            };
            norm(part) / norm(|record| record.size).max(f64::MIN_POSITIVE)
        };
        let (error, noise, mut warnings) = (excess * tolerance, share(|record| record.noise), Vec::new());
        if excess > 1.0 {
            let is_stuck = lattice.key_of(&leaves[worst]).is_none_or(|key| key.depth >= deepest);
            warnings.push(format!(
                "the data's resolution, not the tolerance, limits the answer: between its nodes the source is uncertain \
                 by about {:.0e} of its size, and the fields by {error:.0e}. The worst is leaf {worst}, near {}. \
                 {}`volx nodes` on this case, with `--output` a new file, writes a finer tree to fill",
                share(|record| record.beyond),
                domain.describe_centre(&leaves[worst]),
                if is_stuck { "With a higher solver.max-level, " } else { "" }
            ));
        }
        if noise > tolerance {
            warnings.push(format!(
                "the resolution of the nodes' coordinates, this far from the origin, limits the answer: values that were \
                 computed from them are uncertain by about {noise:.0e} of their size; move the box to the origin"
            ));
        }
        Ok(Self { records, error: error.max(noise), warnings, parents })
    }

    /// Collective. The source's own tree, with the leaves split that do not resolve its values.
    pub fn finer_tree(&self, solver: &Solver, lattice: &Lattice) -> Leaves {
        Leaves::Inner(solver.tree_with(lattice, solver.settings.min_level, &self.parents).into())
    }
}

fn sample(solver: &Solver, values: &Piecewise, leaves: &[Region], order: usize) -> Result<Vec<LeafSource>> {
    let (machine, domain) = (&solver.machine, &solver.problem.domain);
    let own = Partition::evenly(leaves.len(), &solver.builder.weights).range(machine.comm.rank());
    let samples = Samples(values, Rounding::of(domain));
    let sampler = Sampler::new(&samples, Layout::new(domain.dim, order, &vec![0; values.components()]));
    let judge = |scratch: &mut _, leaf| {
        sampler.judge(leaf, Allowance { alone: f64::MAX, ..Allowance::default() }, scratch).map(|(record, _)| record)
    };
    let found: Vec<Result<_>> =
        machine.pool.install(|| leaves[own].par_iter().map_init(|| sampler.scratch(), judge).collect());
    let found: Vec<LeafSource> = machine.comm.agree(found.into_iter().collect())?;
    Ok(machine.comm.all_gather(&found))
}

/// Each leaf's error as an excess. What the total degree drops does not count, since splits bring that back.
fn excesses(domain: &Region, demands: &[Demand], leaves: &[Region], order: usize, records: &[LeafSource]) -> Vec<f64> {
    let mut by_size = FxHashMap::default();
    let excess = |(leaf, record): (&Region, &LeafSource)| {
        let sensitivities = by_size.entry(leaf.size().to_bits()).or_insert_with(|| {
            Vec::from_iter(
                demands.iter().map(|demand| Sensitivity::new(demand, leaf.size(), order, domain.size(), false)),
            )
        });
        let (record, pairs) = (record.with_tail(record.beyond), demands.iter().zip(sensitivities));
        pairs.map(|(demand, sensitivity)| demand.excess(sensitivity.error(&record))).fold(0.0, f64::max)
    };
    leaves.iter().zip(records).map(excess).collect()
}
