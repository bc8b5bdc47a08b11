//! From a result's record back to a case.

mod inputs;

use super::data::{SourceTable, TargetTable};
use super::provenance::join;
use super::result::ResultFile;
use crate::Result;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The tables of a record that can name data files.
const SOURCE_TABLES: [&str; 5] =
    ["/source", "/scattering/contrast", "/scattering/refractivity", "/medium/permittivity", "/medium/screening"];

/// A run that can be repeated.
pub struct Replay {
    pub result: ResultFile,
    path: PathBuf,
    record: Value,
}

impl Replay {
    pub fn open(path: &Path) -> Result<Self> {
        let result = ResultFile::open(path)?;
        let record = result.provenance()?;
        if result.is_bare_tree() {
            return Err(result.error("`volx nodes` wrote it, and it holds no run"));
        } else if !record["parameters"]["domain"].is_object() || !record["inputs"][0].is_object() {
            return Err(result.error("the run was refused before its case was recorded; use the case file"));
        }
        Ok(Self { result, path: path.into(), record })
    }

    /// The name and the checksum of the case file.
    pub fn case_file(&self) -> Value {
        self.record["inputs"][0].clone()
    }

    fn targets(&self) -> &[Value] {
        self.record["parameters"]["targets"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The case, with the paths that `find_inputs` gave in the place of the files' names.
    pub fn case(&self, found: &[Option<String>]) -> Result<toml::Table> {
        let (mut case, (of_source, of_targets)) =
            (self.record["parameters"].clone(), found.split_at(self.source_inputs().len()));
        for table in SOURCE_TABLES {
            let members = match case.pointer(table).and_then(Value::as_array) {
                Some(list) => (0..list.len()).map(|index| format!("{table}/{index}")).collect(),
                None => vec![table.to_owned()],
            };
            let names = members.iter().flat_map(|member| SourceTable::FILE_KEYS.map(|key| format!("{member}/{key}")));
            let names: Vec<_> = names.filter(|key| case.pointer(key).is_some_and(Value::is_string)).collect();
            // Values and their tree in one file are one input.
            for (key, path) in names.into_iter().zip(of_source.iter().cycle()) {
                case.pointer_mut(&key).into_iter().for_each(|name| *name = json!(path));
            }
        }
        let mut of_targets = of_targets.iter();
        let keys = |set: &Value| {
            let file = set["file"].as_str().and_then(|_| of_targets.next());
            if self.result.is_refusal() && set["file"].is_string() && set.get("columns").is_none() {
                log::warn!("the record does not say which columns of {} were read; x, y and z are taken", set["file"]);
            } else if self.result.is_refusal() && ["file", "grid", "points"].iter().all(|key| set[key].is_null()) {
                return Err(self.result.error(&format!(
                    "this refusal lacks the points of the targets {}; use the case file",
                    set["name"]
                )));
            }
            Ok(
                json!({ "name": set["name"], "file": file, "columns": set["columns"], "grid": set["grid"], "points": set["points"] }),
            )
        };
        case["targets"] = self.targets().iter().map(keys).collect::<Result<_>>()?;
        self.as_table(&case)
    }

    /// A case whose source is the one that the result holds, with the targets in the file `points` alone.
    pub fn case_for_points(&self, points: &Path) -> Result<toml::Table> {
        // With a curved boundary the stored leaves are cut, so the record's own source must serve.
        let is_curved = self.record["boundary"].is_object();
        if is_curved && !self.source_inputs().is_empty() {
            return Err(self
                .result
                .error("it has a curved boundary and a source from a file; add the points to the case's [[targets]]"));
        } else if !is_curved && !self.result.has_source() {
            return Err(self.result.error("it does not hold the source; that needs output.volume and output.source"));
        }
        let medium = &self.record["parameters"]["medium"];
        if let Some(key) =
            ["permittivity", "screening"].into_iter().find(|key| medium[key].is_object() || medium[key].is_array())
        {
            return Err(self.result.error(&format!(
                "it does not hold medium.{key}, which is no plain expression; add the points to the case's [[targets]]"
            )));
        }
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or(path.into()).to_string_lossy().into_owned();
        let (mut case, source) =
            (self.record["parameters"].clone(), json!({ "file": absolute(&self.path), "dataset": "fields/source" }));
        match case.get_mut("scattering") {
            // The stored source is the contrast itself, with any taper in it.
            Some(keys) => join(keys, &json!({ "contrast": source, "refractivity": null, "taper": null })),
            None if is_curved => {}
            None => case["source"] = source,
        }
        (case["targets"], case["output"]["volume"]) =
            (json!([{ "name": "points", "file": absolute(points) }]), false.into());
        self.as_table(&case)
    }

    fn as_table(&self, case: &Value) -> Result<toml::Table> {
        to_toml(case)
            .and_then(|case| case.as_table().cloned())
            .ok_or_else(|| self.result.error("/provenance is damaged"))
    }

    /// Gives each list of targets the points that the result holds for it.
    pub fn restore_points(&self, tables: &mut [TargetTable]) -> Result<()> {
        let is_listed = |name: &str| self.targets().iter().any(|set| set["name"] == name && set["grid"].is_null());
        for table in tables
            .iter_mut()
            .filter(|table| !self.result.is_refusal() && table.points.is_none() && is_listed(&table.name))
        {
            let set = self.result.targets(Some(&table.name))?;
            let coordinates =
                set.points.read(0..set.shape.iter().product()).map_err(|error| self.result.damaged(error))?;
            let point = |row: &[f64]| [0, 1, 2].map(|axis| row.get(axis).copied().unwrap_or(0.0));
            table.known = Some(Arc::new(coordinates.chunks(set.points.width()).map(point).collect()));
        }
        Ok(())
    }
}

/// A key that is null is left out. Variables were replaced once already, so a dollar sign is doubled.
fn to_toml(value: &Value) -> Option<toml::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or(number.as_f64()?.into(), Into::into),
        Value::String(text) => text.replace('$', "$$").into(),
        Value::Array(items) => items.iter().filter_map(to_toml).collect::<Vec<_>>().into(),
        Value::Object(keys) => {
            keys.iter().filter_map(|(key, value)| Some((key.clone(), to_toml(value)?))).collect::<toml::Table>().into()
        }
    })
}
