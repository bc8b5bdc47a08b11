//! A source that jumps along a closed surface, seen from many targets near that surface.
//!
//! A tree would have to be split round each of them. Here each side's formula is carried across the surface, and layers
//! make up for the difference. Their densities are the jumps of the sides' fields, so there is no equation to solve.

use super::{Condition, Curved, Record, Solution, Task};
use crate::Result;
use crate::answer::Members;
use crate::error::unless_declined;
use crate::kernel::{Equation, Field};
use crate::machine::Machine;
use crate::problem::{Problem, Settings, TargetPoints, sample_targets};
use crate::region::{Point, Region, difference};
use crate::source::Shape;
use serde_json::json;
use std::sync::Arc;

/// Layers pay from so many targets on that are within this share of the box from the surface.
const LEAST_TARGETS: usize = 16;
const NEAR_SHARE: f64 = 1e-4;

/// They keep no tighter tolerance, and the tree is quick at a looser one.
const TOLERANCES: std::ops::RangeInclusive<f64> = 1e-10..=1e-6;

/// No more targets than this are looked at.
const MOST_TARGETS: usize = 1 << 16;

/// A source that layers could serve.
pub struct Jumps {
    task: Task,
    /// The user's.
    tolerance: f64,
}

impl Jumps {
    pub fn new(problem: &Problem, settings: &Settings, members: &Members) -> Option<Self> {
        let ([density], [], []) = (&members.densities[..], &members.bodies[..], &members.walls[..]) else {
            return None;
        };
        let is_supported =
            matches!(problem.equation, Equation::Laplace | Equation::Yukawa { .. } | Equation::Helmholtz { .. })
                && problem.fields.iter().all(|field| [Field::Potential, Field::Gradient].contains(field))
                && problem.boundary().is_free()
                && !(problem.dipole || problem.cell.is_some())
                && settings.leaves_tree_open()
                && TOLERANCES.contains(&settings.tolerance);
        let shape = Shape::of_jumps(density.as_expression().filter(|_| is_supported)?)?;
        let task = Task {
            problem: Problem { volume: false, ..problem.clone() },
            // A region's potential may have ten times its tolerance, and this one may not.
            settings: Settings { tolerance: settings.tolerance / 10.0, ..settings.clone() },
            members: members.clone(),
            curved: Curved { shape: Arc::new(shape), condition: Condition::Jumps, max_iterations: 0 },
        };
        Some(Self { task, tolerance: settings.tolerance })
    }

    /// Whether so many targets are near them that layers pay.
    pub fn are_near(&self, targets: &[&dyn TargetPoints]) -> bool {
        let domain = &self.task.problem.domain;
        let is_near = |point: &Point| {
            let cell = Region::at(domain.dim, difference(point, &domain.origin()));
            self.task.curved.shape.sheet(&cell.widened(NEAR_SHARE * domain.size())).is_some()
        };
        sample_targets(targets, MOST_TARGETS).filter(is_near).nth(LEAST_TARGETS - 1).is_some()
    }

    /// The solution, unless a tree is the only way, as it is for a surface with edges.
    pub fn solve(&self, machine: &Machine, targets: &[&dyn TargetPoints]) -> Result<Option<Solution>> {
        let mut record = Record::default();
        let outcome = super::solve(machine, &self.task, targets, &mut record).map_err(|refusal| refusal.error);
        let Some(mut solution) = unless_declined(outcome, "layers on the source's jumps")? else { return Ok(None) };
        let report = &mut solution.report;
        (report.tolerance, report.method["mesh"]) = (self.tolerance, json!("none"));
        report.method["apart"] =
            json!([format!("the source, with layers on the {} patches of its jumps,", record.patches)]);
        Ok(Some(solution))
    }
}
