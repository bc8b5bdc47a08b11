//! The tables of each depth of a tree.

use super::Scheme;
use crate::Result;
use crate::engine::Table;
use crate::machine::Machine;
use crate::tables::far::TRANSLATE;
use crate::tables::{Bundle, Recipe, Store};
use crate::tree::Tree;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// A depth's tables, and the factor that scales them to its boxes.
#[derive(Clone)]
pub struct Level {
    pub bundle: Arc<Bundle>,
    pub scale: f64,
    /// The table between boxes, cut down for sources that are leaves; none if it is negligible.
    pub for_leaves: Option<Arc<Table>>,
    /// The bound on the further error of that, per unit of the weighted moments.
    pub leaf_bound: f64,
}

impl Level {
    /// `response` is the kernel's over the box that the bundle was made for.
    fn new(bundle: Arc<Bundle>, table: usize, scale: f64, response: f64, scheme: &Scheme) -> Self {
        let cut = scheme.leaf_accuracy * response;
        let (for_leaves, lost) = bundle.tables.get(table).map(|table| table.trimmed(&bundle.weights, cut)).unzip();
        Self { bundle, scale, for_leaves: for_leaves.map(Arc::new), leaf_bound: lost.unwrap_or_default() / response }
    }
}

pub struct Levels {
    /// For each depth that has leaves.
    pub near: BTreeMap<u32, Level>,
    /// For each depth whose boxes can be well separated.
    pub far: BTreeMap<u32, Level>,
}

impl Levels {
    /// Collective.
    pub fn fetch(machine: &Machine, store: &mut Store, tree: &Tree, scheme: &Scheme) -> Result<Self> {
        let (lattice, power) = (&tree.lattice, scheme.green.homogeneity());
        // A kernel without a length of its own has one table, for boxes of unit size.
        let sides = |depth: u32| {
            lattice.sides(depth).map(|side| if power.is_some() { side / lattice.size(depth) } else { side })
        };
        let Scheme { green, order, accuracy, .. } = scheme.clone();
        let near: BTreeSet<u32> = tree.leaves.iter().map(|leaf| leaf.depth).collect();
        let far = if lattice.periodic { lattice.root_depth + 1 } else { 2 }..=tree.depth();
        let near_recipes = near.iter().map(|&depth| Recipe::Near { green: green.clone(), sides: sides(depth), order });
        let far_recipes = far.clone().map(|depth| Recipe::Far { green: green.clone(), sides: sides(depth), accuracy });
        let mut bundles = store.fetch(machine, &near_recipes.chain(far_recipes).collect::<Vec<_>>())?;
        let levels = |depths: Vec<u32>, bundles: Vec<Arc<Bundle>>, table: usize| {
            let mut levels = BTreeMap::<u32, Level>::new();
            for (depth, bundle) in depths.into_iter().zip(bundles) {
                let scale = power.map_or(1.0, |power| lattice.size(depth).powi(power));
                let level = match levels.values().find(|level| Arc::ptr_eq(&level.bundle, &bundle)) {
                    Some(level) => Level { scale, ..level.clone() },
                    None => Level::new(bundle, table, scale, green.response(lattice.size(depth)) / scale, scheme),
                };
                levels.insert(depth, level);
            }
            levels
        };
        let far = levels(far.collect(), bundles.split_off(near.len()), TRANSLATE);
        Ok(Self { near: levels(near.into_iter().collect(), bundles, 0), far })
    }

    pub fn far_order(&self) -> usize {
        self.far.values().map(|level| level.bundle.certificate.order).max().unwrap_or_default()
    }

    /// Each distinct table, and the depths that it serves.
    pub fn distinct(levels: &BTreeMap<u32, Level>) -> Vec<(&Level, Vec<u32>)> {
        let levels: Vec<_> = levels.iter().collect();
        let runs = levels.chunk_by(|a, b| Arc::ptr_eq(&a.1.bundle, &b.1.bundle));
        runs.map(|run| (run[0].1, run.iter().map(|(depth, _)| **depth).collect())).collect()
    }

    /// Each table's certificate, for the provenance.
    pub fn record(&self, root_depth: u32) -> Vec<Value> {
        let describe = |field: &'static str, levels| {
            Self::distinct(levels).into_iter().map(move |(Level { bundle, leaf_bound, .. }, depths)| {
                let mut record = json!({
                    "field": field,
                    "levels": depths.iter().map(|&depth| i64::from(depth) - i64::from(root_depth)).collect::<Vec<_>>(),
                    "leaf-error-bound": leaf_bound,
                    "cache": if bundle.from_cache { "warm" } else { "cold" },
                });
                if let (Value::Object(record), Value::Object(certificate)) = (&mut record, json!(bundle.certificate)) {
                    record.extend(certificate);
                }
                record
            })
        };
        describe("near", &self.near).chain(describe("far", &self.far)).collect()
    }
}
