//! A bounded store of recently used values, shared by threads.

use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Keeps two generations of entries, and drops the older when the younger is full.
pub struct Recent<K, V> {
    per_generation: usize,
    generations: Mutex<[FxHashMap<K, Arc<V>>; 2]>,
}

impl<K: Hash + Eq, V> Recent<K, V> {
    /// A store of at most `bytes`, for entries of `entry_bytes` each; it holds two at least.
    pub fn new(bytes: usize, entry_bytes: usize) -> Self {
        Self { per_generation: (bytes / 2 / entry_bytes).max(1), generations: Default::default() }
    }

    /// The value for `key`, made outside the lock if it is missing.
    pub fn get<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        let known = {
            let [young, old] = &mut *self.lock();
            if let Some(value) = young.get(&key) {
                return Ok(value.clone());
            }
            old.remove(&key)
        };
        let value = known.map_or_else(|| make().map(Arc::new), Ok)?;
        let [young, old] = &mut *self.lock();
        if young.len() >= self.per_generation {
            *old = std::mem::take(young);
        }
        young.insert(key, value.clone());
        Ok(value)
    }

    fn lock(&self) -> MutexGuard<'_, [FxHashMap<K, Arc<V>>; 2]> {
        self.generations.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::Recent;

    #[test]
    fn keeps_what_is_used_and_drops_the_rest() {
        let store = Recent::new(80, 10);
        let kept = |key| store.get(key, || Err(())).is_ok();
        for key in 0..100 {
            store.get(key, || Ok::<_, ()>(key)).unwrap();
            assert!(kept(0));
        }
        assert!(kept(99));
        assert!(store.lock().iter().map(|generation| generation.len()).sum::<usize>() <= 8);
    }
}
