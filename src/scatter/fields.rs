//! A solved scattering problem, and its fields at nodes, at points and far away.

use super::pattern::pattern;
use super::resolve::Verdict;
use super::space::Vector;
use super::system::{System, Wave};
use super::{Scattering, Task, WaveField};
use crate::Result;
use crate::region::Point;
use crate::solve::{FieldShape, Solution};
use num_complex::Complex64;
use rayon::prelude::*;
use std::ops::Range;

pub struct Scattered<'a> {
    /// The potential of the source that incident field number `current` induces.
    pub solution: Solution<'a>,
    current: usize,
    pub scattering: Scattering,
    complex_contrast: bool,
    system: System,
    fields: Vec<Vector>,
    verdicts: Vec<Verdict>,
}

impl<'a> Scattered<'a> {
    pub(super) fn new(
        task: &Task,
        solution: Solution<'a>,
        system: System,
        fields: Vec<Vector>,
        verdicts: Vec<Verdict>,
    ) -> Self {
        let (current, complex_contrast) = (fields.len() - 1, task.contrast.is_complex());
        Self { solution, current, scattering: task.scattering.clone(), complex_contrast, system, fields, verdicts }
    }

    /// The shape of a field or of the far-field pattern, or of the contrast for `None`.
    pub fn shape(&self, field: Option<WaveField>) -> FieldShape {
        let listed = self.scattering.listed && field.is_some();
        FieldShape {
            axes: Vec::from_iter(listed.then_some(self.fields.len())),
            complex: field.is_some() || self.complex_contrast,
        }
    }

    fn total(&self, wave: usize) -> Wave<'_> {
        Wave::total(&self.scattering.incident[wave], &self.fields[wave])
    }

    /// A field, or the contrast, on some own leaves: `[leaf][x][y][z][incident field][re, im]`.
    /// Unlike the others, this is not collective.
    pub fn at_nodes(&self, field: Option<WaveField>, leaves: Range<usize>) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        for leaf in leaves.map(|leaf| leaf - self.system.space.own.start) {
            let Some(field) = field else {
                let parts = 1 + usize::from(self.complex_contrast);
                values.extend(self.system.contrast[leaf].iter().flat_map(|q| [q.re, q.im].into_iter().take(parts)));
                continue;
            };
            let at_nodes = |total: Wave| {
                self.system
                    .at_nodes(Wave { incident: total.incident.filter(|_| field == WaveField::Total), ..total }, leaf)
            };
            let waves = (0..self.fields.len()).map(|wave| at_nodes(self.total(wave))).collect::<Result<Vec<_>>>()?;
            values.extend(interleave(&waves));
        }
        Ok(values)
    }

    /// Each field as `[point][incident field][re, im]`, on every rank.
    pub fn at_points(&mut self, points: &[Point]) -> Result<Vec<Vec<f64>>> {
        let (machine, first) = (self.solution.solver.machine, self.current);
        let mut scattered = vec![Vec::new(); self.fields.len()];
        for wave in (first..self.fields.len()).chain(0..first) {
            self.select(wave)?;
            scattered[wave] = bytemuck::cast_slice::<f64, Complex64>(&self.solution.at_points(points)[0]).to_vec();
        }
        let total = |(scattered, incident): (&Vector, &crate::source::Expression)| -> Vector {
            machine.pool.install(|| {
                scattered.par_iter().zip(points).map(|(value, point)| value + incident.at(point)[0]).collect()
            })
        };
        let values = |field: &WaveField| match field {
            WaveField::Total => {
                interleave(&scattered.iter().zip(&*self.scattering.incident).map(total).collect::<Vec<_>>()).collect()
            }
            WaveField::Scattered => interleave(&scattered).collect(),
        };
        Ok(self.scattering.fields.iter().map(values).collect())
    }

    /// The far-field pattern as `[direction][incident field][re, im]`, on every rank.
    pub fn pattern(&self) -> Result<Vec<f64>> {
        let of_wave =
            |wave| pattern(self.solution.solver.machine, &self.system, self.total(wave), &self.scattering.directions);
        Ok(interleave(&(0..self.fields.len()).map(of_wave).collect::<Result<Vec<_>>>()?).collect())
    }

    /// Applies the operator to the source that another incident field induces.
    fn select(&mut self, wave: usize) -> Result<()> {
        if std::mem::replace(&mut self.current, wave) == wave {
            return Ok(());
        }
        let (total, Verdict { tolerance, size, .. }) =
            (Wave::total(&self.scattering.incident[wave], &self.fields[wave]), self.verdicts[wave]);
        let Solution { solver, applied, .. } = &mut self.solution;
        let mut operator = applied.remove(0).operator;
        self.system.load(solver.machine, &mut operator, total)?;
        applied.push(solver.apply(operator)?);
        (applied[0].demands[0].tolerance, applied[0].demands[0].size) = (tolerance, size);
        Ok(())
    }
}

/// From `[incident field][item]` to `[item][incident field][re, im]`.
fn interleave(waves: &[Vector]) -> impl Iterator<Item = f64> {
    (0..waves[0].len()).flat_map(move |item| waves.iter().flat_map(move |wave| [wave[item].re, wave[item].im]))
}
