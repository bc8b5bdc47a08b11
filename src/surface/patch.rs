//! A part of a chart on which the boundary is a polynomial.

use super::series::{Basis, Part, Place, Series, WHOLE, polynomials};
use crate::math::lanes::{LANES, Lanes};
use crate::math::vector::{cross, distance, dot, length};
use crate::region::{Point, Region, difference, sum};

#[derive(Clone)]
pub struct Patch {
    pub piece: usize,
    pub(super) chart: usize,
    pub(super) part: Part,
    /// The point from which it is measured, so that a tiny patch keeps its digits.
    pub anchor: Point,
    /// The end of u that lies on a corner, which is then the anchor.
    pub corner: Option<usize>,
    /// The coordinates, and then the normal times the area element.
    pub series: [Series; 6],
    /// The lengths along u and along v.
    pub sides: [f64; 2],
    /// About how far its rim may miss its neighbours'.
    pub gap: f64,
    /// Round it, measured from the anchor.
    pub hull: Region,
}

/// A row of a patch's Gauss nodes. Lanes past the order have no weight.
#[derive(Clone, Copy)]
pub struct Row {
    pub points: [Lanes; 3],
    /// Times the area element.
    pub normals: [Lanes; 3],
    pub weights: Lanes,
}

/// A point's nearest on a patch.
#[derive(Clone, Copy)]
pub struct Foot {
    pub place: Place,
    pub distance: f64,
    /// The derivatives along u and v. A curve's second is the unit vector along z.
    pub tangents: [Point; 2],
}

impl Patch {
    pub(super) fn new(piece: usize, (chart, part): (usize, Part), anchor: Point, coordinates: [Series; 3]) -> Self {
        let (fine, dim) = (Basis::of(LANES), if coordinates[0].0.len() == 1 { 2 } else { 3 });
        let [points, along, across] = [None, Some(0), Some(1)].map(|axis| match axis {
            Some(1) if dim == 2 => vec![[0.0, 0.0, 1.0]; LANES],
            _ => to_points(
                coordinates.each_ref().map(|own| fine.values(&axis.map_or(own.clone(), |axis| own.derivative(axis)))),
            ),
        });
        let normals = Vec::from_iter(along.iter().zip(&across).map(|(a, b)| cross(a, b)));
        let normal = [0, 1, 2].map(|axis| fine.series(&Vec::from_iter(normals.iter().map(|normal| normal[axis]))));
        let sides = [&along, &across].map(|tangents| tangents.iter().map(length).fold(0.0, f64::max));
        let sides = [sides[0], sides[dim - 2]];
        let hull = points.iter().map(|&point| Region::at(dim, point)).reduce(crate::source::hull);
        // The nodes stop short of the rim.
        let hull = hull.expect("a patch has nodes").widened(0.02 * sides[0].max(sides[1]));
        let ([x, y, z], [nx, ny, nz]) = (coordinates, normal);
        Self { piece, chart, part, anchor, corner: None, series: [x, y, z, nx, ny, nz], sides, gap: 0.0, hull }
    }

    /// The same polynomial on a part of it.
    pub(super) fn restricted(&self, part: &Part) -> Self {
        let mut coordinates = [0, 1, 2].map(|axis| self.series[axis].restricted(part));
        let corner = self.corner.filter(|&end| part[0][0] + end as f64 * part[0][1] == end as f64);
        for series in coordinates.iter_mut() {
            // Both sides must end exactly on their corner, however short they get.
            series.0[0].0[0] -= corner.map_or(0.0, |end| series.at(&[end as f64, 0.0].map(polynomials)));
        }
        let own = Self::new(self.piece, (self.chart, within(&self.part, part)), self.anchor, coordinates);
        Self { corner, gap: 4.0 * f64::EPSILON * length(&own.hull.lower).max(length(&own.hull.upper)), ..own }
    }

    pub fn size(&self) -> f64 {
        self.sides[0].max(self.sides[1])
    }

    /// Its hull in the boundary's coordinates, with a margin.
    pub fn surroundings(&self, margin: f64) -> Region {
        self.hull.widened(margin).measured_from(&self.anchor.map(|x| -x))
    }

    /// Measured from the anchor.
    pub fn offset(&self, place: Place) -> Point {
        let factors = place.map(polynomials);
        [0, 1, 2].map(|axis| self.series[axis].at(&factors))
    }

