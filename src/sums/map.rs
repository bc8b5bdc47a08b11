//! The linear operator from the amplitudes of points or prisms to one field.

use super::checked::accuracy_for;
use super::{Request, Sums};
use crate::comm::Comm;
use crate::machine::Machine;
use crate::operator::{FieldShape, LinearMap, not_finite, require_lengths};
use crate::problem::{Problem, Settings};
use crate::region::{Point, Region};
use crate::source::{Shapes, magnitude, thickened};
use crate::{Error, Result};
use std::ops::Range;
use std::sync::Arc;

/// The linear map from the amplitudes of some [`Shapes`] to one field. Use it as a [`LinearMap`].
///
/// Its error is at most the tolerance times the largest field that the amplitudes' magnitudes would cause in free space.
/// Every rank gathers all bodies and all stations, and the ranks share the work.
pub struct BodyOperator {
    comm: Comm,
    sums: Sums,
    shapes: [FieldShape; 2],
    /// This rank's places among all bodies, and among all targets.
    own: [Range<usize>; 2],
}

impl BodyOperator {
    /// Collective. From this rank's `bodies` to the problem's one field at its `stations`, or else at the bodies' centres.
    /// The problem's box matters only if its boundary is not free. Of the settings only the tolerance applies.
    pub fn new(
        machine: &Machine,
        problem: &Problem,
        settings: &Settings,
        bodies: &Shapes,
        stations: Option<&[Point]>,
    ) -> Result<Self> {
        let (comm, field, dim) = (&machine.comm, problem.only_field()?, problem.domain.dim);
        problem.require_box("a BodyOperator, unlike a CellOperator,")?;
        let period = (!problem.boundary().is_free()).then_some(problem.domain);
        comm.require_same(
            format!(
                "{:?}",
                (&problem.equation, problem.dipole, problem.boundary(), period, dim, field, settings, bodies.name())
            ),
            "problem, settings and kind of bodies",
        )?;
        settings.require_double("points and prisms")?;
        if !settings.leaves_tree_open() {
            return Err(Error::Input("an operator on points or prisms chooses its own tree, so solver.order, solver.min-level and solver.max-level do not apply".into()));
        }
        comm.agree(bodies.validate(dim).map_err(|error| Error::Input(format!("{}: {error}", bodies.name()))))?;
        let all = match bodies {
            Shapes::Points(points) | Shapes::Gaussians(points, _) => Shapes::Points(Arc::new(comm.all_gather(points))),
            Shapes::Prisms(prisms) => {
                let corners = comm.all_gather(&Vec::from_iter(prisms.iter().map(|prism| [prism.lower, prism.upper])));
                Shapes::Prisms(Arc::new(
                    corners.into_iter().map(|[lower, upper]| Region { dim, lower, upper }).collect(),
                ))
            }
        };
        let domain = period
            .or(all.hull(dim).map(thickened))
            .ok_or_else(|| Error::Input(format!("there are no {}", all.name())))?;
        let problem = &Problem { domain, ..problem.clone() };
        problem.validate(settings, problem.source_components()?)?;
        let own =
            stations.map_or_else(|| (0..bodies.count()).map(|index| bodies.centre(index)).collect(), <[Point]>::to_vec);
        comm.agree(own.iter().try_for_each(|point| problem.validate_target(point)))?;
        let (targets, accuracy) = (
            comm.all_gather(&own),
            accuracy_for(field, settings.tolerance) * settings.tolerance / field.allowed_error(settings.tolerance),
        );
        let request = Request {
            problem,
            shapes: &all,
            voxel: None,
            targets: &targets,
            blurs: None,
            probes: 0,
            complex: false,
            accuracy: accuracy / 2.0,
            leeway: 1.0,
            reused: true,
            iterated: false,
        };
        let place = |count: usize| {
            let first: usize = comm.all_gather(&[count])[..comm.rank()].iter().sum();
            first..first + count
        };
        Ok(Self {
            sums: Sums::new(machine, &request)?,
            shapes: problem.shapes(field).map(|axes| FieldShape { axes, complex: request.lanes() > 1 }),
            own: [place(bodies.count()), place(own.len())],
            comm: comm.clone(),
        })
    }

    /// Collective. All ranks' arguments.
    fn gather(&self, arrays: [&[f64]; 2], side: usize) -> Result<Vec<f64>> {
        let finite = if magnitude(arrays[side]).is_finite() { Ok(()) } else { Err(not_finite()) };
        self.comm.agree(require_lengths(self, arrays).and(finite)).map(|()| self.comm.all_gather(arrays[side]))
    }

    fn keep_own(&self, all: &[f64], side: usize, own: &mut [f64]) {
        own.copy_from_slice(&all[self.own[side].start * self.sums.widths()[side]..][..own.len()]);
    }
}

impl LinearMap for BodyOperator {
    fn shapes(&self) -> [FieldShape; 2] {
        self.shapes.clone()
    }

    fn counts(&self) -> [usize; 2] {
        self.own.each_ref().map(Range::len)
    }

    fn apply_flat(&mut self, density: &[f64], field: &mut [f64]) -> Result<()> {
        let all = self.gather([density, field], 0)?;
        self.sums.apply(&all).map(|all| self.keep_own(&all, 1, field))
    }

    fn apply_adjoint_flat(&mut self, field: &[f64], density: &mut [f64]) -> Result<()> {
        let all = self.gather([density, field], 1)?;
        self.sums.apply_adjoint(&all).map(|all| self.keep_own(&all, 0, density))
    }
}
