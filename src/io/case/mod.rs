//! The case file.

mod document;
pub mod hints;
mod kernel;
mod tables;
#[cfg(test)]
mod tests;
mod variables;

pub use document::Document;

use super::data::{OpenSource, SourceTable, TargetSet, TargetTable};
use crate::machine::Request;
use crate::region::Region;
use crate::solve::{Problem, Settings};
use crate::{Error, Result};
use std::path::{Path, PathBuf};
use tables::{Background, Boundary, CaseTable};

/// A case whose keys all have the right types. None of its data files has been read.
pub struct Case {
    pub document: Document,
    pub settings: Settings,
    pub request: Request,
    /// The result file.
    pub output: PathBuf,
    /// The part of the case on which all ranks must agree.
    pub shared: String,
    table: CaseTable,
    domain: Option<Region>,
    equation: crate::kernel::Equation,
}

/// A case's problem, with its data read.
pub struct OpenCase {
    pub problem: Problem,
    pub source_table: SourceTable,
    pub source: OpenSource,
    pub targets: Vec<TargetSet>,
}

impl Case {
    /// Reads the keys, with `lookup` for the values of environment variables.
    pub fn new(document: Document, lookup: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let values = document.values(lookup)?;
        let shared = shared_part(values.clone());
        let table: CaseTable = document.typed(values)?;
        let request = Request {
            backend: table.backend_opencl.resolve().map_err(|error| document.locate(error))?,
            device: None,
            far_field: table.solver.far_field,
            threads: table.solver.threads(&document)?,
        };
        check_names(&table.targets, &document)?;
        table.output.check(&document)?;
        Ok(Self {
            domain: table.domain.region(&document)?,
            equation: table.kernel.equation(&document)?,
            settings: table.solver.settings(&document)?,
            output: folder(&document).join(&table.output.file),
            request,
            shared,
            table,
            document,
        })
    }

    /// The folder at which the case's relative paths start.
    pub fn folder(&self) -> &Path {
        folder(&self.document)
    }

    /// Reads the source and the targets, and checks the problem as a whole.
    pub fn open(&self) -> Result<OpenCase> {
        let missing = || self.document.error("", "[source] is missing");
        self.open_with(self.table.source.clone().ok_or_else(missing)?)
    }

    /// The same, but a case without a source has a source of zero.
    pub fn open_for_tree(&self) -> Result<OpenCase> {
        use crate::kernel::Equation::{BiotSavart, Stokes};
        let (None, Some(Region { dim, .. })) = (&self.table.source, self.domain) else {
            return self.open();
        };
        let is_vector = matches!((self.equation, dim), (Stokes { .. }, _) | (BiotSavart, 3));
        let rank = u32::from(is_vector) + u32::from(self.table.kernel.dipole);
        let zeros = vec!["0"; dim.pow(rank)];
        self.open_with(self.document.typed(toml::toml! { expression = zeros }.into())?)
    }

    fn open_with(&self, source_table: SourceTable) -> Result<OpenCase> {
        let CaseTable { domain, kernel, output, targets, .. } = &self.table;
        let locate = |error: Error| self.document.locate(error);
        let periodic = domain.boundary == Boundary::Periodic;
        let source = source_table.open("source", self.folder(), self.domain, periodic);
        let source = source.map_err(locate)?;
        let problem = Problem {
            domain: source.domain,
            periodic,
            neutralize: domain.background == Some(Background::Neutralize),
            equation: self.equation,
            scale: kernel.scale.map_or(1.0, |scale| scale.0),
            dipole: kernel.dipole,
            fields: output.fields.clone().unwrap_or_else(|| vec![main_field(self.equation)]),
            volume: output.volume,
        };
        problem.validate(&self.settings, source.source.components()).map_err(locate)?;
        let open = |(index, set): (usize, &TargetTable)| {
            set.open(self.folder(), source.domain.dim, source.grid.as_ref())
                .map_err(|error| self.document.locate_at(&format!("targets[{index}]"), error))
        };
        let targets = targets.iter().enumerate().map(open).collect::<Result<_>>()?;
        Ok(OpenCase { problem, source_table, source, targets })
    }
}

impl OpenCase {
    /// Every data file that was read.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let of_targets = self.targets.iter().filter_map(|set| set.input.as_deref());
        self.source.inputs.iter().map(PathBuf::as_path).chain(of_targets)
    }
}

fn folder(document: &Document) -> &Path {
    document.path().parent().unwrap_or(Path::new(""))
}

/// Ranks may differ in their devices and threads, and in nothing else.
fn shared_part(mut values: toml::Value) -> String {
    if let Some(root) = values.as_table_mut() {
        root.remove("backend-opencl");
        let solver = root.entry("solver").or_insert_with(|| toml::Table::new().into());
        if let Some(solver) = solver.as_table_mut() {
            solver.retain(|key, _| key != "threads" && key != "far-field");
        }
    }
    values.to_string()
}

fn check_names(targets: &[TargetTable], document: &Document) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match targets.iter().position(|set| !seen.insert(&set.name)) {
        Some(index) => {
            let cause = format!("an earlier set is named {:?} too", targets[index].name);
            Err(document.error(&format!("targets[{index}].name"), &cause))
        }
        None => Ok(()),
    }
}

fn main_field(equation: crate::kernel::Equation) -> crate::kernel::Field {
    use crate::kernel::{Equation, Field};
    match equation {
        Equation::Stokes { .. } | Equation::BiotSavart => Field::Velocity,
        _ => Field::Potential,
    }
}
