//! Many targets on a tree that may not be refined. Its polynomials are restricted to a finer tree, which leaves
//! the source as it is, and whose field then needs no integration at each point.

use crate::Result;
use crate::adapt::{Discretization, Extra, Phase, Solver};
use crate::engine::Pool;
use crate::error::unless_declined;
use crate::estimate::Solved;
use crate::math::polynomial::restrict;
use crate::operator::Operator;
use crate::problem::TargetPoints;

/// Next to a jump no refinement helps, so it stops after this many levels.
const MOST_LEVELS: usize = 2;

/// The copy is neither sampled nor stored, so a split costs no more than integrating at so many targets.
const FEW: usize = 3;

/// Collective. Empty if that does not fit in the memory or pass the probes; the targets are then integrated.
pub fn for_targets(
    solver: &mut Solver,
    given: &Discretization,
    solved: &[Solved],
    targets: &[&dyn TargetPoints],
) -> Result<Vec<Solved>> {
    let (mut discretization, mut finer) = (given.clone(), Vec::new());
    for level in 0.. {
        let current = if finer.is_empty() { solved } else { &finer };
        current.iter().for_each(|solved| solved.operator.executor.release_scratch());
        let mut crowded = Vec::from_iter(current.iter().flat_map(|solved| solved.crowded_leaves(targets, FEW)));
        solver.errors.crowded = solver.machine.comm.range_of(crowded.len()).1;
        crowded.retain(|leaf| level < MOST_LEVELS && Some(leaf.depth) < given.tree.lattice.finest_depth());
        let outcome = solver.split_in_place(&mut discretization, crowded).and_then(|has_split| match has_split {
            true => solve(solver, &discretization, solved),
            false => Ok(None),
        });
        let Some(better) = unless_declined(outcome, "a finer tree for the targets")?.flatten() else { break };
        finer = better;
    }
    Ok(finer)
}

fn solve(solver: &mut Solver, discretization: &Discretization, coarse: &[Solved]) -> Result<Option<Vec<Solved>>> {
    let mut all = Vec::new();
    for (mut operator, coarse) in solver.operators(discretization, &Extra::default())?.into_iter().zip(coarse) {
        apply_restricted(&mut operator, &coarse.operator)?;
        solver.clock.lap(Phase::Solve);
        let mut solved = Solved::new(operator, &mut coarse.demands.clone())?;
        (solved.demands, solved.caution) = (coarse.demands.clone(), coarse.caution);
        let is_sound = solved.probe(false).worst() <= 1.0;
        solver.clock.lap(Phase::Probes);
        all.push(is_sound.then_some(solved));
    }
    Ok(all.into_iter().collect())
}

fn apply_restricted(operator: &mut Operator, coarse: &Operator) -> Result<()> {
    let (program, moments) = (&coarse.program, coarse.executor.stored(Pool::Moments));
    let keys = Vec::from_iter(operator.inner.iter().map(|&slot| operator.program.own_leaves()[slot]));
    operator.apply_to_source(
        None,
        |_| (),
        |_, (), leaf, series| {
            let slot = program.tree.leaf_over(keys[leaf]) - program.boxes.leaves.start;
            series.copy_from_slice(&moments[program.span(Pool::Moments, slot)]);
            let (corner, length) = keys[leaf].place_in(program.own_leaves()[slot]);
            series
                .chunks_exact_mut(program.inputs.stride())
                .for_each(|lane| restrict(&program.inputs, lane, corner, length));
            Ok(())
        },
    )
}
