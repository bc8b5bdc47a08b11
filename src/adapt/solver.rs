//! What every pass of a solve shares, and the rules by which its tree may grow.

use super::builder::Builder;
use super::{Accuracy, Clock, Discretization, Errors, Phase, Report, margins, memory, order};
use crate::estimate::Demand;
use crate::fmm::Program;
use crate::machine::Machine;
use crate::problem::{Problem, Settings, TargetPoints};
use crate::source::Source;
use crate::tree::{Key, Lattice, Splits, Tree};
use crate::{Error, Result};
use rayon::prelude::*;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use twox_hash::XxHash3_64;

/// Refinement starts from cells of at most this many data samples a side, which ranks read apart.
const SAMPLES_PER_CELL: u64 = 64;

/// A larger set of targets is a grid, whose first and last points are its farthest.
const MOST_LISTED_TARGETS: usize = 1 << 25;

pub struct Solver {
    pub machine: Machine,
    pub problem: Problem,
    pub settings: Settings,
    /// Whether the tree must stay as it is, as when a plan is applied again. Its errors are then only measured.
    pub keeps_tree: bool,
    pub(super) builder: Builder,
    pub passes: usize,
    /// Those of the last pass.
    pub errors: Errors,
    pub clock: Clock,
    pub report: Report,
}

impl Solver {
    /// Checks the input, and makes the first discretization: the order, the roots, and a tree that is uniform
    /// or as fine as the source's own leaves or samples. With `complex` the operator is so whatever the source.
    pub fn new(
        machine: &Machine,
        (problem, settings): (&Problem, &Settings),
        source: &dyn Source,
        targets: &[&dyn TargetPoints],
        complex: bool,
    ) -> Result<(Self, Discretization)> {
        let clock = Clock::start();
        problem.validate(settings, source.components()).and_then(|()| problem.validate_for_density())?;
        problem.require_box("a tree")?;
        machine.comm.agree(machine.device.require(settings.precision))?;
        validate_targets(machine, problem, targets)?;
        faer::set_global_parallelism(faer::Par::Seq);
        let (dim, demands) = (problem.domain.dim, Demand::all(problem, settings));
        let given = settings.order.or(source.fixed_leaves().map(|(_, order)| order));
        let order = given.unwrap_or(order::first_order(settings.tolerance));
        let mut lattice = Lattice::choose(problem.domain, problem.boundary(), source.voxels());
        let schemes =
            Discretization::first_schemes(&demands, &lattice, order, complex || source.is_complex(), settings);
        let least_level = schemes.iter().map(|scheme| Program::least_level(scheme, &lattice)).max().unwrap_or_default();
        let level = least_level.clamp(settings.min_level, settings.max_level);
        let per_root = 2f64.powi((dim as u32 * level) as i32);
        if !settings.is_pinned() {
            lattice = margins::widen(lattice, targets, per_root);
        }
        let most_targets = targets.iter().map(|set| set.count()).max().unwrap_or_default();
        let mut solver = Self {
            machine: machine.clone(),
            problem: problem.clone(),
            settings: settings.clone(),
            keeps_tree: false,
            builder: Builder::new(machine, &schemes[0], most_targets)?,
            passes: 0,
            errors: Errors::default(),
            clock,
            report: Report { order, tolerance: settings.tolerance, ..Report::default() },
        };
        solver.clock.lap(Phase::Plan);
        // Not even the roots are listed before they are known to fit.
        let mut discretization = Discretization {
            tree: Arc::new(Tree::uniform(Lattice::new(problem.domain, false.into(), [1; 3]), 0)),
            schemes,
        };
        let roots: f64 = (0..dim).map(|axis| lattice.count(lattice.root_depth, axis) as f64).product();
        memory::check_leaves(&solver, &discretization, roots * per_root)?;
        discretization.tree = Arc::new(Tree::uniform_on(&machine.comm, &lattice, level, &solver.builder.weights));
        solver.follow_data(&mut discretization, source)?;
        Ok((solver, discretization))
    }

    /// Makes the tree as fine as the source's own leaves or samples ask.
    pub fn follow_data(&mut self, discretization: &mut Discretization, source: &dyn Source) -> Result<()> {
        let lattice = discretization.tree.lattice.clone();
        let parent = |leaf| {
            let key = lattice.key_of(leaf)?;
            Some(key.ancestor(lattice.root_depth + lattice.level(key).min(self.settings.max_level).checked_sub(1)?))
        };
        if let Some((leaves, _)) = source.fixed_leaves() {
            let mut parents = Vec::from_iter(leaves.iter().filter_map(parent));
            parents.dedup();
            discretization.tree = Arc::new(self.with_parents(&discretization.tree, &parents));
        }
        let samples = source.samples().into_iter().flatten().zip(lattice.roots);
        let data_level = samples
            .map(|(samples, roots)| (samples as u64).div_ceil(roots * SAMPLES_PER_CELL).next_power_of_two().ilog2())
            .max();
        let is_coarse = |leaf: &Key| lattice.is_inner(*leaf) && Some(lattice.level(*leaf)) < data_level;
        let coarse = |tree: &Tree| Vec::from_iter(tree.leaves(tree.own()).into_iter().filter(is_coarse));
        while data_level.is_some() && self.split(discretization, coarse(&discretization.tree))? {}
        self.check_depth(&discretization.tree)
    }

