//! The order of the leaves, where the user leaves it open.

use super::{Discretization, Resolver, Solver, Subject};
use crate::Result;
use crate::fmm::Scheme;
use crate::source::Irregularity;
use crate::tree::Tree;

/// The second order that is tried, over the first.
const STEP: f64 = 1.4;

/// Past this many nodes a second look at the source costs more than it can save.
const MOST_NODES: usize = 20_000_000;

/// A leaf with more coefficients has a near table of over 100 MB.
const MOST_MODES: usize = 1900;

/// One degree for each digit, and five more. It suits sources with sharp or several scales.
pub fn first_order(tolerance: f64) -> usize {
    (5.0 - tolerance.log10()).round() as usize
}

/// About the flops that a leaf of an adaptive tree takes: near field, node values, far field.
fn leaf_cost(scheme: &Scheme) -> f64 {
    let (dim, components, rank) = (scheme.green.dim, scheme.green.inputs.len(), scheme.far_rank() as f64);
    let nodal = 8 * dim * components * scheme.order * scheme.nodes_per_leaf();
    1.5f64.powi(dim as i32) * (3.0 * scheme.modes().pow(2) as f64 + 10.0 * rank * rank) + nodal as f64
}

impl Resolver {
    /// Refines on the source, and returns the worst excess. A smooth source may need far fewer leaves of
    /// a higher order, so that is tried too, and the cheaper tree is kept.
    pub fn resolve_at_best_order(
        &mut self,
        solver: &mut Solver,
        discretization: &mut Discretization,
        subject @ Subject { source, .. }: Subject,
    ) -> Result<f64> {
        let mut higher = discretization.clone();
        higher.set_order((STEP * discretization.order() as f64).round() as usize);
        // In 3D a kernel with a length of its own would pay for larger tables on every level.
        let green = &higher.schemes[0].green;
        let is_affordable = (green.dim == 2 || green.is_scale_invariant()) && higher.schemes[0].modes() <= MOST_MODES;
        let is_open = is_affordable
            && solver.settings.order.is_none()
            && source.fixed_leaves().is_none()
            && !source.is_projected();
        let mut excess = match is_open && !solver.settings.reused {
            true => self.resolve_while_small(solver, discretization, subject)?,
            false => self.resolve_first(solver, discretization, subject)?,
        };
        let cost = |tried: &Discretization| tried.tree.leaf_count() as f64 * leaf_cost(&tried.schemes[0]);
        // In a single solve on a large tree, sampling and estimates weigh as much as the operator, and favour few leaves.
        let is_large = is_open && excess.is_infinite();
        let is_better = |higher: &Discretization| is_large || cost(higher) < cost(discretization);
        let is_worth_a_look =
            is_large || discretization.tree.leaf_count() * discretization.schemes[0].nodes_per_leaf() <= MOST_NODES;
        if is_open && is_worth_a_look && is_better(&higher) && !self.is_rough(solver, &discretization.tree) {
            let mut second = Self::new(solver);
            match second.resolve_first(solver, &mut higher, subject) {
                Ok(own) if is_better(&higher) => (*self, *discretization, excess) = (second, higher, own),
                _ => solver.report.estimated_error = 0.0,
            }
        }
        if is_open && excess.is_infinite() {
            excess = self.resolve_first(solver, discretization, subject)?;
        }
        self.guess_leaf_accuracy(solver, discretization);
        Ok(excess)
    }

    /// Whether a jump, or a singularity that has drawn the finest leaves to it, would make a higher order of no use.
    fn is_rough(&self, solver: &Solver, tree: &Tree) -> bool {
        let mut finest = self.estimate.records().filter(|(leaf, _)| leaf.depth + 2 >= tree.depth());
        self.estimate.has_jump()
            || solver.machine.comm.any(finest.any(|(_, record)| record.irregularity() == Irregularity::Singular))
    }

    /// Sets the first pass's accuracy of the tables that are cut down for leaves, by how slowly the
    /// leaves' coefficients fall.
    pub fn guess_leaf_accuracy(&self, solver: &Solver, Discretization { tree, schemes }: &mut Discretization) {
        let demand = &self.demands[0];
        let responses = Vec::from_iter((0..=tree.depth()).map(|depth| demand.response(tree.lattice.size(depth))));
        let field = self.estimate.greatest(|leaf, record| record.rough * responses[leaf.depth as usize]);
        let share = (USUAL_ROUGHNESS * demand.size / solver.machine.comm.max(field)).min(1.0);
        schemes.iter_mut().for_each(|scheme| scheme.leaf_accuracy *= share);
    }
}

/// The leaves' weighted moments times the kernel's response, over the guessed size of the field,
/// up to which the first pass's accuracy holds.
const USUAL_ROUGHNESS: f64 = 3.6;
