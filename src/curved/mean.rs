//! Laplace's equation with Neumann data, in each bounded part of a region: its data must balance, and its mean is set to zero.
//!
//! With φ = ‖x − c‖²/2d, whose Laplacian is one, ∫u = ∮(u ∂φ/∂n − φ ∂u/∂n) − ∫φf. The last integral is the flux of G ∗ (φf).

use super::draft::Draft;
use super::formulation::Formulation;
use super::traces::Traces;
use crate::answer::Members;
use crate::layers::along;
use crate::math::legendre::GaussRule;
use crate::math::vector::{between, distance, dot};
use crate::region::{Point, Region, difference};
use crate::source::{Bodies, Flaws, Irregularity, Source, hull};
use crate::surface::Surface;
use crate::{Error, Result};
use num_complex::Complex64;
use std::sync::Arc;

/// The outer piece of the part of the region that a piece bounds, unless that part is unbounded.
fn outer_piece(surface: &Surface, piece: usize) -> Option<usize> {
    if surface.pieces[piece].is_hole { surface.pieces[piece].parent } else { Some(piece) }
}

/// For each outer piece, the integral over all of its part's boundary.
fn by_part(surface: &Surface, value: impl Fn(usize) -> Complex64) -> Vec<Complex64> {
    let mut sums = vec![Complex64::ZERO; surface.pieces.len()];
    for (piece, own) in surface.integrals(value).into_iter().enumerate() {
        outer_piece(surface, piece).into_iter().for_each(|outer| sums[outer] += own);
    }
    sums
}

fn floats(draft: &Draft) -> bool {
    matches!(draft.formulation, Formulation::Neumann { floats: true })
        && draft.surface.pieces.iter().any(|piece| !piece.is_hole)
}

pub fn require_balance(draft: &Draft) -> Result<()> {
    if !floats(draft) {
        return Ok(());
    }
    let Draft { surface, values, volumes, sides, task, .. } = draft;
    let [given, needed, sizes] = [
        by_part(surface, |node| values[node]),
        by_part(surface, |node| along(&volumes[0][node], &surface.nodes[node].normal)),
        by_part(surface, |node| (task.allowed_error() * values[node].norm() + sides[0].errors()[1]).into()),
    ];
    let Some(piece) = (0..given.len()).find(|&piece| (given[piece] - needed[piece]).norm() > sizes[piece].re) else {
        return Ok(());
    };
    let [given, needed] = [given[piece], needed[piece]]
        .map(|own| if task.is_complex() { format!("{own:.9e}") } else { format!("{:.9e}", own.re + 0.0) });
    let Region { lower, upper, .. } = surface.pieces[piece].hull;
    Err(Error::Input(format!(
        "region.neumann: its integral round the part of the region at {} is {given}, but must be {needed}, which is minus that of \
         the source there times kernel.scale",
        surface.frame.describe(&between(&lower, &upper, 0.5))
    )))
}

/// For each piece, the mean of u over the bounded part that it bounds, or zero. Nothing, unless the solution floats.
pub fn means(draft: &Draft, traces: &Traces) -> Result<Option<Vec<Complex64>>> {
    let Draft { machine, surface, sides, .. } = draft;
    let outer = surface.pieces.iter().filter(|piece| !piece.is_hole).map(|piece| piece.hull);
    let Some(all) = outer.reduce(hull).filter(|_| floats(draft)) else { return Ok(None) };
    let bowl = Bowl { centre: between(&all.lower, &all.upper, 0.5), dim: surface.dim() };
    let points = Vec::from_iter(surface.nodes.iter().map(|node| node.point));
    let weighted = sides[0]
        .with_members(machine, bowl.times(&sides[0].members, &surface.frame.origin), &points)?
        .volume_at(&points)?;
    let rise =
        |node: usize| dot(&difference(&points[node], &bowl.centre), &surface.nodes[node].normal) / bowl.dim as f64;
    let integrals = by_part(surface, |node| {
        traces.values[node] * rise(node) - traces.slopes[node] * bowl.at(&points[node])
            + along(&weighted[node], &surface.nodes[node].normal)
    });
    let volumes = by_part(surface, |node| rise(node).into());
    let mean = |piece| outer_piece(surface, piece).map_or(Complex64::ZERO, |outer| integrals[outer] / volumes[outer]);
    Ok(Some((0..surface.pieces.len()).map(mean).collect()))
}

