//! Linear operators from a case's keys.

use super::{Options, Ranks};
use crate::api::Blank;
use crate::io::data::SourceTable;
use crate::source::coincide;
use crate::{
    BodyOperator, CellOperator, Error, Grid, GridOperator, LinearMap, Machine, Operator, Point, Problem, Region,
    Result, Settings, Shapes,
};
use std::ops::Range;

/// A problem on a machine, from which operators can be made.
pub struct Operators {
    machine: Machine,
    problem: Problem,
    settings: Settings,
    source: SourceTable,
}

impl Operators {
    pub fn new(ranks: &Ranks, options: Options, device: Option<&str>, domain: Region) -> Result<Self> {
        let job = ranks.job(options, device)?;
        let (problem, source) = job.case.for_operator(domain)?;
        Ok(Self { machine: job.machine, problem, settings: job.case.settings, source })
    }

    /// From this rank's `block` of a grid to that block, or to its `stations`.
    pub fn on_grid(
        &self,
        shape: [usize; 3],
        block: [Range<usize>; 3],
        stations: Option<&[Point]>,
    ) -> Result<Box<dyn LinearMap>> {
        let grid = Grid { block, ..self.source.grid(shape)? };
        if self.problem.cell.is_some() {
            return Ok(Box::new(CellOperator::on_grid(&self.machine, &self.problem, &self.settings, &grid, stations)?));
        }
        Ok(Box::new(GridOperator::new(&self.machine, &self.problem, &self.settings, &grid, stations)?))
    }

    /// From this rank's `bodies` to their centres, or to its `stations`.
    pub fn on_bodies(&self, bodies: &Shapes, stations: Option<&[Point]>) -> Result<Box<dyn LinearMap>> {
        if self.problem.cell.is_some() {
            return Ok(Box::new(CellOperator::on_points(
                &self.machine,
                &self.problem,
                &self.settings,
                bodies,
                stations,
            )?));
        }
        Ok(Box::new(BodyOperator::new(&self.machine, &self.problem, &self.settings, bodies, stations)?))
    }

    /// From the nodes of exactly this rank's `leaves`, in a tree with these `roots`, to those nodes or to its `stations`.
    pub fn on_tree(
        &self,
        leaves: &[Region],
        order: usize,
        roots: [usize; 3],
        stations: Option<&[Point]>,
    ) -> Result<Box<dyn LinearMap>> {
        let Self { machine, problem, settings: Settings { tolerance, precision, .. }, .. } = self;
        let plain = Settings { tolerance: *tolerance, precision: *precision, ..Settings::default() };
        if self.settings != plain || self.source != SourceTable::default() {
            return Err(Error::Input(
                "the tree gives the order, the levels and the interpolant; leave out the options for those".into(),
            ));
        }
        let settings = Settings { order: Some(order), max_level: crate::problem::MOST_LEVEL, ..plain };
        let mut blank =
            Blank::new(&machine.comm, &problem.domain, &settings, leaves, (problem.source_components()?, false))?;
        blank.roots = Some(roots);
        let operator = Operator::on(machine, problem, &settings, &blank)?;
        let own = operator.leaves();
        machine.comm.agree(match own.len() == leaves.len() && own.iter().zip(leaves).all(|(own, leaf)| coincide(own, leaf, 0.1)) {
            true => Ok(()),
            false => Err(Error::Input(
                "this kernel, boundary or set of ranks needs other leaves than the tree has; take the tree from a solve with the same options".into(),
            )),
        })?;
        Ok(match stations {
            Some(points) => Box::new(operator.at_stations(problem, points)?),
            None => Box::new(operator),
        })
    }
}
