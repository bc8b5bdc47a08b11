//! Fields at targets: from a leaf's polynomial where that is good enough, else by integration.

use super::TargetPoints;
use super::assess::Assessment;
use super::demand::Demand;
use crate::comm::Comm;
use crate::fmm::{Direct, Operator, Plan, add_exterior};
use crate::region::Point;
use rayon::prelude::*;
use std::f64::consts::E;

/// A polynomial is used where its estimated error is below this share of the tolerance.
const POINT_SHARE: f64 = 0.4;

/// With fewer degrees, a field's symmetry can empty the last ones and so hide its tail.
const LEAST_JUDGED_ORDER: usize = 4;

/// Integrating at this many points costs about as much as the leaves that a split adds.
const CROWD: usize = 24;

/// An operator after an application, and what is asked of its fields.
pub struct Applied<'m> {
    pub operator: Operator<'m>,
    pub assessment: Assessment,
    pub demands: Vec<Demand>,
}

/// The part of [`Applied`] that threads can share.
#[derive(Clone, Copy)]
struct Judge<'a> {
    plan: &'a Plan,
    assessment: &'a Assessment,
    demands: &'a [Demand],
}

impl Judge<'_> {
    fn is_resolved(&self, leaf: usize, point: &Point) -> bool {
        let error = |demand| {
            self.assessment.point_error(self.plan, demand, leaf, point) * self.layer_growth(demand, leaf, point)
        };
        let excess = |demand| Demand::excess(demand, error(demand));
        self.plan.scheme.order >= LEAST_JUDGED_ORDER && self.demands.iter().all(|demand| excess(demand) <= POINT_SHARE)
    }

    /// Screening turns a jump in f into a layer along the leaf's face. One of thickness t leaves a
    /// tail of only t/size of its height, and reaches a point at about that distance.
    fn layer_growth(&self, demand: &Demand, leaf: usize, point: &Point) -> f64 {
        let (tree, order) = (&self.plan.tree, self.plan.scheme.order as f64);
        let gap = point[..demand.green.dim].iter().map(|x| x.min(1.0 - x)).fold(1.0, f64::min);
        let thickness = (demand.green.own_length() / tree.lattice.size(tree.leaves[leaf].depth)).max(E * gap);
        let beyond = |resolution: f64| (resolution / thickness).max(1.0);
        beyond(1.0 / order) * if demand.is_gradient() { beyond(1.0 / (order * order)) } else { 1.0 }
    }

    /// The leaf that holds a position, and whether its polynomial will do there.
    fn place(&self, position: &Point) -> Option<(usize, bool)> {
        let tree = &self.plan.tree;
        let leaf = tree.leaf_over(tree.lattice.locate(position)?);
        Some((leaf, self.is_resolved(leaf, &tree.lattice.within(tree.leaves[leaf], position))))
    }
}

impl Applied<'_> {
    fn judge(&self) -> Judge<'_> {
        Judge { plan: &self.operator.plan, assessment: &self.assessment, demands: &self.demands }
    }

    pub fn has_gradient(&self) -> bool {
        self.demands.iter().any(Demand::is_gradient)
    }

    /// Collective. For each point and each of u's real numbers: the value, then any derivatives.
    pub fn at_points(&self, comm: &Comm, points: &[Point]) -> Vec<f64> {
        let (judge, gradient) = (self.judge(), self.has_gradient());
        let mut results = self.operator.with_coefficients(|coefficients| {
            let (plan, direct) = (coefficients.plan, Direct::new(coefficients, gradient));
            let size = direct.width() * plan.scheme.outputs();
            let mut results = vec![0.0; points.len() * size];
            let evaluate = |(index, (result, point)): (usize, (&mut [f64], &Point))| {
                let position = plan.tree.lattice.position(point);
                match judge.place(&position) {
                    None => return Some((index, position)),
                    Some((leaf, _)) if !plan.boxes.leaves.contains(&leaf) => {}
                    Some((leaf, true)) => direct.interpolate(plan.tree.leaves[leaf], &position, result),
                    Some((leaf, false)) => direct.integrate(plan.tree.leaves[leaf], &position, result),
                }
                None
            };
            let pairs = results.par_chunks_mut(size).zip(points).enumerate();
            let (outside, positions): (Vec<usize>, Vec<Point>) = pairs.filter_map(evaluate).unzip();
            let mut exterior = vec![0.0; outside.len() * size];
            add_exterior(&direct, &positions, &mut exterior);
            for (index, values) in outside.into_iter().zip(exterior.chunks_exact(size)) {
                results[index * size..][..size].copy_from_slice(values);
            }
            results
        });
        comm.sum(&mut results);
        results
    }

    /// Collective. The leaves with so many targets to integrate at that splitting them is cheaper.
    pub fn crowded_leaves(&self, comm: &Comm, targets: &[&dyn TargetPoints]) -> Vec<usize> {
        let (judge, leaves) = (self.judge(), self.assessment.leaves.len());
        let worth_a_pass = (leaves / 2).max(4 * CROWD);
        let count: usize = targets.iter().map(|set| set.count()).sum();
        if count < worth_a_pass || (0..leaves).all(|leaf| judge.is_resolved(leaf, &[0.0; 3])) {
            return Vec::new();
        }
        let (rank, ranks, mut hard) = (comm.rank(), comm.size(), vec![0.0; leaves]);
        for set in targets {
            let own = set.count() * rank / ranks..set.count() * (rank + 1) / ranks;
            let unresolved = |index| {
                judge.place(&judge.plan.tree.lattice.position(&set.point(index))).filter(|(_, resolved)| !resolved)
            };
            let found: Vec<_> =
                self.operator.with_coefficients(|_| own.into_par_iter().filter_map(unresolved).collect());
            found.into_iter().for_each(|(leaf, _)| hard[leaf] += 1.0);
        }
        comm.sum(&mut hard);
        let crowded: Vec<usize> = (0..leaves).filter(|&leaf| hard[leaf] > CROWD as f64).collect();
        if crowded.iter().map(|&leaf| hard[leaf]).sum::<f64>() < worth_a_pass as f64 { Vec::new() } else { crowded }
    }
}
