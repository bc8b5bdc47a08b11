//! The equation on one set of patches, for GMRES.

use super::absorbers::Absorbers;
use super::formulation::{Formulation, Unknowns};
use super::side::Side;
use crate::Result;
use crate::engine::Basis;
use crate::krylov::{self, Convergence, Driver, Gmres, HostBasis, Outcome, Vector};
use crate::layers::{Density, Matrix};
use crate::machine::Machine;
use crate::progress::Progress;
use crate::surface::Surface;
use num_complex::Complex64;

const RESTART: usize = 500;

/// GMRES aims at the accuracy over the amplification, but at no less than this.
const LEAST_RESIDUAL: f64 = 1e-14;

/// The unknowns at the nodes, and the potential at the absorbers.
#[derive(Clone, Default)]
pub struct State {
    pub nodes: Vec<Unknowns>,
    pub absorbers: Vec<Complex64>,
}

/// What makes the layers of a state.
#[derive(Clone, Copy)]
pub struct Layers<'a> {
    pub surface: &'a Surface,
    pub formulation: &'a Formulation,
    pub absorbers: &'a Absorbers,
}

impl Layers<'_> {
    pub fn density(&self, side: usize, state: &State) -> Density {
        let Absorbers { points, strength, .. } = self.absorbers;
        let charges = points.iter().zip(&state.absorbers).map(|(point, value)| (*point, strength * value)).collect();
        Density { charges, ..self.formulation.density(self.surface, side, &state.nodes) }
    }

    /// The factors of GMRES's vector. Single layers are measured in L², in which a corner leaves the equation well posed.
    fn weights(&self) -> Vec<f64> {
        let Self { surface, formulation, absorbers } = *self;
        let (areas, mut weights) = (surface.integrals(|_| 1.0), Vec::new());
        let mean_area = areas.iter().sum::<f64>() / surface.nodes.len() as f64;
        for (patch, nodes) in surface.patches.iter().zip(surface.nodes.chunks(surface.nodes_per_patch())) {
            let (roles, size) = (formulation.roles(patch.piece), surface.pieces[patch.piece].hull.size());
            // A double layer's density over a length counts as a single one's.
            let of_double = if roles.len() > 1 { 8.0 * roles[0].gain * mean_area.sqrt() / size } else { 1.0 };
            let of_node =
                |area: f64| roles.iter().map(move |role| if role.is_single { area.sqrt() } else { of_double });
            weights.extend(nodes.iter().flat_map(|node| of_node(node.area)));
        }
        weights.extend(absorbers.points.iter().map(|_| absorbers.weight));
        weights
    }
}

struct System<'a> {
    machine: &'a Machine,
    layers: Layers<'a>,
    /// For each side.
    matrices: Vec<Matrix<'a>>,
    weights: Vec<f64>,
    unknowns: usize,
    right_side: Vector,
    basis: HostBasis,
}

struct Iterate(Vector, Convergence, f64, Progress);

/// Improves the `state`, for the `right_side` at the nodes.
pub fn solve(
    machine: &Machine,
    layers: Layers,
    sides: &[Side],
    right_side: &[Unknowns],
    state: &mut State,
    (is_complex, max_iterations): (bool, usize),
) -> Result<(Outcome, Convergence)> {
    let [value, slope] = layers.formulation.traces();
    // Without screening, the two sides' hypersingular terms cancel exactly.
    let is_screened = sides.iter().any(|side| !side.kernel.is_laplace());
    let traces = [[value || !layers.absorbers.points.is_empty(), slope], [value, slope && is_screened]];
    let matrix = |(index, side): (usize, &Side)| {
        Matrix::new(machine, &side.kernel, layers.surface, &layers.density(index, state), traces, is_complex)
    };
    let mut system = System {
        matrices: sides.iter().enumerate().map(matrix).collect::<Result<_>>()?,
        weights: layers.weights(),
        unknowns: layers.formulation.roles(0).len(),
        right_side: Vector::new(),
        basis: HostBasis::new(machine),
        machine,
        layers,
    };
    system.right_side =
        system.pack(&State { nodes: right_side.to_vec(), absorbers: vec![Complex64::ZERO; state.absorbers.len()] });
    log::debug!("the boundary's matrices are ready");
    let tolerance = layers.surface.accuracy.max(LEAST_RESIDUAL);
    let mut iterate = Iterate(system.pack(state), Convergence::default(), tolerance, Progress::start("boundary", None));
    let outcome = Gmres { machine, tolerance, restart: RESTART, max_iterations }.solve(&mut system, &mut iterate)?;
    *state = system.unpack(&iterate.0);
    Ok((outcome, iterate.1))
}

