//! One cycle of GMRES for (I − K)x = r: Arnoldi's basis of K, and the small least-squares problem.

use super::basis::add_rows;
use super::{System, Vector};
use crate::Result;
use crate::comm::Comm;
use crate::math::dense::with_faer;
use faer::Mat;
use num_complex::Complex64;

/// The orthonormal vectors v₀, v₁ … are the system's basis.
#[derive(Default)]
pub struct Cycle {
    /// Column 0 is r in that basis, and column j + 1 is Kvⱼ.
    pub columns: Vec<Vec<Complex64>>,
    /// The columns of I − K, and r, after the rotations that make the former triangular.
    triangle: Vec<Vec<Complex64>>,
    right: Vec<Complex64>,
    rotations: Vec<[Complex64; 2]>,
    /// The residual after each iteration.
    pub history: Vec<f64>,
}

impl Cycle {
    pub fn iterations(&self) -> usize {
        self.triangle.len()
    }

    /// The least ‖r − (I − K)x‖ in the basis so far.
    pub fn residual(&self) -> f64 {
        self.right[self.iterations()].norm()
    }

    /// Collective. Takes in the basis's w, which is r or else K times the last vector, by Gram–Schmidt twice over.
    pub fn extend(&mut self, comm: &Comm, system: &mut impl System) -> Result<()> {
        let (count, is_real, basis) = (self.columns.len(), system.is_real(), system.basis());
        let mut sweep = |weights: &[Complex64], products| -> Result<Vector> {
            let own = comm.agree(basis.sweep(weights, products))?;
            let sums = add_rows(&comm.all_gather(&own), own.len());
            Ok(sums.into_iter().map(|sum| if is_real { sum.re.into() } else { sum }).collect())
        };
        let first = sweep(&[], true)?;
        let second = sweep(&first[..count], true)?;
        let length = sweep(&second[..count], false)?[0].re.sqrt();
        let column = first.iter().zip(&second).take(count).map(|(first, second)| first + second);
        self.push(column.chain([length.into()]).collect());
        comm.agree(basis.keep(if length > 0.0 { length.recip() } else { 0.0 }))
    }

    /// Takes in what `extend` has found, now or before a checkpoint.
    pub fn push(&mut self, column: Vec<Complex64>) {
        if let Some(last) = self.columns.len().checked_sub(1) {
            let mut entries: Vec<Complex64> = column.iter().map(|entry| -entry).collect();
            entries[last] += 1.0;
            let length = |entries: &[Complex64]| entries[last].norm().hypot(entries[last + 1].norm());
            self.rotations.iter().enumerate().for_each(|(row, rotation)| rotate(rotation, &mut entries[row..]));
            let rotation = [entries[last], entries[last + 1]].map(|entry| entry / length(&entries));
            self.right.push(Complex64::ZERO);
            rotate(&rotation, &mut entries[last..]);
            rotate(&rotation, &mut self.right[last..]);
            entries.pop();
            self.rotations.push(rotation);
            self.triangle.push(entries);
            self.history.push(self.residual());
        } else {
            self.right.clone_from(&column);
        }
        self.columns.push(column);
    }

    /// Collective. `field` plus `factor` times the x of least residual.
    pub fn add_solution(
        &self,
        comm: &Comm,
        system: &mut impl System,
        factor: f64,
        field: &[Complex64],
    ) -> Result<Vector> {
        let mut weights: Vec<Complex64> = self.right[..self.iterations()].iter().map(|entry| -factor * entry).collect();
        for (last, column) in self.triangle.iter().enumerate().rev() {
            weights[last] /= column[last];
            (0..last).for_each(|row| weights[row] = weights[row] - column[row] * weights[last]);
        }
        let (basis, zeros) = (system.basis(), vec![Complex64::ZERO; field.len()]);
        let sum = basis.set(zeros).and_then(|()| basis.sweep(&weights, false)).and_then(|_| basis.take());
        let mut improved = system.precondition(comm.agree(sum)?);
        improved.iter_mut().zip(field).for_each(|(step, entry)| *step += entry);
        Ok(improved)
    }

    /// The most that (I − K)⁻¹ magnifies a vector that this cycle has met.
    pub fn amplification(&self) -> f64 {
        let entry = |row: usize, column: usize| self.triangle[column].get(row).copied().unwrap_or_default();
        let triangle = Mat::from_fn(self.iterations(), self.iterations(), entry);
        let values = with_faer(|| triangle.singular_values()).unwrap_or_default();
        values.last().map_or(1.0, |least| least.recip())
    }
}

fn rotate([cosine, sine]: &[Complex64; 2], pair: &mut [Complex64]) {
    (pair[0], pair[1]) = (cosine.conj() * pair[0] + sine.conj() * pair[1], cosine * pair[1] - sine * pair[0]);
}
