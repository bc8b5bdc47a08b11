//! The loop: resolve the data, solve, estimate and probe the errors, split patches, and go on until the tolerance holds.

use super::draft::Draft;
use super::errors::USUAL_AMPLIFICATION;
use super::side::Side;
use super::{Record, hidden, mean, probes, system};
use crate::adapt::Phase;
use crate::krylov::Outcome;
use crate::problem::MOST_TOLERANCE;
use crate::surface::{Split, Surface};
use crate::{Error, Result};

/// The data's own series get this part of the densities' share, since the density is rougher.
const DATA_SHARE: f64 = 0.3;

/// An excess up to this that splitting does not lessen is taken for noise.
const MOST_NOISE: f64 = 30.0;

/// Values jump along a curve on a surface if more patches than this, below this share of their piece, miss some.
const MOST_ROUGH_PATCHES: usize = 100;
const ROUGH_SHARE: f64 = 1.0 / 50.0;

const MOST_PASSES: usize = 16;

/// The errors that were estimated and measured, as shares of what is allowed, and the number of probes.
pub struct Excesses {
    pub estimated: f64,
    pub measured: f64,
    pub probes: usize,
}

impl Draft<'_> {
    pub fn passes(&mut self, record: &mut Record) -> Result<Excesses> {
        let corners =
            self.surface.patches.iter().map(|patch| Split { along: [patch.corner.is_some(), false], gradings: 6 });
        self.split(&Vec::from_iter(corners))?;
        self.resolve_data()?;
        log::debug!("{} patches resolve the data", self.surface.patches.len());
        self.clock.lap(Phase::Tree);
        let (mut pass, mut before) = (0, (0, f64::MAX));
        loop {
            self.iterate(record)?;
            let probed = probes::probe(self)?;
            self.clock.lap(Phase::Probes);
            let estimated = self.verdicts.iter().map(|verdict| verdict.estimate).fold(0.0, f64::max);
            let excesses =
                Excesses { estimated, measured: probed.iter().copied().fold(0.0, f64::max), probes: probed.len() };
            log::debug!(
                "{} patches: estimated excess {estimated:.1e}, measured {:.1e}",
                record.patches,
                excesses.measured
            );
            pass += 1;
            // Splitting cannot mend what the series do not show, nor noise, which only multiplies the patches.
            let is_stuck = estimated > 0.5 * before.1 && pass > 2;
            let is_in_vain = is_stuck && (estimated < MOST_NOISE || (2 * record.patches > 3 * before.0 && pass > 3));
            before = (record.patches, estimated);
            if excesses.measured > 1.0 && (0.1 * self.goal..=2.0 * self.goal).contains(&estimated) {
                self.goal *= (0.5 / excesses.measured).max(0.1);
            }
            let is_resolved =
                self.verdicts.iter().all(|verdict| verdict.excesses.iter().all(|excess| *excess <= 1.6 * self.goal));
            // Patches that are nearly due are split too, since a pass costs more than they do.
            if pass == MOST_PASSES || is_in_vain || is_resolved || !self.refine(0.5 * self.goal, &[])? {
                return Ok(excesses);
            }
            self.clock.lap(Phase::Tree);
        }
    }

    fn iterate(&mut self, record: &mut Record) -> Result<()> {
        record.describe(&self.surface);
        if self.task.is_of_jumps() {
            (self.state.nodes, record.convergence.residual) = (self.right_side(), 0.0);
            return Ok(());
        }
        let (mut state, limit) = (std::mem::take(&mut self.state), self.task.curved.max_iterations);
        let (outcome, mut convergence) = system::solve(
            self.machine,
            self.layers(),
            &self.sides,
            &self.right_side(),
            &mut state,
            (self.task.is_complex(), limit),
        )?;
        self.clock.lap(Phase::Solve);
        self.amplification = self.amplification.max(convergence.amplification);
        convergence.amplification = self.amplification;
        record.iterations.push(convergence.history.len());
        (self.state, record.convergence) = (state, convergence);
        match outcome {
            Outcome::Converged | Outcome::Stalled => Ok(()),
            Outcome::NotFinite => {
                Err(Error::Refused("the boundary's densities overflow; use units in which the data are smaller".into()))
            }
            Outcome::OutOfIterations => Err(Error::Refused(format!(
                "the boundary's equation has a residual of {:.1e} after {limit} iterations; raise {}.max-iterations, or loosen solver.tolerance",
                record.convergence.residual,
                self.surface.frame.key.split('.').next().unwrap_or_default()
            ))),
        }
    }

    /// What the layers' accuracy and the residual may cause, and what V's errors may.
    pub fn operator_excesses(&self, Record { convergence, .. }: &Record) -> [f64; 2] {
        let (judge, magnified) = (self.judge(), (convergence.amplification / USUAL_AMPLIFICATION).max(1.0));
        let of_layers = self
            .sizes_of(&self.state.nodes)
            .map(|size| size * magnified * self.surface.accuracy.max(convergence.residual));
        [judge.excess(of_layers), judge.excess(self.most_of_sides(Side::errors))]
    }

    pub fn refusal(&self, excess: f64, record: &Record) -> Error {
        let verdicts = self.verdicts.iter().zip(&self.surface.patches);
        let (verdict, patch) =
            verdicts.max_by(|a, b| a.0.estimate.total_cmp(&b.0.estimate)).expect("there are patches");
        let cause = match record.convergence.amplification {
            amplification if amplification > 1e3 => format!(
                "the problem is all but singular, as at a resonance, and magnifies errors {amplification:.0e} times"
            ),
            _ if verdict.estimate >= excess => {
                format!("the solution cannot be resolved near {}", self.surface.frame.describe(&patch.point([0.5; 2])))
            }
            _ => "the fields of the source and of the boundary cancel too well".into(),
        };
        let error = excess * self.task.allowed_error();
        let cure = match error / 5.0 {
            ..=MOST_TOLERANCE => format!("loosen solver.tolerance to at least {:.0e}", error / 5.0),
            _ => {
                "change the boundary, the kernel's parameter or, for Laplace outside a curve, the unit of length".into()
            }
        };
        Error::Refused(format!("{cause}, which leaves an error of {error:.1e}; {cure}"))
    }

    fn resolve_data(&mut self) -> Result<()> {
        loop {
            let right_side = self.right_side();
            let own = self.sizes_of(&right_side);
            self.sizes = [0, 1].map(|field| self.volume_sizes()[field].max(own[field]));
            self.verdicts = self.judge().verdicts(self.machine, &right_side);
            let hiding = hidden::patches(self);
            self.require_smooth_values(&hiding)?;
            if !self.refine(DATA_SHARE * self.goal, &hiding)? {
                return mean::require_balance(self);
            }
        }
    }

    fn require_smooth_values(&self, hiding: &[bool]) -> Result<()> {
        let Surface { patches, pieces, frame, .. } = &self.surface;
        let mut rough = patches
            .iter()
            .zip(hiding)
            .filter(|(patch, hides)| **hides && patch.size() < ROUGH_SHARE * pieces[patch.piece].hull.size());
        match (rough.nth(MOST_ROUGH_PATCHES), self.task.curved.condition.data()) {
            (Some((patch, _)), Some((key, _))) if frame.domain.dim == 3 => Err(Error::Refused(format!(
                "{key} jumps or changes too quickly along a curve, as near {}, and in 3D it must be smooth on each piece; widen the \
                 step, as tanh does",
                frame.describe(&patch.point([0.5; 2]))
            ))),
            _ => Ok(()),
        }
    }

    /// Splits the patches whose verdicts are above a goal, and those that are `due` anyway. It says whether there were any.
    fn refine(&mut self, goal: f64, due: &[bool]) -> Result<bool> {
        let (judge, verdicts) = (self.judge(), self.surface.patches.iter().zip(&self.verdicts));
        let mut splits = Vec::from_iter(verdicts.map(|(patch, verdict)| judge.split(patch, verdict, goal)));
        splits.iter_mut().zip(due).filter(|(_, is_due)| **is_due).for_each(|(split, _)| split.along = [true; 2]);
        self.split(&splits)
    }
}
