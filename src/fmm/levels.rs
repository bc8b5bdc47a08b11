//! The tables of each depth of a tree.

use super::Scheme;
use super::spectrum::{COARSE_SHARE, Spectrum};
use super::worth;
use crate::Result;
use crate::kernel::Part;
use crate::machine::Machine;
use crate::tables::{Bases, Bundle, Coupling, Factored, Interaction, Recipe, Store, simplest_near};
use crate::tree::Tree;
use num_complex::Complex64;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// The box's proportions and the kernel's parameters are rounded by at most this share of the tables'
/// accuracy. A cut kernel gets less, since its tables must match a Fourier series that is not rounded.
const SLACK: f64 = 0.5;
const CUT_SLACK: f64 = 0.005;

/// Rounding lets no far table do better.
const LEAST_ACCURACY: f64 = 1e-16;

/// A depth's tables, and the factor that scales them to its boxes.
#[derive(Clone)]
pub struct Level {
    pub bundle: Arc<Bundle>,
    pub scale: f64,
    /// The bundle's couplings, cut down for sources that are leaves.
    pub for_leaves: Arc<[Coupling]>,
    /// The bound on the further error of that, per unit of the weighted moments.
    pub leaf_bound: f64,
}

impl Level {
    /// `response` is the kernel's over the box that the bundle was made for.
    fn new(bundle: Arc<Bundle>, scale: f64, response: f64, scheme: &Scheme) -> Self {
        let (for_leaves, lost) = bundle.for_leaves(scheme.leaf_accuracy * response);
        Self { bundle, scale, for_leaves: for_leaves.into(), leaf_bound: lost / response }
    }

    /// Those for sources that are leaves, then those for deeper ones, with which of the two each is.
    pub fn couplings(&self) -> impl Iterator<Item = (bool, &Coupling)> {
        let for_leaves = self.for_leaves.iter().map(|coupling| (false, coupling));
        for_leaves.chain(self.bundle.couplings.iter().map(|coupling| (true, coupling)))
    }

    /// The factored ones among those, each with its part too.
    pub fn factors(&self) -> impl Iterator<Item = (bool, Part, &Factored)> {
        self.couplings().filter_map(|(deep, coupling)| Some((deep, coupling.part, coupling.factored.as_ref()?)))
    }

    /// Whether a far table is between single boxes, and not between families.
    pub fn is_plain(&self) -> bool {
        self.for_leaves.iter().all(|coupling| coupling.factored.is_none())
    }
}

pub struct Levels {
    /// For each depth that has leaves.
    pub near: BTreeMap<u32, Level>,
    /// For each depth whose boxes can be well separated.
    pub far: BTreeMap<u32, Level>,
    /// For the depth of a Fourier series, if the near tables and the deeper far ones are those of free space: the
    /// smooth part that these then count a second time, between colleagues.
    pub smooth: BTreeMap<u32, Level>,
    /// What the tables leave out of the kernel at every distance.
    pub constant: Complex64,
}

