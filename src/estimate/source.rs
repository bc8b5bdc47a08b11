//! How well a tree's leaves resolve the source. The ranks share the sampling, and each keeps its own leaves' records.

use super::focus::reaching;
use super::held::{Held, deliver};
use super::leaf_source::{Allowance, LeafSource, MEANS, Sensitivity};
use super::on_device::DeviceSampler;
use super::sampling::{rounds, sample, unsampled};
use super::{Demand, Focus, Sampler};
use crate::Result;
use crate::comm::Comm;
use crate::engine::{Projection, extent};
use crate::fmm::Scheme;
use crate::machine::Machine;
use crate::operator::{NodeMap, Operator};
use crate::source::{Irregularity, Source};
use crate::tree::{Key, Kind, Tree, sums_over_ancestors};
use rayon::ThreadPool;
use rayon::prelude::*;
use std::sync::Arc;

/// A leaf is split when its estimated error passes this share of the tolerance.
pub const SOURCE_SHARE: f64 = 0.3;

/// A search for hidden features goes this much further than it must, so that it need not be
/// repeated whenever the field turns out a little smaller.
const SEARCH_MARGIN: f64 = 16.0;

/// Moments below this share of the largest count as zero. A Gaussian's tail would otherwise reach
/// subnormal numbers, on which many processors are several times slower.
const NEGLIGIBLE: f64 = 1e-100;

/// The share of the energy's error that a leaf with a singularity may have.
const SINGULAR_SHARE: f64 = 0.1;

/// Along a jump the energy converges slowly, and is not refined for past this.
const CUT_ENERGY: f64 = 1e-5;

#[derive(Default)]
pub struct SourceEstimate {
    /// The rank's own, in a tree of so many.
    leaves: Vec<Held>,
    tree_leaves: usize,
    /// Whether any rank has a leaf with a singularity, and with a jump.
    irregularities: [bool; 2],
    /// Whether a smooth source, like a rough one, need be resolved near the targets alone.
    is_relaxed: bool,
    /// The rank's, once it has leaves.
    threads: Option<Arc<ThreadPool>>,
}

impl SourceEstimate {
    /// Collective. For a source that each rank knows on its own leaves alone, with nothing left to search for.
    pub fn on_leaves(machine: &Machine, tree: &Tree, scheme: &Scheme, source: &dyn Source) -> Result<Self> {
        let (mut leaves, sampler) = (unsampled(machine, tree), Sampler::for_scheme(source, scheme));
        sample(machine, tree, &sampler, &mut leaves, |leaf| (!leaf.is_sampled).then(Allowance::default))?;
        let threads = Some(machine.pool.clone());
        let mut estimate = Self { leaves, tree_leaves: tree.leaf_count(), threads, ..Self::default() };
        estimate.find_irregularities(&machine.comm);
        Ok(estimate)
    }

    /// Collective. Samples the new leaves, and those whose search for hidden features was too lenient.
    pub fn update(
        &mut self,
        machine: &Machine,
        tree: &Tree,
        scheme: &Scheme,
        source: &dyn Source,
        demands: &[Demand],
    ) -> Result<()> {
        let negligible_at = |sensitivities: &Vec<Sensitivity>| {
            let least = |per_unit: fn(&Sensitivity) -> f64| {
                let limits =
                    demands.iter().zip(sensitivities).map(|(demand, own)| SOURCE_SHARE / demand.excess(per_unit(own)));
                limits.fold(f64::MAX, f64::min)
            };
            [least(|own| own.unseen), least(|own| own.alias)]
        };
        let negligible = Vec::from_iter(sensitivities(tree, scheme.order, source, demands).iter().map(negligible_at));
        let (comm, owner) = (&machine.comm, |_, key| tree.partition().owner(tree.leaf_over(key)));
        self.threads = Some(machine.pool.clone());
        if std::mem::replace(&mut self.tree_leaves, tree.leaf_count()) != tree.leaf_count() {
            let mut known = deliver(comm, std::mem::take(&mut self.leaves), owner);
            known.retain(|leaf| tree.kind(leaf.key) == Kind::Leaf);
            self.leaves = unsampled(machine, tree);
            self.replace(known);
        }
        let (sampler, integrates_smooth) = (Sampler::for_scheme(source, scheme), self.is_relaxed);
        let allowance_if_due = |Held { key, record, is_sampled, .. }: &Held| {
            let negligible = negligible[key.depth as usize];
            let [alone, coherent] = negligible.map(|size| size / SEARCH_MARGIN);
            let is_due = tree.lattice.is_inner(*key) && (!is_sampled || record.negligible > negligible[0]);
            is_due.then_some(Allowance { alone, coherent, integrates_smooth })
        };
        if comm.size() == 1 {
            sample(machine, tree, &sampler, &mut self.leaves, allowance_if_due)?;
        } else {
            let due =
                Vec::from_iter(self.leaves.iter().filter(|leaf| allowance_if_due(leaf).is_some()).map(|leaf| leaf.key));
            for (ranks, leaves) in rounds(machine, &due) {
                let mut leaves = deliver(comm, leaves, |place, _| ranks[place]);
                sample(machine, tree, &sampler, &mut leaves, allowance_if_due)?;
                self.replace(deliver(comm, leaves, owner));
            }
        }
        self.find_irregularities(comm);
        Ok(())
    }