/// φ.
#[derive(Clone, Copy)]
struct Bowl {
    centre: Point,
    dim: usize,
}

struct Weighted(Arc<dyn Source>, Bowl);

impl Bowl {
    fn at(&self, point: &Point) -> f64 {
        distance(point, &self.centre).powi(2) / (2 * self.dim) as f64
    }

    fn greatest(&self, cell: &Region) -> f64 {
        let farther = |axis: usize| {
            if cell.lower[axis] + cell.upper[axis] < 2.0 * self.centre[axis] { cell.lower } else { cell.upper }
        };
        self.at(&[0, 1, 2].map(|axis| farther(axis)[axis]))
    }

    fn weigh(&self, cell: &Region, rule: &GaussRule, values: &mut [f64]) {
        let weights = Vec::from_iter(rule.points([0.0; 3], *cell).map(|point| self.at(&point)));
        values.iter_mut().zip(weights.iter().cycle()).for_each(|(value, weight)| *value *= weight);
    }

    fn times(self, members: &Members, origin: &Point) -> Members {
        let of_bodies = |bodies: &Bodies| {
            let weight = |at: usize| self.at(&difference(&bodies.shapes.centre(at / bodies.numbers()), origin));
            Bodies {
                amplitudes: Arc::new(bodies.amplitudes.iter().enumerate().map(|(at, own)| own * weight(at)).collect()),
                ..bodies.clone()
            }
        };
        Members {
            densities: members.densities.iter().map(|density| Arc::new(Weighted(density.clone(), self)) as _).collect(),
            bodies: members.bodies.iter().map(of_bodies).collect(),
            walls: Vec::new(),
        }
    }
}

impl Source for Weighted {
    fn components(&self) -> usize {
        1
    }

    fn is_complex(&self) -> bool {
        self.0.is_complex()
    }

    fn sample(&self, cell: &Region, rule: &GaussRule, values: &mut [f64]) -> Result<()> {
        self.0.sample(cell, rule, values).map(|()| self.1.weigh(cell, rule, values))
    }

    fn unseen(&self, cell: &Region, rule: &GaussRule, values: &[f64], negligible: f64) -> f64 {
        let (mut own, weight) = (values.to_vec(), self.1.greatest(cell));
        self.0
            .sample(cell, rule, &mut own)
            .map_or(f64::INFINITY, |()| weight * self.0.unseen(cell, rule, &own, negligible / weight))
    }

    fn noise(&self, cell: &Region, rule: &GaussRule) -> f64 {
        self.1.greatest(cell) * self.0.noise(cell, rule)
    }

    fn is_projected(&self) -> bool {
        self.0.is_projected()
    }

    fn irregularity(&self, cell: &Region) -> Irregularity {
        self.0.irregularity(cell)
    }

    fn integrate(&self, cell: &Region, rule: &GaussRule, accuracy: f64, values: &mut [f64]) -> Result<Flaws> {
        let weight = self.1.greatest(cell);
        let Flaws { moments, height } = self.0.integrate(cell, rule, accuracy / weight, values)?;
        self.1.weigh(cell, rule, values);
        Ok(Flaws { moments: weight * moments, height: weight * height })
    }

    fn origin(&self) -> Point {
        self.0.origin()
    }

    fn voxels(&self) -> Option<[usize; 3]> {
        self.0.voxels()
    }

    fn fixed_leaves(&self) -> Option<(&[Region], usize)> {
        self.0.fixed_leaves()
    }

    fn samples(&self) -> Option<[usize; 3]> {
        self.0.samples()
    }
}
