//! What the adaptive loop leaves: fields on a tree, to be read at its nodes or at any points.

use super::record::profile;
use super::{Discretization, Leaves, Refusal, Report, Resolver, Solver, WarmCalls};
use crate::engine::{Pool, peak};
use crate::estimate::{Solved, TARGETS_AT_ONCE};
use crate::fmm::Profile;
use crate::kernel::Field;
use crate::math::legendre::GaussRule;
use crate::operator::{FieldShape, Operator, Vector};
use crate::region::Point;
use crate::source::{Source, magnitude};
use crate::{Error, Result};
use rayon::prelude::*;
use std::ops::Range;
use std::time::Instant;

/// A timed operator's argument is set this many leaves at a time.
const LEAVES_AT_ONCE: usize = 256;

pub struct Solution {
    pub solver: Solver,
    pub discretization: Discretization,
    pub resolver: Resolver,
    /// One for each scheme.
    pub solved: Vec<Solved>,
    /// The same on a finer tree, if this one is too coarse for its many targets.
    pub for_targets: Vec<Solved>,
    /// This rank's range of the domain's leaves.
    own: Range<usize>,
}

impl Solution {
    /// Collective. Records how the loop went, whether or not it refused.
    pub fn conclude(
        mut solver: Solver,
        discretization: Discretization,
        mut resolver: Resolver,
        outcome: Result<Vec<Solved>>,
    ) -> std::result::Result<Self, Refusal> {
        resolver.estimate.forget_moments();
        solver.record(&discretization, outcome.as_deref().unwrap_or_default());
        let solved = outcome.map_err(|error| Refusal { error, report: Box::new(solver.report.clone()) })?;
        resolver.tabulation.iter().for_each(|tabulation| tabulation.record(&mut solver.report));
        let own = solver.machine.comm.range_of(solved[0].operator.inner.len()).0;
        Ok(Self { own, solver, discretization, resolver, solved, for_targets: Vec::new() })
    }

    pub fn report(&self) -> &Report {
        &self.solver.report
    }

    /// Whether the last density was zero at every node.
    pub fn source_is_zero(&self) -> bool {
        !self.solved[0].estimate.has_source
    }

    /// Every rank's leaves, in Morton order.
    pub fn leaves(&self) -> Leaves {
        Leaves::Inner(self.discretization.tree.clone())
    }

    /// This rank's range of `leaves`.
    pub fn own_leaves(&self) -> Range<usize> {
        self.own.clone()
    }

    /// Collective. For a source that is values on a tree, the finer tree to fill next.
    pub fn finer_tabulation(&self) -> Option<Leaves> {
        Some(self.resolver.tabulation.as_ref()?.finer_tree(&self.solver, &self.discretization.tree.lattice))
    }

    /// The place in `solved` of the application that gave one of the problem's fields.
    pub fn giving(&self, field: Field) -> usize {
        let gives = |solved: &Solved| solved.demands.iter().any(|demand| demand.field == field);
        self.solved.iter().position(gives).expect("it is one of the problem's fields")
    }

    pub fn shape(&self, field: Field) -> FieldShape {
        let operator = &self.solved[self.giving(field)].operator;
        let [_, axes] = self.solver.problem.shapes(field);
        FieldShape { axes, ..operator.field_shape() }
    }

    /// Sets a field on this rank's leaves from number `first` of `leaves` on, as `[leaf][x][y][z][axes...][re, im]`.
    pub fn at_nodes(&self, field: Field, first: usize, values: &mut [f64]) {
        let operator = &self.solved[self.giving(field)].operator;
        let gradient = (field.derivatives() > 0).then(|| operator.gradient_map());
        let (map, parts) = (gradient.as_ref().unwrap_or(&operator.field), operator.program.scheme.parts());
        operator.evaluate(&operator.executor, (Pool::Totals, map), first - self.own.start, parts, values);
    }

    /// The same for a source, which is sampled again. It fails on this rank alone.
    pub fn source_at_nodes(&self, source: &dyn Source, first: usize, values: &mut [f64]) -> Result<()> {
        let Operator { program, inner, .. } = &self.solved[0].operator;
        let (rule, nodes) = (GaussRule::new(program.scheme.order), program.scheme.nodes_per_leaf());
        let (numbers, estimate) =
            (source.components() * (1 + usize::from(source.is_complex())), &self.resolver.estimate);
        let sample = |planar: &mut Vec<f64>, (values, &slot): (&mut [f64], &usize)| {
            let key = program.own_leaves()[slot];
            let (cell, record) = (program.tree.lattice.cell(key), estimate.of(slot));
            if numbers == 1 {
                return record.sample(source, &cell, &rule, values);
            }
            record.sample(source, &cell, &rule, planar)?;
            values.iter_mut().enumerate().for_each(|(at, value)| *value = planar[at % numbers * nodes + at / numbers]);
            Ok(())
        };
        let leaves = values.par_chunks_mut(numbers * nodes).zip(&inner[first - self.own.start..]);
        self.solver.machine.pool.install(|| leaves.try_for_each_init(|| vec![0.0; numbers * nodes], sample))
    }