    fn on_threads<R: Send>(&self, work: impl FnOnce(&[Held]) -> R + Send) -> Option<R> {
        self.threads.as_ref().map(|threads| threads.install(|| work(&self.leaves)))
    }

    /// Something of each own leaf.
    fn each<T: Send>(&self, of: impl Fn(Key, &LeafSource) -> T + Sync) -> Vec<T> {
        self.on_threads(|leaves| leaves.par_iter().map(|leaf| of(leaf.key, &leaf.record)).collect()).unwrap_or_default()
    }

    /// The greatest of that, or else zero.
    pub fn greatest(&self, of: impl Fn(Key, &LeafSource) -> f64 + Sync) -> f64 {
        let greatest =
            |leaves: &[Held]| leaves.par_iter().map(|leaf| of(leaf.key, &leaf.record)).reduce(|| 0.0, f64::max);
        self.on_threads(greatest).unwrap_or_default()
    }

    /// Takes in newer records of some own leaves, in Morton order.
    fn replace(&mut self, newer: Vec<Held>) {
        let first = newer.first().map_or(0, |new| self.leaves.partition_point(|leaf| leaf.key < new.key));
        let mut places = self.leaves[first..].iter_mut();
        for new in newer {
            let place = places.find(|leaf| leaf.key == new.key).expect("the leaf is this rank's");
            *place = new;
        }
    }

    fn find_irregularities(&mut self, comm: &Comm) {
        let has = |kind| comm.any(self.greatest(|_, leaf| f64::from(leaf.irregularity() == kind)) > 0.0);
        self.irregularities = [Irregularity::Singular, Irregularity::Cut].map(has);
    }

    /// From now on a smooth source need be resolved near the targets alone.
    pub fn relax(&mut self) {
        if !self.is_relaxed {
            *self = Self { is_relaxed: true, ..Self::default() };
        }
    }

    /// Whether any leaf may be too coarse for a target that is not known yet.
    pub fn is_focused(&self) -> bool {
        self.is_relaxed || self.irregularities.contains(&true)
    }

    pub fn has_singularity(&self) -> bool {
        self.irregularities[0]
    }

    pub fn has_jump(&self) -> bool {
        self.irregularities[1]
    }

    /// The rank's own leaves, with their records.
    pub fn records(&self) -> impl Iterator<Item = (Key, &LeafSource)> {
        self.leaves.iter().map(|leaf| (leaf.key, &leaf.record))
    }

    pub fn of(&self, slot: usize) -> &LeafSource {
        &self.leaves[slot].record
    }

    /// Collective. The size below which a moment counts as zero, and one that none is above.
    fn moment_sizes(&self, comm: &Comm) -> [f64; 2] {
        let largest = comm.max(self.greatest(|_, leaf| leaf.size));
        [NEGLIGIBLE * largest, largest]
    }

