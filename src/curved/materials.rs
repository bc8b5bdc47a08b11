//! The uniform materials between sharp interfaces.

use super::Task;
use crate::kernel::Equation;
use crate::math::vector::moved;
use crate::region::Region;
use crate::source::Irregularity;
use crate::surface::{Patch, Surface};
use crate::{Error, Result};

/// Each has its own operator, if there is screening or the source jumps.
const MOST_SIDES: usize = 16;

#[derive(Clone, Copy)]
pub struct Material {
    pub label: f64,
    pub permittivity: f64,
    pub screening: f64,
}

pub struct Materials {
    pub all: Vec<Material>,
    /// For each piece: the one behind its normal, and the one in front.
    pub beside: Vec<[usize; 2]>,
}

impl Material {
    /// Its own, if it is screened.
    pub fn equation(&self) -> Option<Equation> {
        (self.screening > 0.0).then(|| Equation::Yukawa { lambda: (self.screening / self.permittivity).sqrt() })
    }
}

impl Materials {
    /// With `are_alike` they differ in their sources alone.
    pub fn new(surface: &Surface, are_alike: bool) -> Result<Self> {
        let mut materials = Self { all: Vec::new(), beside: Vec::new() };
        for (index, piece) in surface.pieces.iter().enumerate() {
            let beside = [0, 1].map(|end| match materials.find(piece.labels[end]) {
                Some(known) => Ok(known),
                None => if are_alike {
                    Ok(Material { label: piece.labels[end], permittivity: 1.0, screening: 0.0 })
                } else {
                    material(surface, index, end)
                }
                .map(|new| {
                    materials.all.push(new);
                    materials.all.len() - 1
                }),
            });
            let [behind, ahead] = beside;
            materials.beside.push([behind?, ahead?]);
        }
        if materials.is_screened() && materials.all.len() > MOST_SIDES {
            return Err(Error::Refused(format!(
                "medium.screening: with sharp interfaces, the limit is {MOST_SIDES} different materials"
            )));
        }
        Ok(materials)
    }

    pub fn find(&self, label: f64) -> Option<usize> {
        self.all.iter().position(|own| own.label == label)
    }

    pub fn at(&self, piece: usize) -> [Material; 2] {
        self.beside[piece].map(|own| self.all[own])
    }

    pub fn is_screened(&self) -> bool {
        self.all.iter().any(|own| own.screening > 0.0)
    }
}

/// The one behind a piece, or in front of it.
fn material(surface: &Surface, piece: usize, end: usize) -> Result<Material> {
    let (label, size) = (surface.pieces[piece].labels[end], surface.pieces[piece].hull.size() * [-1.0, 1.0][end]);
    let nodes = surface.nodes_of(piece);
    let mut beside =
        nodes.iter().flat_map(|node| [1e-3, 1e-6].map(|share| moved(&node.point, share * size, &node.normal)));
    let Some(point) = beside.find(|point| surface.shape.label(point) == label) else {
        return Err(Error::Refused(format!(
            "medium.permittivity: the layer at {} is thinner than a millionth of its width; thicken it",
            surface.frame.describe(&nodes[0].point)
        )));
    };
    let fault = |key: &str, value: f64, rule: &str| {
        Error::Input(format!("medium.{key} is {value} at {}, but must {rule}", surface.frame.describe(&point)))
    };
    match surface.shape.values(&point)[..] {
        [permittivity, _] if !(permittivity > 0.0 && permittivity.is_finite()) => {
            Err(fault("permittivity", permittivity, "be positive"))
        }
        [_, screening] if !(screening >= 0.0 && screening.is_finite()) => {
            Err(fault("screening", screening, "not be negative"))
        }
        [permittivity, screening] => Ok(Material { label, permittivity, screening: screening.abs() }),
        _ => unreachable!("a medium's shape has ε and κ²"),
    }
}

/// Whether the source jumps or kinks in the middle of some patches, as it does if it ends on an interface.
pub fn jumps_with(task: &Task, surface: &Surface) -> bool {
    let is_cut = |patch: &Patch| {
        let point = patch.point([0.47, 0.53]);
        let cell = Region::at(surface.dim(), point).widened(1e-5 * patch.size());
        task.members.densities.iter().any(|density| density.irregularity(&cell) != Irregularity::None)
    };
    surface.patches.iter().any(is_cut)
}
