//! A single layer alone fails at the wavenumbers at which a sound-hard obstacle's inside resonates. Point sources in there,
//! of strength iγu, absorb those waves; outside they are just more sources (Jones, 1974).

use crate::math::vector::moved;
use crate::region::{Point, Region};
use crate::source::BoxTree;
use crate::surface::Surface;
use num_complex::Complex64;
use rustc_hash::FxHashSet;
use std::f64::consts::FRAC_PI_2;

/// They lie a quarter wave in, and no nearer to the boundary than this share of that. What is thinner does not resonate.
const LEAST_DEPTH: f64 = 0.8;

#[derive(Default)]
pub struct Absorbers {
    pub points: Vec<Point>,
    /// iγ, as for a sheet that matches the waves' impedance.
    pub strength: Complex64,
    /// What u is multiplied by to count as a single layer's density does, times the root of its area.
    pub weight: f64,
}

impl Absorbers {
    /// The surface's wavenumber is positive.
    pub fn new(surface: &Surface) -> Self {
        let (dim, wavenumber) = (surface.dim(), surface.wavenumber);
        let depth = FRAC_PI_2 / wavenumber;
        let as_box = |point: Point| Region::at(dim, point);
        let (finder, mut taken) =
            (BoxTree::new(surface.nodes.iter().map(|node| as_box(node.point))), FxHashSet::default());
        let mut points = Vec::new();
        for (index, node) in surface.nodes.iter().enumerate() {
            let (piece, point) = (&surface.pieces[surface.piece_of(index)], moved(&node.point, depth, &node.normal));
            let cell = point.map(|x| (x / depth).round() as i64);
            let is_free = piece.is_hole && piece.hull.contains(&point) && !taken.contains(&cell);
            if is_free
                && surface.label(&point) == piece.labels[1]
                && finder.distance(&as_box(point)) > LEAST_DEPTH * depth
            {
                taken.insert(cell);
                points.push(point);
            }
        }
        let area = depth.powi(dim as i32 - 1);
        Self { points, strength: Complex64::I * wavenumber * area / 2.0, weight: wavenumber * area.sqrt() }
    }
}
