//! Between values at the nodes of a tree's leaves and the elements that those overlap.

use super::element::shapes;
use crate::iterate::{Grid, Space};
use crate::math::legendre::{self, GaussRule};
use crate::tree::Key;
use num_complex::Complex64;
use rustc_hash::FxHashMap;

/// The levels by which a leaf is finer than an element, and the finer one's place in the other along an axis.
type Relation = (i32, u64);

pub struct Overlaps {
    /// For each own leaf: its elements, counted from the domain's corner, and their matrices along the axes.
    of_leaves: Vec<Vec<([usize; 2], [usize; 2])>>,
    /// `[shape][node]`: the integral over the unit element of a shape function times a node's Lagrange polynomial.
    /// And `[node][shape]`: the same over the leaf, over the node's weight.
    matrices: Vec<[Vec<f64>; 2]>,
    /// The shape functions and the nodes along an axis.
    sizes: [usize; 2],
}

impl Overlaps {
    pub fn new(space: &Space, rule: &GaussRule, Grid { level, degree }: Grid) -> Self {
        let (lattice, mut known, mut matrices) = (&space.tree.lattice, FxHashMap::default(), Vec::new());
        let depth = lattice.root_depth + level;
        let mut matrix = |relation: Relation| {
            *known.entry(relation).or_insert_with(|| {
                matrices.push(integrals(rule, degree, relation));
                matrices.len() - 1
            })
        };
        let of_leaf = |&leaf: &Key| {
            let (finer, corner) = (leaf.depth as i32 - depth as i32, lattice.position_in(leaf, &[0.0; 3]));
            let mut along = |axis: usize| {
                let first = (corner[axis] * 2f64.powi(level as i32)) as usize;
                Vec::from_iter(match finer {
                    0.. => vec![(first, matrix((finer, leaf.at[axis] & ((1 << finer) - 1))))],
                    _ => (0..1 << -finer).map(|at| (first + at as usize, matrix((finer, at)))).collect(),
                })
            };
            let (rows, columns) = (along(0), along(1));
            rows.iter().flat_map(|x| columns.iter().map(|y| ([x.0, y.0], [x.1, y.1]))).collect()
        };
        let of_leaves = space.leaves.iter().map(of_leaf).collect();
        Self { of_leaves, matrices, sizes: [degree + 1, rule.order()] }
    }

    /// The integrals of a leaf's polynomial times the shape functions of each element, in units of that one's area.
    pub fn loads(&self, leaf: usize, values: &[Complex64]) -> Vec<([usize; 2], Vec<Complex64>)> {
        let load = |&(element, matrices): &(_, [usize; 2])| (element, self.along_axes(matrices, 0, values));
        self.of_leaves[leaf].iter().map(load).collect()
    }

    /// The projection onto a leaf of a field with these `unknowns` on each element.
    pub fn values<'a>(&self, leaf: usize, unknowns: impl Fn([usize; 2]) -> &'a [Complex64]) -> Vec<Complex64> {
        let mut sums = vec![Complex64::ZERO; self.sizes[1].pow(2)];
        for &(element, matrices) in &self.of_leaves[leaf] {
            sums.iter_mut().zip(self.along_axes(matrices, 1, unknowns(element))).for_each(|(sum, part)| *sum += part);
        }
        sums
    }

    /// X·V·Yᵀ, for the matrices of one `way`.
    fn along_axes(&self, matrices: [usize; 2], way: usize, values: &[Complex64]) -> Vec<Complex64> {
        // Each step sums over the last axis, and makes the new one the first.
        let (length, [x, y]) = (self.sizes[1 - way], matrices.map(|index| &self.matrices[index][way]));
        let step = |matrix: &[f64], values: &[Complex64]| {
            let mut sums = Vec::with_capacity(matrix.len() * values.len() / (length * length));
            for row in matrix.chunks_exact(length) {
                let dot =
                    |line: &[Complex64]| line.iter().zip(row).map(|(value, entry)| value * entry).sum::<Complex64>();
                sums.extend(values.chunks_exact(length).map(dot));
            }
            sums
        };
        step(x, &step(y, values))
    }
}

fn integrals(leaf: &GaussRule, degree: usize, (finer, place): Relation) -> [Vec<f64>; 2] {
    let (order, length) = (leaf.order(), 0.5f64.powi(finer.abs()));
    let polynomials = |x: f64| {
        let mut values = vec![0.0; order];
        legendre::evaluate(x, &mut values);
        values
    };
    let (at_nodes, rule) =
        (Vec::from_iter(leaf.nodes.iter().map(|&x| polynomials(x))), GaussRule::new(order.max(degree + 1)));
    let [mut to_element, mut to_leaf] = [(); 2].map(|()| vec![0.0; (degree + 1) * order]);
    for (&x, weight) in rule.nodes.iter().zip(&rule.weights) {
        // Where the point lies in the element and in the leaf, and the share of each that both have.
        let (inner, outer) = ((x, 1.0), ((place as f64 + x) * length, length));
        let ((in_element, of_element), (in_leaf, of_leaf)) = if finer >= 0 { (outer, inner) } else { (inner, outer) };
        let (shapes, here) = (shapes(degree, in_element), polynomials(in_leaf));
        for (node, there) in at_nodes.iter().enumerate() {
            // A node's Lagrange polynomial is its weight times Σ Pₐ(node) Pₐ.
            let kernel = weight * there.iter().zip(&here).map(|(there, here)| there * here).sum::<f64>();
            for (shape, value) in shapes.iter().enumerate() {
                to_element[shape * order + node] += of_element * leaf.weights[node] * kernel * value;
                to_leaf[node * (degree + 1) + shape] += of_leaf * kernel * value;
            }
        }
    }
    [to_element, to_leaf]
}
