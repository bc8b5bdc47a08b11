//! The medium on a rank's leaves, and the refinement for it that comes before any field is known.

use super::local::{Local, Sampler, not_positive};
use super::pointwise::range;
use super::setup::Setup;
use crate::adapt::{Discretization, Phase, Solver};
use crate::comm::Comm;
use crate::estimate::Demand;
use crate::kernel::Field;
use crate::progress::Progress;
use crate::tree::{Key, Tree};
use crate::{Error, Result};
use rayon::prelude::*;
use std::sync::Arc;

/// A leaf is nowhere near resolving an ln ε of which it lacks this much. So many of them on each rank would become
/// hundreds of times as many.
const UNRESOLVED: f64 = 3e-3;
const MOST_UNRESOLVED: usize = 6000;

/// A higher weight saves passes, and a lower one leaves. The passes have the last word.
const POTENTIAL_WEIGHT: f64 = 30.0;

/// The rank's leaves in the domain, in Morton order.
#[derive(Clone, Default)]
pub struct Sampled {
    pub leaves: Vec<(Key, Arc<Local>)>,
}

impl Sampled {
    /// Samples the leaves that are new to this rank.
    pub fn update(&mut self, solver: &Solver, discretization: &Discretization, setup: &Setup) -> Result<()> {
        let (machine, tree) = (&solver.machine, &discretization.tree);
        let mut own = tree.leaves(tree.own());
        own.retain(|&leaf| tree.lattice.is_inner(leaf));
        let sampler = Sampler::new(setup, &tree.lattice, discretization.order());
        let local = |&key: &Key| match self.leaves.binary_search_by_key(&key, |(known, _)| *known) {
            Ok(place) => Ok(self.leaves[place].clone()),
            Err(_) => sampler.sample(key).map(|local| (key, Arc::new(local))),
        };
        let found: Vec<Result<_>> = machine.pool.install(|| own.par_iter().map(local).collect());
        self.leaves = machine.comm.agree(found.into_iter().collect())?;
        Ok(())
    }

    /// Splits leaves until they resolve both coefficients about as well as a field will need.
    pub fn resolve(&mut self, solver: &mut Solver, discretization: &mut Discretization, setup: &Setup) -> Result<()> {
        let (progress, allowed) = (Progress::start("medium", None), setup.task.allowed_error());
        let (main, has_gradient) = (
            Demand::all(&solver.problem, &solver.settings).remove(0),
            solver.problem.fields.contains(&Field::Gradient),
        );
        loop {
            let (tree, order) = (discretization.tree.clone(), discretization.order() as f64);
            progress.set(0, &format!("{} leaves", tree.leaf_count()));
            self.update(solver, discretization, setup)?;
            self.refuse_sharp(&solver.machine.comm, &tree)?;
            let is_coarse = |(leaf, local): &&(Key, Arc<Local>)| {
                let (size, [tail, unseen]) = (tree.lattice.size(leaf.depth), local.screening_lacking);
                // What a leaf lacks changes the gradient in it by as much, and the potential by that over its size.
                let weight = (POTENTIAL_WEIGHT * size / tree.lattice.domain.size()).max(f64::from(has_gradient));
                weight * local.lacking + tail * main.response(size / order) + unseen * main.response(size) > allowed
            };
            let (coarse, fine): (Vec<_>, Vec<_>) = self.leaves.iter().partition(is_coarse);
            Self { leaves: fine.into_iter().cloned().collect() }.check(&solver.machine.comm, &tree, setup)?;
            if !solver.split(discretization, coarse.into_iter().map(|(leaf, _)| *leaf).collect())? {
                return self.check(&solver.machine.comm, &tree, setup).map(|()| solver.clock.lap(Phase::Tree));
            }
        }
    }

    /// A function or a file does not say that it jumps.
    fn refuse_sharp(&self, comm: &Comm, tree: &Tree) -> Result<()> {
        let unresolved = || self.leaves.iter().filter(|(_, local)| local.lacking > UNRESOLVED);
        let count = comm.range_of(unresolved().count()).1;
        comm.agree(match unresolved().next().filter(|_| count > MOST_UNRESOLVED * comm.size()) {
            Some((leaf, _)) => Err(Error::Refused(format!(
                "medium.permittivity changes too abruptly for {count} leaves to resolve, as near {}; sharp interfaces are \
                 not supported, so smooth it over a greater width",
                tree.lattice.domain.describe_centre(&tree.lattice.cell(*leaf))
            ))),
            None => Ok(()),
        })
    }

    /// The range over all ranks of something that each leaf has a range of.
    fn range(&self, comm: &Comm, of_leaf: impl Fn(&Local) -> [f64; 2]) -> [f64; 2] {
        let ranges = self.leaves.iter().map(|(_, local)| of_leaf(local)).filter(|[least, most]| least <= most);
        let [least, most] = range(ranges.flatten());
        [-comm.max(-least), comm.max(most)]
    }

    /// How many times the greatest ε is that of the surroundings. An error in the density there acts as that much more free charge.
    pub fn leverage(&self, comm: &Comm) -> f64 {
        let ([least, most], [outside, _]) =
            (self.range(comm, |local| local.range), self.range(comm, |local| local.at_faces[0]));
        most / if outside.is_finite() { outside } else { (least * most).sqrt() }
    }

    /// Requires a positive ε, and constants at the free faces.
    pub fn check(&self, comm: &Comm, tree: &Tree, setup: &Setup) -> Result<()> {
        let (lattice, allowed) = (&tree.lattice, setup.task.allowed_error());
        let fault = self.leaves.iter().find(|(_, local)| local.range[0] <= 0.0);
        comm.agree(
            fault.map_or(Ok(()), |(leaf, local)| {
                Err(not_positive(&lattice.domain, &lattice.cell(*leaf), local.range[0]))
            }),
        )?;
        let [permittivity, screening] = [0, 1].map(|which| self.range(comm, |local| local.at_faces[which]));
        let scale = setup.uniform + lattice.domain.size().powi(-2);
        let (key, [least, most]) = match (permittivity, screening) {
            ([least, most], _) if most > least * (1.0 + allowed) && least <= most => ("permittivity", permittivity),
            (_, [least, most]) if (most - setup.uniform).max(setup.uniform - least) > allowed * scale => {
                ("screening", screening.map(|value| value * permittivity[0]))
            }
            _ => return Ok(()),
        };
        let medium = &setup.task.medium;
        let is_sampled =
            std::iter::once(&medium.permittivity).chain(&medium.screening).any(|own| own.samples().is_some());
        let samples = if is_sampled { ". Samples ring at a face if they vary within six steps of it" } else { "" };
        Err(Error::Input(format!(
            "medium.{key} must reach one constant at the box's free faces, to {allowed:.0e} of itself, but runs from {least:.10e} to \
             {most:.10e} there; enlarge the box, or give it walls or periods{samples}"
        )))
    }
}
