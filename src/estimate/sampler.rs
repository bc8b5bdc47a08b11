//! How well a leaf's polynomial stands for the source, judged from its Legendre coefficients.

use super::leaf_source::{Allowance, FROM_DEVICE, INTEGRATED, LeafSource, MEANS};
use crate::Result;
use crate::engine::{Nodal, NodalScratch};
use crate::fmm::Scheme;
use crate::math::layout::{Layout, PADDING};
use crate::math::legendre::GaussRule;
use crate::math::simd;
use crate::region::Region;
use crate::source::{Expression, Irregularity, Source, magnitude};
use crate::tables::LEAF_DECAY;

/// A jump of one causes this share of the error that a smooth departure of one does, within a leaf of exact moments.
const JUMP_SHARE: f64 = 0.2;

/// The sums of the squares of a cell's coefficients, by their highest power, and by their total degree up to the order.
pub(super) struct Spectrum<'a> {
    /// The largest value. Squares are taken relative to it, so that none overflows or vanishes.
    pub unit: f64,
    pub means: [f64; MEANS],
    pub by_power: &'a [f64],
    pub by_degree: &'a [f64],
}

/// Samples a source on cells, and gives their moments.
pub struct Sampler<'a> {
    pub(super) source: &'a dyn Source,
    pub(super) rule: GaussRule,
    pub(super) layout: Layout,
    pub(super) nodal: Nodal,
    /// For each line of coefficients along the last axis, the highest of its other powers and their sum.
    lines: Vec<(usize, usize)>,
}

/// What one thread needs for it.
pub struct Scratch {
    values: Vec<f64>,
    nodal: NodalScratch,
}

impl<'a> Sampler<'a> {
    pub fn new(source: &'a dyn Source, layout: Layout) -> Self {
        let (nodal, rule) = (Nodal::analysis(&layout), GaussRule::new(layout.order));
        let powers = (0..nodal.map.size()).step_by(layout.order).map(|index| nodal.map.powers(index));
        Self { source, rule, lines: powers.map(|[x, y, _]| (x.max(y), x + y)).collect(), layout, nodal }
    }

    /// With the moments laid out as a scheme's operator takes them.
    pub fn for_scheme(source: &'a dyn Source, scheme: &Scheme) -> Self {
        Self::new(source, Layout::new(scheme.green.dim, scheme.order, &scheme.green.inputs))
    }

    pub(super) fn parts(&self) -> usize {
        1 + usize::from(self.source.is_complex())
    }

    pub fn scratch(&self) -> Scratch {
        Scratch {
            values: vec![0.0; self.layout.components * self.parts() * self.nodal.map.size()],
            nodal: self.nodal.scratch(),
        }
    }

    /// Sets a cell's moments as they were when it got its `record`, with a series for each part of the source.
    pub fn project(
        &self,
        cell: &Region,
        record: &LeafSource,
        moments: &mut [f64],
        Scratch { values, nodal }: &mut Scratch,
    ) -> Result<()> {
        record.sample(self.source, cell, &self.rule, values)?;
        for (index, values) in values.chunks_exact(self.nodal.map.size()).enumerate() {
            let series = &mut moments[index % self.parts() * self.layout.stride()..];
            self.nodal.analyze(index / self.parts(), [values, &[]], series, nodal);
        }
        Ok(())
    }

    /// A cell's record, and the same moments.
    pub fn judge(&self, cell: &Region, allowance: Allowance, scratch: &mut Scratch) -> Result<(LeafSource, Vec<f64>)> {
        let (source, mut irregularity, negligible) = (self.source, self.source.irregularity(cell), allowance.alone);
        if irregularity != Irregularity::Cut {
            source.sample(cell, &self.rule, &mut scratch.values)?;
            let (mut record, moments) = self.analyze(cell, scratch);
            record.unseen =
                source.unseen(cell, &self.rule, &scratch.values, negligible.max(NOISE_GROWTH * record.noise));
            match self.accept(cell, record, irregularity, allowance) {
                Ok(record) => return Ok((record, moments)),
                Err(cause) => irregularity = cause,
            }
        }
        let accuracy =
            if irregularity == Irregularity::Singular { negligible } else { allowance.coherent.min(negligible) };
        let flaws = source.integrate(cell, &self.rule, accuracy, &mut scratch.values)?;
        let (record, moments) = self.analyze(cell, scratch);
        let (alias, unseen) = (flaws.moments, JUMP_SHARE * flaws.height);
        Ok((
            LeafSource {
                alias,
                unseen,
                negligible,
                accuracy,
                origin: INTEGRATED,
                irregularity: irregularity as u32,
                ..record
            },
            moments,
        ))
    }

    /// The same record from a device's sums, unless the cell needs a search among its values, or integration.
    pub(super) fn judge_from_sums(
        &self,
        expression: &Expression,
        cell: &Region,
        allowance: Allowance,
        spectrum: Spectrum,
    ) -> Option<LeafSource> {
        let irregularity = expression.irregularity(cell);
        if irregularity == Irregularity::Cut || !spectrum.unit.is_finite() {
            return None;
        }
        let record = LeafSource { origin: FROM_DEVICE, ..self.record(cell, spectrum) };
        let is_seen = expression.most_unseen(cell, &self.rule) <= allowance.alone.max(NOISE_GROWTH * record.noise);
        self.accept(cell, record, irregularity, allowance).ok().filter(|_| is_seen)
    }

