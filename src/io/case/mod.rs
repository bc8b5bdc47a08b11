//! The case file.

mod constants;
mod curved;
mod document;
mod domain;
pub mod hints;
mod kernel;
mod medium;
mod scattering;
mod tables;
#[cfg(all(test, feature = "io"))]
mod tests;
mod variables;

pub use document::Document;
pub use medium::OpenMedium;

use super::data::{Given, OpenSource, Setting, SourceTable, Sources, TargetSet, TargetTable};
use crate::boundary::Boundary;
use crate::cell::Cell;
use crate::iterate::Limits;
use crate::kernel::{Equation, Field};
use crate::machine::Request;
use crate::problem::{Problem, Settings, TargetPoints};
use crate::region::Region;
use crate::scatter::{Scattering, WaveField};
use crate::source::Function;
use crate::{Error, Result};
use curved::OpenCurved;
use domain::Background;
use medium::MediumTable;
use scattering::ScatteringTable;
use serde_json::json;
use std::path::{Path, PathBuf};
use tables::{CaseTable, FieldName};

/// A case whose keys all have the right types. None of its data files has been read.
pub struct Case {
    pub document: Document,
    pub settings: Settings,
    pub request: Request,
    /// The result file.
    pub output: PathBuf,
    /// Whether the volume fields include the source.
    pub stores_source: bool,
    /// The part of the case on which all ranks must agree.
    pub shared: String,
    /// A program's own members of the source, each with the place of its table.
    pub given: Vec<(usize, Given)>,
    /// The same for the permittivity and for the screening; and the medium, if an earlier case has read it.
    pub given_medium: [Vec<(usize, Given)>; 2],
    pub open_medium: Option<OpenMedium>,
    /// A program's own values on the boundary of a region.
    pub given_boundary: Option<Function<'static>>,
    /// The box, unless it is left to the source's file.
    domain: Option<Region>,
    cell: Option<Cell>,
    /// With the number of axes, if the case lists them.
    boundary: (Boundary, Option<usize>),
    table: CaseTable,
    equation: Equation,
}

