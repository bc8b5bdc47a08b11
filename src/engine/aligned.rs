//! Large arrays on the host.

use crate::math::real::Precision;
use crate::{Result, allocation};
use memmap2::{MmapMut, MmapRaw, UncheckedAdvice};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

/// Zeros that the system maps only when they are touched, aligned for any vector.
#[derive(Default)]
pub struct Aligned(Option<MmapRaw>);

impl Aligned {
    /// Refuses if the system does not give the memory.
    pub fn try_zeros(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<f64>());
        let memory = (len > 0).then(|| MmapMut::map_anon(bytes)).transpose().map_err(|_| allocation::refusal(bytes))?;
        // Huge pages save most page faults and misses of the TLB. The advice may be declined.
        #[cfg(target_os = "linux")]
        let _ = memory.as_ref().map(|memory| memory.advise(memmap2::Advice::HugePage));
        Ok(Self(memory.map(MmapRaw::from)))
    }

    /// For a caller that has no way to fail. Running out of memory ends the call, by [`allocation::fail`].
    pub fn zeros(len: usize) -> Self {
        Self::try_zeros(len).unwrap_or_else(|_| allocation::fail(len.saturating_mul(size_of::<f64>())))
    }

    /// The values' address, which borrows nothing. A device may use it while no reference to them lives.
    pub fn raw(&self) -> NonNull<[f64]> {
        let start = self.0.as_ref().and_then(|memory| NonNull::new(memory.as_mut_ptr().cast()));
        let len = self.0.as_ref().map_or(0, |memory| memory.len() / size_of::<f64>());
        NonNull::slice_from_raw_parts(start.unwrap_or(NonNull::dangling()), len)
    }

    /// Gives the system the pages back. The values are then zeros, or else as they were.
    pub fn release(&mut self) {
        // SAFETY: `self` is borrowed alone, so no reference sees the values change. The advice may be declined.
        let _ = self.0.as_ref().map(|memory| unsafe { memory.unchecked_advise(UncheckedAdvice::DontNeed) });
    }

    pub fn share(self, len: usize) -> Shared {
        Shared { stored: Arc::new((self, OnceLock::new())), len }
    }
}

impl Deref for Aligned {
    type Target = [f64];
    fn deref(&self) -> &[f64] {
        // SAFETY: the mapping is private, starts on a page, holds zeros at first and lives as long as `self`.
        unsafe { self.raw().as_ref() }
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f64] {
        // SAFETY: as in `deref`, and `self` is borrowed alone.
        unsafe { self.raw().as_mut() }
    }
}

/// Values that no longer change: the first part of an array.
#[derive(Clone, Default)]
pub struct Shared {
    /// With their singles, once those have been asked for.
    stored: Arc<(Aligned, OnceLock<Aligned>)>,
    len: usize,
}

impl Shared {
    /// The values as words of a precision. They stay in place while any clone lives.
    pub fn words(&self, precision: Precision) -> &[f64] {
        let rounded = || {
            let mut words = Aligned::zeros(precision.words(self.len));
            precision.pack(self, 1.0, &mut words);
            words
        };
        if precision == Precision::Double { self } else { self.stored.1.get_or_init(rounded) }
    }
}

impl Deref for Shared {
    type Target = [f64];
    fn deref(&self) -> &[f64] {
        &self.stored.0[..self.len]
    }
}
