//! Fields at targets: from a leaf's polynomial where that is good enough, else by integration.

use super::field::is_on_edge;
use super::{Demand, FieldEstimate, Solved};
use crate::engine::Interpolation;
use crate::fmm::{Direct, LongRange, Mirror, Program, add_exterior};
use crate::math::lanes::LANES;
use crate::problem::TargetPoints;
use crate::region::Point;
use crate::tree::Key;
use rayon::prelude::*;
use std::f64::consts::E;

/// A polynomial is used where its estimated error is below this share of the tolerance.
pub const POINT_SHARE: f64 = 0.4;

/// With fewer degrees, a field's symmetry can empty the last ones and so hide its tail.
const LEAST_JUDGED_ORDER: usize = 4;

/// Integrating at this many points costs about as much as the leaves that a split adds.
pub const CROWD: usize = 24;

/// The most targets, of all ranks together, that are evaluated at a time.
pub const TARGETS_AT_ONCE: usize = 1 << 20;

/// A point's own leaf and whether that one's polynomial will do, unless it is outside the tree; and its number.
type Placed = (Option<(u32, bool)>, usize);

/// The part of [`Solved`] that threads can share.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    program: &'a Program,
    long_range: Option<&'a LongRange>,
    mirror: Option<&'a Mirror>,
    estimate: &'a FieldEstimate,
    demands: &'a [Demand],
    caution: f64,
}