    /// A cell's final record if its nodes will do, or else what it must be integrated for.
    fn accept(
        &self,
        cell: &Region,
        record: LeafSource,
        mut irregularity: Irregularity,
        allowance: Allowance,
    ) -> std::result::Result<LeafSource, Irregularity> {
        let (source, negligible) = (self.source, allowance.alone);
        // Splitting the leaves round a singularity would split its own too, and so on without end.
        let around = || Region {
            lower: [0, 1, 2].map(|a| cell.lower[a] - cell.side(a)),
            upper: [0, 1, 2].map(|a| cell.upper[a] + cell.side(a)),
            ..*cell
        };
        if record.beyond + record.unseen > negligible && source.irregularity(&around()) == Irregularity::Singular {
            irregularity = Irregularity::Singular;
        }
        let falls_short = match irregularity {
            Irregularity::Singular => record.beyond + record.unseen > negligible,
            _ => {
                allowance.integrates_smooth
                    && !source.is_projected()
                    && (record.alias > allowance.coherent || record.unseen > negligible)
            }
        };
        if falls_short {
            return Err(irregularity);
        }
        Ok(LeafSource { negligible, alias: if source.has_exact_moments(cell) { 0.0 } else { record.alias }, ..record })
    }

    /// What the values in `scratch` show.
    fn analyze(&self, cell: &Region, Scratch { values, nodal }: &mut Scratch) -> (LeafSource, Vec<f64>) {
        let mut moments = vec![0.0; self.parts() * self.layout.stride()];
        let order = self.nodal.map.order;
        let unit = magnitude(values).max(f64::MIN_POSITIVE);
        let (mut by_power, mut by_degree, mut means) = (vec![0.0; order], vec![0.0; order + 1], [0.0; MEANS]);
        for (index, values) in values.chunks_exact(self.nodal.map.size()).enumerate() {
            let series = self.nodal.all_coefficients(values, nodal);
            self.nodal.pick(index / self.parts(), series, &mut moments[index % self.parts() * self.layout.stride()..]);
            means.get_mut(index).into_iter().for_each(|mean| *mean = series[0]);
            self.add_squares(series, unit.recip(), &mut by_power, &mut by_degree);
        }
        (self.record(cell, Spectrum { unit, means, by_power: &by_power, by_degree: &by_degree }), moments)
    }

    fn record(&self, cell: &Region, Spectrum { unit, means, by_power, by_degree }: Spectrum) -> LeafSource {
        let order = by_power.len();
        let noise = (self.source.noise(cell, &self.rule) - ROUNDING * unit).max(0.0);
        let above_noise = |square: f64| unit * (square - (ROUNDING + noise / unit).powi(2)).max(0.0).sqrt();
        // The squares of the last `width` powers, and their ratio to those before.
        let decay = |width: usize| {
            let mut windows = by_power.rchunks(width).map(|window| window.iter().sum::<f64>());
            let (last, before) = (windows.next().unwrap_or_default(), windows.next().unwrap_or_default());
            (last, if last < before { last / before } else { 1.0 })
        };
        let (last, ratio) = decay((order / 2).clamp(1, 2));
        let window = (order / 3).clamp(1, 4);
        LeafSource {
            size: unit * by_power.iter().sum::<f64>().sqrt(),
            rough: unit * by_degree[..order].iter().rfold(0.0, |sum, square| sum / LEAF_DECAY.powi(2) + square).sqrt(),
            tail: above_noise(by_degree[order] + last * ratio),
            beyond: above_noise(last * ratio),
            alias: above_noise(last * decay(window).1.powf(order as f64 / window as f64)),
            noise,
            means,
            ..LeafSource::default()
        }
    }

    /// Adds a padded series times `scale` to the sums of a [`Spectrum`]. Whole lines are summed first, which vectorises.
    fn add_squares(&self, series: &[f64], scale: f64, by_power: &mut [f64], by_degree: &mut [f64]) {
        let (order, width) = (self.nodal.map.order, self.nodal.map.width);
        let mut sums = vec![[0.0; PADDING]; 3 * order * width / PADDING];
        let (powers, degrees) = sums.split_at_mut(order * width / PADDING);
        simd::widest(
            #[inline(always)]
            || {
                for (line, &(power, degree)) in series.chunks_exact(width).zip(&self.lines) {
                    for (at, run) in line.as_chunks::<PADDING>().0.iter().enumerate() {
                        let [power, degree] = [power, degree].map(|row| row * width / PADDING + at);
                        let (mut first, mut second) = (powers[power], degrees[degree]);
                        for lane in 0..PADDING {
                            let square = (run[lane] * scale) * (run[lane] * scale);
                            (first[lane], second[lane]) = (first[lane] + square, second[lane] + square);
                        }
                        (powers[power], degrees[degree]) = (first, second);
                    }
                }
            },
        );
        for (power, line) in powers.as_flattened().chunks_exact(width).enumerate() {
            line[..order].iter().enumerate().for_each(|(last, square)| by_power[power.max(last)] += square);
        }
        for (degree, line) in degrees.as_flattened().chunks_exact(width).enumerate() {
            let (kept, dropped) = line[..order].split_at(order.saturating_sub(degree));
            by_degree.iter_mut().skip(degree).zip(kept).for_each(|(sum, square)| *sum += square);
            by_degree[order] += dropped.iter().sum::<f64>();
        }
    }
}

/// Between the nodes, their polynomial may magnify the noise in the values about this much.
const NOISE_GROWTH: f64 = 16.0;

/// Coefficients below this share of the largest value are noise, which does not add up.
const ROUNDING: f64 = 4e-15;
