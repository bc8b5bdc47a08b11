//! Coarsens a surface's fine mesh to triangles as large as its curvature allows, by collapsing and flipping edges and
//! evening out the vertices (Botsch and Kobbelt, 2004).

use super::facets::Facets;
use crate::math::vector::{cross, distance, dot, length, moved, unit};
use crate::region::{Point, Region, difference, sum};
use crate::source::Shape;

/// The edges' lengths may grow by this share of the distance.
const GRADING: f64 = 0.4;

/// Shares of the wanted length: an edge below the first is collapsed, unless that leaves one above the second.
const LENGTHS: [f64; 2] = [0.8, 1.4];

/// The least cosine between a triangle's normal and the surface's at its corners.
const LEAST_COSINE: f64 = 0.6;

#[derive(Clone, Copy)]
pub struct Node {
    pub point: Point,
    pub normal: Point,
    pub clearance: f64,
    /// The length that its edges should have.
    size: f64,
}

pub struct Triangles<'a> {
    shape: &'a Shape,
    inner: f64,
    pub nodes: Vec<Node>,
    /// For each node, the opposite edge of each of its triangles, anticlockwise. A node that is gone has none.
    pub fans: Vec<Vec<[usize; 2]>>,
}

fn normal_at(shape: &Shape, point: &Point, clearance: f64) -> Option<Point> {
    let [lower, upper] = [-1e-6, 1e-6].map(|share| point.map(|x| x + share * clearance));
    let cell = Region { dim: 3, lower, upper };
    shape
        .sheet(&cell)
        .filter(|sheet| sheet.spread < 0.01)
        .or_else(|| shape.sampled_sheet(&cell))
        .map(|sheet| sheet.normal)
        .filter(|normal| length(normal) > 0.5)
}

impl<'a> Triangles<'a> {
    /// The normal turns by about `angle` along an edge. The error is a point where no such mesh was found.
    pub fn new(shape: &'a Shape, fine: &Facets, angle: f64) -> Result<Self, Point> {
        let (size, inner) = (0.5 * angle * fine.hull(3).size(), fine.vertices[0].labels[0]);
        let nodes = fine.vertices.iter().map(|vertex| {
            let (point, clearance) = (vertex.point, vertex.clearance);
            Ok(Node { point, normal: normal_at(shape, &point, clearance).ok_or(point)?, clearance, size })
        });
        let nodes = nodes.collect::<Result<Vec<_>, Point>>()?;
        let mut mesh = Self { shape, inner, fans: vec![Vec::new(); nodes.len()], nodes };
        fine.facets.iter().for_each(|&facet| mesh.add(facet));
        let is_open = |&node: &usize| mesh.fans[node].iter().any(|&[next, _]| mesh.apex(next, node).is_none());
        if let Some(node) = (0..mesh.nodes.len()).find(is_open) {
            return Err(mesh.nodes[node].point);
        }
        mesh.choose_sizes(angle);
        for round in -8..6 {
            mesh.collapse_edges(1.7f64.powi(round.min(0)));
            mesh.flip_edges();
            if round >= -2 {
                mesh.even_out();
                mesh.flip_edges();
            }
        }
        let fault = mesh.triangles().find(|&triangle| mesh.agreement(triangle) < LEAST_COSINE);
        fault.map(|[node, ..]| mesh.nodes[node].point).map_or(Ok(mesh), Err)
    }

    pub fn triangles(&self) -> impl Iterator<Item = [usize; 3]> {
        let all = self.fans.iter().enumerate().flat_map(|(a, fan)| fan.iter().map(move |&[b, c]| [a, b, c]));
        all.filter(|[a, b, c]| a < b && a < c)
    }

    pub fn edges(&self) -> Vec<[usize; 2]> {
        let all = self.fans.iter().enumerate().flat_map(|(a, fan)| fan.iter().map(move |&[b, _]| [a, b]));
        all.filter(|[a, b]| a < b).collect()
    }

    /// The third corner of the triangle on the left of an edge.
    pub fn apex(&self, from: usize, to: usize) -> Option<usize> {
        self.fans[from].iter().find(|edge| edge[0] == to).map(|edge| edge[1])
    }

    fn add(&mut self, [a, b, c]: [usize; 3]) {
        [[a, b, c], [b, c, a], [c, a, b]].into_iter().for_each(|[node, b, c]| self.fans[node].push([b, c]));
    }

    fn remove(&mut self, [a, b, c]: [usize; 3]) {
        [[a, b, c], [b, c, a], [c, a, b]]
            .into_iter()
            .for_each(|[node, b, c]| self.fans[node].retain(|edge| *edge != [b, c]));
    }

    fn span(&self, a: usize, b: usize) -> f64 {
        distance(&self.nodes[a].point, &self.nodes[b].point)
    }

    /// The least cosine between a triangle's normal and those of its corners.
    fn agreement(&self, triangle: [usize; 3]) -> f64 {
        let [a, b, c] = triangle.map(|node| &self.nodes[node].point);
        let normal = unit(&cross(&difference(b, a), &difference(c, a)));
        triangle.iter().map(|&node| dot(&normal, &self.nodes[node].normal)).fold(1.0, f64::min)
    }

