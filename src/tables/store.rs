//! Gets each table once: from memory, from the cache, or by building it on one rank.

use super::{Bundle, Recipe};
use crate::Result;
use crate::cache;
use crate::comm::Comm;
use crate::engine::Aligned;
use crate::machine::Machine;
use crate::progress::Progress;
use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};
use std::sync::Arc;
use std::time::Instant;

const CACHE_KIND: &str = "tables";

/// Values are broadcast this many at a time, since MPI wants a copy that it may write to.
const PIECE: usize = 1 << 20;

/// A rank builds this many tables at once, since no single one keeps all threads busy.
const AT_ONCE: usize = 2;

/// The tables that a job has used so far.
#[derive(Clone, Default)]
pub struct Store {
    bundles: FxHashMap<String, Arc<Bundle>>,
    pub seconds: f64,
    pub any_built: bool,
}

impl Recipe {
    fn load_or_build(&self) -> Bundle {
        if let Some(bundle) = self.load() {
            return Bundle { from_cache: true, ..bundle };
        }
        let mut bundle = self.build();
        let head = bundle.head();
        Vec::from_iter(bundle.tables()).into_par_iter().enumerate().for_each(|(index, table)| {
            cache::add(CACHE_KIND, &self.values_key(&head, index), cast_slice(&table.values));
        });
        cache::add(CACHE_KIND, &self.key(), &head);
        bundle
    }

    fn load(&self) -> Option<Bundle> {
        let head = cache::load(CACHE_KIND, &self.key())?;
        let (bundle, mut values) = Bundle::from_head(&head)?;
        values.par_iter_mut().enumerate().try_for_each(|(index, values)| {
            cache::load_into(CACHE_KIND, &self.values_key(&head, index), cast_slice_mut(values))
        })?;
        Some(bundle.with_values(values))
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

    /// The bundle without its values, and room for each table's.
    fn from_head(head: &[u8]) -> Option<(Self, Vec<Aligned>)> {
        let (bundle, lengths): (Self, Vec<usize>) = postcard::from_bytes(head).ok()?;
        Some((bundle, lengths.into_iter().map(Aligned::zeros).collect()))
    }

    fn with_values(mut self, values: Vec<Aligned>) -> Self {
        for (table, values) in self.tables().zip(values) {
            let length = values.len();
            table.values = values.share(length);
        }
        self
    }

    /// Collective. Gives every rank the maker's tables.
    fn share(comm: &Comm, maker: usize, mut own: Option<Self>) -> Option<Self> {
        let mut head = own.as_mut().map(Self::head).unwrap_or_default();
        comm.broadcast(maker, &mut head);
        let Some(bundle) = &mut own else {
            let (bundle, mut values) = Self::from_head(&head)?;
            let pieces = values.iter_mut().flat_map(|values| values.chunks_mut(PIECE));
            pieces.for_each(|piece| comm.broadcast_into(maker, piece));
            return Some(bundle.with_values(values));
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
        self.bundles.retain(|_, bundle| bundle.quality.rank.is_none());
    }

    /// Collective. The ranks share the work, and all get the same bits.
    pub fn fetch(&mut self, machine: &Machine, recipes: &[Recipe]) -> Result<Vec<Arc<Bundle>>> {
        let (comm, started) = (&machine.comm, Instant::now());
        let mut missing: Vec<(String, &Recipe)> = recipes.iter().map(|recipe| (recipe.key(), recipe)).collect();
        missing.retain(|(key, _)| !self.bundles.contains_key(key));
        missing.sort_by(|a, b| a.0.cmp(&b.0));
        missing.dedup_by(|a, b| a.0 == b.0);
        let progress = Progress::start("tables", Some(missing.len() as u64));
        let (rank, ranks, mut done) = (comm.rank(), comm.size(), 0);
        let mut has_added = false;
        for batch in missing.chunks(AT_ONCE * ranks) {
            let is_own = |index: usize| index % ranks == rank;
            let make = |(index, (_, recipe)): (_, &(_, &Recipe))| is_own(index).then(|| recipe.load_or_build());
            let own: Vec<_> = machine.pool.install(|| batch.par_iter().enumerate().map(make).collect());
            has_added |= own.iter().flatten().any(|bundle| !bundle.from_cache);
            for (index, ((key, _), own)) in batch.iter().zip(own).enumerate() {
                let bundle = Bundle::share(comm, index % ranks, own).expect("every rank runs the same program");
                self.any_built |= !bundle.from_cache;
                self.bundles.insert(key.clone(), Arc::new(bundle));
            }
            done += batch.len() as u64;
            progress.set(done, "");
        }
        if has_added {
            cache::keep_to_capacity();
        }
        self.seconds += started.elapsed().as_secs_f64();
        Ok(recipes.iter().map(|recipe| self.bundles[&recipe.key()].clone()).collect())
    }
}