    /// Collective. Applies an operator on the same tree to the source.
    pub fn apply(&self, operator: &mut Operator, source: &dyn Source) -> Result<()> {
        let (tree, sampler) = (operator.program.tree.clone(), Sampler::for_scheme(source, &operator.program.scheme));
        let (sizes, inner) = (self.moment_sizes(&operator.machine().comm), operator.inner.clone());
        let device = operator.executor.keeps_leaves().then(|| DeviceSampler::new(&sampler)).flatten();
        let is_devices = |leaf: &Held| device.is_some() && leaf.record.is_from_device();
        let on_device = |leaves: &[Held]| {
            let slots: Vec<u32> =
                (0..leaves.len() as u32).into_par_iter().filter(|&slot| is_devices(&leaves[slot as usize])).collect();
            (slots.par_iter().map(|&slot| extent(tree.lattice.cell(leaves[slot as usize].key))).collect(), slots)
        };
        let (cells, slots): (Vec<_>, Vec<_>) = self.on_threads(on_device).unwrap_or_default();
        let places = device.as_ref().map(|device| device.places(&operator.program)).unwrap_or_default();
        let projection = device.as_ref().filter(|_| !slots.is_empty());
        let projection = projection.map(|device| Projection {
            sampling: device.sampling(&cells),
            slots: &slots,
            places: &places,
            sizes,
        });
        operator.apply_to_source(
            projection.as_ref(),
            |_| None,
            |_, again, leaf, series| match &self.leaves[inner[leaf]] {
                leaf if is_devices(leaf) => Ok(()),
                leaf => {
                    series.fill(0.0);
                    leaf.add_moments((&sampler, again), &tree.lattice, sizes[0], series)
                }
            },
        )
    }

    /// The same, for its sum with the moments that `fill` sets, as in [`Operator::apply_to_series`].
    pub fn apply_with<S>(
        &self,
        operator: &mut Operator,
        source: &dyn Source,
        scratch: impl Fn(&NodeMap) -> S + Sync + Send,
        fill: impl Fn(&NodeMap, &mut S, usize, &mut [f64]) -> Result<()> + Sync + Send,
    ) -> Result<()> {
        let (tree, sampler) = (operator.program.tree.clone(), Sampler::for_scheme(source, &operator.program.scheme));
        let ([floor, _], inner) = (self.moment_sizes(&operator.machine().comm), operator.inner.clone());
        operator.apply_to_series(
            |map| (scratch(map), None),
            |map, (state, again), leaf, series| {
                fill(map, state, leaf, series)?;
                self.leaves[inner[leaf]].add_moments((&sampler, again), &tree.lattice, floor, series)
            },
        )
    }

    /// Frees the moments, once no further pass will need them.
    pub fn forget_moments(&mut self) {
        self.leaves.iter_mut().for_each(|leaf| leaf.moments = Box::default());
    }

    /// Each own leaf's error as an excess.
    pub fn excesses(&self, tree: &Tree, order: usize, source: &dyn Source, demands: &[Demand]) -> Vec<(Key, f64)> {
        let sensitivities = sensitivities(tree, order, source, demands);
        self.each(|leaf, record| {
            let pairs = demands.iter().zip(&sensitivities[leaf.depth as usize]);
            (leaf, pairs.map(|(demand, sensitivity)| demand.excess(sensitivity.error(record))).fold(0.0, f64::max))
        })
    }

    /// The same, but where the source is rough, or the estimate is relaxed, only what reaches a target counts.
    pub fn excesses_at(
        &self,
        focus: &Focus,
        tree: &Tree,
        order: usize,
        source: &dyn Source,
        demands: &[Demand],
    ) -> Vec<(Key, f64)> {
        let sensitivities = sensitivities(tree, order, source, demands);
        let excess = |&Held { key: leaf, record, .. }: &Held| {
            let with = |gap: f64| {
                let of_demand = |(demand, sensitivity): (&Demand, &Sensitivity)| {
                    let ([near, far], reaching) = (sensitivity.errors(&record), reaching(gap, order));
                    // The wrong moments of a singular leaf stand alone, and their field falls as a point's does.
                    let power =
                        (demand.green.dim as i32 - demand.green.smoothing() + i32::from(demand.is_gradient())).max(0);
                    let is_alone = record.irregularity() == Irregularity::Singular
                        && demand.green.cut.is_none()
                        && demand.uniform_response(1.0) == 0.0;
                    let sides = gap.min(tree.lattice.domain.size() / tree.lattice.size(leaf.depth)).max(1.0);
                    demand.excess(
                        if reaching > 0.0 { reaching * near } else { 0.0 }
                            + if is_alone { far / sides.powi(power) } else { far },
                    )
                };
                demands.iter().zip(&sensitivities[leaf.depth as usize]).map(of_demand).fold(0.0, f64::max)
            };
            match with(0.0) {
                excess if excess > SOURCE_SHARE && (self.is_relaxed || record.irregularity() != Irregularity::None) => {
                    with(focus.gap(&tree.lattice.cell(leaf)))
                }
                excess => excess,
            }
        };
        self.leaves.par_iter().map(|leaf| (leaf.key, excess(leaf))).collect()
    }

