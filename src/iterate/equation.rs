//! One such equation for GMRES. Its iterations stay on a device that has the whole operator.

use super::Space;
use crate::Result;
use crate::engine::{Basis, DeviceBasis, Factors, Induction};
use crate::fmm::keeps_pools_on_device;
use crate::krylov::{HostBasis, System, Vector};
use crate::machine::Machine;
use crate::math::real::Precision;
use crate::operator::Operator;
use num_complex::Complex64;

/// Collective. Applies an operator to the density that a field induces, or none does; and to the problem's own if that is wanted.
pub type Apply<'a> = &'a dyn Fn(&mut Operator, Option<&[Complex64]>, bool) -> Result<()>;

/// An approximate inverse of I − K, with which GMRES is preconditioned from the right.
pub trait Inverse {
    /// Collective.
    fn apply(&self, vector: &[Complex64]) -> Vector;

    /// The most that it magnifies a vector.
    fn norm(&self) -> f64;
}

enum Vectors {
    Host(HostBasis),
    Device(Box<dyn DeviceBasis>),
}

pub struct Equation<'a> {
    operator: &'a mut Operator,
    space: &'a Space,
    apply: Apply<'a>,
    vectors: Vectors,
    inverse: Option<&'a dyn Inverse>,
    /// The seconds of each application of G.
    pub calls: Vec<f64>,
}

impl<'a> Equation<'a> {
    /// Whether this rank's vectors are its device's, unless there is a preconditioner.
    pub fn stays_on_device(machine: &Machine, precision: Precision) -> bool {
        keeps_pools_on_device(machine) && precision == Precision::Double
    }

    /// `factors` say the same as `apply` does of a field.
    pub fn new(operator: &'a mut Operator, space: &'a Space, apply: Apply<'a>, factors: Factors) -> Result<Self> {
        let (machine, Operator { program, executor, source, field, .. }) = (operator.machine(), &*operator);
        let induction = Induction {
            slots: &space.slots,
            boxes: program.boxes.leaves.len(),
            lanes: program.scheme.parts(),
            places: &space.places,
            synthesis: &field.synthesis,
            analysis: &source.analysis,
            factors,
        };
        let vectors = match Self::stays_on_device(machine, program.scheme.precision) {
            true => executor.device.basis(&induction, &machine.pool).map(Vectors::Device),
            false => Ok(Vectors::Host(HostBasis::new(machine))),
        };
        Ok(Self { vectors: machine.comm.agree(vectors)?, operator, space, apply, inverse: None, calls: Vec::new() })
    }

    /// Its vectors are the host's, as those of the `inverse` are.
    pub fn preconditioned(
        operator: &'a mut Operator,
        space: &'a Space,
        apply: Apply<'a>,
        inverse: &'a dyn Inverse,
    ) -> Self {
        let vectors = Vectors::Host(HostBasis::new(operator.machine()));
        Self { operator, space, apply, vectors, inverse: Some(inverse), calls: Vec::new() }
    }

    pub fn is_on_device(&self) -> bool {
        matches!(self.vectors, Vectors::Device(_))
    }

    fn time(&mut self) {
        self.calls.push(self.operator.machine().comm.max(self.operator.executor.usage.total));
    }
}

impl System for Equation<'_> {
    fn is_real(&self) -> bool {
        self.space.parts == 1
    }

    fn basis(&mut self) -> &mut dyn Basis {
        match &mut self.vectors {
            Vectors::Host(basis) => basis,
            Vectors::Device(basis) => &mut **basis,
        }
    }

    fn linear(&mut self) -> Result<()> {
        match &mut self.vectors {
            Vectors::Host(basis) => {
                let image = self.inverse.map(|inverse| inverse.apply(basis.last()));
                (self.apply)(self.operator, Some(image.as_deref().unwrap_or(basis.last())), false)?;
                let mut w = self.space.read(self.operator);
                w.iter_mut()
                    .zip(basis.last())
                    .zip(image.unwrap_or_default())
                    .for_each(|((w, v), image)| *w += v - image);
                basis.set(w)?;
            }
            Vectors::Device(basis) => self.operator.apply_on_device(&mut **basis)?,
        }
        self.time();
        Ok(())
    }

    fn precondition(&mut self, vector: Vector) -> Vector {
        self.inverse.map(|inverse| inverse.apply(&vector)).unwrap_or(vector)
    }

    fn preconditioner_norm(&self) -> f64 {
        self.inverse.map_or(1.0, Inverse::norm)
    }

    fn affine(&mut self, x: Option<&[Complex64]>) -> Result<Vector> {
        (self.apply)(self.operator, x, true)?;
        self.time();
        Ok(self.space.read(self.operator))
    }
}
