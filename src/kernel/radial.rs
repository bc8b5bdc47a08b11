//! A Green's function between two points, as functions of r² that are tabulated where they are needed.
//!
//! With gₙ = (r⁻¹ d/dr)ⁿ g, any derivative of a radial g is a sum of monomials in the offset times some gₙ.

use super::{Green, Mixture, Outgoing, Part, Span, Term};
use crate::engine::Functions;
use num_complex::Complex64;
use rayon::prelude::*;
use std::f64::consts::PI;
use std::sync::OnceLock;

/// An octave of r² has two to this power polynomial pieces.
const PIECE_BITS: u32 = 4;
const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// The singularity at zero is at least this far from a piece, as the ratio by which its Chebyshev series falls.
const GAIN_PER_DEGREE: f64 = 40.0;

/// The table has a kernel's waves too, up to this many radians.
const TABULATED_PHASE: f64 = 8.0;

/// One real function: a part of gₙ for one of the kernel's profiles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Function {
    /// Without its factor, its derivatives and its components.
    pub term: Term,
    pub order: usize,
    pub part: Part,
}

pub struct Radial {
    /// With a term for each function.
    green: Green,
    pub functions: Vec<Function>,
    /// The variance of a Gaussian with which the kernel is convolved, or zero.
    pub variance: f64,
    /// The smooth part of a cut kernel, if it is to be added.
    outgoing: Option<Outgoing>,
    /// The power of two below which the squares' table includes that.
    waves_from: f64,
    /// The coefficients of a piece.
    pub terms: usize,
    /// What a source adds at its own place: the smooth part of a cut kernel is taken back, since a Fourier series has it.
    pub at_zero: Vec<f64>,
    /// By the exponent of r²: `[piece][function][power, from the highest]`.
    octaves: Vec<OnceLock<Vec<f64>>>,
}

impl Radial {
    /// With `whole` a cut kernel of waves has its smooth part too.
    pub fn new(green: &Green, functions: Vec<Function>, variance: f64, whole: bool, accuracy: f64) -> Self {
        let mut radial = Self {
            green: Green { terms: functions.iter().map(|function| function.term).collect(), ..green.clone() },
            at_zero: vec![0.0; functions.len()],
            functions,
            variance,
            outgoing: (whole && green.cut.is_some()).then(|| Outgoing::new(green)),
            waves_from: (TABULATED_PHASE * green.own_length()).powi(2).log2().floor().exp2(),
            terms: (-accuracy.max(1e-15).log(GAIN_PER_DEGREE)).ceil() as usize + 2,
            octaves: (0..1 << 11).map(|_| OnceLock::new()).collect(),
        };
        if variance > 0.0 {
            radial.at_zero = radial.exact(&radial.mixture(0.0), 0.0);
        } else if let Some(cut) = green.cut.filter(|_| !whole) {
            radial.at_zero = radial.smooth_at_zero(cut).into_iter().map(|value| -value).collect();
        }
        radial
    }

    /// Sets every `stride`th number to a function's value.
    #[inline(always)]
    pub fn evaluate(&self, square: f64, values: &mut [f64], stride: usize) {
        let (bits, values) = (square.to_bits(), values.iter_mut().step_by(stride));
        let exponent = (bits >> MANTISSA_BITS) as usize;
        if exponent == 0 {
            return values.zip(&self.at_zero).for_each(|(value, own)| *value = *own);
        }
        let (piece, size) = ((bits >> (MANTISSA_BITS - PIECE_BITS)) as usize % (1 << PIECE_BITS), self.functions.len());
        // The mantissa's other bits, as a number from 2 to 4.
        let place =
            f64::from_bits(bits << (64 - MANTISSA_BITS + PIECE_BITS) >> (64 - MANTISSA_BITS) | 2f64.to_bits()) - 3.0;
        let series = &self.octave(exponent)[piece * size * self.terms..][..size * self.terms];
        for (value, series) in values.zip(series.chunks_exact(self.terms)) {
            *value = series.iter().fold(0.0, |sum, coefficient| sum * place + coefficient);
        }
    }

    /// The pieces for the squares whose biased binary exponent is this.
    #[inline(always)]
    pub fn octave(&self, exponent: usize) -> &[f64] {
        self.octaves[exponent].get_or_init(|| self.tabulate(f64::from_bits((exponent as u64) << MANTISSA_BITS)))
    }

    /// So many octaves up to the square `most`, unless there are waves to add. With `scales` they serve any variance.
    pub fn for_device(&self, most: f64, octaves: usize, scales: bool) -> Option<Functions> {
        let last = (most.to_bits() >> MANTISSA_BITS) as usize;
        let (first, of_each) =
            (last.saturating_sub(octaves).max(1), self.functions.iter().map(|own| (own.order, own.term.logarithm)));
        self.outgoing.is_none().then(|| Functions::Pieces {
            series: (first..last + 1)
                .into_par_iter()
                .flat_map_iter(|exponent| self.octave(exponent))
                .copied()
                .collect(),
            first,
            piece_bits: PIECE_BITS,
            terms: self.terms,
            at_zero: self.at_zero.clone(),
            scaling: scales.then(|| (self.variance, of_each.collect())),
        })
    }

