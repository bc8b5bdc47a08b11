//! The surfaces in a box across which an expression jumps or kinks, and where they cross a line.

use super::function::{Binary, Unary};
use super::graph::{Id, Term};
use super::interval::Interval;
use super::slopes::{self, Sloped};
use super::tape::Tape;
use crate::region::{Point, Region};

/// The most steps of a `floor` in one box. With more, the box is split first.
const MOST_STEPS: usize = 4;

/// Two crossings of a line that are closer than two to minus this power of it may be missed.
const ROOT_HALVINGS: u32 = 24;

/// The place where a curve turns is found to two to minus this power of the box, from at most so many bounds.
const TURN_HALVINGS: u32 = 12;
const MOST_BOUNDS: usize = 600;

/// Where term `of`, less term `less` and `level`, is zero.
#[derive(Clone, Copy)]
pub struct Surface {
    of: Id,
    less: Option<Id>,
    level: f64,
    /// Over the whole box.
    pub bounds: Sloped,
}

/// Whether a term jumps or kinks where its arguments are smooth.
pub fn is_switch(term: Term) -> bool {
    matches!(
        term,
        Term::Unary(Unary::Sign | Unary::Abs | Unary::Floor, _) | Term::Binary(Binary::Max | Binary::Atan2, ..)
    )
}

pub struct Surfaces<'a> {
    pub tape: &'a Tape,
    pub all: Vec<Surface>,
    /// Whether the outputs are constant between the surfaces.
    pub is_flat: bool,
    /// Whether a `floor` has more steps than are listed.
    pub is_partial: bool,
    values: Vec<f64>,
    bounds: Vec<Sloped>,
}

impl<'a> Surfaces<'a> {
    /// Those of the `switches` that may cut a box.
    pub fn new(tape: &'a Tape, cell: &Region, switches: &[Id]) -> Self {
        let mut bounds = Vec::new();
        slopes::bound(tape, cell, tape.terms.len() - 1, &mut bounds);
        let is_flat = tape.outputs.iter().all(|&output| bounds[output].is_flat());
        let mut found = Self { tape, all: Vec::new(), is_flat, is_partial: false, values: Vec::new(), bounds };
        let mut candidates = Vec::new();
        for &switch in switches {
            match tape.terms[switch] {
                Term::Unary(Unary::Floor, of) => {
                    let Interval { low, high } = found.bounds[of].range;
                    found.is_partial |= high - low > MOST_STEPS as f64;
                    candidates.extend((1..=MOST_STEPS + 1).map(|step| (of, None, low.floor() + step as f64)));
                }
                Term::Binary(Binary::Max, of, less) => candidates.push((of, Some(less), 0.0)),
                Term::Unary(_, of) | Term::Binary(_, of, _) => candidates.push((of, None, 0.0)),
                _ => {}
            }
        }
        for (of, less, level) in candidates {
            let mut surface = Surface { of, less, level, bounds: Sloped::constant(0.0) };
            surface.bounds = found.bound(&surface, cell);
            let Sloped { range, .. } = surface.bounds;
            found.all.extend((range.low < 0.0 && range.high > 0.0 && !surface.bounds.is_flat()).then_some(surface));
        }
        found
    }

    /// The outputs at a point.
    pub fn outputs(&mut self, point: &Point) -> impl Iterator<Item = f64> {
        self.tape.evaluate(point, self.tape.terms.len() - 1, &mut self.values);
        self.tape.outputs.iter().map(|&output| self.values[output])
    }

    fn level_at(&mut self, surface: &Surface, point: &Point) -> f64 {
        self.tape.evaluate(point, surface.of.max(surface.less.unwrap_or_default()), &mut self.values);
        self.values[surface.of] - surface.less.map_or(surface.level, |less| self.values[less])
    }

    /// The range is the narrower of the terms' own and of that by the mean value theorem.
    fn bound(&mut self, surface: &Surface, region: &Region) -> Sloped {
        let last = surface.of.max(surface.less.unwrap_or_default());
        slopes::bound(self.tape, region, last, &mut self.bounds);
        let bounds = self.bounds[surface.of]
            .subtract(&surface.less.map_or(Sloped::constant(surface.level), |less| self.bounds[less]));
        let jumps = |id: Id| {
            matches!(self.tape.terms[id], Term::Unary(Unary::Sign | Unary::Floor, _) | Term::Binary(Binary::Atan2, ..))
        };
        if (0..=last).any(|id| jumps(id) && self.bounds[id].range.width() > 0.0) {
            return bounds;
        }
        let centre = self.level_at(surface, &[0, 1, 2].map(|axis| (region.lower[axis] + region.upper[axis]) / 2.0));
        let reach: f64 =
            (0..3).map(|axis| super::interval::times(bounds.slopes[axis].magnitude(), region.side(axis) / 2.0)).sum();
        Sloped { range: bounds.range.clamp(Interval::new(centre - reach, centre + reach)), ..bounds }
    }

