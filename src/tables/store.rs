//! Gets each table once: from memory, from the cache, or by building it on one rank.

use super::{far, near};
use crate::Result;
use crate::cache;
use crate::comm::Comm;
use crate::engine::{Aligned, Table};
use crate::kernel::Green;
use crate::machine::Machine;
use crate::progress::Progress;
use bytemuck::{cast_slice, cast_slice_mut};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

const CACHE_KIND: &str = "tables";

/// Values are broadcast this many at a time, since MPI wants a copy that it may write to.
const PIECE: usize = 1 << 20;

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

    /// The result, and whether it was cached.
    fn load_or_build(&self) -> (Built, bool) {
        if let Some(built) = self.load() {
            return (built, true);
        }
        let built = self.build();
        let head = built.head();
        for (index, table) in built.tables.iter().enumerate() {
            cache::store(CACHE_KIND, &self.values_key(&head, index), cast_slice(&table.values));
        }
        cache::store(CACHE_KIND, &self.key(), &head);
        (built, false)
    }

    fn load(&self) -> Option<Built> {
        let head = cache::load(CACHE_KIND, &self.key())?;
        Built::from_head(&head, |index, values| {
            cache::load_into(CACHE_KIND, &self.values_key(&head, index), cast_slice_mut(values))
        })
    }

    /// Another machine may round differently, and so lay its values out differently.
    fn values_key(&self, head: &[u8], index: usize) -> String {
        format!("{} {} {index}", self.key(), hex::encode(Sha256::digest(head)))
    }
}

impl Built {
    /// All but the tables' values, with the number of those.
    fn head(&self) -> Vec<u8> {
        let lengths: Vec<usize> = self.tables.iter().map(|table| table.values.len()).collect();
        postcard::to_allocvec(&(self, lengths)).expect("tables are plain data")
    }

    /// `fill` gives the values of the table with an index.
    fn from_head(head: &[u8], mut fill: impl FnMut(usize, &mut [f64]) -> Option<()>) -> Option<Self> {
        let (mut built, lengths): (Self, Vec<usize>) = postcard::from_bytes(head).ok()?;
        for (index, (table, length)) in built.tables.iter_mut().zip(lengths).enumerate() {
            let mut values = Aligned::zeros(length);
            fill(index, &mut values)?;
            table.values = values.share(length);
        }
        Some(built)
    }

    /// Collective. Gives every rank the maker's tables, and whether they were cached.
    fn share(comm: &Comm, maker: usize, own: Option<(Self, bool)>) -> Option<(Self, bool)> {
        let mut head =
            own.as_ref().map(|(built, cached)| [built.head(), vec![(*cached).into()]].concat()).unwrap_or_default();
        comm.broadcast(maker, &mut head);
        let Some((built, _)) = &own else {
            let receive = |_, values: &mut [f64]| {
                values.chunks_mut(PIECE).for_each(|piece| comm.broadcast_into(maker, piece));
                Some(())
            };
            let cached = head.pop() == Some(1);
            return Some((Self::from_head(&head, receive)?, cached));
        };
        let pieces = built.tables.iter().flat_map(|table| table.values.chunks(PIECE)).filter(|_| comm.size() > 1);
        pieces.for_each(|piece| comm.broadcast_into(maker, &mut piece.to_vec()));
        own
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
            let mut own = batch.get(comm.rank()).map(|(_, recipe)| machine.pool.install(|| recipe.load_or_build()));
            for (maker, (key, _)) in batch.iter().enumerate() {
                let (built, from_cache) = Built::share(comm, maker, own.take_if(|_| maker == comm.rank()))
                    .expect("every rank runs the same program");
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