    /// Collective. Some of the problem's fields at this rank's own points, each as `[point][axes...][re, im]`.
    pub fn at_points(&self, fields: &[Field], points: &[Point]) -> Result<Vec<Vec<f64>>> {
        let (problem, comm) = (&self.solver.problem, &self.solver.machine.comm);
        comm.agree(points.iter().try_for_each(|point| problem.validate_target(point)))?;
        let (mut pieces, mut values) =
            (points.chunks(TARGETS_AT_ONCE.div_ceil(comm.size())), vec![Vec::new(); fields.len()]);
        for _ in 0..comm.max(pieces.len() as f64) as usize {
            let piece = pieces.next().unwrap_or_default();
            let all = if self.for_targets.is_empty() { &self.solved } else { &self.for_targets };
            for (index, solved) in all.iter().enumerate() {
                let mut wanted =
                    values.iter_mut().zip(fields).filter(|(_, field)| self.giving(**field) == index).peekable();
                let Some(results) = wanted.peek().map(|_| solved.at_points(piece)) else { continue };
                let (parts, width) = (
                    solved.operator.program.scheme.parts(),
                    if solved.has_gradient() { 1 + problem.domain.dim } else { 1 },
                );
                for (values, &field) in wanted {
                    let slopes = if field.derivatives() > 0 { 1..width } else { 0..1 };
                    let places =
                        Vec::from_iter(slopes.flat_map(|slope| (0..parts).map(move |part| part * width + slope)));
                    let entries = results.chunks_exact(parts * width);
                    values.extend(entries.flat_map(|entry| places.iter().map(|&place| problem.scale * entry[place])));
                }
            }
        }
        comm.agree(match values.iter().flatten().all(|value| value.is_finite()) {
            true => Ok(values),
            false => Err(Error::Refused(
                "the field overflows at a target; use units in which the source or kernel.scale is smaller".into(),
            )),
        })
    }

    /// Collective. Times the operators on the source's polynomials, and then once more for a profile if that is asked for.
    pub fn time_operators(&mut self, repeats: usize, with_profile: bool) -> Result<WarmCalls> {
        let (machine, mut calls, begun) = (self.solver.machine.clone(), WarmCalls::default(), Instant::now());
        let mut vectors: Vec<_> =
            self.solved.iter_mut().map(|solved| arguments(&mut solved.operator)).collect::<Result<_>>()?;
        let mut apply = |solved: &mut [Solved], profile: &mut Profile| {
            let mut all = solved.iter_mut().zip(&mut vectors);
            all.try_for_each(|(solved, (density, field))| solved.operator.apply_vector_timed(density, field, profile))
        };
        // The first call maps the field's memory, and may compile the transforms.
        apply(&mut self.solved, &mut Profile::off())?;
        for _ in 0..repeats {
            machine.comm.barrier();
            let started = Instant::now();
            apply(&mut self.solved, &mut Profile::off())?;
            calls.seconds.push(machine.comm.max(started.elapsed().as_secs_f64()));
        }
        self.solver.record_ranks(&self.solved);
        if with_profile {
            let mut phases = Profile::on();
            apply(&mut self.solved, &mut phases)?;
            let precision = self.solver.settings.precision;
            let peaks =
                [machine.pool.install(|| peak::host(precision)), machine.comm.agree(machine.device.peak(precision))?];
            calls.profile =
                machine.comm.all_gather_value(&profile(machine.comm.rank(), phases.phases(), peaks)).concat();
        }
        Ok(WarmCalls { total: begun.elapsed().as_secs_f64(), ..calls })
    }
}

/// Collective. The density whose moments an operator holds, and room for its field.
fn arguments(operator: &mut Operator) -> Result<(Vector, Vector)> {
    let downloaded = operator.executor.download_kept();
    operator.machine().comm.agree(downloaded)?;
    let (mut density, parts) = (operator.source_vector()?, operator.program.scheme.parts());
    density.expect(operator.machine().comm.max(magnitude(&operator.executor.host.view(Pool::Moments))));
    let (size, weights) = (
        operator.source.leaf_size(parts),
        GaussRule::new(operator.order()).tensor_weights(operator.program.inputs.dim),
    );
    let written = (0..operator.inner.len()).step_by(LEAVES_AT_ONCE).try_for_each(|first| {
        let mut values = vec![0.0; size * LEAVES_AT_ONCE.min(operator.inner.len() - first)];
        operator.evaluate(&operator.executor, (Pool::Moments, &operator.source), first, parts, &mut values);
        // That was the transpose of the projection, which has the nodes' weights in it.
        let nodes = values.chunks_exact_mut(size / weights.len()).zip(weights.iter().cycle());
        nodes.for_each(|(numbers, weight)| numbers.iter_mut().for_each(|number| *number /= weight));
        density.write_numbers(first, &values)
    });
    operator.machine().comm.agree(written)?;
    Ok((density, operator.field_vector()?))
}