    /// Collective. The own leaves that may be coarse for the targets' sake, but would spoil the energy ½∫f·u. Its error is the energy of
    /// what the polynomials lack, and each leaf may have its mass's share. `main` is the demand of u itself.
    pub fn too_coarse_for_energy(&self, comm: &Comm, tree: &Tree, order: usize, main: &Demand) -> Vec<Key> {
        let potential = self.uncancelled_fields(comm, tree, std::slice::from_ref(main), |leaf| leaf.size)[0];
        let mass = self.means(comm, tree).1;
        let is_coarse = |&(leaf, record): &(Key, &LeafSource)| {
            let (tolerance, size) = match record.irregularity() {
                Irregularity::None if !self.is_relaxed => return false,
                Irregularity::None => (main.tolerance, record.size),
                Irregularity::Singular => (main.tolerance, SINGULAR_SHARE * mass / tree.lattice.share(leaf)),
                Irregularity::Cut => (main.tolerance.max(CUT_ENERGY), record.size),
            };
            record.tail * main.response(tree.lattice.size(leaf.depth) / order as f64)
                > tolerance * potential * (size / record.tail)
        };
        self.records().filter(is_coarse).map(|(leaf, _)| leaf).collect()
    }

    /// Collective. The error that the source's noise may cause, as an excess.
    pub fn noise_excess(&self, comm: &Comm, tree: &Tree, demands: &[Demand]) -> f64 {
        if comm.max(self.greatest(|_, leaf| leaf.noise)) == 0.0 {
            return 0.0;
        }
        let errors = self.uncancelled_fields(comm, tree, demands, |leaf| leaf.noise);
        demands.iter().zip(errors).map(|(demand, error)| demand.excess(error)).fold(0.0, f64::max)
    }

    /// Collective. Gives each field the largest size that the source could give it.
    pub fn guess_sizes(&self, comm: &Comm, tree: &Tree, demands: &mut [Demand]) {
        let sizes = self.uncancelled_fields(comm, tree, demands, |leaf| leaf.size);
        demands.iter_mut().zip(sizes).for_each(|(demand, size)| demand.size = size);
    }

    /// For each demand, the largest field that any one box could cause without cancellation, if its
    /// leaves held a density of this size.
    fn uncancelled_fields(
        &self,
        comm: &Comm,
        tree: &Tree,
        demands: &[Demand],
        density: fn(&LeafSource) -> f64,
    ) -> Vec<f64> {
        let shares =
            Vec::from_iter((0..=tree.depth()).map(|depth| 0.5f64.powi((tree.lattice.dim() as u32 * depth) as i32)));
        let (keys, densities) = (self.each(|leaf, _| leaf), self.each(|_, own| density(own)));
        let masses = keys.iter().zip(&densities).map(|(leaf, density)| density * shares[leaf.depth as usize]);
        let masses = sums_over_ancestors(comm, &keys, masses).into_iter();
        let (means, mut densest) =
            (masses.map(|(key, mass)| (key, mass / shares[key.depth as usize])), vec![0.0f64; shares.len()]);
        for (key, mean) in keys.into_iter().zip(densities).chain(means) {
            densest[key.depth as usize] = densest[key.depth as usize].max(mean);
        }
        let largest = |demand: &Demand| {
            let fields = (0..).zip(&densest).map(|(depth, mean)| {
                let size = tree.lattice.size(depth);
                mean * (demand.response(size / 2.0) + demand.uniform_response(size))
            });
            fields.fold(0.0, f64::max)
        };
        demands.iter().map(|demand| comm.max(largest(demand))).collect()
    }

    /// Collective. The means of f's first real numbers over the domain, and about that of |f|.
    pub fn means(&self, comm: &Comm, tree: &Tree) -> ([f64; MEANS], f64) {
        let (mut means, mut size) = ([0.0; MEANS], 0.0);
        for (leaf, record) in self.records() {
            let share = tree.lattice.share(leaf);
            means.iter_mut().zip(record.means).for_each(|(sum, mean)| *sum += share * mean);
            size += share * record.size;
        }
        comm.sum(&mut means);
        (means, comm.total(size))
    }
}

/// For each depth and demand.
fn sensitivities(tree: &Tree, order: usize, source: &dyn Source, demands: &[Demand]) -> Vec<Vec<Sensitivity>> {
    let at = |depth| {
        let (size, whole) = (tree.lattice.size(depth), tree.lattice.domain.size());
        demands.iter().map(|demand| Sensitivity::new(demand, size, order, whole, source.is_projected())).collect()
    };
    (0..=tree.depth()).map(at).collect()
}
