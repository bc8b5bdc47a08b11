//! Branch and bound for features between the nodes. Bounds say where to look, and only a point at
//! which f really leaves the polynomial counts, so loose bounds never cause refinement.

use super::bound::Bounds;
use super::graph::Id;
use super::tape::Tape;
use crate::math::legendre::GaussRule;
use crate::region::{Point, Region};
use crate::source::boxes::interior;
use crate::source::polynomial::CellPolynomial;
use std::collections::BinaryHeap;

/// The length scales of a function that one node can follow.
const SCALES_PER_NODE: f64 = 3.0;
/// The boxes that one search may split.
const MOST_SPLITS: usize = 200;
/// A bound this far above anything that matters is loose, as round a peak whose exponent is a
/// sum of terms that cancel. Several boxes of every size then need splitting.
const LOOSE: f64 = 1e15;
const MOST_LOOSE_SPLITS: usize = 4000;
/// The abrupt terms that get a search each when the joint search does not finish.
const MOST_SUSPECTS: usize = 32;
/// The side of the smallest box, as a share of the cell's.
const LEAST_SIDE: f64 = 1e-7;

/// The most that may hide from a rule's nodes. A jump on a face is no feature of the cell.
pub fn bound(bounds: &mut Bounds, cell: &Region, rule: &GaussRule) -> f64 {
    bounds.hidden(&interior(cell), SCALES_PER_NODE * rule.order() as f64, None)
}

/// The greatest departure found from the polynomial through `values`. One that is narrower than
/// the node spacing counts in proportion to its width, which keeps 1/r finite.
pub fn unseen(tape: &Tape, cell: &Region, rule: &GaussRule, values: &[f64], negligible: f64) -> f64 {
    let order = rule.order() as f64;
    let mut bounds = Bounds::new(tape);
    let hidden = bound(&mut bounds, cell, rule);
    if hidden <= negligible {
        return 0.0;
    }
    let suspects = bounds.abrupt.clone();
    let polynomial = CellPolynomial { cell, rule, values };
    let floor = negligible.max(polynomial.visible_error());
    let mut search = Search { tape, bounds, polynomial, order, floor, found: 0.0 };
    if hidden > floor && !search.explore(None) && suspects.len() > 1 {
        // A term whose bounds never tighten, such as sin(x)/x, has used up the splits.
        for &suspect in suspects.iter().take(MOST_SUSPECTS) {
            if search.found == 0.0 {
                search.explore(Some(suspect));
            }
        }
    }
    search.found
}

struct Search<'a> {
    tape: &'a Tape,
    bounds: Bounds<'a>,
    polynomial: CellPolynomial<'a>,
    order: f64,
    /// Departures up to this are negligible, or no news to whoever has the node values.
    floor: f64,
    found: f64,
}

impl Search<'_> {
    /// Halves boxes, the most suspect first and among equals the smallest, until none could hide
    /// much more than was found. Returns whether it got that far.
    fn explore(&mut self, only: Option<Id>) -> bool {
        let cell = interior(self.polynomial.cell);
        let mut boxes = vec![(cell, f64::INFINITY)];
        let mut queue = BinaryHeap::from([(0, 0, 0, 0)]);
        let mut splits_left = [MOST_SPLITS, MOST_LOOSE_SPLITS];
        while let Some((_, depth, _, index)) = queue.pop() {
            let (parent, promise) = boxes[index];
            let side = 0.5f64.powi(((depth + 1) / cell.dim) as i32);
            if promise <= self.floor.max(2.0 * self.found) || side < LEAST_SIDE {
                continue;
            }
            let left = &mut splits_left[usize::from(promise > LOOSE * self.floor)];
            let Some(fewer) = left.checked_sub(1) else { return false };
            *left = fewer;
            let weight = (side * self.order).min(1.0);
            for half in parent.halves(depth % cell.dim) {
                let hidden = self.bounds.hidden(&half, SCALES_PER_NODE * self.order * side, only);
                self.probe(&off_centre(&half), weight);
                // The bits of positive numbers are in the numbers' order.
                let evenness = self.bounds.evenness().abs().to_bits();
                queue.push((hidden.log2().round() as i32, depth + 1, evenness, boxes.len()));
                boxes.push((half, hidden * weight));
            }
        }
        true
    }

    fn probe(&mut self, point: &Point, weight: f64) {
        for (exact, interpolated) in self.tape.at(point).iter().zip(self.polynomial.at(point)) {
            let departure = weight * (exact - interpolated).abs();
            if departure.is_finite() && departure > self.floor {
                self.found = self.found.max(departure);
            }
        }
    }
}

/// A point near the centre, but not on the round coordinates where users put singularities.
fn off_centre(region: &Region) -> Point {
    [0, 1, 2].map(|axis| region.lower[axis] + region.side(axis) * [0.47, 0.54, 0.51][axis])
}