    #[cold]
    fn tabulate(&self, least: f64) -> Vec<f64> {
        let (mixture, count, mut series) = (self.mixture(least.sqrt()), self.terms, Vec::new());
        let nodes = Vec::from_iter((0..count).map(|node| (PI * (node as f64 + 0.5) / count as f64).cos()));
        for piece in 0..1 << PIECE_BITS {
            let square =
                |node: &f64| least * (1.0 + (f64::from(piece) + (1.0 + node) / 2.0) / f64::from(1 << PIECE_BITS));
            let at = |node: &f64| {
                let mut values = self.exact(&mixture, square(node));
                if least < self.waves_from {
                    self.add_outgoing(square(node), &mut values, 1);
                }
                values
            };
            let values = Vec::from_iter(nodes.iter().map(at));
            for function in 0..self.functions.len() {
                series.extend(monomials(&nodes, values.iter().map(|all| all[function]).collect()).into_iter().rev());
            }
        }
        series
    }

    /// For distances from `nearest` to √2 times that.
    fn mixture(&self, nearest: f64) -> Mixture {
        let (sigma, exact) = (
            self.variance.sqrt(),
            Span { nearest, detail: nearest, farthest: 1.5 * nearest, accuracy: 1e-16, at_jumps: false },
        );
        if sigma == 0.0 {
            return Mixture::new(&self.green, exact);
        }
        let span = Span { nearest: 0.0, detail: sigma, farthest: exact.farthest + 9.0 * sigma, ..exact };
        let mut mixture = Mixture::new(&self.green, span);
        for (index, rate) in mixture.rates.iter_mut().enumerate() {
            let widening = (1.0 + 2.0 * (sigma * *rate).powi(2)).sqrt();
            *rate /= widening;
            mixture.entries.iter_mut().for_each(|entry| entry.weights[index] /= widening.powi(self.green.dim as i32));
        }
        mixture
    }

    fn exact(&self, mixture: &Mixture, square: f64) -> Vec<f64> {
        let bells = Vec::from_iter(mixture.rates.iter().map(|rate| (-rate * rate * square).exp()));
        let value = |(function, entry): (&Function, &super::Entry)| {
            let slopes = mixture.rates.iter().map(|rate| (-2.0 * rate * rate).powi(function.order as i32));
            let terms = entry.weights.iter().zip(slopes).zip(&bells).filter(|(_, bell)| **bell > 0.0);
            function.part.of(terms.map(|((weight, slope), bell)| weight * (slope * bell)).sum())
        };
        self.functions.iter().zip(&mixture.entries).map(value).collect()
    }

    /// Adds the smooth part of a kernel of waves to every `stride`th number, where it is wanted and the table lacks it.
    #[inline(always)]
    pub fn add_waves(&self, square: f64, values: &mut [f64], stride: usize) {
        if self.outgoing.is_some() && square >= self.waves_from {
            self.add_outgoing(square, values, stride);
        }
    }

    fn add_outgoing(&self, square: f64, values: &mut [f64], stride: usize) {
        let Some(outgoing) = &self.outgoing else { return };
        let all = outgoing.by_order(square.sqrt());
        for (value, function) in values.iter_mut().step_by(stride).zip(&self.functions) {
            *value += function.part.of(all[function.order]);
        }
    }

    fn smooth_at_zero(&self, cut: f64) -> Vec<f64> {
        if !self.green.is_complex() {
            // Wide Gaussians alone stand for the integral from the cut on.
            let span =
                Span { nearest: f64::MAX, detail: 1.0, farthest: 2.0 * cut.sqrt(), accuracy: 1e-16, at_jumps: false };
            return self.exact(&Mixture::new(&Green { cut: None, ..self.green.clone() }, span), 0.0);
        }
        let all: [Complex64; 4] = Outgoing::new(&self.green).by_order(0.0);
        self.functions.iter().map(|function| function.part.of(all[function.order])).collect()
    }
}

/// The coefficients, from the lowest, of the polynomial through some values, by Newton's divided differences.
fn monomials(nodes: &[f64], mut values: Vec<f64>) -> Vec<f64> {
    for gap in 1..nodes.len() {
        for at in (gap..nodes.len()).rev() {
            values[at] = (values[at] - values[at - 1]) / (nodes[at] - nodes[at - gap]);
        }
    }
    for first in (0..nodes.len() - 1).rev() {
        (first..nodes.len() - 1).for_each(|at| values[at] -= nodes[first] * values[at + 1]);
    }
    values
}
