//! A tree with its operator: built once, applied to many densities.

use super::densities::{AtNodes, Blank, closure};
use super::request::accept;
use crate::adapt::{Solution, Solver};
use crate::math::legendre::GaussRule;
use crate::operator::require_type;
use crate::source::Source;
use crate::source::rounding::Rounding;
use crate::{Error, Field, FieldShape, Machine, Operator, Point, Problem, Region, Result, Settings, Value, potential};
use std::marker::PhantomData;

/// The operator f ↦ scale · G ∗ f on a fixed tree, and the fields of its latest density, within the tolerance.
///
/// Each rank holds some of the leaves, and the densities and fields at their [nodes](Self::nodes).
/// A method that returns a `Result` is collective: every rank calls it, and all get any error.
/// A plan has its own handle on the machine, so `'m` may be `'static`.
pub struct Plan<'m> {
    solution: Solution,
    leaves: Vec<Region>,
    /// The same, unrounded, and measured from the domain's origin.
    cells: Vec<Region>,
    rule: GaussRule,
    density: FieldShape,
    /// `None` when the latest density gave no fields.
    estimated_error: Option<f64>,
    machine: PhantomData<&'m Machine>,
}

impl Plan<'_> {
    fn new(machine: &Machine, problem: &Problem, settings: &Settings, source: &dyn Source) -> Result<Self> {
        let settings = accept(&machine.comm, problem, settings, source)?;
        let solution = potential::solve(machine, problem, &settings, source, &[]).map_err(|refusal| refusal.error)?;
        let operator = &solution.solved[0].operator;
        Ok(Self {
            leaves: operator.leaves(),
            cells: operator.cells().collect(),
            rule: GaussRule::new(operator.order()),
            density: FieldShape { complex: source.is_complex(), ..operator.source_shape() },
            estimated_error: Some(solution.report().estimated_error),
            machine: PhantomData,
            solution,
        })
    }

    /// Adapts a tree to a density and its fields, and computes those fields.
    ///
    /// The closure is called from many threads, and must be the same function on every rank. volx
    /// sees it at nodes only: set [`Settings::min_level`] so that they touch every narrow feature.
    pub fn from_fn<T: Value>(
        machine: &Machine,
        problem: &Problem,
        settings: &Settings,
        density: impl Fn(Point) -> T + Sync,
    ) -> Result<Self> {
        let plan = Self::new(machine, problem, settings, &closure(&problem.domain, &density))?;
        if plan.solution.source_is_zero() {
            return Err(Error::Input("the density is zero at every node; raise min_level until it is seen".into()));
        }
        Ok(plan)
    }

    /// A plan for densities of type `T` on given leaves, whose order `settings` must set.
    ///
    /// Each rank may pass any of the leaves. volx fills the gaps, adds what the 2:1 balance and the
    /// kernel need, and deals the leaves out anew. A box that is not a cell of the tree stands for
    /// the cell of about its width at its centre.
    pub fn from_leaves<T: Value>(
        machine: &Machine,
        problem: &Problem,
        settings: &Settings,
        leaves: &[Region],
    ) -> Result<Self> {
        Self::new(
            machine,
            problem,
            settings,
            &Blank::new(&machine.comm, &problem.domain, settings, leaves, (T::COMPONENTS, T::COMPLEX))?,
        )
    }

    /// Gives up the error control, and keeps the bare operator of one of the problem's fields.
    pub fn into_operator(mut self, field: Field) -> Result<Operator> {
        self.shape(field)?;
        let place = self.solution.giving(field);
        Ok(self.solution.solved.swap_remove(place).operator.giving(field))
    }

    /// This rank's leaves, in Morton order. There may be none.
    pub fn leaves(&self) -> &[Region] {
        &self.leaves
    }

    /// The number of nodes along each axis of a leaf.
    pub fn order(&self) -> usize {
        self.rule.order()
    }

    /// This rank's nodes: each leaf's Gauss–Legendre points in turn, with the last axis fastest.
    pub fn nodes(&self) -> Vec<Point> {
        self.cells
            .iter()
            .flat_map(|&cell| self.rule.points(self.solution.solver.problem.domain.origin(), cell))
            .collect()
    }

    /// The quadrature weights of [`nodes`](Self::nodes). Over all ranks they sum to the domain's volume.
    pub fn weights(&self) -> Vec<f64> {
        let unit = self.rule.tensor_weights(self.solution.solver.problem.domain.dim);
        self.cells.iter().flat_map(|cell| unit.iter().map(|weight| weight * cell.volume())).collect()
    }

    /// Computes the fields of a density that is given at this rank's [`nodes`](Self::nodes), and
    /// returns their [estimated error](Self::estimated_error).
    ///
    /// The tree stays as it is. If it is too coarse for this density or its field, the result is
    /// [`Error::Refused`], unless the settings pin the tree. The fields can be read even then.
    pub fn apply<T: Value>(&mut self, density: &[T]) -> Result<f64> {
        self.estimated_error = None;
        let Solver { machine, problem: Problem { domain, .. }, settings, .. } = &self.solution.solver;
        let (per_leaf, rounding, settings) =
            (self.order().pow(domain.dim as u32), Rounding::of(domain), settings.clone());
        let (given, nodes, rank) = (density.len(), self.leaves.len() * per_leaf, machine.comm.rank());
        machine.comm.agree(match given == nodes {
            true => require_type::<T>("this plan's density", &self.density),
            false => Err(Error::Input(format!("rank {rank} has {nodes} nodes, but its density has {given} values"))),
        })?;
        let error =
            potential::solve_again(&mut self.solution, &AtNodes::new(&self.cells, per_leaf, density, rounding))?;
        self.estimated_error = Some(error);
        if error > settings.tolerance && !settings.is_pinned() {
            let Solution { solver, resolver, discretization, .. } = &self.solution;
            if resolver.estimate.noise_excess(&solver.machine.comm, &discretization.tree, &resolver.demands) > 1.0 {
                return Err(Error::Refused(format!(
                    "the box is so far from the origin that the rounding of its nodes may cause an error of {error:.1e}, \
                     above the tolerance {:e}; move the box to the origin",
                    settings.tolerance
                )));
            }
            return Err(Error::Refused(format!(
                "the plan's tree is too coarse for this density: the estimated error is {error:.1e}, above the \
                 tolerance {:e}; build a plan with finer leaves or a higher order",
                settings.tolerance
            )));
        }
        Ok(error)
    }

    /// The latest fields' estimated error as a share of their size, or `None` if [`apply`](Self::apply)
    /// failed before it had any. A gradient or a pressure counts with a tenth of its error.
    pub fn estimated_error(&self) -> Option<f64> {
        self.estimated_error
    }

    /// One of the problem's fields at this rank's [`nodes`](Self::nodes).
    pub fn at_nodes<T: Value>(&self, field: Field) -> Result<Vec<T>> {
        self.require::<T>(field)?;
        let mut values =
            vec![T::zeroed(); self.leaves.len() * self.order().pow(self.solution.solver.problem.domain.dim as u32)];
        self.solution.at_nodes(field, self.solution.own_leaves().start, bytemuck::cast_slice_mut(&mut values));
        Ok(values)
    }

    /// One of the problem's fields at this rank's points, which may be any number, anywhere.
    pub fn at_points<T: Value>(&self, field: Field, points: &[Point]) -> Result<Vec<T>> {
        self.require::<T>(field)?;
        Ok(bytemuck::cast_slice(&self.solution.at_points(&[field], points)?[0]).to_vec())
    }

    /// Collective. Refuses a field that has not been computed, or is not a `T`.
    fn require<T: Value>(&self, field: Field) -> Result<()> {
        self.solution
            .solver
            .machine
            .comm
            .require_same(format!("{} {}", T::COMPONENTS, T::COMPLEX), "field and type")?;
        require_type::<T>(&format!("{field:?}"), &self.shape(field)?)
    }

    /// Collective.
    fn shape(&self, field: Field) -> Result<FieldShape> {
        self.solution.solver.machine.comm.require_same(format!("{field:?}"), "field and type")?;
        if self.estimated_error.is_none() {
            return Err(Error::Input("the plan has no fields, since its latest application failed".into()));
        } else if !self.solution.solver.problem.fields.contains(&field) {
            return Err(Error::Input(format!("problem.fields does not have {field:?}")));
        }
        Ok(self.solution.shape(field))
    }
}
