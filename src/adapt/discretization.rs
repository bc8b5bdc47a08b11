//! What the adaptive loop changes: the tree, and the accuracy of the tables.

use crate::estimate::Demand;
use crate::fmm::Scheme;
use crate::kernel::{Field, Green};
use crate::problem::Settings;
use crate::tables::tolerance_class;
use crate::tree::{Lattice, Tree};
use std::sync::Arc;

/// The tables' accuracy in the first pass, over the tolerance of a field and of a gradient. It is
/// enough for a field that is a tenth of what its source could cause, so that one pass usually does.
/// The components of f share it.
const FIRST_ACCURACY: [f64; 2] = [7e-4, 1e-5];

#[derive(Clone)]
pub struct Discretization {
    /// This rank's view, with the partition.
    pub tree: Arc<Tree>,
    /// One for each distinct kernel, all of one order.
    pub schemes: Vec<Scheme>,
}

/// What a scheme's tables may drop, in general and for sources that are leaves.
pub type Accuracy = [f64; 2];

impl PartialEq for Discretization {
    /// Trees only grow, so two from one solve are equal if they are as large.
    fn eq(&self, other: &Self) -> bool {
        self.tree.leaf_count() == other.tree.leaf_count() && self.accuracies() == other.accuracies()
    }
}

impl Discretization {
    /// The first pass's schemes for some fields. Those of a pressure and a Hessian come last.
    pub fn first_schemes(
        demands: &[Demand],
        lattice: &Lattice,
        order: usize,
        complex: bool,
        &Settings { reused, precision, everywhere, .. }: &Settings,
    ) -> Vec<Scheme> {
        let wanted = |demand: &Demand| {
            tolerance_class(demand.tolerance) * FIRST_ACCURACY[usize::from(demand.is_gradient())]
                / demand.green.inputs.len() as f64
        };
        let accuracy = demands.iter().map(wanted).fold(f64::MAX, f64::min);
        let place = |demand: &Demand| [Field::Hessian, Field::Pressure].map(|field| demand.field == field);
        let mut greens = Vec::from_iter(demands.iter().map(|demand| (place(demand), &demand.green)));
        greens.sort_by_key(|(place, _)| *place);
        greens.dedup();
        let scheme = |(_, green): (_, &Green)| Scheme {
            precision,
            // A tree for other densities may get complex ones.
            has_real_source: !complex && !everywhere,
            ..Scheme::new(green.clone(), lattice, order, accuracy, complex, reused)
        };
        greens.into_iter().map(scheme).collect()
    }

    pub fn order(&self) -> usize {
        self.schemes[0].order
    }

    pub fn set_order(&mut self, order: usize) {
        self.schemes.iter_mut().for_each(|scheme| scheme.order = order);
    }

    pub fn accuracies(&self) -> Vec<Accuracy> {
        self.schemes.iter().map(|scheme| [scheme.accuracy, scheme.leaf_accuracy]).collect()
    }

    pub fn set_accuracies(&mut self, accuracies: &[Accuracy]) {
        for (scheme, &[accuracy, leaf_accuracy]) in self.schemes.iter_mut().zip(accuracies) {
            let Scheme { green, order, complex, has_real_source, reused, precision, .. } = scheme.clone();
            *scheme = Scheme {
                leaf_accuracy,
                has_real_source,
                precision,
                ..Scheme::new(green, &self.tree.lattice, order, accuracy, complex, reused)
            };
        }
    }
}
