//! Gets each table once: from memory, from the cache, or by building it on one rank.

use super::{Bundle, far, near};
use crate::Result;
use crate::cache;
use crate::comm::Comm;
use crate::engine::Aligned;
use crate::kernel::Green;
use crate::machine::Machine;
use crate::progress::Progress;
use bytemuck::{cast_slice, cast_slice_mut};
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

const CACHE_KIND: &str = "tables";

/// Values are broadcast this many at a time, since MPI wants a copy that it may write to.
const PIECE: usize = 1 << 20;

/// A digest of the code that makes and lays out tables, so that no version reads another's.
static METHOD: LazyLock<String> = LazyLock::new(|| {
    let sources = [
        include_str!("assemble.rs"),
        include_str!("basis.rs"),
        include_str!("blocks.rs"),
        include_str!("bundle.rs"),
        include_str!("children.rs"),
        include_str!("factored.rs"),
        include_str!("family.rs"),
        include_str!("far.rs"),
        include_str!("frame.rs"),
        include_str!("orbit.rs"),
        include_str!("near.rs"),
        include_str!("split.rs"),
        include_str!("store.rs"),
        include_str!("swap.rs"),
        include_str!("../engine/block.rs"),
        include_str!("../engine/table.rs"),
        include_str!("../kernel/green.rs"),
        include_str!("../kernel/mixture.rs"),
        include_str!("../kernel/part.rs"),
        include_str!("../math/exponential.rs"),
        include_str!("../math/gaussian.rs"),
        include_str!("../math/lanes.rs"),
        include_str!("../math/layout.rs"),
        include_str!("../math/legendre.rs"),
    ];
    hex::encode(&Sha256::digest(sources.concat())[..8])
});

/// Everything that a table depends on. `Debug` prints numbers exactly, so it is the cache's key.
#[derive(Clone, Debug)]
pub enum Recipe {
    Near { green: Green, sides: [f64; 3], order: usize, factored: bool },
    Far { green: Green, sides: [f64; 3], accuracy: f64, factored: bool },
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

    pub fn build(&self) -> Bundle {
        match *self {
            Self::Near { ref green, sides, order, factored } => near::build(green, sides, order, factored),
            Self::Far { ref green, sides, accuracy, factored } => far::build(green, sides, accuracy, factored),
        }
    }

    fn load_or_build(&self) -> Bundle {
        if let Some(bundle) = self.load() {
            return Bundle { from_cache: true, ..bundle };
        }
        let mut bundle = self.build();
        let head = bundle.head();
        for (index, table) in bundle.tables().enumerate() {
            cache::store(CACHE_KIND, &self.values_key(&head, index), cast_slice(&table.values));
        }
        cache::store(CACHE_KIND, &self.key(), &head);
        bundle
    }

    fn load(&self) -> Option<Bundle> {
        let head = cache::load(CACHE_KIND, &self.key())?;
        Bundle::from_head(&head, |index, values| {
            cache::load_into(CACHE_KIND, &self.values_key(&head, index), cast_slice_mut(values))
        })
    }

    /// Another machine may round differently, and so lay its values out differently.
    fn values_key(&self, head: &[u8], index: usize) -> String {
        format!("{} {} {index}", self.key(), hex::encode(Sha256::digest(head)))
    }
}

impl Bundle {
    /// All but the tables' values, with the number of those.
    fn head(&mut self) -> Vec<u8> {
        let lengths: Vec<usize> = self.tables().map(|table| table.values.len()).collect();
        postcard::to_allocvec(&(self, lengths)).expect("tables are plain data")
    }

    /// `fill` gives the values of the table with an index.
    fn from_head(head: &[u8], mut fill: impl FnMut(usize, &mut [f64]) -> Option<()>) -> Option<Self> {
        let (mut bundle, lengths): (Self, Vec<usize>) = postcard::from_bytes(head).ok()?;
        for (index, (table, length)) in bundle.tables().zip(lengths).enumerate() {
            let mut values = Aligned::zeros(length);
            fill(index, &mut values)?;
            table.values = values.share(length);
        }
        Some(bundle)
    }

    /// Collective. Gives every rank the maker's tables.
    fn share(comm: &Comm, maker: usize, mut own: Option<Self>) -> Option<Self> {
        let mut head = own.as_mut().map(Self::head).unwrap_or_default();
        comm.broadcast(maker, &mut head);
        let Some(bundle) = &mut own else {
            return Self::from_head(&head, |_, values| {
                values.chunks_mut(PIECE).for_each(|piece| comm.broadcast_into(maker, piece));
                Some(())
            });
        };
        for table in bundle.tables().filter(|_| comm.size() > 1) {
            table.values.chunks(PIECE).for_each(|piece| comm.broadcast_into(maker, &mut piece.to_vec()));
        }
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
                let bundle = Bundle::share(comm, maker, own.take_if(|_| maker == comm.rank()))
                    .expect("every rank runs the same program");
                self.any_built |= !bundle.from_cache;
                self.bundles.insert(key.clone(), Arc::new(bundle));
            }
            progress.set((round * comm.size() + batch.len()) as u64, "");
        }
        self.seconds += started.elapsed().as_secs_f64();
        Ok(recipes.iter().map(|recipe| self.bundles[&recipe.key()].clone()).collect())
    }
}