    /// That of the worst of some triangles, as far as it falls short.
    fn worst(&self, triangles: impl IntoIterator<Item = [usize; 3]>) -> f64 {
        triangles.into_iter().map(|triangle| self.agreement(triangle)).fold(LEAST_COSINE, f64::min)
    }

    fn fan(&self, node: usize) -> impl Iterator<Item = [usize; 3]> {
        self.fans[node].iter().map(move |&[b, c]| [node, b, c])
    }

    /// An edge's sag, length² · curvature / 8, must also stay within half the clearance.
    fn choose_sizes(&mut self, angle: f64) {
        let edges = self.edges();
        for &[a, b] in &edges {
            let turn = distance(&self.nodes[a].normal, &self.nodes[b].normal);
            let radius = self.span(a, b).max(1e-3 * self.nodes[a].clearance) / turn;
            for end in [a, b] {
                let node = &mut self.nodes[end];
                node.size = node.size.min(angle * radius).min((4.0 * node.clearance * radius).sqrt());
            }
        }
        let mut pending = std::collections::VecDeque::from_iter(0..self.nodes.len());
        while let Some(from) = pending.pop_front() {
            for &[to, _] in &self.fans[from] {
                let size = self.nodes[from].size + GRADING * self.span(from, to);
                if size < 0.98 * self.nodes[to].size {
                    self.nodes[to].size = size;
                    pending.push_back(to);
                }
            }
        }
    }

    /// For lengths that are this `share` of the wanted ones.
    fn collapse_edges(&mut self, share: f64) {
        let relative =
            |mesh: &Self, a: usize, b: usize| mesh.span(a, b) / (share * mesh.nodes[a].size.min(mesh.nodes[b].size));
        let mut edges = Vec::from_iter(self.edges().into_iter().map(|[a, b]| (relative(self, a, b), a, b)));
        edges.retain(|edge| edge.0 < LENGTHS[0]);
        edges.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (gone, kept) in edges.into_iter().flat_map(|(_, a, b)| [(a, b), (b, a)]) {
            let others = || self.fans[gone].iter().map(|edge| edge[0]).filter(|&other| other != kept);
            // With more than two neighbours in common, the surface would be pinched.
            let is_allowed = self.apex(gone, kept).is_some()
                && others().filter(|&other| self.apex(kept, other).is_some()).count() == 2
                && others().all(|other| relative(self, kept, other) < LENGTHS[1]);
            if !is_allowed {
                continue;
            }
            let old = Vec::from_iter(self.fan(gone));
            let new = Vec::from_iter(old.iter().filter(|own| !own.contains(&kept)).map(|&[_, b, c]| [kept, b, c]));
            if self.worst(new.iter().copied()) >= self.worst(old.iter().copied()) {
                old.into_iter().for_each(|triangle| self.remove(triangle));
                new.into_iter().for_each(|triangle| self.add(triangle));
                self.nodes[kept].clearance = self.nodes[kept].clearance.min(self.nodes[gone].clearance);
            }
        }
    }

    /// Towards Delaunay's triangulation.
    fn flip_edges(&mut self) {
        for [a, b] in self.edges() {
            let (Some(left), Some(right)) = (self.apex(a, b), self.apex(b, a)) else { continue };
            let cosine = |apex: usize| {
                let [first, second] =
                    [a, b].map(|end| unit(&difference(&self.nodes[end].point, &self.nodes[apex].point)));
                dot(&first, &second)
            };
            let (old, new) = ([[a, b, left], [b, a, right]], [[a, right, left], [b, left, right]]);
            let [before, after] = [old, new].map(|pair| self.worst(pair));
            let is_better = after > before || (after == before && cosine(left) + cosine(right) < -1e-3);
            if is_better && left != right && self.apex(left, right).is_none() {
                old.into_iter().for_each(|triangle| self.remove(triangle));
                new.into_iter().for_each(|triangle| self.add(triangle));
            }
        }
    }

    /// Moves each node along the surface, towards the middle of its neighbours.
    fn even_out(&mut self) {
        for index in (0..self.nodes.len()).filter(|&index| !self.fans[index].is_empty()) {
            let (node, count) = (self.nodes[index], self.fans[index].len() as f64);
            let offsets = self.fans[index].iter().map(|edge| difference(&self.nodes[edge[0]].point, &node.point));
            let pull = offsets.fold([0.0; 3], |all, offset| sum(&all, &offset));
            let aim = moved(&node.point, 0.7 / count, &moved(&pull, -dot(&pull, &node.normal), &node.normal));
            let point = self.shape.project(&aim, &node.normal, self.inner, [0.1 * node.clearance, node.size]);
            let found = point.and_then(|point| Some((point, normal_at(self.shape, &point, node.clearance)?)));
            let (Some((point, normal)), before) = (found, self.worst(self.fan(index))) else { continue };
            self.nodes[index] = Node { point, normal, ..node };
            if self.worst(self.fan(index)) < before {
                self.nodes[index] = node;
            }
        }
    }
}