/// A case's problem, with its data read.
pub struct OpenCase {
    pub problem: Problem,
    /// The name and the keys of `[source]` or `[scattering]`.
    pub table: (&'static str, serde_json::Value),
    /// The density or, with `scattering`, the contrast.
    pub source: OpenSource,
    pub scattering: Option<Scattering>,
    /// A smooth medium.
    pub medium: Option<OpenMedium>,
    /// A region, or a medium with sharp interfaces.
    pub curved: Option<OpenCurved>,
    pub targets: Vec<TargetSet>,
}

impl Case {
    /// Reads the keys, with `lookup` for the values of environment variables.
    pub fn new(document: Document, lookup: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let mut values = document.values(lookup)?;
        constants::write_out(&document, &mut values)?;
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
        let (domain, cell) = table.domain.region(&document)?;
        Ok(Self {
            domain,
            cell,
            boundary: table.domain.boundary(&document)?,
            equation: table.kernel.equation(&document)?,
            settings: table.solver.settings(&document)?,
            output: folder(&document).join(&table.output.file),
            stores_source: table.output.source,
            given: Vec::new(),
            given_medium: Default::default(),
            open_medium: None,
            given_boundary: None,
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

    /// The files that the tables of the source and of the medium name.
    pub fn source_files(&self) -> Vec<PathBuf> {
        if let Some(medium) = &self.table.medium {
            let of_source = self.table.source.iter().flat_map(|table| table.named_files(self.folder()));
            return of_source.chain(medium.files(self.folder())).collect();
        }
        let medium = self.table.scattering.as_ref().and_then(|table| table.medium(&self.document).ok());
        let table = self.table.source.as_ref().or(medium.map(|(_, table)| table));
        table.map_or(Vec::new(), |table| table.files(self.folder()))
    }

    /// The values on walls as the case gives them, if it has any.
    pub fn walls(&self) -> Option<serde_json::Value> {
        Some(&self.table.domain.walls).filter(|walls| !walls.is_empty()).map(|walls| json!(walls))
    }

    /// The keys of each set of targets.
    pub fn targets(&self) -> &[TargetTable] {
        &self.table.targets
    }

    /// The same, to be changed.
    pub fn targets_mut(&mut self) -> &mut [TargetTable] {
        &mut self.table.targets
    }

    /// Reads the source and the targets, and checks the problem as a whole.
    pub fn open(&self) -> Result<OpenCase> {
        match (&self.table.source, &self.table.scattering) {
            (Some(table), None) => self.open_source(table),
            (_, Some(_)) if self.table.medium.is_some() => {
                Err(self.document.error("medium", "is not supported with [scattering], whose `contrast` is its medium"))
            }
            (_, Some(_)) if self.table.region.is_some() => Err(self.document.error(
                "region",
                "is not supported with [scattering]; for an obstacle alone, give minus the incident wave as its data",
            )),
            (None, Some(table)) => self.open_scattering(table),
            (None, None) if !self.table.domain.walls.is_empty() || self.table.region.is_some() => self.open_zeros(1),
            (None, None) => Err(self.document.error("", "[source] is missing")),
            _ => Err(self.document.error("scattering", "takes the place of [source]; remove one of them")),
        }
    }

    /// The part of the case that a checkpoint must share with a run that goes on from it.
    pub fn identity(&self) -> String {
        let mut root: toml::Table = format!("case = {}", self.shared).parse().expect("the text came from a table");
        let mut forget = |table: &str, keys: &[&str]| {
            let table = root["case"]
                .as_table_mut()
                .and_then(|case| case.entry(table).or_insert_with(|| toml::Table::new().into()).as_table_mut());
            table.into_iter().for_each(|table| table.retain(|key, _| !keys.contains(&key)));
        };
        forget("scattering", &ScatteringTable::FREE_KEYS);
        forget("output", &["file", "source"]);
        if self.table.medium.is_some() {
            forget("medium", &MediumTable::FREE_KEYS);
        }
        root.to_string()
    }

    /// The same as [`open_on_tree`](Self::open_on_tree), but a case without a source has a source of zero.
    pub fn open_for_tree(&self) -> Result<OpenCase> {
        let (None, None, Some(Region { dim, .. })) = (&self.table.source, &self.table.scattering, self.domain) else {
            return self.open_on_tree();
        };
        self.open_zeros(self.components(dim)).and_then(|open| self.onto_tree(open))
    }

    fn open_zeros(&self, components: usize) -> Result<OpenCase> {
        let zeros = vec!["0"; components];
        self.open_source(&self.document.typed(toml::toml! { expression = zeros }.into())?)
    }

    /// Opens the case with its prisms as a density.
    pub fn open_on_tree(&self) -> Result<OpenCase> {
        self.onto_tree(self.open()?)
    }

    fn onto_tree(&self, mut open: OpenCase) -> Result<OpenCase> {
        if let Some(OpenCurved { curved, .. }) = &open.curved {
            let cause = "this command works on a tree, which has no curved boundary; `volx run` takes it";
            return Err(self.document.error(curved.condition.key(), cause));
        } else if !open.source.members.walls.is_empty() {
            return Err(self.document.error(
                "domain.walls",
                "this command works on a tree, which has no values on walls; `volx run` takes them",
            ));
        } else if !open.source.members.bodies.is_empty() {
            let cause = "this command works on a tree, where point sources cannot go; `volx run` takes them";
            open.source.onto_tree(cause).map_err(|error| self.document.error("source", &error.to_string()))?;
        }
        Ok(open)
    }

    /// How many components the kernel takes in so many dimensions.
    fn components(&self, dim: usize) -> usize {
        let is_vector = matches!((self.equation, dim), (Equation::Stokes { .. }, _) | (Equation::BiotSavart, 3));
        dim.pow(u32::from(is_vector) + u32::from(self.table.kernel.dipole))
    }

    fn open_source(&self, table: &Sources) -> Result<OpenCase> {
        let fields =
            if self.table.medium.is_some() || self.table.region.is_some() { Vec::new() } else { self.fields()? };
        let mut source = self.read("source", table)?;
        source.members.walls = self.table.domain.walls(&self.document, &source.domain, self.boundary.0)?;
        if self.table.output.volume == Some(true) {
            if source.cell.is_some() || !source.members.walls.is_empty() {
                let cause = "a skewed cell, and values on walls, give their fields at targets alone; remove this key";
                return Err(self.document.error("output.volume", cause));
            }
            let cause =
                "the field of point sources is unbounded, so no tree can hold it; remove this key, and use targets";
            source.onto_tree(cause).map_err(|error| self.document.error("output.volume", &error.to_string()))?;
        }
        match (&self.table.region, &self.table.medium) {
            (Some(region), _) => self.open_in_region(region, table, source),
            (_, Some(medium)) => self.open_in_medium(medium, table, source),
            _ => self.complete(("source", json!(table)), source, fields),
        }
    }

    fn fields(&self) -> Result<Vec<Field>> {
        let known = [Field::Potential, Field::Velocity, Field::Gradient, Field::Pressure, Field::Hessian];
        let is_of_medium = self.table.output.fields.iter().flatten().any(|name| *name == FieldName::Polarization);
        let cause = if is_of_medium { "needs [medium]" } else { "needs [scattering]" };
        self.table.output.choose(&self.document, &known, &[self.equation.field()], cause)
    }

    /// The problem of an operator, which has no density and no targets of the case's, and its `[source]` table.
    pub fn for_operator(&self, domain: Region) -> Result<(Problem, SourceTable)> {
        let (region, cell) = self.table.domain.region_at(&self.document, domain)?;
        if !self.table.domain.walls.is_empty() {
            return Err(self.document.error("domain.walls", "an operator is linear, so its walls have no values"));
        } else if self.table.medium.is_some() {
            return Err(self.document.error("medium", "an operator is that of a uniform medium; use a Medium"));
        } else if self.table.region.is_some() {
            return Err(self.document.error("region", "is not supported for an operator; use `solve`"));
        } else if self.table.scattering.is_some() || !self.table.targets.is_empty() {
            return Err(self.document.error("", "an operator takes neither [scattering] nor [[targets]]"));
        }
        let table = match &self.table.source {
            Some(Sources::One(table)) => (**table).clone(),
            Some(Sources::List(_)) => {
                return Err(self.document.error("source", "an operator takes no list of sources"));
            }
            None => SourceTable::default(),
        };
        Ok((self.problem((region.unwrap_or(domain), cell), self.fields()?)?, table))
    }

    fn problem(&self, (domain, cell): (Region, Option<Cell>), fields: Vec<Field>) -> Result<Problem> {
        let (boundary, axes) = self.boundary;
        if let Some(axes) = axes.filter(|&axes| axes != domain.dim) {
            return Err(self
                .document
                .error("domain.boundary", &format!("has {axes} entries, but the domain is {}D", domain.dim)));
        }
        Ok(Problem {
            domain,
            cell,
            periodic: boundary == true.into(),
            ends: boundary.0.map(|ends| ends.0),
            neutralize: self.table.domain.background == Some(Background::Neutralize),
            equation: self.equation,
            scale: self.table.kernel.scale.map_or(1.0, |scale| scale.0),
            dipole: self.table.kernel.dipole,
            fields,
            volume: self.table.output.volume.unwrap_or(true),
        })
    }

    fn open_scattering(&self, table: &ScatteringTable) -> Result<OpenCase> {
        let (document, CaseTable { domain, kernel, output, .. }) = (&self.document, &self.table);
        let Equation::Helmholtz { wavenumber: [_, damping] } = self.equation else {
            return Err(document.error("kernel.name", "[scattering] needs `helmholtz`"));
        };
        let misplaced = [
            ("kernel.scale", kernel.scale.is_some_and(|scale| scale.0 != 1.0)),
            ("kernel.dipole", kernel.dipole),
            ("domain.boundary", !self.boundary.0.is_free()),
            ("domain.walls", !domain.walls.is_empty()),
        ];
        if let Some((key, _)) = misplaced.into_iter().find(|(_, is_set)| *is_set) {
            return Err(document.error(key, "must keep its default with [scattering]"));
        }
        let known = [WaveField::Total, WaveField::Scattered];
        let fields = output.choose(
            document,
            &known,
            &known,
            "is no field of [scattering], which gives `total` and `scattered`",
        )?;
        let (key, medium) = table.medium(document)?;
        let contrast = table.contrast(document, self.read(key, medium)?)?;
        let scattering = table.open(document, &contrast.domain, fields)?;
        if damping != 0.0 && !scattering.directions.is_empty() {
            return Err(document.error("scattering.directions", "a far-field pattern needs a real kernel.wavenumber"));
        }
        let mut keys = json!(table);
        crate::io::provenance::join(&mut keys, &json!(scattering.limits));
        Ok(OpenCase {
            scattering: Some(scattering),
            ..self.complete(("scattering", keys), contrast, vec![Field::Potential])?
        })
    }

    fn read(&self, key: &str, table: &Sources) -> Result<OpenSource> {
        let (boundary, components) = (self.boundary.0, [2, 3].map(|dim| self.components(dim)));
        let setting = Setting { folder: self.folder(), domain: self.domain, cell: self.cell, boundary, components };
        table.open(key, &self.given, setting).map_err(|error| self.document.locate(error))
    }

    fn complete(
        &self,
        table: (&'static str, serde_json::Value),
        source: OpenSource,
        fields: Vec<Field>,
    ) -> Result<OpenCase> {
        let (mut problem, targets) = (self.problem((source.domain, source.cell), fields)?, &self.table.targets);
        problem.volume &= source.members.bodies.is_empty() && source.members.walls.is_empty() && source.cell.is_none();
        let locate = |error: Error| self.document.locate(error);
        problem.validate(&self.settings, source.source.components()).map_err(locate)?;
        let open = |(index, set): (usize, &TargetTable)| {
            set.open(self.folder(), &source)
                .map_err(|error| self.document.locate_at(&format!("targets[{index}]"), error))
        };
        let targets = targets.iter().enumerate().map(open).collect::<Result<_>>()?;
        Ok(OpenCase { problem, table, source, scattering: None, medium: None, curved: None, targets })
    }
}

impl OpenCase {
    /// The names of the fields that are asked for.
    pub fn field_names(&self) -> Vec<String> {
        match (&self.scattering, &self.medium) {
            (Some(scattering), _) => scattering.fields.iter().map(super::word).collect(),
            (_, Some(own)) => own.medium.fields.iter().map(super::word).collect(),
            _ => self.problem.fields.iter().map(super::word).collect(),
        }
    }

    /// Those of GMRES, if the case needs it.
    pub fn limits(&self) -> Option<Limits> {
        self.scattering.as_ref().map(|own| own.limits).or(self.medium.as_ref().map(|own| own.medium.limits))
    }

    pub fn target_points(&self) -> Vec<&dyn TargetPoints> {
        self.targets.iter().map(|set| set as &dyn TargetPoints).collect()
    }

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
