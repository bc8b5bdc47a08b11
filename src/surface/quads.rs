//! From a closed surface's fine mesh to charts.

use super::chart::Chart;
use super::facets::Facets;
use super::triangles::{Node, Triangles};
use crate::math::vector::{between, cross, dot, unit};
use crate::region::{Point, difference};
use crate::source::Shape;

/// The turns of the normal along an edge, in radians, that are tried one after another.
const ANGLES: [f64; 3] = [0.8, 0.5, 0.25];

/// Two triangles make a chart if the sines of its angles are at least this.
const LEAST_SINE: f64 = 0.5;

/// The error is a point where no good mesh was found.
pub fn charts(shape: &Shape, fine: &Facets) -> Result<Vec<Chart>, Point> {
    let mesh = ANGLES[1..].iter().fold(Triangles::new(shape, fine, ANGLES[0]), |mesh, &angle| {
        mesh.or_else(|_| Triangles::new(shape, fine, angle))
    })?;
    let (triangles, mut charts) = (Vec::from_iter(mesh.triangles()), Vec::new());
    let number = |[a, b, c]: [usize; 3]| {
        let first = [[a, b, c], [b, c, a], [c, a, b]].into_iter().min().unwrap_or_default();
        let start = triangles.partition_point(|triangle| triangle[0] < first[0]);
        start + triangles[start..].iter().position(|triangle| *triangle == first).expect("it is in the mesh")
    };
    let mut partners = vec![Vec::new(); triangles.len()];
    for [a, b] in mesh.edges() {
        let (Some(left), Some(right)) = (mesh.apex(a, b), mesh.apex(b, a)) else { continue };
        let ring = [a, right, b, left].map(|node| mesh.nodes[node]);
        if least_sine(&ring) >= LEAST_SINE {
            let [first, second] = [[a, b, left], [b, a, right]].map(number);
            partners[first].push((second, ring));
            partners[second].push((first, ring));
        }
    }
    // A triangle that is left over costs six times as much, so those with the fewest partners choose first.
    let (mut is_done, mut pending) = (vec![false; triangles.len()], Vec::from_iter(0..triangles.len()));
    let mut urgent = Vec::new();
    while let Some(own) = urgent.pop().or_else(|| pending.pop()) {
        if std::mem::replace(&mut is_done[own], true) {
            continue;
        }
        let choices = |of: usize, is_done: &[bool]| partners[of].iter().filter(|(other, _)| !is_done[*other]).count();
        let free = partners[own].iter().filter(|(other, _)| !is_done[*other]);
        let rank = |(other, ring): &(usize, [Node; 4])| choices(*other, &is_done) as f64 - least_sine(ring);
        let Some((other, ring)) = free.min_by(|a, b| rank(a).total_cmp(&rank(b))) else {
            charts.extend(thirds(triangles[own].map(|node| mesh.nodes[node])));
            continue;
        };
        is_done[*other] = true;
        charts.push(chart(ring.map(|node| [node.point, node.normal]), ring));
        let beside = partners[own].iter().chain(&partners[*other]).map(|(next, _)| *next);
        urgent.extend(beside.filter(|&next| choices(next, &is_done) <= 1));
    }
    Ok(charts)
}

fn least_sine(ring: &[Node; 4]) -> f64 {
    let sine = |at: usize| {
        let [next, last] = [1, 3].map(|step| unit(&difference(&ring[(at + step) % 4].point, &ring[at].point)));
        dot(&cross(&next, &last), &ring[at].normal)
    };
    (0..4).map(sine).fold(1.0, f64::min)
}

/// From the point and the normal at each corner, anticlockwise.
fn chart(ring: [[Point; 2]; 4], nodes: &[Node]) -> Chart {
    let [points, normals] = [0, 1].map(|kind| [0, 1, 3, 2].map(|corner| ring[corner][kind]));
    Chart::Quad { points, normals, clearance: nodes.iter().map(|node| node.clearance).fold(f64::MAX, f64::min) }
}

fn thirds(nodes: [Node; 3]) -> [Chart; 3] {
    let mix = |a: [Point; 2], b: [Point; 2], share| [0, 1].map(|kind| between(&a[kind], &b[kind], share));
    [0, 1, 2].map(|first| {
        let [a, b, c] = [0, 1, 2].map(|step| nodes[(first + step) % 3]).map(|node| [node.point, node.normal]);
        chart([a, mix(a, b, 0.5), mix(mix(a, b, 0.5), c, 1.0 / 3.0), mix(a, c, 0.5)], &nodes)
    })
}
