//! Large arrays on the host.

use memmap2::MmapMut;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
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

/// Values that no longer change. They are serialised as raw bytes.
#[derive(Clone)]
pub struct Shared(Arc<Aligned>);

impl From<Aligned> for Shared {
    fn from(values: Aligned) -> Self {
        Self(Arc::new(values))
    }
}

impl Deref for Shared {
    type Target = [f64];
    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl Serialize for Shared {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytemuck::cast_slice(self))
    }
}

impl<'de> Deserialize<'de> for Shared {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        let mut values = Aligned::zeros(bytes.len() / size_of::<f64>());
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(bytes);
        Ok(values.into())
    }
}
