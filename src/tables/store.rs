//! Gets each table once: from memory, from the cache, or by building it on one rank.

use super::{far, near};
use crate::cache;
use crate::engine::Table;
use crate::kernel::Green;
use crate::machine::Machine;
use crate::progress::Progress;
use crate::{Error, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

const CACHE_KIND: &str = "tables";

/// A leaf that resolves its source has coefficients that fall by at least this much with each degree.
pub const LEAF_DECAY: f64 = 0.5;

/// A digest of the code that makes and lays out tables, so that no version reads another's.
static METHOD: LazyLock<String> = LazyLock::new(|| {
    let sources = [
        include_str!("assemble.rs"),
        include_str!("basis.rs"),
        include_str!("family.rs"),
        include_str!("far.rs"),
        include_str!("orbit.rs"),
        include_str!("near.rs"),
        include_str!("store.rs"),
        include_str!("../engine/block.rs"),
        include_str!("../engine/table.rs"),
        include_str!("../kernel/green.rs"),
        include_str!("../kernel/mixture.rs"),
        include_str!("../math/gaussian.rs"),
        include_str!("../math/layout.rs"),
        include_str!("../math/legendre.rs"),
    ];
    hex::encode(&Sha256::digest(sources.concat())[..8])
});

/// Everything that a table depends on. `Debug` prints numbers exactly, so it is the cache's key.
#[derive(Clone, Debug)]
pub enum Recipe {
    Near { green: Green, sides: [f64; 3], order: usize },
    Far { green: Green, sides: [f64; 3], accuracy: f64 },
}

/// How a table was made, and how good it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Certificate {
    pub route: String,
    pub gaussians: usize,
    /// It covers total degrees below this.
    pub order: usize,
    /// The size of a far table's basis.
    pub rank: Option<usize>,
    /// On each entry's error, as a share of the kernel's response over the box.
    pub error_bound: f64,
}

/// A recipe's result, as it is cached.
#[derive(Serialize, Deserialize)]
pub struct Built {
    pub tables: Vec<Table>,
    pub members: Vec<Vec<[u32; 2]>>,
    pub weights: Vec<f64>,
    pub certificate: Certificate,
}

/// A recipe's result, to be shared among steps.
pub struct Bundle {
    /// Empty for a far field that is negligible.
    pub tables: Vec<Arc<Table>>,
    /// The members of a far field's source and target bases.
    pub members: Vec<Vec<[u32; 2]>>,
    /// How large each input of the table between boxes can be, if their coefficients fall by `LEAF_DECAY`.
    pub weights: Vec<f64>,
    pub certificate: Certificate,
    pub from_cache: bool,
}

/// The tables that a job has used so far.
#[derive(Default)]
pub struct Store {
    bundles: FxHashMap<String, Arc<Bundle>>,
    pub seconds: f64,
    pub any_built: bool,
}

impl Recipe {
    fn key(&self) -> String {
        format!("{} {self:?}", *METHOD)
    }

    pub fn build(&self) -> Built {
        match self {
            Self::Near { green, sides, order } => near::build(green, *sides, *order),
            Self::Far { green, sides, accuracy } => far::build(green, *sides, *accuracy),
        }
    }

    /// The encoded tables, followed by one byte that says whether they were cached.
    fn load_or_build(&self) -> Vec<u8> {
        let cached = cache::load(CACHE_KIND, &self.key());
        let from_cache = cached.is_some();
        let mut bytes = cached.unwrap_or_else(|| {
            let bytes = postcard::to_allocvec(&self.build()).expect("tables are plain data");
            cache::store(CACHE_KIND, &self.key(), &bytes);
            bytes
        });
        bytes.push(from_cache.into());
        bytes
    }
}

impl Store {
    /// Lets go of the far tables, when more accurate ones are to follow.
    pub fn forget_far(&mut self) {
        self.bundles.retain(|_, bundle| bundle.certificate.rank.is_none());
    }

    /// Collective. The ranks share the work, and all get the same bits.
    pub fn fetch(&mut self, machine: &Machine, recipes: &[Recipe]) -> Result<Vec<Arc<Bundle>>> {
        let (comm, started) = (&machine.comm, Instant::now());
        let mut missing: Vec<(String, &Recipe)> = recipes.iter().map(|recipe| (recipe.key(), recipe)).collect();
        missing.retain(|(key, _)| !self.bundles.contains_key(key));
        missing.sort_by(|a, b| a.0.cmp(&b.0));
        missing.dedup_by(|a, b| a.0 == b.0);
        let progress = Progress::start("tables", Some(missing.len() as u64));
        for (round, batch) in missing.chunks(comm.size()).enumerate() {
            let own = batch.get(comm.rank()).map(|(_, recipe)| machine.pool.install(|| recipe.load_or_build()));
            let mut own = own.unwrap_or_default();
            for (maker, (key, _)) in batch.iter().enumerate() {
                let mut bytes = if maker == comm.rank() { std::mem::take(&mut own) } else { Vec::new() };
                comm.broadcast(maker, &mut bytes);
                let from_cache = bytes.pop() == Some(1);
                let built: Built = postcard::from_bytes(&bytes).map_err(|error| {
                    Error::Failed(format!("cannot decode a table: {error}; run `volx cache clear`"))
                })?;
                let Built { tables, members, weights, certificate } = built;
                let tables = tables.into_iter().map(Arc::new).collect();
                self.bundles
                    .insert(key.clone(), Arc::new(Bundle { tables, members, weights, certificate, from_cache }));
                self.any_built |= !from_cache;
            }
            progress.set((round * comm.size() + batch.len()) as u64, "");
        }
        self.seconds += started.elapsed().as_secs_f64();
        Ok(recipes.iter().map(|recipe| self.bundles[&recipe.key()].clone()).collect())
    }
}
