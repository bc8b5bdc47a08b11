//! The tables of a case file, as they are typed.

use super::Document;
use super::curved::RegionTable;
use super::domain::DomainTable;
use super::kernel::KernelTable;
use super::medium::MediumTable;
use super::scattering::ScatteringTable;
use crate::Result;
use crate::io::backend::BackendTable;
use crate::io::data::{Integer, Number, Sources, TargetTable, windows_path};
use crate::machine::FarField;
use crate::math::real::Precision;
use crate::problem::Settings;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct CaseTable {
    #[serde(default)]
    pub domain: DomainTable,
    pub kernel: KernelTable,
    pub source: Option<Sources>,
    pub scattering: Option<ScatteringTable>,
    pub medium: Option<MediumTable>,
    pub region: Option<RegionTable>,
    #[serde(default)]
    pub solver: SolverTable,
    #[serde(default)]
    pub backend_opencl: BackendTable,
    #[serde(default)]
    pub targets: Vec<TargetTable>,
    #[serde(default)]
    pub output: OutputTable,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SolverTable {
    tolerance: Option<Number>,
    order: Option<Integer>,
    min_level: Option<Integer>,
    max_level: Option<Integer>,
    precision: Precision,
    pub far_field: FarField,
    threads: Option<Integer>,
}

impl SolverTable {
    pub fn settings(&self, document: &Document) -> Result<Settings> {
        Ok(Settings {
            reused: false,
            everywhere: false,
            feeds_boundary: false,
            precision: self.precision,
            tolerance: self.tolerance.map_or(1e-6, |tolerance| tolerance.0),
            order: count(self.order, "solver.order", document)?,
            min_level: count(self.min_level, "solver.min-level", document)?.unwrap_or(0),
            max_level: count(self.max_level, "solver.max-level", document)?.unwrap_or(30),
        })
    }

    pub fn threads(&self, document: &Document) -> Result<Option<usize>> {
        count(self.threads, "solver.threads", document)
    }
}

pub fn count<T: TryFrom<i64>>(value: Option<Integer>, key: &str, document: &Document) -> Result<Option<T>> {
    let Some(Integer(value)) = value else { return Ok(None) };
    let fault = if value < 0 { "negative" } else { "far too large" };
    T::try_from(value).map(Some).map_err(|_| document.error(key, &format!("{value} is {fault}")))
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutputTable {
    pub file: PathBuf,
    pub fields: Option<Vec<FieldName>>,
    pub volume: Option<bool>,
    pub source: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldName {
    Potential,
    Velocity,
    Gradient,
    Pressure,
    Hessian,
    Total,
    Scattered,
    #[serde(alias = "polarisation")]
    Polarization,
}

impl Default for OutputTable {
    fn default() -> Self {
        Self { file: "result.h5".into(), fields: None, volume: None, source: true }
    }
}

impl OutputTable {
    /// The fields that are named, each of which must be one of `known`, or else `default`.
    pub fn choose<T: Copy + Serialize>(
        &self,
        document: &Document,
        known: &[T],
        default: &[T],
        cause: &str,
    ) -> Result<Vec<T>> {
        let find = |name: String| {
            let found = known.iter().copied().find(|field| crate::io::word(field) == name);
            found.ok_or_else(|| document.error("output.fields", &format!("`{name}` {cause}")))
        };
        self.fields.as_ref().map_or(Ok(default.to_vec()), |names| names.iter().map(crate::io::word).map(find).collect())
    }

    pub fn check(&self, document: &Document) -> Result<()> {
        if self.file.file_name().is_none() || self.file.to_string_lossy().ends_with('/') {
            return Err(document.error("output.file", "needs the name of a file"));
        }
        if let Some(cause) = windows_path(&self.file).filter(|_| self.file.to_string_lossy().contains(char::is_control))
        {
            return Err(document.error("output.file", &cause));
        }
        let Some(fields) = &self.fields else { return Ok(()) };
        let repeated = (1..fields.len()).find(|&at| fields[..at].contains(&fields[at]));
        let cause = match repeated {
            Some(at) => format!("`{}` is there twice", crate::io::word(&fields[at])),
            None if fields.is_empty() => "names no field".to_owned(),
            None => return Ok(()),
        };
        Err(document.error("output.fields", &cause))
    }
}
