//! An approximate inverse M of I − K, in 2D.
//!
//! (I − K)⁻¹r = r + s for the outgoing s with −Δs − k²(1 + q)s = k²q·r. M finds s by finite elements on a uniform
//! grid, to a few percent. Their matrix is factored once, on the first rank, and serves every tree and incident field.

mod dissection;
mod element;
mod grid;
mod overlaps;

pub use grid::choose;

use super::Task;
use super::system::{Scatterer, Wave};
use crate::iterate::{Grid, Inverse};
use crate::krylov::{Vector, norm, scale};
use crate::machine::Machine;
use crate::math::legendre::GaussRule;
use crate::tree::Lattice;
use bytemuck::cast_slice_mut;
use dissection::Front;
use element::Element;
use num_complex::Complex64;
use overlaps::Overlaps;
use rayon::prelude::*;

/// The ring is a perfectly matched layer: k times its complex thickness is this, for each degree of its elements.
const RING: Complex64 = Complex64::new(0.4, 0.8);

/// The steps of the power method that estimate ‖M‖, by turns with M and its adjoint.
const POWER_STEPS: usize = 6;

/// The bytes that the first rank needs for a grid.
pub fn bytes(lattice: &Lattice, grid: Grid) -> usize {
    grid::whole(lattice, grid).bytes()
}

/// The factored finite elements.
pub struct Elements {
    grid: Grid,
    /// Those in the domain, along each axis.
    counts: [usize; 2],
    area: f64,
    /// On the first rank.
    factors: Option<Front>,
}

impl Elements {
    pub fn new(machine: &Machine, task: &Task, lattice: &Lattice, grid: Grid) -> Self {
        let (rule, counts) = (GaussRule::new(grid.degree + 1), grid::counts(lattice, grid.level));
        let (contrast, element) = (grid::sample(machine, task, lattice, grid.level, &rule), Element::new(&rule));
        let sides = lattice.sides(lattice.root_depth + grid.level);
        let mut elements = Self { grid, counts, area: sides[0] * sides[1], factors: None };
        let matrix = |place: [usize; 2]| {
            let phase = |axis: usize| match (1..=counts[axis]).contains(&place[axis]) {
                true => task.wavenumber() * sides[axis],
                false => RING * grid.degree as f64,
            };
            element
                .matrix([0, 1].map(phase), elements.in_domain(place).map_or(&[], |own| &contrast[elements.span(own)]))
        };
        let factor = || machine.pool.install(|| Front::new(&grid::whole(lattice, grid), &matrix));
        elements.factors = (machine.comm.rank() == 0).then(factor);
        elements
    }

    /// From a place that counts the ring to one that does not.
    fn in_domain(&self, place: [usize; 2]) -> Option<[usize; 2]> {
        (0..2).all(|axis| (1..=self.counts[axis]).contains(&place[axis])).then(|| place.map(|at| at - 1))
    }

    /// Where an element's numbers lie among those of all in the domain.
    fn span(&self, [x, y]: [usize; 2]) -> std::ops::Range<usize> {
        let (number, size) = (x * self.counts[1] + y, (self.grid.degree + 1).pow(2));
        number * size..(number + 1) * size
    }

    /// Each element's unknowns, from all ranks' parts of their loads.
    fn solve(&self, machine: &Machine, parts: Vec<([usize; 2], Vec<Complex64>)>) -> Vector {
        let mut all = vec![Complex64::ZERO; self.span(self.counts.map(|count| count - 1)).end];
        for (element, part) in parts {
            all[self.span(element)].iter_mut().zip(part).for_each(|(sum, load)| *sum += self.area * load);
        }
        machine.comm.sum(cast_slice_mut(&mut all));
        if let Some(factors) = &self.factors {
            let none = vec![Complex64::ZERO; self.span([0; 2]).len()];
            let load = |place| self.in_domain(place).map_or(&none[..], |own| &all[self.span(own)]);
            for (place, values) in machine.pool.install(|| factors.solve(&load)) {
                self.in_domain(place).into_iter().for_each(|own| all[self.span(own)].copy_from_slice(&values));
            }
        }
        machine.comm.broadcast_into(0, &mut all);
        all
    }
}

