//! The `gaussians` key of a source.

use super::{Number, columns, coordinates};
use crate::source::{Gaussian, Gaussians};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;

const MOST_GAUSSIANS: usize = 10_000_000;

/// One Gaussian in a case file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GaussianTable {
    #[serde(alias = "center")]
    centre: Vec<Number>,
    amplitude: Number,
    sigma: Number,
}

pub fn from_tables(tables: &[GaussianTable], dim: usize) -> Result<Gaussians> {
    let term = |(index, table): (usize, &GaussianTable)| {
        let centre = coordinates(&table.centre, dim, format_args!("Gaussian {}", index + 1))?;
        Ok(Gaussian { centre, amplitude: table.amplitude.0, sigma: table.sigma.0 })
    };
    sum(tables.iter().enumerate().map(term).collect::<Result<_>>()?, dim)
}

pub fn from_file(path: &Path, dim: usize) -> Result<Gaussians> {
    let names = [&["x", "y", "z"][..dim], &["amplitude", "sigma"]].concat();
    let term = |row: &[f64]| Gaussian {
        centre: [0, 1, 2].map(|axis| if axis < dim { row[axis] } else { 0.0 }),
        amplitude: row[dim],
        sigma: row[dim + 1],
    };
    let terms = columns::read(path, &names)?.chunks(dim + 2).map(term).collect();
    sum(terms, dim).map_err(|error| super::file::fault(path, error))
}

fn sum(terms: Vec<Gaussian>, dim: usize) -> Result<Gaussians> {
    let cause = if !(1..=MOST_GAUSSIANS).contains(&terms.len()) {
        format!("there are {} Gaussians, and the limits are 1 and {MOST_GAUSSIANS}", terms.len())
    } else if let Some(index) = terms.iter().position(|term| term.sigma <= 0.0) {
        format!("Gaussian {} has sigma = {}, which must be positive", index + 1, terms[index].sigma)
    } else if terms.iter().map(|term| term.amplitude.abs()).sum::<f64>().is_infinite() {
        "the sum of the amplitudes overflows".into()
    } else {
        return Ok(Gaussians::new(terms, dim));
    };
    Err(Error::Input(cause))
}