    pub fn point(&self, place: Place) -> Point {
        sum(&self.anchor, &self.offset(place))
    }

    /// Times the area element.
    pub fn normal(&self, place: Place) -> Point {
        let factors = place.map(polynomials);
        [3, 4, 5].map(|axis| self.series[axis].at(&factors))
    }

    /// Its nodes of some order, measured from the anchor.
    pub fn rows(&self, basis: &Basis) -> Vec<Row> {
        let values = self.series.each_ref().map(|series| series.map(&basis.synthesis).0);
        let (weights, is_curve) = (Lanes::padded(basis.rule.weights.iter().copied()), self.hull.dim == 2);
        let row = |row: usize| Row {
            points: [0, 1, 2].map(|axis| values[axis][row]),
            normals: [3, 4, 5].map(|axis| values[axis][row]),
            weights: weights * if is_curve { 1.0 } else { weights.0[row] },
        };
        (0..values[0].len()).map(row).collect()
    }

    /// The derivatives of the coordinates along u, and along v if there is one.
    pub fn tangents(&self) -> Vec<[Series; 3]> {
        (0..self.hull.dim - 1).map(|along| [0, 1, 2].map(|axis| self.series[axis].derivative(along))).collect()
    }

    /// The foot of a point that is measured from the anchor, by Gauss and Newton's steps from a `place` near it.
    pub fn foot(&self, tangents: &[[Series; 3]], point: &Point, mut place: Place) -> Foot {
        let mut best = Foot { place, distance: f64::INFINITY, tangents: [[0.0; 3]; 2] };
        for _ in 0..12 {
            let (factors, offset) = (place.map(polynomials), self.offset(place));
            let tangent =
                |along: usize| tangents.get(along).map(|own| own.each_ref().map(|series| series.at(&factors)));
            let [a, b] = [0, 1].map(|along| tangent(along).unwrap_or([0.0, 0.0, 1.0]));
            if distance(point, &offset) >= best.distance {
                break;
            }
            best = Foot { place, distance: distance(point, &offset), tangents: [a, b] };
            let (rest, squares, mixed) = (difference(point, &offset), [dot(&a, &a), dot(&b, &b)], dot(&a, &b));
            let (right, determinant) = ([dot(&a, &rest), dot(&b, &rest)], squares[0] * squares[1] - mixed * mixed);
            let free = [0, 1].map(|at| place[at] + (squares[1 - at] * right[at] - mixed * right[1 - at]) / determinant);
            // The least of the quadratic model is inside the square, or else on one of the sides that it lies beyond.
            let on_side = |at: usize| {
                let mut next = free.map(|x| x.clamp(0.0, 1.0));
                next[1 - at] = (free[1 - at] - mixed * (next[at] - free[at]) / squares[1 - at]).clamp(0.0, 1.0);
                let [du, dv] = [0, 1].map(|at| next[at] - free[at]);
                (squares[0] * du * du + 2.0 * mixed * du * dv + squares[1] * dv * dv, next)
            };
            let next = std::cmp::min_by(on_side(0), on_side(1), |a, b| a.0.total_cmp(&b.0)).1;
            if (0..2).all(|at| (next[at] - place[at]).abs() * squares[at].sqrt() <= 0.02 * best.distance) {
                break;
            }
            place = next;
        }
        best
    }
}

fn to_points([xs, ys, zs]: [Vec<f64>; 3]) -> Vec<Point> {
    xs.into_iter().zip(ys).zip(zs).map(|((x, y), z)| [x, y, z]).collect()
}

/// A `part` of a rectangle, in the parameters that the rectangle is a part of.
pub fn within(whole: &Part, part: &Part) -> Part {
    [0, 1].map(|axis| [whole[axis][0] + whole[axis][1] * part[axis][0], whole[axis][1] * part[axis][1]])
}

/// The unit square, halved along some parameters.
pub fn halves(along: [bool; 2]) -> Vec<Part> {
    let [us, vs] = [0, 1].map(|axis| if along[axis] { vec![[0.0, 0.5], [0.5, 0.5]] } else { vec![WHOLE[axis]] });
    vs.into_iter().flat_map(|v| us.iter().map(move |&u| [u, v])).collect()
}
