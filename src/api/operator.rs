//! An operator on a tree that the caller gives.

use super::densities::Blank;
use super::request::accept;
use crate::adapt::{Extra, Solver};
use crate::{Field, Machine, Operator, Problem, Region, Result, Settings, Value};

impl Operator {
    /// The operator for densities of type `T` and the problem's one field, on given leaves of `settings.order`.
    ///
    /// The leaves are completed and dealt out as by [`Plan::from_leaves`](crate::Plan::from_leaves). With none,
    /// the tree is uniform at `settings.min_level`. For a tree that is adapted to a density, use
    /// [`Plan::into_operator`](crate::Plan::into_operator).
    pub fn new<T: Value>(machine: &Machine, problem: &Problem, settings: &Settings, leaves: &[Region]) -> Result<Self> {
        let blank = Blank::new(&machine.comm, &problem.domain, settings, leaves, (T::COMPONENTS, T::COMPLEX))?;
        Self::on(machine, problem, settings, &blank)
    }

    pub(crate) fn on(machine: &Machine, problem: &Problem, settings: &Settings, blank: &Blank) -> Result<Self> {
        let (settings, field) = (accept(&machine.comm, problem, settings, blank)?, problem.only_field()?);
        let (mut solver, discretization) = Solver::new(machine, (problem, &settings), blank, &[], false)?;
        Ok(solver.operators(&discretization, &Extra::default())?.remove(0).giving(field))
    }

    pub(super) fn giving(self, field: Field) -> Self {
        if field.derivatives() > 0 { self.differentiated() } else { self }
    }
}
