//! The record of a job: what was asked, what ran it, and how it went.

mod privacy;
mod software;
pub mod text;

pub use software::version;

use super::case::{Case, OpenCase};
use super::result::FORMAT_VERSION;
use super::sha256;
use crate::machine::Machine;
use crate::scatter::Record;
use crate::solve::{Report, TargetPoints, WarmCalls};
use crate::{Error, Result};
use privacy::Paths;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// What is known of a job so far, so that a refusal at any stage can be recorded.
#[derive(Default)]
pub struct Provenance {
    pub report: Report,
    pub warm: WarmCalls,
    pub scattering: Option<Record>,
    /// Evaluating the fields at targets.
    pub target_seconds: Option<f64>,
    pub write_seconds: Option<f64>,
    /// Remarks on the data, such as that its resolution limits the answer.
    pub notes: Vec<String>,
    ranks: Vec<Value>,
    warnings: Vec<String>,
    parameters: Value,
    inputs: Vec<Value>,
    paths: Paths,
}

impl Provenance {
    /// The record of a case whose devices are bound.
    pub fn new(case: &Case, machine: &Machine) -> Self {
        let (document, settings) = (&case.document, &case.settings);
        let mut paths = Paths::default();
        let name = paths.hide(document.path());
        Self {
            report: Report { tolerance: settings.tolerance, ..Report::default() },
            ranks: machine.records.iter().map(|record| json!(record)).collect(),
            warnings: machine.warnings.clone(),
            parameters: json!({ "solver": {
                "tolerance": settings.tolerance,
                "order": settings.order,
                "min-level": settings.min_level,
                "max-level": settings.max_level,
            }}),
            inputs: vec![json!({ "name": name, "sha256": hex::encode(Sha256::digest(document.text())) })],
            paths,
            ..Self::default()
        }
    }

    /// Adds the problem and reads each data file once more, for its checksum.
    pub fn add_problem(&mut self, case: &Case, open: &OpenCase) -> Result<()> {
        for path in open.inputs() {
            let digest = sha256(path).map_err(|e| Error::Input(format!("{}: {e}", path.display())))?;
            self.inputs.push(json!({ "name": self.paths.hide(path), "sha256": digest }));
        }
        let problem = &open.problem;
        let dim = problem.domain.dim;
        let mut kernel = json!(problem.equation);
        join(&mut kernel, &json!({ "scale": problem.scale, "dipole": problem.dipole }));
        let (key, mut source) = open.table.clone();
        self.paths.hide_in_table(&mut source, case.folder());
        let targets = open.targets.iter().map(|set| {
            let file = set.input.as_deref().map(|path| self.paths.hide(path));
            let grid = set
                .grid
                .map(|grid| json!({ "lower": grid.lower[..dim], "upper": grid.upper[..dim], "shape": set.shape }));
            json!({ "name": set.name, "count": set.count(), "file": file, "grid": grid })
        });
        self.parameters = json!({
            "domain": {
                "lower": problem.domain.lower[..dim],
                "upper": problem.domain.upper[..dim],
                "boundary": if problem.periodic { "periodic" } else { "free" },
                "background": problem.neutralize.then_some("neutralize"),
            },
            "kernel": kernel,
            key: source,
            "solver": self.parameters["solver"],
            "targets": targets.collect::<Vec<_>>(),
            "output": { "fields": open.field_names(), "volume": problem.volume },
        });
        Ok(())
    }

    /// Logs a warning now, and keeps it.
    pub fn warn(&mut self, warning: String) {
        log::warn!("{warning}");
        self.warnings.push(warning);
    }

    /// A digest of the version, the case and its data. It is whole on rank 0 alone.
    pub fn fingerprint(&self, case: &Case) -> Vec<u8> {
        let data: Vec<_> = self.inputs[1..].iter().map(|input| &input["sha256"]).collect();
        Sha256::digest(json!([version(), case.identity(), data]).to_string()).to_vec()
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
        let in_solve = self.scattering.as_ref().filter(|_| self.warm.seconds.is_empty());
        let warm = in_solve.map_or(&self.warm.seconds, |scattering| &scattering.warm_calls);
        let seconds = json!({
            "warm-median": median(warm),
            "warm-series": warm,
            "gmres": self.scattering.as_ref().map(|scattering| scattering.seconds),
            "targets": self.target_seconds,
            "write": self.write_seconds,
        });
        join(&mut record["seconds"], &seconds);
        let rest = json!({
            "scattering": self.scattering,
            "ranks": ranks,
            "warnings": scrub(&[&self.warnings[..], &self.report.warnings].concat()),
            "notes": scrub(&self.notes),
            "parameters": self.parameters,
            "inputs": self.inputs,
            "software": software::record(),
        });
        join(&mut record, &rest);
        if !self.warm.profile.is_empty() {
            record["profile"] = json!(self.warm.profile);
        }
        record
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
