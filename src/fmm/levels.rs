//! The tables of each depth of a tree.

use super::Scheme;
use crate::Result;
use crate::machine::Machine;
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
        let level = |(depth, bundle)| {
            (depth, Level { bundle, scale: power.map_or(1.0, |power| lattice.size(depth).powi(power)) })
        };
        let far = far.zip(bundles.split_off(near.len())).map(level).collect();
        Ok(Self { near: near.into_iter().zip(bundles).map(level).collect(), far })
    }

    pub fn far_order(&self) -> usize {
        self.far.values().map(|level| level.bundle.certificate.order).max().unwrap_or_default()
    }

    /// Each distinct table, and the depths that it serves.
    pub fn distinct(levels: &BTreeMap<u32, Level>) -> Vec<(&Bundle, Vec<u32>)> {
        let levels: Vec<_> = levels.iter().collect();
        let runs = levels.chunk_by(|a, b| Arc::ptr_eq(&a.1.bundle, &b.1.bundle));
        runs.map(|run| (run[0].1.bundle.as_ref(), run.iter().map(|(depth, _)| **depth).collect())).collect()
    }

    /// Each table's certificate, for the provenance.
    pub fn record(&self, root_depth: u32) -> Vec<Value> {
        let describe = |field: &'static str, levels| {
            Self::distinct(levels).into_iter().map(move |(bundle, depths)| {
                let mut record = json!({
                    "field": field,
                    "levels": depths.iter().map(|&depth| i64::from(depth) - i64::from(root_depth)).collect::<Vec<_>>(),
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
