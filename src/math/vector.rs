//! Points as vectors.

use crate::region::{Point, difference};

pub fn dot(a: &Point, b: &Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: &Point, b: &Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub fn length(a: &Point) -> f64 {
    dot(a, a).sqrt()
}

pub fn distance(a: &Point, b: &Point) -> f64 {
    length(&difference(a, b))
}

/// Zero stays zero.
pub fn unit(a: &Point) -> Point {
    let length = length(a).max(f64::MIN_POSITIVE);
    a.map(|x| x / length)
}

/// `point` + `steps` · `direction`.
pub fn moved(point: &Point, steps: f64, direction: &Point) -> Point {
    std::array::from_fn(|axis| point[axis] + steps * direction[axis])
}

/// The point that is `share` of the way from `a` to `b`.
pub fn between(a: &Point, b: &Point, share: f64) -> Point {
    moved(a, share, &difference(b, a))
}
