//! The record of a job: what was asked, what ran it, and how it went.

mod privacy;
mod software;
pub mod text;

pub use software::version;

use super::case::{Case, OpenCase};
use super::data::{TargetSet, TargetTable};
use super::sha256;
use crate::adapt::{Report, WarmCalls};
use crate::iterate::{self, Fingerprint};
use crate::machine::Machine;
use crate::problem::TargetPoints;
use crate::{Error, Result, curved, media, scatter};
use privacy::Paths;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::time::Instant;

/// The result file's. It is raised only by a change that an older reader would misread.
pub const FORMAT_VERSION: i32 = 1;

/// Marks an input that the case does not name, but another input draws on.
pub const LINKED: &str = "linked";

/// What is known of a job so far, so that a refusal at any stage can be recorded.
#[derive(Default)]
pub struct Provenance {
    pub report: Report,
    pub warm: WarmCalls,
    pub scattering: Option<scatter::Record>,
    pub medium: Option<media::Record>,
    pub boundary: Option<curved::Record>,
    /// When the job began, and the seconds from then until its devices were bound.
    started: Option<(Instant, f64)>,
    /// Reading the data, and taking their checksums.
    pub input_seconds: f64,
    /// Evaluating the fields at targets.
    pub target_seconds: Option<f64>,
    pub write_seconds: Option<f64>,
    /// Remarks on the data, such as that its resolution limits the answer.
    pub notes: Vec<String>,
    ranks: Vec<Value>,
    warnings: Vec<String>,
    parameters: Value,
    /// The targets that the case itself lists. A refusal has no other place for their points.
    listed: Vec<TargetSet>,
    inputs: Vec<Value>,
    paths: Paths,
}

impl Provenance {
    /// The record of a case whose devices are bound, in a job that began at `started`.
    pub fn new(case: &Case, machine: &Machine, started: Instant) -> Self {
        let (document, settings) = (&case.document, &case.settings);
        let mut paths = Paths::default();
        let name = paths.hide(document.path());
        Self {
            report: Report { tolerance: settings.tolerance, ..Report::default() },
            started: Some((started, started.elapsed().as_secs_f64())),
            ranks: machine.records.iter().map(|record| json!(record)).collect(),
            warnings: machine.warnings.clone(),
            parameters: json!({ "solver": {
                "tolerance": settings.tolerance,
                "order": settings.order,
                "min-level": settings.min_level,
                "max-level": settings.max_level,
                "precision": settings.precision,
            }}),
            inputs: vec![json!({ "name": name, "sha256": hex::encode(Sha256::digest(document.text())) })],
            paths,
            ..Self::default()
        }
    }

    /// Adds the problem and reads each data file once more, for its checksum.
    pub fn add_problem(&mut self, case: &Case, open: &OpenCase) -> Result<()> {
        let named = case.source_files();
        for (index, path) in open.inputs().enumerate() {
            let digest = sha256(path).map_err(|e| Error::Input(format!("{}: {e}", path.display())))?;
            let mut input = json!({ "name": self.paths.hide(path), "sha256": digest });
            if (named.len()..open.source.inputs.len()).contains(&index) {
                input[LINKED] = true.into();
            }
            self.inputs.push(input);
        }
        let problem = &open.problem;
        let dim = problem.domain.dim;
        let mut kernel = json!(problem.equation);
        join(&mut kernel, &json!({ "scale": problem.scale, "dipole": problem.dipole }));
        let (key, mut source) = open.table.clone();
        self.paths.hide_in_table(&mut source, case.folder());
        let targets = open.targets.iter().zip(case.targets()).map(|(set, table)| {
            let file = set.input.as_deref().map(|path| self.paths.hide(path));
            let grid = set.grid.map(|grid| match grid.steps {
                Some(_) => json!("source"),
                None => json!({ "lower": grid.lower[..dim], "upper": grid.upper[..dim], "shape": set.shape }),
            });
            let mut keys =
                json!({ "name": set.name, "count": set.count(), "file": file, "columns": table.columns, "grid": grid });
            if table.is_on_sources() {
                keys["points"] = "source".into();
            }
            keys
        });
        self.parameters = json!({
            "domain": {
                "lower": problem.domain.lower[..dim],
                "upper": problem.domain.upper[..dim],
                "boundary": problem.boundary().keys(dim),
                "background": problem.neutralize.then_some("neutralize"),
            },
            "kernel": kernel,
            key: source,
            "solver": self.parameters["solver"],
            "targets": targets.collect::<Vec<_>>(),
            "output": { "fields": open.field_names(), "volume": problem.volume, "source": case.stores_source },
        });
        if let Some(cell) = problem.cell {
            let rows = Vec::from_iter(cell.vectors[..dim].iter().map(|vector| &vector[..dim]));
            join(&mut self.parameters["domain"], &json!({ "lower": cell.origin[..dim], "upper": null, "cell": rows }));
        }
        if let Some(medium) = &open.medium {
            self.parameters["medium"] = medium.keys.clone();
            self.paths.hide_in_table(&mut self.parameters["medium"], case.folder());
        }
        if let Some((name, keys)) = open.curved.as_ref().map(|own| &own.table) {
            self.parameters[name] = keys.clone();
        }
        if let Some(walls) = case.walls() {
            self.parameters["domain"]["walls"] = walls;
        }
        let has_no_other_copy = |(set, table): &(&TargetSet, &TargetTable)| {
            set.grid.is_none() && set.input.is_none() && !table.is_on_sources()
        };
        self.listed =
            open.targets.iter().zip(case.targets()).filter(has_no_other_copy).map(|(set, _)| set.clone()).collect();
        Ok(())
    }

