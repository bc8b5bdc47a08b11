//! Carries a source from one side of a boundary a little way across it, so that no leaf is cut (Fryklund and Greengard, 2023).
//!
//! Cells well beyond the boundary are empty. Those along it take a formula as it is, if it is regular there, and else a
//! polynomial that is fitted to values on the side itself.

use super::fit::Fit;
use crate::math::legendre::GaussRule;
use crate::math::vector::{between, moved, unit};
use crate::region::{Point, Region};
use crate::source::{BoxTree, Flaws, Irregularity, Source, interior, magnitude, quadrature, to_planes};
use crate::surface::{Part, Patch, Surface, WHOLE, halves, within};
use crate::tree::{Lattice, Tree};
use crate::{Error, Result};
use rayon::prelude::*;
use std::sync::Arc;

/// A cell within this share of its size from the side is not empty, which keeps the source's end off the boundary.
const COLLAR: f64 = 0.25;

/// In 2D and in 3D: a fit's order, the samples along its box, the largest cell as a share of the domain, and the most cells.
const ORDERS: [usize; 2] = [16, 10];
const SAMPLES: [usize; 2] = [32, 16];
const MOST_SHARES: [f64; 2] = [1.0 / 16.0, 1.0 / 8.0];
const MOST_CELLS: [usize; 2] = [40_000, 12_000];

/// What is beyond the side may be this many times greater than the source on it.
const MOST_GROWTH: f64 = 30.0;

/// No fit is better than this share of the values.
const ROUNDING: f64 = 1e-13;

enum Fill {
    Empty,
    Own,
    Fitted(Fit),
}

struct Extension {
    source: Arc<dyn Source>,
    /// Those that are not empty.
    cells: Vec<(Region, Fill)>,
    finder: BoxTree,
    /// The greatest magnitude that has been seen.
    peak: f64,
}

struct Builder<'a> {
    source: &'a dyn Source,
    surface: &'a Surface,
    patches: BoxTree,
    label: f64,
    tolerance: f64,
    /// The mean and the greatest magnitude on the side.
    sizes: [f64; 2],
}

/// Nothing, if the side is empty. Data that are known throughout the box stay as they are. Call it in a thread pool.
pub fn extend(
    source: &Arc<dyn Source>,
    domain: &Region,
    surface: &Surface,
    label: f64,
    tolerance: f64,
) -> Result<Option<Arc<dyn Source>>> {
    if source.at_points(&[], &mut []).is_none() {
        return Ok(Some(source.clone()));
    }
    let mut builder =
        Builder { source: &**source, surface, patches: surface.finder(|_| 0.0), label, tolerance, sizes: [0.0; 2] };
    let (local, dim) = (surface.frame.domain, domain.dim);
    let values = builder.values(&builder.samples(&local, 0))?;
    builder.sizes =
        [values.iter().map(|value| value.abs()).sum::<f64>() / values.len().max(1) as f64, magnitude(&values)];
    let tree = Tree::uniform(Lattice::choose(*domain, false.into(), None), 0);
    let (mut pending, mut cells) = (tree.all_leaves(), Vec::new());
    while !pending.is_empty() {
        let fills = pending.par_iter().map(|&key| builder.fill(&tree.lattice.cell(key))).collect::<Result<Vec<_>>>()?;
        for (key, fill) in std::mem::take(&mut pending).into_iter().zip(fills) {
            match fill {
                Some(Fill::Empty) => {}
                Some(fill) => cells.push((tree.lattice.cell(key), fill)),
                None => pending.extend(key.children(dim)),
            }
        }
        if let Some(&key) =
            pending.first().filter(|key| cells.len() + pending.len() > MOST_CELLS[dim - 2] || key.depth > 40)
        {
            let cell = tree.lattice.cell(key);
            return Err(Error::Refused(format!(
                "the source is too rough along the boundary, as near {}; smooth it there, or loosen solver.tolerance",
                surface.frame.describe(&between(&cell.lower, &cell.upper, 0.5))
            )));
        }
    }
    let (finder, peak) = (BoxTree::new(cells.iter().map(|(cell, _)| *cell)), builder.sizes[1]);
    Ok((!cells.is_empty()).then(|| Arc::new(Extension { source: source.clone(), cells, finder, peak }) as _))
}

