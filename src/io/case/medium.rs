//! The `[medium]` table.

use super::curved::OpenCurved;
use super::scattering::limits;
use super::{Case, OpenCase};
use crate::curved::{Condition, Curved};
use crate::io::data::{Integer, Number, OpenSource, Setting, Sources, TextOr};
use crate::kernel::{Equation, Field};
use crate::media::{Medium, MediumField};
use crate::region::Region;
use crate::source::{Expression, Place, Shape, Source};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct MediumTable {
    permittivity: Option<TextOr<Sources>>,
    screening: Option<TextOr<Sources>>,
    reference: Option<Number>,
    thermal_voltage: Option<Number>,
    restart: Option<Integer>,
    memory: Option<Number>,
    max_iterations: Option<Integer>,
    checkpoint_seconds: Option<Number>,
}

/// A medium with its data read.
#[derive(Clone)]
pub struct OpenMedium {
    pub medium: Medium,
    pub keys: serde_json::Value,
    domain: Region,
    /// The files that those which it names draw on.
    linked: Vec<PathBuf>,
}

impl MediumTable {
    /// The keys that may change between a checkpoint and its use.
    pub const FREE_KEYS: [&str; 4] = ["restart", "memory", "max-iterations", "checkpoint-seconds"];

    /// The file of each key that names one.
    pub fn files(&self, folder: &Path) -> Vec<PathBuf> {
        let tables = [&self.permittivity, &self.screening].into_iter().flatten();
        tables
            .flat_map(|table| if let TextOr::Other(tables) = table { tables.named_files(folder) } else { Vec::new() })
            .collect()
    }
}

impl OpenMedium {
    /// Lines for the summary, on what limits the answer more than `tolerance` does. One rank alone should call it.
    pub fn assess(&self, tolerance: f64) -> Result<Vec<String>> {
        let (mut lines, Medium { permittivity, screening, .. }) = (Vec::new(), &self.medium);
        for (name, source) in [("permittivity", Some(permittivity)), ("screening", screening.as_ref())] {
            let sampled = source.filter(|source| source.samples().is_some());
            let roughness =
                sampled.map_or(Ok(0.0), |source| source.survey(&self.domain.local()).map(|survey| survey.roughness))?;
            lines.extend((roughness > tolerance).then(|| {
                format!(
                    "the data's resolution, not the tolerance, limits the answer: between its samples the {name} is uncertain by \
                     about {roughness:.0e} of its size"
                )
            }));
        }
        Ok(lines)
    }
}

impl Case {
    pub(super) fn open_in_medium(
        &self,
        table: &MediumTable,
        sources: &Sources,
        mut source: OpenSource,
    ) -> Result<OpenCase> {
        let (document, kernel) = (&self.document, &self.table.kernel);
        let unsupported = [
            (
                "kernel.name",
                self.equation != Equation::Laplace,
                "must be `laplace` with [medium], whose `screening` gives κ²",
            ),
            ("kernel.dipole", kernel.dipole, "is not supported with [medium]"),
            ("kernel.scale", kernel.scale.is_some_and(|scale| scale.0 == 0.0), "must not be zero with [medium]"),
            ("domain.cell", source.cell.is_some(), "a skewed cell is not supported with [medium]"),
        ];
        if let Some((key, _, cause)) = unsupported.into_iter().find(|(_, is_set, _)| *is_set) {
            return Err(document.error(key, cause));
        }
        if let Some(interfaces) = self.interfaces(table, &source.domain)? {
            return self.open_curved(interfaces, "sharp interfaces", sources, source);
        }
        source.prisms_onto_tree().map_err(|error| document.error("source", &error.to_string()))?;
        let medium = match &self.open_medium {
            Some(known) if known.domain == source.domain => known.clone(),
            Some(_) => return Err(document.error("source", "its box is not that of the medium's earlier sources")),
            None => self.read_medium(table, source.domain)?,
        };
        let linked = source.inputs.split_off(sources.files(self.folder()).len());
        source.inputs = [self.source_files(), linked, medium.linked.clone()].concat();
        Ok(OpenCase {
            medium: Some(medium),
            ..self.complete(("source", json!(sources)), source, vec![Field::Potential])?
        })
    }

