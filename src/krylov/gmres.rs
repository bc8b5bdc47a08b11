//! Restarted GMRES (Saad and Schultz, 1986), able to stop and go on at any iteration.

use super::arnoldi::Cycle;
use super::basis::{norm, scale};
use super::{System, Vector};
use crate::Result;
use crate::engine::Basis;
use crate::machine::Machine;
use num_complex::Complex64;
use serde::Serialize;

/// A cycle that leaves more than this share of its residual has stalled.
const STALLED: f64 = 0.999;

/// How the solve for one right-hand side has gone.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Convergence {
    /// The true residual, and that after each iteration, over ‖b‖.
    pub residual: f64,
    pub history: Vec<f64>,
    /// The most that (I − K)⁻¹ has been seen to magnify a vector.
    pub amplification: f64,
    /// ‖x‖ over ‖b‖. In scattering, b is the Born field.
    pub field_over_born: f64,
}

impl Default for Convergence {
    fn default() -> Self {
        Self { residual: 1.0, history: Vec::new(), amplification: 1.0, field_over_born: 0.0 }
    }
}

/// Holds the iterate, says when it is good enough, and may save it.
pub trait Driver {
    /// The iterate and its record. While a cycle runs, they stay as they were at its start.
    fn state(&mut self) -> (&mut Vector, &mut Convergence);

    /// The residual to reach, at most the tolerance.
    fn goal(&mut self, record: &Convergence) -> f64;

    /// A cycle begins. Returns the part of it that has been saved, with its vectors, if there is one.
    fn begin_cycle(&mut self) -> Option<(Cycle, Vec<Vector>)> {
        None
    }

    /// Comes before each iteration, and before giving up, when it `is_last`. An error ends the solve.
    fn watch(&mut self, _cycle: &Cycle, _basis: &dyn Basis, _iteration: usize, _is_last: bool) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Converged,
    Stalled,
    OutOfIterations,
    NotFinite,
}

pub struct Gmres<'a> {
    pub machine: &'a Machine,
    pub tolerance: f64,
    /// The most iterations between restarts, and in all.
    pub restart: usize,
    pub max_iterations: usize,
}

impl Gmres<'_> {
    /// Collective. Improves the driver's iterate until its true residual meets the goal. The last call
    /// of the system is then `affine` of the answer.
    pub fn solve(&self, system: &mut impl System, driver: &mut impl Driver) -> Result<Outcome> {
        let (machine, right_side) = (self.machine, system.affine(None)?);
        let size = norm(machine, &right_side);
        let mut first = Some(right_side).filter(|_| norm(machine, driver.state().0) == 0.0);
        let (mut before, mut has_iterations_left) = (f64::INFINITY, true);
        loop {
            let (x, record) = driver.state();
            let image = first.take().map_or_else(|| system.affine(Some(x)), Ok)?;
            let residual = self.residual(image, x, size);
            record.residual = norm(machine, &residual);
            record.field_over_born = if size == 0.0 { 1.0 } else { norm(machine, x) / size };
            let record = record.clone();
            if !(record.residual + size).is_finite() {
                return Ok(Outcome::NotFinite);
            } else if !has_iterations_left {
                return Ok(Outcome::OutOfIterations);
            } else if record.residual <= driver.goal(&record) {
                return Ok(Outcome::Converged);
            } else if record.residual > STALLED * std::mem::replace(&mut before, record.residual) {
                return Ok(Outcome::Stalled);
            }
            let (basis, saved) = (system.basis(), driver.begin_cycle());
            basis.clear();
            let mut cycle = Cycle::default();
            if let Some((saved, vectors)) = saved {
                let keep = |vector| basis.set(vector).and_then(|()| basis.keep(1.0));
                cycle = machine.comm.agree(vectors.into_iter().try_for_each(keep)).map(|()| saved)?;
            } else {
                machine.comm.agree(basis.set(residual)).and_then(|()| cycle.extend(&machine.comm, system))?;
            }
            has_iterations_left = self.run_cycle(system, driver, &mut cycle, size)?;
        }
    }

    /// (Kx + b − x) / ‖b‖.
    fn residual(&self, mut image: Vector, x: &[Complex64], size: f64) -> Vector {
        image.iter_mut().zip(x).for_each(|(entry, x)| *entry -= x);
        scale(self.machine, &mut image, if size == 0.0 { 0.0 } else { size.recip() });
        image
    }

    /// Runs a cycle and adds its solution. Returns false if the iterations ran out first.
    fn run_cycle(
        &self,
        system: &mut impl System,
        driver: &mut impl Driver,
        cycle: &mut Cycle,
        size: f64,
    ) -> Result<bool> {
        let (machine, mut record) = (self.machine, driver.state().1.clone());
        let (earlier, mut wanted) = (record.history.len(), self.tolerance);
        let improved = |system: &mut _, x: &Vector, cycle: &Cycle| cycle.add_solution(&machine.comm, system, size, x);
        let (x, has_ended) = loop {
            record.history.splice(earlier.., cycle.history.iter().copied());
            let (iteration, residual) = (record.history.len(), cycle.residual());
            let is_full = cycle.iterations() >= self.restart || !residual.is_finite();
            if cycle.iterations() > 0 && (residual <= wanted || is_full) {
                let x = improved(system, driver.state().0, cycle)?;
                // (I − K)⁻¹ is M times the inverse that the cycle sees.
                record.amplification = record.amplification.max(system.preconditioner_norm() * cycle.amplification());
                record.field_over_born = norm(machine, &x) / size;
                wanted = driver.goal(&record);
                if residual <= wanted || is_full {
                    break (x, true);
                }
            }
            let is_last = iteration >= self.max_iterations;
            driver.watch(cycle, system.basis(), iteration, is_last)?;
            if is_last {
                break (improved(system, driver.state().0, cycle)?, false);
            }
            system.linear().and_then(|()| cycle.extend(&machine.comm, system))?;
        };
        let state = driver.state();
        (*state.0, *state.1) = (x, record);
        Ok(has_ended)
    }
}