impl Builder<'_> {
    /// What a cell gets, unless it must be split.
    fn fill(&self, cell: &Region) -> Result<Option<Fill>> {
        let (dim, size, whole) = (cell.dim, cell.size(), self.surface.frame.domain.size());
        let is_within = self.surface.label(&between(&cell.lower, &cell.upper, 0.5)) == self.label;
        let is_met = |region: Region| !self.on_boundary(&region, size / 16.0).is_empty();
        if !is_met(cell.widened(size * if is_within { 1.0 / 16.0 } else { COLLAR })) {
            return Ok(Some(if is_within { Fill::Own } else { Fill::Empty }));
        }
        let (rule, is_small) = (GaussRule::new(8), size <= 1.01 * MOST_SHARES[dim - 2] * whole);
        let mut own = vec![0.0; self.numbers() * rule.order().pow(dim as u32)];
        let is_finite = self.source.as_expression().is_some() && self.source.sample(cell, &rule, &mut own).is_ok();
        let irregularity = self.source.irregularity(cell);
        if is_finite
            && irregularity == Irregularity::None
            && (is_small || magnitude(&own) <= MOST_GROWTH * self.sizes[1])
        {
            return Ok(Some(Fill::Own));
        } else if !is_small {
            return Ok(None);
        }
        let (around, checks) = (cell.widened(size / 2.0), self.samples(&cell.widened(size / 8.0), 1));
        let points = self.samples(&around, 0);
        let values = self.values(&points)?;
        if magnitude(&values) == 0.0 && magnitude(&self.values(&checks)?) == 0.0 {
            return Ok(Some(Fill::Empty));
        } else if points.is_empty() {
            return Ok(None);
        }
        let peak = magnitude(&values).max(f64::MIN_POSITIVE);
        let allowed = (self.tolerance * (peak + self.sizes[0] * whole / size)).max(ROUNDING * peak);
        let fit = Fit::new(around, ORDERS[dim - 2], &points, &values, (0.03 * allowed / peak).min(1e-3));
        let errors = checks
            .iter()
            .flat_map(|point| fit.at(point))
            .zip(self.values(&checks)?)
            .map(|(own, value)| (own - value).abs());
        if errors.fold(0.0, f64::max) <= allowed && fit.size() <= MOST_GROWTH * peak.max(self.sizes[1]) {
            return Ok(Some(Fill::Fitted(fit)));
        }
        // A jump that crosses the boundary is left to the tree.
        Ok((is_finite && irregularity == Irregularity::Cut && size <= 0.3 * MOST_SHARES[dim - 2] * whole)
            .then_some(Fill::Own))
    }

    fn numbers(&self) -> usize {
        1 + usize::from(self.source.is_complex())
    }

    /// `[point][number]`. A point that falls on a singularity counts as zero, and spoils the fit.
    fn values(&self, points: &[Point]) -> Result<Vec<f64>> {
        let mut values = vec![0.0; points.len() * self.numbers()];
        self.source.at_points(points, &mut values).transpose()?;
        let faults = Vec::from_iter((0..values.len()).filter(|&at| !values[at].is_finite()));
        if let [_, second, ..] = faults[..] {
            let place = self.surface.frame.describe(&points[second / self.numbers()]);
            return Err(Error::Input(format!(
                "the source is {} at {place}; it must be finite where it is needed, but for single points",
                values[second]
            )));
        }
        faults.into_iter().for_each(|at| values[at] = 0.0);
        Ok(values)
    }

    /// Points of the side in a box: a grid, and two rows along the boundary. Each `variant` has others.
    fn samples(&self, region: &Region, variant: usize) -> Vec<Point> {
        let count = SAMPLES[region.dim - 2] >> variant;
        let (spacing, mut points) =
            (region.size() / count as f64, Vec::from_iter(GaussRule::new(count).points([0.0; 3], *region)));
        for (patch, part) in self.on_boundary(region, spacing) {
            let (place, labels) = (
                part.map(|[start, length]| start + length * [0.5, 0.23][variant]),
                self.surface.pieces[patch.piece].labels,
            );
            let inwards = unit(&patch.normal(place)).map(|x| if labels[0] == self.label { -x } else { x });
            let depths = [(1e-7 * spacing).max(10.0 * patch.gap), [0.3, 0.1][variant] * spacing];
            points.extend(depths.map(|depth| moved(&patch.point(place), depth, &inwards)));
        }
        let domain = &self.surface.frame.domain;
        points.retain(|point| {
            region.contains(point) && domain.contains(point) && self.surface.label(point) == self.label
        });
        points
    }

    /// Parts of the side's boundary of about this size, which cover what is in a box.
    fn on_boundary(&self, region: &Region, size: f64) -> Vec<(&Patch, Part)> {
        let patches = self.patches.meeting(region).into_iter().map(|patch| &self.surface.patches[patch]);
        let own = patches.filter(|patch| self.surface.pieces[patch.piece].labels.contains(&self.label));
        let (mut pending, mut parts) = (Vec::from_iter(own.map(|patch| (patch, WHOLE))), Vec::new());
        while let Some((patch, part)) = pending.pop() {
            let sides = [0, 1].map(|axis| if axis + 1 < region.dim { patch.sides[axis] * part[axis][1] } else { 0.0 });
            if !region
                .widened((sides[0] + sides[1]) / 2.0)
                .contains(&patch.point(part.map(|[start, length]| start + length / 2.0)))
            {
                continue;
            }
            match sides.map(|side| side > size) {
                [false, false] => parts.push((patch, part)),
                along => pending.extend(halves(along).iter().map(|half| (patch, within(&part, half)))),
            }
        }
        parts
    }
}