    /// Forgets the expressions that stood in for a program's own incident fields, so that none takes them for the true ones.
    pub fn forget_incident(&mut self) {
        self.parameters["scattering"]["incident"] = Value::Null;
    }

    pub fn gmres(&self) -> Option<&iterate::Record> {
        self.scattering.as_ref().map(|own| &own.gmres).or(self.medium.as_ref().map(|own| &own.gmres))
    }

    /// Logs a warning now, and keeps it.
    pub fn warn(&mut self, warning: String) {
        log::warn!("{warning}");
        self.warnings.push(warning);
    }

    /// The case file and then each data file, with its name and checksum. It is whole on rank 0 alone.
    pub fn inputs(&self) -> &[Value] {
        &self.inputs
    }

    /// Names, as the case file, the one that an earlier run had.
    pub fn inherit_case(&mut self, input: Value) {
        self.inputs[0] = input;
    }

    /// What tells this case and its data from any other. It is whole on rank 0 alone.
    pub fn fingerprint(&self, case: &Case) -> Fingerprint {
        let digest = |input: &Value| input["sha256"].as_str().unwrap_or_default().to_owned();
        let digests = |linked: bool| {
            self.inputs[1..].iter().filter(|input| (input[LINKED] == true) == linked).map(digest).collect()
        };
        Fingerprint { case: case.identity(), named: digests(false), linked: digests(true) }
    }

    /// The record as `volx info --json` prints it.
    pub fn record(&self, refusal: Option<&str>) -> Value {
        let scrub = |texts: &[String]| -> Vec<String> { texts.iter().map(|text| self.paths.scrub(text)).collect() };
        let mut record = json!({
            "format-version": FORMAT_VERSION,
            "status": if refusal.is_some() { "refused" } else { "ok" },
            "refusal": refusal.map(|text| self.paths.scrub(text)),
        });
        join(&mut record, &json!(self.report));
        let mut ranks = self.ranks.clone();
        for (index, rank) in ranks.iter_mut().enumerate() {
            join(rank, self.report.ranks.get(index).unwrap_or(&json!({ "leaves": 0 })));
        }
        let in_solve = self.gmres().filter(|_| self.warm.seconds.is_empty() && self.warm.total == 0.0);
        let warm = in_solve.map_or(&self.warm.seconds, |gmres| &gmres.warm_calls);
        let seconds = json!({
            "start": self.started.map(|(_, seconds)| seconds),
            "input": self.input_seconds,
            "bench": (!self.warm.seconds.is_empty()).then_some(self.warm.total),
            "warm-median": median(warm),
            "warm-series": warm,
            "gmres": self.gmres().map(|gmres| gmres.seconds),
            "targets": self.target_seconds,
            "write": self.write_seconds,
        });
        join(&mut record["seconds"], &seconds);
        if let Some(total) = self.started.map(|(started, _)| started.elapsed().as_secs_f64()) {
            let named: f64 = text::PHASES.iter().filter_map(|phase| record["seconds"][phase].as_f64()).sum();
            join(&mut record["seconds"], &json!({ "other": (total - named).max(0.0), "total": total }));
        }
        let rest = json!({
            "scattering": self.scattering,
            "medium": self.medium,
            "boundary": self.boundary,
            "ranks": ranks,
            "warnings": scrub(&[&self.warnings[..], &self.report.warnings].concat()),
            "notes": scrub(&self.notes),
            "parameters": self.parameters,
            "inputs": self.inputs,
            "software": software::record(),
        });
        join(&mut record, &rest);
        if refusal.is_some() {
            self.add_listed_points(&mut record["parameters"]);
        }
        if !self.warm.profile.is_empty() {
            record["profile"] = json!(self.warm.profile);
        }
        record
    }

    fn add_listed_points(&self, parameters: &mut Value) {
        let dim = parameters["domain"]["lower"].as_array().map_or(0, Vec::len);
        for entry in parameters.get_mut("targets").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(set) = self.listed.iter().find(|set| entry["name"] == set.name) {
                entry["points"] = (0..set.count()).map(|index| json!(set.point(index)[..dim])).collect();
            }
        }
    }
}

/// Adds the keys of one object to another.
pub fn join(object: &mut Value, more: &Value) {
    for (key, value) in more.as_object().into_iter().flatten() {
        object[key] = value.clone();
    }
}

fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let upper = sorted.get(sorted.len() / 2)?;
    Some((sorted[(sorted.len() - 1) / 2] + upper) / 2.0)
}