    /// Cuts the `ends`, which rise, wherever a surface crosses the line through `point` along an axis.
    pub fn cut_line(&mut self, mut point: Point, axis: usize, only: impl Fn(&Surface) -> bool, ends: &mut Vec<f64>) {
        for index in 0..self.all.len() {
            let surface = self.all[index];
            if surface.bounds.is_flat_along(axis) || !only(&surface) {
                continue;
            }
            // A surface may itself jump at an earlier one.
            let count = ends.len();
            for at in 1..count {
                let nudge =
                    |end: usize| if end == 0 || end == count - 1 { 0.0 } else { 1e-12 * (ends[count - 1] - ends[0]) };
                let part = [ends[at - 1] + nudge(at - 1), ends[at] - nudge(at)];
                let halvings = if surface.bounds.slopes[axis].clearance() > 0.0 { 0 } else { ROOT_HALVINGS };
                if part[0] < part[1] {
                    self.add_roots(&surface, (&mut point, axis), part, (halvings, &mut { MOST_BOUNDS }), ends);
                }
            }
            if ends.len() > count {
                ends.sort_by(f64::total_cmp);
            }
        }
    }

    /// Halves a part of a line until the surface crosses it once at most.
    fn add_roots(
        &mut self,
        surface: &Surface,
        (point, axis): (&mut Point, usize),
        [low, high]: [f64; 2],
        (halvings, budget): (u32, &mut usize),
        roots: &mut Vec<f64>,
    ) {
        if halvings > 0 && *budget > 0 {
            let mut line = Region::at(3, *point);
            (line.lower[axis], line.upper[axis], *budget) = (low, high, *budget - 1);
            let bounds = self.bound(surface, &line);
            if bounds.range.clearance() > 0.0 || bounds.is_flat_along(axis) {
                return;
            } else if bounds.slopes[axis].clearance() == 0.0 {
                for part in [[low, (low + high) / 2.0], [(low + high) / 2.0, high]] {
                    self.add_roots(surface, (point, axis), part, (halvings - 1, budget), roots);
                }
                return;
            }
        }
        roots.extend(bracketed_root([low, high], |x| {
            point[axis] = x;
            self.level_at(surface, point)
        }));
    }

    /// Adds the places along `across` at which the curve that a surface draws on a flat `face` turns to run `along` it.
    pub fn add_turns(&mut self, face: &Region, [across, along]: [usize; 2], places: &mut Vec<f64>) {
        for surface in self.all.clone() {
            let (mut pending, mut budget) = (vec![(*face, 0)], MOST_BOUNDS);
            while let Some((part, halvings)) = pending.pop().filter(|_| budget > 0) {
                let (bounds, middle) = (self.bound(&surface, &part), (part.lower[across] + part.upper[across]) / 2.0);
                budget -= 1;
                if bounds.range.clearance() > 0.0
                    || bounds.slopes[along].clearance() > 0.0
                    || bounds.is_flat_along(along)
                {
                    continue;
                } else if halvings < TURN_HALVINGS {
                    pending.extend(
                        part.halves(across)
                            .iter()
                            .flat_map(|half| half.halves(along))
                            .map(|quarter| (quarter, halvings + 1)),
                    );
                } else if places.iter().all(|place| (place - middle).abs() > 4.0 * part.side(across)) {
                    places.push(middle);
                }
            }
        }
    }
}

/// Where a function changes its sign between two ends, if it does, by Anderson and Björck's rule of false position.
pub fn bracketed_root([mut a, mut b]: [f64; 2], mut f: impl FnMut(f64) -> f64) -> Option<f64> {
    let (mut at_a, mut at_b, precision) = (f(a), f(b), 1e-15 * (b - a) + f64::EPSILON * a.abs().max(b.abs()));
    if (at_a < 0.0) == (at_b < 0.0) {
        return None;
    }
    for step in 0..100 {
        let secant = b - at_b * (b - a) / (at_b - at_a);
        if (b - a).abs() <= precision || (step < 12 && (secant - b).abs() <= precision) {
            break;
        }
        // A jump, or a root of higher order, is left to bisection.
        let next = if step < 12 && (a.min(b)..=a.max(b)).contains(&secant) { secant } else { (a + b) / 2.0 };
        let at_next = f(next);
        match (at_next < 0.0) == (at_b < 0.0) {
            true => at_a *= Some(1.0 - at_next / at_b).filter(|factor| *factor > 0.0).unwrap_or(0.5),
            false => (a, at_a) = (b, at_b),
        }
        (b, at_b) = (next, at_next);
    }
    Some(b)
}
