//! The sums over a boundary's nodes as points.

use super::Kernel;
use crate::Result;
use crate::kernel::Field;
use crate::machine::Machine;
use crate::math::from_parts;
use crate::problem::Problem;
use crate::region::Point;
use crate::source::Shapes;
use crate::sums::{Request, Sums};
use crate::surface::Surface;
use num_complex::Complex64;
use std::sync::Arc;

/// Near pairs are taken back, so their sums have this share of the accuracy.
const NEAR_SHARE: f64 = 1e-3;

/// A layer's field is at least this many times that of what lies on any leaf's corner.
const LEEWAY: f64 = 30.0;

/// What is summed: charges or dipoles, to give the potential, its gradient or both.
#[derive(Clone, Copy)]
pub struct Kind {
    pub dipoles: bool,
    pub fields: [bool; 2],
    pub complex: bool,
    pub iterated: bool,
}

pub struct Far {
    sums: Sums,
    lanes: usize,
    /// Where the numbers of a target go among the potential and its three derivatives.
    places: Vec<usize>,
}

impl Far {
    pub fn new(
        machine: &Machine,
        kernel: &Kernel,
        surface: &Surface,
        [sources, targets]: [Vec<Point>; 2],
        kind: Kind,
    ) -> Result<Self> {
        let fields = [Field::Potential, Field::Gradient].into_iter().zip(kind.fields);
        let problem = Problem {
            dipole: kind.dipoles,
            fields: fields.filter_map(|(field, is_wanted)| is_wanted.then_some(field)).collect(),
            ..Problem::new(kernel.equation, surface.frame.domain)
        };
        let request = Request {
            problem: &problem,
            shapes: &Shapes::Points(Arc::new(sources)),
            voxel: None,
            targets: &targets,
            blurs: None,
            probes: 0,
            complex: kind.complex,
            accuracy: NEAR_SHARE * surface.accuracy,
            leeway: LEEWAY / NEAR_SHARE,
            reused: false,
            iterated: kind.iterated,
        };
        Ok(Self {
            sums: Sums::new(machine, &request)?,
            lanes: kernel.parts.max(1 + usize::from(kind.complex)),
            places: (0..=surface.dim()).filter(|&place| kind.fields[place.min(1)]).collect(),
        })
    }

    /// From `[source][component]` to the potential and its gradient at each target.
    pub fn apply(&mut self, amplitudes: impl Iterator<Item = Complex64>) -> Result<Vec<[Complex64; 4]>> {
        let lanes = self.lanes;
        let numbers =
            self.sums.apply(&Vec::from_iter(amplitudes.flat_map(|own| [own.re, own.im].into_iter().take(lanes))))?;
        let of_target = |numbers: &[f64]| {
            let mut field = [Complex64::ZERO; 4];
            for (&place, parts) in self.places.iter().zip(numbers.chunks(lanes)) {
                field[place] = from_parts(parts);
            }
            field
        };
        Ok(numbers.chunks(lanes * self.places.len()).map(of_target).collect())
    }
}
