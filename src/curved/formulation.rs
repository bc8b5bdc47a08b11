//! The integral equations, each as x = data + combine(the traces of V and of the layers of x).
//!
//! Behind the normal, D[μ] tends to its mean less μ/2, and ∂S[σ]/∂n to its mean plus σ/2.

use super::materials::{Material, Materials};
use super::{Condition, Task};
use crate::kernel::Equation;
use crate::layers::Density;
use crate::surface::{Piece, Surface};
use crate::{Error, Result};
use num_complex::Complex64;
use std::f64::consts::TAU;

/// The unknowns at a node. Most equations have one.
pub type Unknowns = [Complex64; 2];

/// A potential and its normal derivative.
pub type Trace = [Complex64; 2];

/// A region's label.
pub const INSIDE: f64 = 1.0;

pub enum Formulation {
    /// u = V − D[μ] + S[ημ]. On a hole η ≠ 0, which leaves neither a null space nor a false resonance (Brakhage and Werner).
    Dirichlet { couplings: Vec<Complex64> },
    /// u = V + S[σ]. Laplace's equation `floats` in each bounded part of the region.
    Neumann { floats: bool },
    /// εu = V − D[(ε behind − ε in front)·u], for a source that does not jump at the interfaces, and no screening.
    Dielectric(Materials),
    /// u = V + S[σ] + D[μ/ε] in each material, with its own V and kernel. The hypersingular terms cancel (Müller).
    Transmission(Materials),
}

/// What an unknown is: the density of a single layer or a double one, and how much of its error the field gets.
#[derive(Clone, Copy)]
pub struct Role {
    pub is_single: bool,
    pub gain: f64,
}

impl Formulation {
    pub fn new(task: &Task, surface: &Surface) -> Result<Self> {
        let coupling =
            |piece: &Piece| Complex64::new(2.0 / piece.hull.size(), -surface.wavenumber) * f64::from(piece.is_hole);
        Ok(match task.curved.condition {
            Condition::Dirichlet(_) => Self::Dirichlet { couplings: surface.pieces.iter().map(coupling).collect() },
            Condition::Neumann(_) => Self::Neumann { floats: task.problem.equation == Equation::Laplace },
            Condition::Jumps if surface.patches.iter().any(|patch| patch.corner.is_some()) => {
                return Err(Error::Refused("they have corners".into()));
            }
            Condition::Jumps => Self::Transmission(Materials::new(surface, true)?),
            Condition::Interfaces { .. } => match Materials::new(surface, false)? {
                materials if materials.is_screened() || super::materials::jumps_with(task, surface) => {
                    Self::Transmission(materials)
                }
                materials => Self::Dielectric(materials),
            },
        })
    }

    pub fn materials(&self) -> Option<&Materials> {
        if let Self::Dielectric(materials) | Self::Transmission(materials) = self { Some(materials) } else { None }
    }

    /// For each side: the label where it holds, if not everywhere; its equation; and the factor of its source.
    pub fn sides(&self, equation: Equation) -> Vec<(Option<f64>, Equation, f64)> {
        match self {
            Self::Dielectric(_) => vec![(None, equation, 1.0)],
            Self::Transmission(materials) => materials
                .all
                .iter()
                .map(|own| (Some(own.label), own.equation().unwrap_or(equation), own.permittivity.recip()))
                .collect(),
            _ => vec![(Some(INSIDE), equation, 1.0)],
        }
    }

    /// The side that holds for a label, and the factor of its field there.
    pub fn side_of(&self, label: f64) -> Option<(usize, f64)> {
        match self {
            Self::Dielectric(materials) => materials.find(label).map(|at| (0, materials.all[at].permittivity.recip())),
            Self::Transmission(materials) => materials.find(label).map(|at| (at, 1.0)),
            _ => (label == INSIDE).then_some((0, 1.0)),
        }
    }

    /// Whether a side's traces on a piece count.
    pub fn touches(&self, side: usize, piece: usize) -> bool {
        if let Self::Transmission(materials) = self { materials.beside[piece].contains(&side) } else { true }
    }

    /// Which of the two traces it needs.
    pub fn traces(&self) -> [bool; 2] {
        [!matches!(self, Self::Neumann { .. }), matches!(self, Self::Neumann { .. } | Self::Transmission(_))]
    }

