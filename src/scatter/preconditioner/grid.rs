//! The preconditioner's elements: the boxes of one level, in a ring that absorbs. This chooses them.

use super::dissection::Part;
use crate::iterate::{Grid, Space};
use crate::machine::Machine;
use crate::math::legendre::GaussRule;
use crate::scatter::Task;
use crate::scatter::medium::{at_nodes, projected};
use crate::source::Irregularity;
use crate::tree::{Key, Lattice, Tree};
use num_complex::Complex64;
use rayon::prelude::*;

/// The shortest wave turns by at most this over an element's side.
const MOST_PHASE: f64 = 10.0;

/// Its phase may be off by this much once it has crossed the domain.
const PHASE_ERROR: f64 = 0.3;

/// A lower degree would not follow a wave's decay in the ring.
const LEAST_DEGREE: usize = 5;

/// A medium that shifts a wave's phase by less takes few iterations anyway.
const LEAST_SHIFT: f64 = 3.0;

/// A grid with more unknowns than this for each of the tree's costs more than it saves.
const MOST_UNKNOWNS: f64 = 2.0;

/// The nodes along an axis at which the medium is surveyed, and how well an element with a jump gets its moments.
const SURVEY_ORDER: usize = 8;
const JUMP_TOLERANCE: f64 = 0.1;

/// The boxes of a level along each axis of the domain.
pub fn counts(lattice: &Lattice, level: u32) -> [usize; 2] {
    [0, 1].map(|axis| (lattice.roots[axis] as usize) << level)
}

/// With the ring.
pub fn whole(lattice: &Lattice, Grid { level, degree }: Grid) -> Part {
    Part::whole(counts(lattice, level).map(|count| count + 2), degree)
}

/// Collective. q at the nodes of the boxes of a level, with the last axis fastest among both.
pub fn sample(machine: &Machine, task: &Task, lattice: &Lattice, level: u32, rule: &GaussRule) -> Vec<Complex64> {
    let (bare, [rows, columns]) =
        (Lattice::new(lattice.domain, lattice.boundary, lattice.roots), counts(lattice, level));
    let of_box = |number: usize| {
        let at = [number / columns, number % columns, 0].map(|at| at as u64);
        let cell = bare.cell(Key { depth: bare.root_depth + level, at });
        let values = match task.contrast.irregularity(&cell) {
            Irregularity::None => at_nodes(task.contrast, &cell, rule),
            _ => projected(task.contrast, &cell, rule, JUMP_TOLERANCE),
        };
        // A formula may fail at a node that no leaf has, as sin(r)/r does. That costs only iterations.
        values.unwrap_or_else(|_| vec![Complex64::ZERO; rule.order().pow(2)])
    };
    let own = machine.comm.share(rows * columns).into_par_iter();
    machine.comm.all_gather(&machine.pool.install(|| own.flat_map_iter(of_box).collect::<Vec<_>>()))
}

/// Collective. A grid for the shortest wave, if that pays beside a first `tree` of this `order`.
pub fn choose(machine: &Machine, task: &Task, tree: &Tree, order: usize) -> Option<Grid> {
    // In 3D the factors' flops grow as the square of the unknowns.
    if tree.lattice.dim() > 2 {
        return None;
    }
    let (lattice, rule, wavenumber) = (&tree.lattice, GaussRule::new(SURVEY_ORDER), task.wavenumber().norm());
    let allowed = MOST_UNKNOWNS * (tree.inner_count() * Space::modes_per_leaf(2, order)) as f64;
    let grid_for = |greatest: f64| {
        let level = (greatest * lattice.size(lattice.root_depth) / MOST_PHASE).log2().ceil().max(0.0) as u32;
        let phase = greatest * lattice.size(lattice.root_depth + level);
        let is_true = |&degree: &usize| dispersion(degree, phase) * greatest * lattice.domain.size() <= PHASE_ERROR;
        let degree = (LEAST_DEGREE..=4 * MOST_PHASE as usize).find(is_true)?;
        let elements = lattice.roots[0] as f64 * lattice.roots[1] as f64 * 4f64.powf(level.into());
        (elements * (degree * degree) as f64 <= allowed).then_some(Grid { level, degree })
    };
    let level = grid_for(wavenumber)?.level;
    let (weights, mut greatest, mut squares) = (rule.tensor_weights(2), 1.0f64, 0.0);
    for (contrast, weight) in sample(machine, task, lattice, level, &rule).iter().zip(weights.iter().cycle()) {
        let index = (1.0 + contrast).sqrt();
        (greatest, squares) = (greatest.max(index.norm()), squares + weight * (index - 1.0).norm_sqr());
    }
    // The root of ∫|k(n − 1)|² is about the phase that a wave gains across a round medium.
    let shift = wavenumber * (squares * lattice.volume(lattice.root_depth + level)).sqrt();
    grid_for(wavenumber * greatest).filter(|_| shift >= LEAST_SHIFT)
}

/// The relative error of the wavenumber on elements of degree p, over which a wave turns by θ:
/// ½ (p!/(2p)!)² θ²ᵖ/(2p + 1).
fn dispersion(degree: usize, phase: f64) -> f64 {
    (degree + 1..=2 * degree).map(|n| (phase / n as f64).powi(2)).product::<f64>() / (4 * degree + 2) as f64
}