impl System<'_> {
    /// This rank's part of the vector.
    fn pack(&self, state: &State) -> Vector {
        let (all, own) = (
            state.nodes.iter().flat_map(|x| &x[..self.unknowns]).chain(&state.absorbers),
            self.machine.comm.share(self.weights.len()),
        );
        all.zip(&self.weights).skip(own.start).take(own.len()).map(|(x, weight)| x * weight).collect()
    }

    fn unpack(&self, own: &[Complex64]) -> State {
        let mut all = Vec::from_iter(
            self.machine.comm.all_gather(own).into_iter().zip(&self.weights).map(|(x, weight)| x / weight),
        );
        let absorbers = all.split_off(self.layers.surface.nodes.len() * self.unknowns);
        State {
            nodes: all.chunks(self.unknowns).map(|x| [x[0], x.get(1).copied().unwrap_or_default()]).collect(),
            absorbers,
        }
    }

    fn apply(&mut self, state: &State) -> Result<Vector> {
        let Layers { surface, formulation, .. } = self.layers;
        let pinning = formulation.pinning(surface, &state.nodes);
        let nodes = (0..surface.nodes.len()).map(|node| [pinning[surface.piece_of(node)], Complex64::ZERO]);
        let mut image = State { nodes: nodes.collect(), absorbers: Vec::new() };
        for (side, matrix) in self.matrices.iter_mut().enumerate() {
            let traces = matrix.apply(&self.layers.density(side, state))?;
            for (node, (sum, &trace)) in image.nodes.iter_mut().zip(&traces).enumerate() {
                let term = formulation.combine(side, surface.piece_of(node), trace);
                *sum = [sum[0] + term[0], sum[1] + term[1]];
            }
            image.absorbers = traces[surface.nodes.len()..].iter().map(|trace| trace[0]).collect();
        }
        Ok(self.pack(&image))
    }
}

impl krylov::System for System<'_> {
    fn basis(&mut self) -> &mut dyn Basis {
        &mut self.basis
    }

    fn linear(&mut self) -> Result<()> {
        let image = self.apply(&self.unpack(self.basis.last()))?;
        self.basis.set(image)
    }

    fn affine(&mut self, x: Option<&[Complex64]>) -> Result<Vector> {
        let Some(x) = x else { return Ok(self.right_side.clone()) };
        Ok(self.apply(&self.unpack(x))?.into_iter().zip(&self.right_side).map(|(image, term)| image + term).collect())
    }
}

impl Driver for Iterate {
    fn state(&mut self) -> (&mut Vector, &mut Convergence) {
        (&mut self.0, &mut self.1)
    }

    fn goal(&mut self, record: &Convergence) -> f64 {
        (self.2 / (record.amplification / super::errors::USUAL_AMPLIFICATION).max(1.0)).max(LEAST_RESIDUAL)
    }

    fn watch(&mut self, cycle: &krylov::Cycle, _: &dyn Basis, iteration: usize, _: bool) -> Result<()> {
        self.3.set(0, &format!("iteration {iteration}, residual {:.1e}", cycle.residual()));
        Ok(())
    }
}