impl Judge<'_> {
    /// The estimated error of the polynomial of the own leaf in a slot, at a point of its unit box.
    pub fn excess(&self, leaf: usize, point: &Point) -> f64 {
        let error = |demand| {
            self.estimate.point_error(self.program, demand, leaf, point) * self.layer_growth(demand, leaf, point)
                + self.estimate.edge_error(self.program, demand, leaf, point)
        };
        self.caution * self.demands.iter().map(|demand| demand.excess(error(demand))).fold(0.0, f64::max)
    }

    pub fn is_resolved(&self, leaf: usize, point: &Point) -> bool {
        self.program.scheme.order >= LEAST_JUDGED_ORDER && self.excess(leaf, point) <= POINT_SHARE
    }

    /// Screening turns a jump in f into a layer along the leaf's face. One of thickness t leaves a
    /// tail of only t/size of its height, and reaches a point at about that distance.
    fn layer_growth(&self, demand: &Demand, leaf: usize, point: &Point) -> f64 {
        let (tree, order) = (&self.program.tree, self.program.scheme.order as f64);
        let gap = point[..demand.green.dim].iter().map(|x| x.min(1.0 - x)).fold(1.0, f64::min);
        let thickness =
            (demand.green.own_length() / tree.lattice.size(self.program.own_leaves()[leaf].depth)).max(E * gap);
        let beyond = |resolution: f64| (resolution / thickness).max(1.0);
        beyond(1.0 / order) * if demand.is_gradient() { beyond(1.0 / (order * order)) } else { 1.0 }
    }

    /// The own leaves whose polynomials will do at any point, if there are more `points` to judge than leaves.
    /// Away from the box's edges the error is worst at the corners.
    fn settled(&self, points: usize) -> Vec<bool> {
        let (lattice, own) = (&self.program.tree.lattice, self.program.own_leaves());
        let is_settled = |slot: usize| !is_on_edge(lattice, own[slot]) && self.is_resolved(slot, &[0.0; 3]);
        (0..if points > own.len() { own.len() } else { 0 }).into_par_iter().map(is_settled).collect()
    }

    /// For a position in the tree, if it is in an own leaf: that leaf's slot, and whether its polynomial will do there.
    fn place(&self, position: &Point, settled: &[bool]) -> Option<Option<(usize, bool)>> {
        let Program { tree, boxes, .. } = self.program;
        let slot = tree.leaf_over(tree.lattice.locate(position)?).wrapping_sub(boxes.leaves.start);
        let is_resolved =
            |leaf| settled.get(slot) == Some(&true) || self.is_resolved(slot, &tree.lattice.within(leaf, position));
        Some(boxes.own_leaves().get(slot).map(|&leaf| (slot, is_resolved(leaf))))
    }

    /// What this rank adds to the results. The points of one leaf go together, since they share its coefficients.
    fn own_part(&self, direct: &Direct, points: &[Point]) -> Vec<f64> {
        let (Program { tree, boxes, .. }, size) = (self.program, direct.size());
        let settled = self.settled(points.len());
        let own_place = |index: usize| match self.place(&tree.lattice.position(&points[index]), &settled) {
            Some(own) => own.map(|(leaf, resolved)| (Some((leaf as u32, resolved)), index)),
            None => Some((None, index)),
        };
        let mut placed: Vec<_> = (0..points.len()).into_par_iter().filter_map(own_place).collect();
        placed.par_sort_unstable_by_key(|&(place, _)| place);
        let mut results = vec![0.0; points.len() * size];
        let mut store = |placed: &[Placed], values: &[f64]| {
            for (&(_, index), values) in placed.iter().zip(values.chunks_exact(size)) {
                results[index * size..][..size].copy_from_slice(values);
            }
        };
        if let Some(mirror) = self.mirror {
            let resolved =
                Vec::from_iter(placed.extract_if(.., |(place, _)| place.is_some_and(|(_, resolved)| resolved)));
            store(&resolved, &self.interpolate_on(mirror, direct, &resolved, points));
        }
        let tasks = placed.chunk_by(|a, b| a.0 == b.0).flat_map(|run| {
            run.chunks(run[0].0.map_or(run.len(), |(_, resolved)| if resolved { 64 * LANES } else { LANES }))
        });
        let evaluate = |task: &&[Placed]| {
            // With nothing between them, the scattered loads overlap.
            let mut positions = Vec::from_iter(task.iter().map(|&(_, index)| points[index]));
            positions.iter_mut().for_each(|point| *point = tree.lattice.position(point));
            let mut values = vec![0.0; task.len() * size];
            match task[0].0 {
                Some((leaf, true)) => direct.interpolate(boxes.own_leaves()[leaf as usize], &positions, &mut values),
                Some((leaf, false)) => direct.integrate(boxes.own_leaves()[leaf as usize], &positions, &mut values),
                None => {
                    add_exterior(direct, &positions, &mut values);
                    self.long_range
                        .inspect(|series| series.add_outside(self.program, &positions, direct.width(), &mut values));
                }
            }
            values
        };
        let tasks = Vec::from_iter(tasks);
        let values: Vec<Vec<f64>> = tasks.par_iter().with_max_len(1).map(evaluate).collect();
        tasks.iter().zip(values).for_each(|(task, values)| store(task, &values));
        results
    }

    /// The results at points in own leaves, from the polynomials that a device has kept.
    fn interpolate_on(&self, mirror: &Mirror, direct: &Direct, placed: &[Placed], points: &[Point]) -> Vec<f64> {
        let (program @ Program { tree, scheme, outputs: layout, .. }, width) = (self.program, direct.width());
        let within = |&(place, index): &Placed| {
            let (slot, _) = place.unwrap_or_default();
            (slot, tree.lattice.within(program.own_leaves()[slot as usize], &tree.lattice.position(&points[index])))
        };
        let (slots, points): (Vec<_>, Vec<_>) = placed.par_iter().map(within).unzip();
        let numbers = &Vec::from_iter((0..scheme.outputs()).map(|index| scheme.locate(index)));
        let mut results = mirror.interpolate(&Interpolation {
            layout,
            numbers,
            gradient: direct.gradient,
            slots: &slots,
            points: &points,
        });
        results.par_chunks_mut(direct.size()).zip(slots).for_each(|(results, slot)| {
            let sides = program.sides_of(slot as usize);
            for number in results.chunks_exact_mut(width) {
                number[1..].iter_mut().zip(sides).for_each(|(slope, side)| *slope /= side);
            }
        });
        results
    }
}