    /// If the permittivity is constant between the surfaces of some comparisons.
    fn interfaces(&self, table: &MediumTable, domain: &Region) -> Result<Option<OpenCurved>> {
        let shape = |texts: &[&str]| {
            Shape::new(Expression::parse_vector(texts, domain.dim).ok()?.placed(domain, [false; 3]), false)
        };
        let Some(permittivity) = table.permittivity.as_ref().and_then(formula).filter(|text| shape(&[text]).is_some())
        else {
            return Ok(None);
        };
        let (document, screening) = (&self.document, table.screening.as_ref().map_or(Some("0"), formula));
        screening
            .map(|text| Expression::parse(text, domain.dim))
            .transpose()
            .map_err(|error| document.error("medium.screening", &error.to_string()))?;
        let cause = "with sharp interfaces it must be a real expression that is constant between its comparisons";
        let shape = screening
            .and_then(|screening| shape(&[permittivity, screening]))
            .ok_or_else(|| document.error("medium.screening", cause))?;
        let unsupported = [
            ("medium.thermal-voltage", table.thermal_voltage.is_some()),
            ("medium.restart", table.restart.is_some()),
            ("medium.memory", table.memory.is_some()),
            ("medium.checkpoint-seconds", table.checkpoint_seconds.is_some()),
        ];
        if let Some((key, _)) = unsupported.into_iter().find(|(_, is_set)| *is_set) {
            return Err(document.error(key, "is not supported with sharp interfaces; leave it out"));
        }
        let curved = Curved {
            shape: Arc::new(shape),
            condition: Condition::Interfaces {
                reference: self.positive("medium.reference", table.reference)?.unwrap_or(1.0),
            },
            max_iterations: limits(document, "medium", [None, table.max_iterations], [None; 2])?.max_iterations,
        };
        Ok(Some(OpenCurved { curved, table: ("medium", json!(table)) }))
    }

    fn positive(&self, key: &str, number: Option<Number>) -> Result<Option<f64>> {
        match number {
            Some(Number(value)) if !(value > 0.0 && value.is_finite()) => {
                Err(self.document.error(key, "must be positive"))
            }
            _ => Ok(number.map(|number| number.0)),
        }
    }

    fn read_medium(&self, table: &MediumTable, domain: Region) -> Result<OpenMedium> {
        let (document, mut linked) = (&self.document, Vec::new());
        let setting = Setting {
            folder: self.folder(),
            domain: Some(domain),
            cell: None,
            boundary: self.boundary.0,
            components: [1; 2],
        };
        let mut coefficient = |index: usize, name: &str, value: &TextOr<Sources>| -> Result<Arc<dyn Source>> {
            let key = format!("medium.{name}");
            let fault = |error: Error| document.error(&key, &error.to_string());
            let mut open = match value {
                TextOr::Text(text) => {
                    setting.ready(Expression::parse(text, domain.dim).map_err(fault)?.named(&key), domain, Vec::new())
                }
                TextOr::Other(tables) => {
                    let mut open = tables
                        .open(&key, &self.given_medium[index], setting)
                        .map_err(|error| document.locate(error))?;
                    linked.extend(open.inputs.split_off(tables.files(self.folder()).len()));
                    open
                }
            };
            open.onto_tree("point sources are no medium").map_err(fault)?;
            match open.source {
                source if source.components() != 1 || source.is_complex() => {
                    Err(document.error(&key, "must be a real scalar"))
                }
                source if index == 0 && source.voxels().is_some() => {
                    Err(document
                        .error(&key, "the steps between voxels are not supported; use interpolation = \"smooth\""))
                }
                source => Ok(source),
            }
        };
        let permittivity =
            coefficient(0, "permittivity", table.permittivity.as_ref().unwrap_or(&TextOr::Text("1".into())))?;
        let is_zero = |value: &TextOr<_>| {
            value.text().is_some_and(|text| crate::source::constant(text).is_ok_and(|value| value == 0.0))
        };
        let screening =
            table.screening.as_ref().filter(|value| !is_zero(value)).map(|value| coefficient(1, "screening", value));
        let known = [MediumField::Potential, MediumField::Gradient, MediumField::Polarization];
        let cause = "is not supported with [medium], which gives `potential`, `gradient` and `polarization`";
        let medium = Medium {
            permittivity,
            screening: screening.transpose()?,
            reference: self.positive("medium.reference", table.reference)?.unwrap_or(1.0),
            thermal_voltage: self.positive("medium.thermal-voltage", table.thermal_voltage)?,
            fields: self.table.output.choose(document, &known, &known[..1], cause)?,
            limits: limits(
                document,
                "medium",
                [table.restart, table.max_iterations],
                [table.memory, table.checkpoint_seconds],
            )?,
        };
        let mut keys = json!(table);
        crate::io::provenance::join(&mut keys, &json!(medium.limits));
        Ok(OpenMedium { medium, keys, domain, linked })
    }
}

/// The text of a coefficient that is one expression.
fn formula(value: &TextOr<Sources>) -> Option<&str> {
    match value {
        TextOr::Other(Sources::One(table)) => table.formula(),
        _ => value.text(),
    }
}
