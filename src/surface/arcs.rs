//! From a closed curve's segments to charts, in their order along it.

use super::chart::Chart;
use super::facets::{Facets, Vertex};
use crate::math::vector::{cross, distance, dot, length, moved};
use crate::region::{Point, difference};

/// The most that a chart's direction turns, in radians.
const MOST_TURN: f64 = 0.8;

/// Within this share of the box from a corner, the segments say nothing.
pub const CORNER_ZONE: f64 = 3e-9;

/// Sides that meet at a smaller sine do not fix their corner.
const LEAST_SINE: f64 = 1e-2;

/// In a box of this `size`. The error is a point where the curve cannot be followed.
pub fn charts(curve: &Facets, size: f64) -> Result<Vec<Chart>, Point> {
    let mut next = vec![None; curve.vertices.len()];
    curve.facets.iter().for_each(|&[from, to, _]| next[from] = Some(to));
    if let Some(end) = next.iter().position(Option::is_none) {
        return Err(curve.vertices[end].point);
    }
    let first = curve.vertices.iter().position(|vertex| vertex.is_corner).unwrap_or_default();
    let order = std::iter::successors(Some(first), |&vertex| next[vertex]).take(next.len() + 1);
    let mut sides = sides(&Vec::from_iter(order.map(|vertex| curve.vertices[vertex])), CORNER_ZONE * size)?;
    let has_corners = curve.vertices[first].is_corner;
    for side in (0..sides.len()).filter(|_| has_corners) {
        let following = (side + 1) % sides.len();
        let (corner, last) = (meeting(&sides[side], &sides[following]), sides[side].len() - 1);
        (sides[side][last], sides[following][0]) = (corner, corner);
    }
    let mut charts = Vec::new();
    sides.iter().for_each(|side| add_arcs(side, [has_corners; 2], &mut charts));
    if charts.is_empty() { Err(curve.vertices[0].point) } else { Ok(charts) }
}

/// The points from each corner to the next, without those so near to another that the direction between them is noise.
fn sides(ring: &[Vertex], zone: f64) -> Result<Vec<Vec<Point>>, Point> {
    let mut sides = Vec::new();
    let mut side = vec![ring[0].point];
    for (index, vertex) in ring.iter().enumerate().skip(1) {
        let is_apart = |point: &Point| distance(point, &vertex.point) > zone.max(0.1 * vertex.clearance);
        if vertex.is_corner || index == ring.len() - 1 {
            while side.len() > 1 && side.pop_if(|last| !is_apart(last)).is_some() {}
            if side.len() > 1 {
                side.push(vertex.point);
                sides.push(std::mem::replace(&mut side, vec![vertex.point]));
            } else if is_apart(&side[0]) {
                return Err(vertex.point);
            }
        } else if is_apart(&side[side.len() - 1]) {
            side.push(vertex.point);
        }
    }
    Ok(sides)
}

/// Where the tangents meet at the end of one side and the start of the next. The cells find a corner to far fewer digits.
fn meeting(before: &[Point], after: &[Point]) -> Point {
    let ([.., _, a, b, _], [_, c, d, _, ..]) = (before, after) else { return after[0] };
    let (first, second) = (difference(b, a), difference(d, c));
    let turn = cross(&first, &second)[2];
    match turn.abs() > LEAST_SINE * length(&first) * length(&second) {
        true => moved(b, cross(&difference(c, b), &second)[2] / turn, &first),
        false => after[0],
    }
}

fn add_arcs(points: &[Point], corners: [bool; 2], charts: &mut Vec<Chart>) {
    let (mut angle, mut span, mut lengths) = (0.0f64, [0.0f64; 2], vec![0.0]);
    for (index, pair) in points.windows(2).enumerate() {
        let [last, own] = [&points[index.saturating_sub(1)..], pair].map(|pair| difference(&pair[1], &pair[0]));
        angle += cross(&last, &own)[2].atan2(dot(&last, &own));
        span = [span[0].min(angle), span[1].max(angle)];
        lengths.push(lengths[index] + length(&own));
    }
    if span[1] - span[0] <= MOST_TURN {
        return charts.push(Chart::Arc { points: points.to_vec(), corners });
    }
    let middle = lengths.partition_point(|own| *own < lengths[points.len() - 1] / 2.0).clamp(1, points.len() - 2);
    add_arcs(&points[..=middle], [corners[0], false], charts);
    add_arcs(&points[middle..], [false, corners[1]], charts);
}