    /// The coarsest refinement of a tree in which all ranks' `parents` have children.
    pub fn with_parents(&self, tree: &Tree, parents: &[Key]) -> Tree {
        let comm = &self.machine.comm;
        if comm.size() == 1 {
            return tree.split(parents.iter().copied());
        }
        // Ranks that have the same list share it, or an owner would get each key from all of them.
        let mut hasher = XxHash3_64::new();
        parents.hash(&mut hasher);
        let digests = comm.all_gather(&[hasher.finish()]);
        let is_same = digests.iter().all(|digest| *digest == digests[0]);
        let own = if is_same { &parents[comm.share(parents.len())] } else { parents };
        tree.split_on(&self.machine, own, &self.builder.weights)
    }

    /// The same for a uniform tree.
    pub fn tree_with(&self, lattice: &Lattice, level: u32, parents: &[Key]) -> Tree {
        self.with_parents(&Tree::uniform_on(&self.machine.comm, lattice, level, &self.builder.weights), parents)
    }

    /// Refuses a tree whose leaves could not be stored.
    fn check_depth(&self, tree: &Tree) -> Result<()> {
        if Some(tree.depth()) <= tree.lattice.finest_depth() {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "leaves of level {} are too small for the coordinates of domain.lower and domain.upper to tell apart; \
             move the box to the origin{}",
            tree.depth() - tree.lattice.root_depth,
            if self.settings.min_level > 0 { ", or lower solver.min-level" } else { "" }
        )))
    }

    /// Whether a tree that is too coarse is a reason to refuse, and not the user's own choice.
    pub fn answers_for_tree(&self) -> bool {
        !self.keeps_tree && !self.settings.is_pinned()
    }

    /// The depth past which no leaf may be split.
    pub fn deepest(&self, lattice: &Lattice) -> u32 {
        let allowed = lattice.finest_depth().unwrap_or_default().min(lattice.root_depth + self.settings.max_level);
        if self.keeps_tree { 0 } else { allowed }
    }

    /// Splits those of the leaves that any rank gives and that may be split, and says whether there were any.
    pub fn split(&mut self, discretization: &mut Discretization, mut leaves: Vec<Key>) -> Result<bool> {
        let deepest = self.deepest(&discretization.tree.lattice);
        leaves.retain(|&leaf| leaf.depth < deepest);
        self.refine(discretization, leaves, |solver, tree, splits| {
            tree.refined(&solver.machine, splits, &solver.builder.weights)
        })
    }

    /// The same to any depth, and no part of the domain changes its rank.
    pub fn split_in_place(&mut self, discretization: &mut Discretization, leaves: Vec<Key>) -> Result<bool> {
        self.refine(discretization, leaves, |solver, tree, splits| tree.refined_in_place(&solver.machine.comm, splits))
    }

    fn refine(
        &mut self,
        discretization: &mut Discretization,
        leaves: Vec<Key>,
        finer: fn(&Self, &Tree, &Splits) -> Tree,
    ) -> Result<bool> {
        let splits = discretization.tree.splits(&self.machine.comm, leaves);
        let grows = splits.leaf_count() > discretization.tree.leaf_count();
        if grows {
            memory::check_leaves(self, discretization, splits.leaf_count() as f64)?;
            discretization.tree = Arc::new(finer(self, &discretization.tree, &splits));
        }
        self.clock.lap(Phase::Tree);
        Ok(grows)
    }

    /// Takes on these accuracies, and lets go of far tables that they outdate.
    pub fn tighten(&mut self, discretization: &mut Discretization, accuracies: &[Accuracy]) {
        if discretization.accuracies().iter().zip(accuracies).any(|(old, new)| old[0] != new[0]) {
            self.builder.store.forget_far();
        }
        discretization.set_accuracies(accuracies);
    }
}

pub fn validate_targets(machine: &Machine, problem: &Problem, targets: &[&dyn TargetPoints]) -> Result<()> {
    targets.iter().enumerate().try_for_each(|(number, set)| {
        let (count, fault) = (set.count(), |index| problem.validate_target(&set.point(index)).err());
        let first = match count > MOST_LISTED_TARGETS {
            true => fault(0).or_else(|| fault(count - 1)),
            false => machine.pool.install(|| (0..count).into_par_iter().find_map_first(fault)),
        };
        first.map_or(Ok(()), |error| Err(Error::Input(format!("targets[{number}]: {error}"))))
    })
}