impl Levels {
    /// Collective.
    pub fn fetch(
        machine: &Machine,
        store: &mut Store,
        tree: &Tree,
        scheme: &Scheme,
        spectrum: Option<&Spectrum>,
    ) -> Result<Self> {
        let (lattice, Scheme { green, order, accuracy, .. }) = (&tree.lattice, scheme);
        let (root, uncut) = (lattice.size(lattice.root_depth), scheme.uncut(lattice));
        // A cut kernel is not harmonic, and its far tables have twice the rank. A deep tree repays one more table.
        let is_deep = |spectrum: &&Spectrum| tree.depth() > spectrum.depth + 1 && !scheme.far_only;
        let handover = spectrum.filter(is_deep).zip(uncut.as_ref());
        let scheme_at = |depth: u32| match handover {
            Some((spectrum, uncut)) if depth > spectrum.depth => uncut,
            _ => scheme,
        };
        let round = |value| simplest_near(value, accuracy * if green.cut.is_some() { CUT_SLACK } else { SLACK });
        let sides = lattice.sides(lattice.root_depth).map(|side| round(side / root));
        let in_boxes = |scheme: &Scheme, depth: u32| {
            scheme.green.in_units_of(root, round).in_units_of(lattice.size(depth) / root, |value| value)
        };
        let recipe = |scheme, depth, interaction, factored| Recipe {
            green: in_boxes(scheme, depth),
            sides,
            interaction,
            factored,
        };
        let leaves = tree.by_depth();
        let mut boxes = leaves.clone();
        (1..boxes.len()).rev().for_each(|depth| boxes[depth - 1] += boxes[depth] >> green.dim);
        let served = |scheme: &Scheme, counts: &[usize], depth: u32| {
            if scheme.green.is_scale_invariant() { tree.leaf_count() } else { counts[depth as usize] }
        };
        let near: Vec<u32> =
            (0..=tree.depth()).filter(|&depth| leaves[depth as usize] > 0 && !scheme.far_only).collect();
        let far = if lattice.boundary.is_free() { 2 } else { lattice.root_depth + 1 }..=tree.depth();
        let near_recipes = near.iter().map(|&depth| {
            let scheme = scheme_at(depth + 1);
            let factored = worth::factoring_near(scheme, served(scheme, &leaves, depth));
            recipe(scheme, depth, Interaction::Near { order: *order }, factored)
        });
        let far_recipes = far.clone().map(|depth| {
            let scheme = scheme_at(depth);
            let factored = worth::factoring_far(scheme, served(scheme, &boxes, depth));
            let is_coarse = handover.is_some_and(|(spectrum, _)| depth <= spectrum.depth);
            let accuracy =
                if is_coarse { (COARSE_SHARE * accuracy).max(LEAST_ACCURACY.min(*accuracy)) } else { *accuracy };
            recipe(scheme, depth, Interaction::Far { accuracy }, factored)
        });
        let smooth_recipe = handover.map(|(&Spectrum { depth, order, .. }, uncut)| {
            let cut = in_boxes(scheme, depth).cut.expect("a series belongs to a cut kernel");
            recipe(uncut, depth, Interaction::Smooth { order, cut }, false)
        });
        let mut bundles =
            store.fetch(machine, &Vec::from_iter(near_recipes.chain(far_recipes).chain(smooth_recipe)))?;
        let levels = |depths: Vec<u32>, bundles: Vec<Arc<Bundle>>| {
            let mut levels = BTreeMap::<u32, Level>::new();
            for (depth, bundle) in depths.into_iter().zip(bundles) {
                let scale = lattice.size(depth).powi(green.smoothing());
                let level = match levels.values().find(|level| Arc::ptr_eq(&level.bundle, &bundle)) {
                    Some(level) => Level { scale, ..level.clone() },
                    None => machine
                        .pool
                        .install(|| Level::new(bundle, scale, green.response(lattice.size(depth)) / scale, scheme)),
                };
                levels.insert(depth, level);
            }
            levels
        };
        let (far, series) = (Vec::from_iter(far), Vec::from_iter(handover.map(|(spectrum, _)| spectrum.depth)));
        let smooth = levels(series, bundles.split_off(near.len() + far.len()));
        let far = levels(far, bundles.split_off(near.len()));
        Ok(Self { near: levels(near, bundles), far, smooth, constant: green.constant() })
    }

    /// The depth from whose colleagues down the tables hold the whole of a cut kernel.
    pub fn uncut_depth(&self) -> Option<u32> {
        self.smooth.keys().next().copied()
    }

    pub fn far_order(&self) -> usize {
        self.far.values().map(|level| level.bundle.quality.order).max().unwrap_or_default()
    }

    /// Each distinct table, and the range of the depths that it serves.
    pub fn distinct(levels: &BTreeMap<u32, Level>) -> Vec<(&Level, RangeInclusive<u32>)> {
        let levels: Vec<_> = levels.iter().collect();
        let runs = levels.chunk_by(|a, b| Arc::ptr_eq(&a.1.bundle, &b.1.bundle));
        runs.map(|run| (run[0].1, *run[0].0..=*run[run.len() - 1].0)).collect()
    }

    /// The same for the far tables that are not negligible.
    pub fn with_bases(&self) -> Vec<(&Level, &Bases, RangeInclusive<u32>)> {
        let levels = Self::distinct(&self.far).into_iter();
        levels.filter_map(|(level, depths)| Some((level, level.bundle.bases.as_ref()?, depths))).collect()
    }

    /// The depths of the families that meet by directional expansions.
    pub fn directional_depths(&self) -> Vec<u32> {
        let factored = self.with_bases().into_iter().filter(|(level, ..)| !level.is_plain());
        factored.flat_map(|(.., depths)| depths).map(|depth| depth - 1).collect()
    }

    /// Each table's quality, for the provenance.
    pub fn record<'a>(&'a self, root_depth: u32) -> Vec<Value> {
        let describe = |field: &'static str, levels: &'a BTreeMap<u32, Level>| {
            Self::distinct(levels).into_iter().map(move |(Level { bundle, leaf_bound, .. }, depths)| {
                let mut record = json!({
                    "field": field,
                    "levels": levels.range(depths).map(|(&depth, _)| i64::from(depth) - i64::from(root_depth)).collect::<Vec<_>>(),
                    "leaf-error-bound": leaf_bound,
                    "cache": if bundle.from_cache { "warm" } else { "cold" },
                });
                if let (Value::Object(record), Value::Object(quality)) = (&mut record, json!(bundle.quality)) {
                    record.extend(quality);
                }
                record
            })
        };
        describe("near", &self.near).chain(describe("far", &self.far)).chain(describe("smooth", &self.smooth)).collect()
    }
}