impl Solved {
    pub(super) fn judge(&self) -> Judge<'_> {
        Judge {
            program: &self.operator.program,
            long_range: self.operator.long_range.as_ref(),
            mirror: self.operator.executor.mirror(),
            estimate: &self.estimate,
            demands: &self.demands,
            caution: self.caution,
        }
    }

    /// Collective. The most that a polynomial's value at any target is estimated to be off, as an excess.
    pub fn target_excess(&self) -> f64 {
        let (judge, mut worst) = (self.judge(), 0.0f64);
        for leaf in 0..self.estimate.leaves.len() {
            worst = worst.max(judge.excess(leaf, &[0.0; 3]));
            if worst >= POINT_SHARE {
                break;
            }
        }
        self.operator.machine().comm.max(worst.min(POINT_SHARE))
    }

    /// Collective. For each of this rank's points and each of u's real numbers: the value, then any derivatives.
    ///
    /// A point in the tree goes to the rank that owns its leaf. Every rank's boxes act on one outside, so that
    /// visits them all.
    pub fn at_points(&self, points: &[Point]) -> Vec<f64> {
        let (Program { tree, partition, scheme, .. }, comm) = (&self.operator.program, &self.operator.machine().comm);
        let (judge, gradient) = (self.judge(), self.has_gradient());
        let own_part = |points: &[Point]| {
            self.operator.with_coefficients(|coefficients| judge.own_part(&Direct::new(coefficients, gradient), points))
        };
        if comm.size() == 1 {
            return own_part(points);
        }
        let owner = |point| Some(partition.owner(tree.leaf_over(tree.lattice.locate(&tree.lattice.position(point))?)));
        let owners: Vec<Option<usize>> =
            self.operator.machine().pool.install(|| points.par_iter().map(owner).collect());
        let (mut requests, mut outside) = (vec![Vec::new(); comm.size()], Vec::new());
        for (owner, &point) in owners.iter().zip(points) {
            owner.map_or(&mut outside, |rank| &mut requests[rank]).push(point);
        }
        let size = scheme.outputs() * if gradient { 1 + scheme.green.dim } else { 1 };
        let received = comm.all_to_all(&requests);
        let mut values = &own_part(&received.concat())[..];
        let replies = received.iter().filter_map(|points| Some(values.split_off(..points.len() * size)?.to_vec()));
        let answers = comm.all_to_all(&Vec::from_iter(replies));
        let before: usize = comm.range_of(outside.len()).0.start;
        let mut sums = own_part(&comm.all_gather(&outside));
        comm.sum(&mut sums);
        let mut queues = Vec::from_iter(answers.iter().map(Vec::as_slice).chain([&sums[before * size..]]));
        let next = |owner: &Option<usize>| queues[owner.unwrap_or(comm.size())].split_off(..size);
        owners.iter().filter_map(next).flatten().copied().collect()
    }

    /// Collective. The own leaves with more than `few` targets to integrate at, if the crowds are worth another pass.
    pub fn crowded_leaves(&self, targets: &[&dyn TargetPoints], few: usize) -> Vec<Key> {
        let (judge, program, machine) = (self.judge(), &self.operator.program, self.operator.machine());
        let (own, worth_a_pass) = (program.own_leaves(), (program.tree.leaf_count() / 2).max(4 * CROWD));
        let count: usize = targets.iter().map(|set| set.count()).sum();
        if count < worth_a_pass {
            return Vec::new();
        }
        let (mut hard, settled) = (vec![0; own.len()], machine.pool.install(|| judge.settled(count)));
        for set in targets.iter().filter(|_| (0..own.len()).any(|leaf| !judge.is_resolved(leaf, &[0.0; 3]))) {
            let unresolved = |index| {
                judge
                    .place(&program.tree.lattice.position(&set.point(index)), &settled)?
                    .filter(|(_, resolved)| !resolved)
            };
            let found: Vec<_> =
                machine.pool.install(|| (0..set.count()).into_par_iter().filter_map(unresolved).collect());
            found.into_iter().for_each(|(leaf, _)| hard[leaf] += 1);
        }
        if machine.comm.range_of(hard.iter().filter(|count| **count > CROWD).sum()).1 < worth_a_pass {
            return Vec::new();
        }
        own.iter().zip(hard).filter(|(_, count)| *count > few).map(|(leaf, _)| *leaf).collect()
    }
}
