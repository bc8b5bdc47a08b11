//! The table between a leaf and its neighbours of the same size.

use super::assemble::{Factors, layouts};
use super::store::{Built, Certificate, LEAF_DECAY};
use crate::engine::Table;
use crate::kernel::{Green, Mixture, Span};

/// The order at which the table is compared with one from a different quadrature.
const CHECK_ORDER: usize = 5;

/// What rounding may add to an entry, as a share of the largest.
const ROUNDING: f64 = 4e-15;

pub fn build(green: &Green, sides: [f64; 3], order: usize) -> Built {
    let (dim, size) = (green.dim, sides.into_iter().fold(0.0, f64::max));
    let farthest = 2.0 * sides.iter().map(|side| side * side).sum::<f64>().sqrt();
    let span = Span { nearest: 0.0, detail: size / order as f64, farthest, accuracy: 1e-15, at_jumps: false };
    let factors = Factors::new(Mixture::new(green, span), dim, sides, order, 1);
    let offset = |moves: usize| [moves & 1, moves >> 1 & 1, moves >> 2];
    let (rows, columns) = layouts(green, order);
    let table = Table::build(dim, (0..1 << dim).collect(), (rows.classes, columns.classes), |moves| {
        let dense = factors.dense(&rows, &columns, offset(moves));
        move |row, column| dense[(row, column)]
    });

    let mut weights = vec![0.0; columns.stride()];
    columns.modes.iter().for_each(|mode| weights[mode.slot] = LEAF_DECAY.powi(mode.degree() as i32));

    let finer = Mixture::new(green, Span { farthest: 1.7 * farthest, accuracy: 1e-19, ..span });
    let (rows, columns) = layouts(green, order.min(CHECK_ORDER));
    let check = Factors::new(finer, dim, sides, rows.order, 1);
    let error = (0..1 << dim).map(|moves| {
        let [ours, theirs] = [&factors, &check].map(|factors| factors.dense(&rows, &columns, offset(moves)));
        2.0 * (&ours - theirs).norm_max() + ROUNDING * ours.norm_max()
    });
    let certificate = Certificate {
        route: "Galerkin integrals of a sum of Gaussians".into(),
        gaussians: factors.mixture.rates.len(),
        order,
        rank: None,
        error_bound: error.fold(0.0, f64::max) / green.response(size),
    };
    Built { tables: vec![table], members: Vec::new(), weights, certificate }
}