impl Extension {
    /// What fills all of a cell, if that is one thing.
    fn fill(&self, cell: &Region) -> Option<&Fill> {
        let inside = interior(cell);
        match &self.finder.meeting(&inside)[..] {
            [] => Some(&Fill::Empty),
            &[only] if [inside.lower, inside.upper].iter().all(|corner| self.cells[only].0.contains(corner)) => {
                Some(&self.cells[only].1)
            }
            several => {
                let overlap = |own: &Region| {
                    (0..cell.dim)
                        .map(|a| own.upper[a].min(cell.upper[a]) - own.lower[a].max(cell.lower[a]))
                        .product::<f64>()
                };
                let own = several.iter().map(|&at| &self.cells[at]).filter(|(_, fill)| matches!(fill, Fill::Own));
                let is_whole = own.clone().count() == several.len()
                    && own.map(|(own, _)| overlap(own)).sum::<f64>() >= (1.0 - 1e-12) * cell.volume();
                is_whole.then_some(&Fill::Own)
            }
        }
    }

    fn own(&self, cell: &Region) -> Option<&dyn Source> {
        matches!(self.fill(cell), Some(Fill::Own)).then_some(&*self.source)
    }

    fn sample_mixed(&self, cell: &Region, rule: &GaussRule, values: &mut [f64]) -> Result<()> {
        let (numbers, mut own) = (1 + usize::from(self.is_complex()), Vec::new());
        let mut given = vec![0.0; values.len()];
        for (node, point) in rule.points([0.0; 3], *cell).enumerate() {
            match self.finder.meeting(&Region::at(cell.dim, point)).first().map(|&at| &self.cells[at].1) {
                Some(Fill::Fitted(fit)) => {
                    given[node * numbers..].iter_mut().zip(fit.at(&point)).for_each(|(slot, value)| *slot = value)
                }
                Some(_) => own.push((node, point)),
                None => {}
            }
        }
        let mut found = vec![0.0; own.len() * numbers];
        self.source.at_points(&Vec::from_iter(own.iter().map(|(_, point)| *point)), &mut found).transpose()?;
        // The cell will be split, so a node on a singularity may be passed over.
        for ((node, _), found) in
            own.iter().zip(found.chunks(numbers)).filter(|(_, found)| magnitude(found).is_finite())
        {
            given[node * numbers..][..numbers].copy_from_slice(found);
        }
        to_planes(&given, self.origin(), cell, rule, values)
    }
}

impl Source for Extension {
    fn components(&self) -> usize {
        1
    }

    fn is_complex(&self) -> bool {
        self.source.is_complex()
    }

    fn sample(&self, cell: &Region, rule: &GaussRule, values: &mut [f64]) -> Result<()> {
        match self.fill(cell) {
            Some(Fill::Empty) => values.fill(0.0),
            Some(Fill::Fitted(fit)) => fit.sample(cell, rule, values),
            Some(Fill::Own) => self.source.sample(cell, rule, values)?,
            None => self.sample_mixed(cell, rule, values)?,
        }
        Ok(())
    }

    fn unseen(&self, cell: &Region, rule: &GaussRule, values: &[f64], negligible: f64) -> f64 {
        match self.fill(cell) {
            Some(Fill::Own) => self.source.unseen(cell, rule, values, negligible),
            Some(_) => 0.0,
            None => self.peak.max(magnitude(values)).max(1e3 * negligible),
        }
    }

    fn noise(&self, cell: &Region, rule: &GaussRule) -> f64 {
        self.own(cell).map_or(0.0, |source| source.noise(cell, rule))
    }

    fn irregularity(&self, cell: &Region) -> Irregularity {
        self.own(cell).map_or(Irregularity::None, |source| source.irregularity(cell))
    }

    fn integrate(&self, cell: &Region, rule: &GaussRule, accuracy: f64, values: &mut [f64]) -> Result<Flaws> {
        match self.own(cell) {
            Some(source) => source.integrate(cell, rule, accuracy, values),
            None => quadrature::integrate(self, cell, rule, accuracy, values),
        }
    }

    fn project_cut(&self, cell: &Region, rule: &GaussRule, accuracy: f64, values: &mut [f64]) -> Result<Flaws> {
        self.source.project_cut(cell, rule, accuracy, values)
    }

    fn origin(&self) -> Point {
        self.source.origin()
    }
}
