//! Axis-aligned boxes in two or three dimensions.

use crate::boundary::Ends;
use serde::{Deserialize, Serialize};

/// A position. In 2D the last coordinate is zero.
pub type Point = [f64; 3];

/// Along an axis, a box that is more than this many of its sides from zero has an origin of its own.
const NEAR_SIDES: f64 = 2.0;

/// An axis-aligned box. In 2D the last coordinates are zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Region {
    /// The number of dimensions: 2 or 3.
    pub dim: usize,
    /// The corner with the least coordinates.
    pub lower: Point,
    /// The corner with the greatest coordinates.
    pub upper: Point,
}

impl Region {
    /// The box that is one point.
    pub(crate) fn at(dim: usize, point: Point) -> Self {
        Self { dim, lower: point, upper: point }
    }

    /// The length along one axis.
    pub fn side(&self, axis: usize) -> f64 {
        self.upper[axis] - self.lower[axis]
    }

    /// The volume, or the area in 2D.
    pub fn volume(&self) -> f64 {
        (0..self.dim).map(|axis| self.side(axis)).product()
    }

    /// Whether the point is inside or on the boundary.
    pub fn contains(&self, point: &Point) -> bool {
        (0..self.dim).all(|axis| (self.lower[axis]..=self.upper[axis]).contains(&point[axis]))
    }

    /// The longest side.
    pub(crate) fn size(&self) -> f64 {
        (0..self.dim).map(|axis| self.side(axis)).fold(0.0, f64::max)
    }

    /// With a margin all round.
    pub(crate) fn widened(&self, margin: f64) -> Self {
        let moved =
            |corner: Point, step: f64| [0, 1, 2].map(|axis| corner[axis] + if axis < self.dim { step } else { 0.0 });
        Self { dim: self.dim, lower: moved(self.lower, -margin), upper: moved(self.upper, margin) }
    }

    /// The lower and the upper half along an axis.
    pub(crate) fn halves(&self, axis: usize) -> [Self; 2] {
        let (mut first, mut second) = (*self, *self);
        first.upper[axis] = self.lower[axis] + self.side(axis) / 2.0;
        second.lower[axis] = first.upper[axis];
        [first, second]
    }

    /// The point from which cells in this box are measured, so that they keep their digits: zero
    /// for a box near zero, and else a round number inside it. By Sterbenz's lemma it subtracts
    /// exactly from any point of the box.
    pub(crate) fn origin(&self) -> Point {
        std::array::from_fn(|axis| {
            let (side, clearance) = (self.side(axis), self.lower[axis].max(-self.upper[axis]));
            if !(side > 0.0 && side.is_normal() && clearance > NEAR_SIDES * side) {
                return 0.0;
            }
            let step = f64::from_bits(side.to_bits() >> 52 << 52);
            ((self.lower[axis] + side / 2.0) / step).round() * step
        })
    }

    /// The same box, measured from `origin`.
    pub(crate) fn measured_from(&self, origin: &Point) -> Self {
        Self { dim: self.dim, lower: difference(&self.lower, origin), upper: difference(&self.upper, origin) }
    }

    /// The same box, measured from its own [origin](Self::origin).
    pub(crate) fn local(&self) -> Self {
        self.measured_from(&self.origin())
    }

    /// The widest gap between neighbouring numbers along one axis of the box.
    pub(crate) fn grain(&self, axis: usize) -> f64 {
        let reach = self.lower[axis].abs().max(self.upper[axis].abs());
        reach.next_up() - reach
    }

    /// How far above the lower face a coordinate lies if the box repeats. Remainders are exact, so
    /// one that is many periods away loses nothing.
    pub(crate) fn wrap(&self, axis: usize, x: f64) -> f64 {
        let (lower, side) = (self.lower[axis], self.side(axis));
        if (lower..=self.upper[axis]).contains(&x) { x - lower } else { x % side - lower % side }.rem_euclid(side)
    }

    /// How far above the lower face a coordinate lies: wrapped if the axis is periodic, and no farther than a wall.
    pub(crate) fn offset(&self, ends: Ends, axis: usize, x: f64) -> f64 {
        let [lower, upper] = [(0, self.lower), (1, self.upper)].map(|(end, face)| ends.wall(end).map(|_| face[axis]));
        if ends.is_periodic() {
            self.wrap(axis, x)
        } else {
            x.max(lower.unwrap_or(x)).min(upper.unwrap_or(f64::MAX)) - self.lower[axis]
        }
    }

    /// The centre of one of this box's cells, as a message gives it: to five digits of the box.
    pub(crate) fn describe_centre(&self, cell: &Self) -> String {
        let origin = self.origin();
        let coordinate = |axis: usize| {
            let spent = (origin[axis].abs() / self.side(axis)).max(1.0).log10().ceil() as usize;
            format!("{:.*e}", 4 + spent, origin[axis] + (cell.lower[axis] + cell.upper[axis]) / 2.0)
        };
        format!("({})", Vec::from_iter((0..self.dim).map(coordinate)).join(", "))
    }
}

pub fn sum(a: &Point, b: &Point) -> Point {
    std::array::from_fn(|axis| a[axis] + b[axis])
}

pub fn difference(a: &Point, b: &Point) -> Point {
    std::array::from_fn(|axis| a[axis] - b[axis])
}
