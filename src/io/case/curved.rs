//! The `[region]` table, and a `[medium]` whose permittivity has sharp interfaces.

use super::scattering::limits;
use super::{Case, OpenCase};
use crate::curved::{Condition, Curved, Values};
use crate::io::data::{Integer, OpenSource, Sources, Text};
use crate::kernel::{Equation, Field};
use crate::source::{Expression, Oriented, Place, Shape};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::sync::Arc;

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct RegionTable {
    inside: Text,
    dirichlet: Option<Text>,
    neumann: Option<Text>,
    max_iterations: Option<Integer>,
}

/// A curved boundary, with the name and the keys of the table that draws it.
pub struct OpenCurved {
    pub curved: Curved,
    pub table: (&'static str, serde_json::Value),
}

impl Case {
    pub(super) fn open_in_region(
        &self,
        table: &RegionTable,
        sources: &Sources,
        mut source: OpenSource,
    ) -> Result<OpenCase> {
        let (document, domain) = (&self.document, source.domain);
        if !matches!(self.equation, Equation::Laplace | Equation::Yukawa { .. } | Equation::Helmholtz { .. }) {
            return Err(document.error("kernel.name", "must be `laplace`, `yukawa` or `helmholtz` with [region]"));
        } else if self.table.medium.is_some() {
            return Err(document.error("medium", "is not supported with [region]"));
        }
        let fault = |key: &'static str| move |error: Error| document.error(key, &error.to_string());
        let inside = Expression::parse(table.inside.as_ref(), domain.dim).map_err(fault("region.inside"))?;
        let cause =
            "must be a comparison, such as \"hypot(x, y) < 0.3\", or several that are joined by min, max, * or +";
        let shape = Shape::new(inside.placed(&domain, [false; 3]), true)
            .ok_or_else(|| document.error("region.inside", cause))?;
        let values = |key, text: &Text| match &self.given_boundary {
            Some(function) => Ok(Arc::new(Values::Function(function.clone()))),
            None => Oriented::parse(text.as_ref(), domain.dim)
                .map(|formula| Arc::new(Values::Formula(formula)))
                .map_err(fault(key)),
        };
        let condition = match (&table.dirichlet, &table.neumann) {
            (Some(text), None) => Condition::Dirichlet(values("region.dirichlet", text)?),
            (None, Some(text)) => Condition::Neumann(values("region.neumann", text)?),
            _ => return Err(document.error("region", "give exactly one of `dirichlet` and `neumann`")),
        };
        if self.table.source.is_none() {
            source.members.densities.clear();
        }
        let max_iterations = limits(document, "region", [None, table.max_iterations], [None; 2])?.max_iterations;
        let mut keys = json!(table);
        if self.given_boundary.is_some() {
            // None may take the stand-in for the program's own function.
            keys[if table.dirichlet.is_some() { "dirichlet" } else { "neumann" }] = "function".into();
        }
        let curved = Curved { shape: Arc::new(shape), condition, max_iterations };
        self.open_curved(OpenCurved { curved, table: ("region", keys) }, "[region]", sources, source)
    }

    /// `what` is the boundary's name in messages.
    pub(super) fn open_curved(
        &self,
        open: OpenCurved,
        what: &str,
        sources: &Sources,
        mut source: OpenSource,
    ) -> Result<OpenCase> {
        let unsupported = [
            ("kernel.dipole", self.table.kernel.dipole),
            ("domain.cell", source.cell.is_some()),
            ("domain.boundary", !self.boundary.0.is_free()),
            ("solver.precision", self.settings.require_double(what).is_err()),
        ];
        if let Some((key, _)) = unsupported.into_iter().find(|(_, is_set)| *is_set) {
            return Err(self.document.error(key, &format!("is not supported with {what}; leave it out")));
        }
        source.prisms_onto_tree().map_err(|error| self.document.error("source", &error.to_string()))?;
        let (known, cause) = (
            [Field::Potential, Field::Gradient],
            format!("is not supported with {what}; there are `potential` and `gradient`"),
        );
        let fields = self.table.output.choose(&self.document, &known, &known[..1], &cause)?;
        Ok(OpenCase { curved: Some(open), ..self.complete(("source", json!(sources)), source, fields)? })
    }
}
