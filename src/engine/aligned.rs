//! Large arrays on the host.

use memmap2::MmapMut;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// Zeros that the system maps only when they are touched, aligned for any vector.
#[derive(Default)]
pub struct Aligned(Option<MmapMut>);

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        let map = |bytes| MmapMut::map_anon(bytes).expect("the job's memory was checked");
        let memory = (len > 0).then(|| map(len * size_of::<f64>()));
        // Huge pages save most page faults and misses of the TLB. The advice may be declined.
        #[cfg(target_os = "linux")]
        let _ = memory.as_ref().map(|memory| memory.advise(memmap2::Advice::HugePage));
        Self(memory)
    }

    pub fn share(self, len: usize) -> Shared {
        Shared(Arc::new(self), len)
    }
}

impl Deref for Aligned {
    type Target = [f64];
    fn deref(&self) -> &[f64] {
        self.0.as_deref().map_or(&[], bytemuck::cast_slice)
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f64] {
        self.0.as_deref_mut().map_or(&mut [], bytemuck::cast_slice_mut)
    }
}

/// Values that no longer change: the first part of an array.
#[derive(Clone, Default)]
pub struct Shared(Arc<Aligned>, usize);

impl Deref for Shared {
    type Target = [f64];
    fn deref(&self) -> &[f64] {
        &self.0[..self.1]
    }
}