/// M on one tree.
pub struct Preconditioner<'a> {
    machine: Machine,
    elements: &'a Elements,
    scatterer: &'a Scatterer,
    overlaps: Overlaps,
    norm: f64,
}

impl<'a> Preconditioner<'a> {
    pub fn new(machine: &Machine, elements: &'a Elements, scatterer: &'a Scatterer) -> Self {
        let overlaps = Overlaps::new(&scatterer.space, &scatterer.rule, elements.grid);
        let unmeasured = Self { machine: machine.clone(), elements, scatterer, overlaps, norm: 1.0 };
        Self { norm: unmeasured.estimate_norm(), ..unmeasured }
    }

    /// `vector` plus a field: the outgoing wave of a `density` at each leaf's nodes, after `finish` has changed it there.
    fn add_wave(
        &self,
        vector: &[Complex64],
        density: impl Fn(usize) -> Vec<Complex64> + Sync,
        finish: impl Fn(usize, &mut [Complex64]) + Sync,
    ) -> Vector {
        let Self { machine, elements, scatterer: Scatterer { space, .. }, overlaps, .. } = self;
        let loads = (0..space.own.len()).into_par_iter().flat_map_iter(|leaf| overlaps.loads(leaf, &density(leaf)));
        let unknowns = elements.solve(machine, machine.pool.install(|| loads.collect()));
        let values = |leaf| {
            let mut values = overlaps.values(leaf, |element| &unknowns[elements.span(element)]);
            finish(leaf, &mut values);
            values
        };
        machine.pool.install(|| space.plus_values(vector, values))
    }

    /// The elements' inverse is symmetric under the integral, in which a leaf weighs as its area and not as one.
    fn apply_adjoint(&self, vector: &[Complex64]) -> Vector {
        let Scatterer { space, contrast, wavenumber, .. } = self.scatterer;
        let area = |leaf: usize| space.tree.lattice.share(space.leaves[leaf]);
        let density = |leaf| {
            let (values, area) = (space.at_nodes(vector, leaf), area(leaf));
            values.into_iter().map(|value| value.conj() / area).collect()
        };
        self.add_wave(vector, density, |leaf, values| {
            let factor = wavenumber.powi(2) * area(leaf);
            values
                .iter_mut()
                .zip(&contrast[leaf])
                .for_each(|(value, contrast)| *value = (factor * contrast * *value).conj());
        })
    }

    /// From a random vector, which is the same for any ranks.
    fn estimate_norm(&self) -> f64 {
        let space = &self.scatterer.space;
        let mut vector = space.zeros();
        for (series, leaf) in vector.chunks_mut(space.places.len() / 2).zip(space.own.clone()) {
            let mut random = fastrand::Rng::with_seed(leaf as u64);
            series.fill_with(|| Complex64::new(random.f64() - 0.5, random.f64() - 0.5));
        }
        for step in 0..POWER_STEPS {
            let size = norm(&self.machine, &vector);
            scale(&self.machine, &mut vector, size.recip());
            vector = if step % 2 == 0 { self.apply(&vector) } else { self.apply_adjoint(&vector) };
        }
        norm(&self.machine, &vector).max(1.0)
    }
}

impl Inverse for Preconditioner<'_> {
    fn apply(&self, vector: &[Complex64]) -> Vector {
        let wave = Wave { incident: None, scattered: Some(vector) };
        self.add_wave(vector, |leaf| self.scatterer.density(wave, leaf).expect("only a formula can fail"), |_, _| ())
    }

    fn norm(&self) -> f64 {
        self.norm
    }
}
