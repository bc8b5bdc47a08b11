//! The solution on the boundary itself: on the region's side, or on the inner side of an interface.

use super::PieceRecord;
use super::draft::Draft;
use super::formulation::Formulation;
use crate::Result;
use crate::layers::{self, Density, Target, along};
use crate::surface::Surface;
use num_complex::Complex64;
use serde_json::json;

#[derive(Default)]
pub struct Traces {
    /// u at each node, and its derivative along the normal that points away from the side on which it is taken.
    pub values: Vec<Complex64>,
    pub slopes: Vec<Complex64>,
    /// For each piece: whether that normal is the boundary's own, or else its opposite.
    pub is_behind: Vec<bool>,
    /// For each piece: ∮∂u/∂n, times ε at an interface.
    pub fluxes: Vec<Complex64>,
}

impl Traces {
    /// From each side's layers.
    pub fn new(draft: &Draft, densities: &[Density]) -> Result<Self> {
        let Draft { machine, surface, formulation, sides, volumes, .. } = draft;
        let is_behind =
            Vec::from_iter(surface.pieces.iter().map(|piece| !piece.is_hole || formulation.materials().is_none()));
        let mut traces =
            Self { values: draft.values.clone(), slopes: draft.values.clone(), is_behind, fluxes: Vec::new() };
        let wanted = [
            !matches!(formulation, Formulation::Dirichlet { .. }),
            !matches!(formulation, Formulation::Neumann { .. }),
        ];
        let all = Target::nodes(surface);
        for (index, (side, density)) in sides.iter().zip(densities).enumerate() {
            let of_node = |node: usize| {
                let (piece, is_behind) =
                    (&surface.pieces[surface.piece_of(node)], traces.is_behind[surface.piece_of(node)]);
                let (own, factor) = formulation.side_of(piece.labels[usize::from(!is_behind)])?;
                (own == index).then_some((node, factor, if is_behind { 1.0 } else { -1.0 }))
            };
            let nodes = Vec::from_iter((0..all.len()).filter_map(of_node));
            let targets = Vec::from_iter(nodes.iter().map(|(node, ..)| all[*node]));
            for ((node, factor, sign), field) in
                nodes.into_iter().zip(layers::evaluate(machine, &side.kernel, surface, density, &targets, wanted)?)
            {
                let ([single, double], volume) = (
                    [&density.single, &density.double].map(|own| own.get(node).copied().unwrap_or_default()),
                    &volumes[index][node],
                );
                if wanted[0] {
                    traces.values[node] = factor * (volume[0] + field[0] - sign * double / 2.0);
                }
                if wanted[1] {
                    let normal = &surface.nodes[node].normal;
                    traces.slopes[node] =
                        factor * (sign * (along(volume, normal) + along(&field, normal)) + single / 2.0);
                }
            }
        }
        Ok(Self { fluxes: traces.fluxes(draft, densities), ..traces })
    }

    fn fluxes(
        &self,
        Draft { surface, formulation, sides, volumes, .. }: &Draft,
        densities: &[Density],
    ) -> Vec<Complex64> {
        let has_gauss =
            |side: usize| sides[side].kernel.is_laplace() && !matches!(formulation, Formulation::Neumann { .. });
        let by_gauss =
            |side| has_gauss(side).then(|| fluxes_by_gauss(surface, &self.is_behind, &volumes[side], &densities[side]));
        let by_gauss = Vec::from_iter((0..sides.len()).map(by_gauss));
        let flux = |(piece, by_quadrature): (usize, Complex64)| {
            let inner = usize::from(!self.is_behind[piece]);
            let (side, factor) =
                formulation.side_of(surface.pieces[piece].labels[inner]).expect("the trace is taken there");
            formulation.materials().map_or(1.0, |materials| materials.at(piece)[inner].permittivity)
                * by_gauss[side].as_ref().map_or(by_quadrature, |fluxes| factor * fluxes[piece])
        };
        surface.integrals(|node| self.slopes[node]).into_iter().enumerate().map(flux).collect()
    }

    pub fn pieces(&self, surface: &Surface, is_complex: bool) -> Vec<PieceRecord> {
        let (areas, moments) = (
            surface.integrals(|_| 1.0),
            [0, 1, 2].map(|axis| surface.integrals(|node| surface.nodes[node].point[axis])),
        );
        let record = |(piece, flux): (usize, &Complex64)| PieceRecord {
            centre: (0..surface.dim())
                .map(|axis| surface.frame.origin[axis] + moments[axis][piece] / areas[piece])
                .collect(),
            area: areas[piece],
            flux: if is_complex { json!([flux.re, flux.im]) } else { json!(flux.re) },
        };
        self.fluxes.iter().enumerate().map(record).collect()
    }
}

/// For Laplace's kernel only V and the single layer have a flux, so no derivative of a density is needed.
fn fluxes_by_gauss(
    surface: &Surface,
    is_behind: &[bool],
    volumes: &[layers::Field],
    density: &Density,
) -> Vec<Complex64> {
    let charges = surface.integrals(|node| density.single.get(node).copied().unwrap_or_default());
    let mut enclosed = vec![Complex64::ZERO; charges.len()];
    for (piece, charge) in surface.pieces.iter().zip(&charges) {
        std::iter::successors(piece.parent, |&at| surface.pieces[at].parent).for_each(|at| enclosed[at] += charge);
    }
    let flux = |(piece, of_volume): (usize, Complex64)| {
        let is_taken_outside = surface.pieces[piece].is_hole == is_behind[piece];
        of_volume * if is_behind[piece] { 1.0 } else { -1.0 }
            + if is_taken_outside { enclosed[piece] + charges[piece] } else { -enclosed[piece] }
    };
    let of_volumes = surface.integrals(|node| along(&volumes[node], &surface.nodes[node].normal));
    of_volumes.into_iter().enumerate().map(flux).collect()
}
