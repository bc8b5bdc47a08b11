//! The `[source]` table.

use super::{CubeHeader, Lattice, TextOr};
use crate::region::Region;
use crate::source::{Expression, Source};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct SourceTable {
    expression: Option<TextOr<Vec<String>>>,
}

pub struct OpenSource {
    pub source: Box<dyn Source>,
    pub domain: Region,
    pub inputs: Vec<PathBuf>,
    pub notes: Vec<String>,
    pub cube: Option<CubeHeader>,
    pub grid: Option<Lattice>,
}

impl OpenSource {
    pub fn assess(&self, _tolerance: f64) -> Result<Vec<String>> {
        Ok(vec![])
    }
}

impl SourceTable {
    pub fn open(&self, key: &str, _: &Path, domain: Option<Region>, _: bool) -> Result<OpenSource> {
        let domain = domain.ok_or(Error::Input("[domain] needs `lower` and `upper`".into()))?;
        let source = match &self.expression {
            Some(TextOr::Text(text)) => Expression::parse(text, domain.dim)?,
            Some(TextOr::Other(texts)) => Expression::parse_vector(texts, domain.dim)?,
            None => return Err(Error::Input(format!("{key} needs an `expression`"))),
        };
        let source = Box::new(source.named(key));
        Ok(OpenSource { source, domain, inputs: vec![], notes: vec![], cube: None, grid: None })
    }
}