    pub fn roles(&self, piece: usize) -> Vec<Role> {
        let (single, double) = (Role { is_single: true, gain: 0.5 }, |gain| Role { is_single: false, gain });
        let pair = |materials: &Materials| materials.at(piece).map(|own| own.permittivity);
        match self {
            Self::Dirichlet { .. } => vec![double(0.5)],
            Self::Neumann { .. } => vec![single],
            Self::Dielectric(materials) => {
                let [behind, ahead] = pair(materials);
                vec![double(0.5 * (behind - ahead).abs() / behind.min(ahead))]
            }
            Self::Transmission(materials) => {
                vec![double(0.5 / pair(materials).into_iter().fold(f64::MAX, f64::min)), single]
            }
        }
    }

    /// The layers of one side.
    pub fn density(&self, surface: &Surface, side: usize, x: &[Unknowns]) -> Density {
        let layer = |unknown: usize, factor: &dyn Fn(usize) -> Complex64| {
            Vec::from_iter(x.iter().enumerate().map(|(node, x)| x[unknown] * factor(surface.piece_of(node))))
        };
        let (single, double) = match self {
            Self::Dirichlet { couplings } => {
                let has_holes = couplings.iter().any(|coupling| *coupling != Complex64::ZERO);
                (
                    if has_holes { layer(0, &|piece| couplings[piece]) } else { Vec::new() },
                    layer(0, &|_| -Complex64::ONE),
                )
            }
            Self::Neumann { .. } => (layer(0, &|_| Complex64::ONE), Vec::new()),
            Self::Dielectric(materials) => (
                Vec::new(),
                layer(0, &|piece| (materials.at(piece)[1].permittivity - materials.at(piece)[0].permittivity).into()),
            ),
            Self::Transmission(materials) => {
                let share = |piece| Complex64::from(f64::from(self.touches(side, piece)));
                (layer(1, &share), layer(0, &|piece| share(piece) / materials.all[side].permittivity))
            }
        };
        let mut density = Density { single, double, ..Density::default() };
        if let Self::Transmission(materials) = self
            && let Material { label, screening: 0.0, .. } = materials.all[side]
            && surface.dim() == 2
            && materials.is_screened()
            && label != surface.outer_label()
        {
            // With ln(r/L) for an L beyond the box, no size of a bounded material is degenerate.
            let total: Complex64 = surface.integrals(|node| density.single[node]).into_iter().sum();
            density.constant = total * (2.0 * surface.frame.domain.size()).ln() / TAU;
        }
        density
    }

    /// What the boundary's own `value` adds to the unknowns.
    pub fn data(&self, value: Complex64) -> Unknowns {
        [2.0 * value, Complex64::ZERO]
    }

    /// What one side's trace adds to the unknowns on a piece.
    pub fn combine(&self, side: usize, piece: usize, [value, slope]: Trace) -> Unknowns {
        match self {
            Self::Dirichlet { .. } => [-2.0 * value, Complex64::ZERO],
            Self::Neumann { .. } => [-2.0 * slope, Complex64::ZERO],
            Self::Dielectric(materials) => {
                [2.0 * value / materials.at(piece).iter().map(|own| own.permittivity).sum::<f64>(), Complex64::ZERO]
            }
            Self::Transmission(materials) => {
                let Some(end) = materials.beside[piece].iter().position(|own| *own == side) else {
                    return Unknowns::default();
                };
                let (pair, sign) = (materials.at(piece).map(|own| own.permittivity), [2.0, -2.0][end]);
                [sign * value / (pair[0].recip() + pair[1].recip()), -sign * pair[end] * slope / (pair[0] + pair[1])]
            }
        }
    }

    /// What each piece's unknowns get so that a floating region has one solution: less their mean, on its outer piece.
    pub fn pinning(&self, surface: &Surface, x: &[Unknowns]) -> Vec<Complex64> {
        let Self::Neumann { floats: true } = self else { return vec![Complex64::ZERO; surface.pieces.len()] };
        let sums = surface.integrals(|node| x[node][0]).into_iter().zip(surface.integrals(|_| 1.0));
        sums.zip(&surface.pieces).map(|((sum, area), piece)| -sum / area * f64::from(!piece.is_hole)).collect()
    }
}
