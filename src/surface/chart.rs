//! A coarse part of a boundary, with a field of lines that each cross it once. Neighbouring charts share their rims.

use super::series::Place;
use crate::math::vector::{between, distance, dot, unit};
use crate::region::{Point, difference};
use crate::source::Shape;

pub enum Chart {
    /// Points on a curve that is a graph over its chord, and whether the ends are corners.
    Arc { points: Vec<Point>, corners: [bool; 2] },
    /// Points and normals at (0, 0), (1, 0), (0, 1) and (1, 1), and about how far the next sheet is at least.
    Quad { points: [Point; 4], normals: [Point; 4], clearance: f64 },
}

fn bilinear([a, b, c, d]: &[Point; 4], [u, v]: Place) -> Point {
    between(&between(a, b, u), &between(c, d, u), v)
}

impl Chart {
    /// The point of the boundary at some parameters, where the label stops being `inner`.
    pub fn point(&self, shape: &Shape, inner: f64, place: Place) -> Option<Point> {
        match self {
            Self::Quad { points, normals, clearance } => {
                let search = [0.1 * clearance, distance(&points[0], &points[3])];
                shape.project(&bilinear(points, place), &unit(&bilinear(normals, place)), inner, search)
            }
            Self::Arc { points, .. } => {
                let chord = difference(&points[points.len() - 1], &points[0]);
                let share = |point: &Point| dot(&difference(point, &points[0]), &chord) / dot(&chord, &chord);
                let next = points.partition_point(|point| share(point) < place[0]).clamp(1, points.len() - 1);
                let (a, b) = (&points[next - 1], &points[next]);
                let near = between(a, b, (place[0] - share(a)) / (share(b) - share(a)));
                shape.project(
                    &near,
                    &unit(&[chord[1], -chord[0], 0.0]),
                    inner,
                    [0.01, 1.0].map(|own| own * distance(a, b)),
                )
            }
        }
    }

    /// A point near it, for messages.
    pub fn near(&self, place: Place) -> Point {
        match self {
            Self::Quad { points, .. } => bilinear(points, place),
            Self::Arc { points, .. } => between(&points[0], &points[points.len() - 1], place[0]),
        }
    }

    /// The corner at one end of u, if there is one.
    pub fn corner(&self, end: usize) -> Option<Point> {
        let Self::Arc { points, corners } = self else { return None };
        corners[end].then(|| points[end * (points.len() - 1)])
    }
}
