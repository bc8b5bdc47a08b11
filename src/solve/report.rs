//! What a solve says about itself.

use crate::Error;
use crate::region::Region;
use serde::Serialize;
use serde_json::Value;

/// The record of a solve. It is the same on every rank.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Report {
    pub leaves: usize,
    pub nodes: usize,
    pub order: usize,
    pub tolerance: f64,
    /// The estimated error, as a share of the field's size.
    pub estimated_error: f64,
    /// ∫f and ½∫f·u, for real scalar problems.
    pub integrals: Option<Integrals>,
    pub seconds: Timings,
    /// Resolved parameters, tables, caches, expansions and matrix kernels.
    pub method: Value,
    /// For each rank an object with its leaves, share, busy time and matrix kernels.
    pub ranks: Vec<Value>,
    /// The longest busy time over the mean.
    pub imbalance: f64,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Integrals {
    pub source: f64,
    pub energy: f64,
}

/// Seconds on the slowest rank.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Timings {
    pub tree: f64,
    pub tables: f64,
    pub compile: f64,
    pub first_call: f64,
}

/// Repeated applications of the operator.
#[derive(Clone, Debug, Default, Serialize)]
pub struct WarmCalls {
    pub seconds: Vec<f64>,
    /// Objects with `rank`, `phase`, `seconds`, `flops` and `share-of-peak`, if asked for.
    pub profile: Vec<Value>,
}

/// The tree that resolves the source, and the memory that solving on it takes.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Forecast {
    pub leaves: Vec<Leaf>,
    pub order: usize,
    /// For each rank.
    pub host_bytes: Vec<u64>,
    /// For each rank.
    pub device_bytes: Vec<u64>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Leaf {
    pub region: Region,
    pub level: u32,
    pub rank: usize,
}

/// The values of a field at one point: `[axes...][re, im]`.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldShape {
    /// Empty for a scalar; a derivative's axis comes last.
    pub axes: Vec<usize>,
    pub complex: bool,
}

/// An error, with what was known when it arose.
#[derive(Debug)]
pub struct Refusal {
    pub error: Error,
    pub report: Box<Report>,
}
