//! An application's coefficients that stay on the device. The host fetches those of the few boxes that it reads.

use super::Executor;
use crate::Result;
use crate::engine::{Aligned, DeviceSeries, Gauges, Interpolation, Pool, PoolShape, Pools};
use crate::fmm::COEFFICIENTS;
use std::ops::{Index, Range};
use std::sync::{Arc, OnceLock, RwLockReadGuard};

/// About so many numbers are fetched at a time, which take as long as the call does.
const PAGE: usize = 1 << 13;

pub struct Mirror {
    series: Arc<dyn DeviceSeries>,
    pools: Pools<Pages>,
}

#[derive(Default)]
struct Pages {
    shape: PoolShape,
    /// What a one on the device stands for.
    factor: f64,
    /// Those of a page. A box has one or two.
    vectors: usize,
    fetched: Vec<OnceLock<Box<[f64]>>>,
}

/// Its readers cannot fail, and must not go on with numbers that are wrong.
fn or_abort<T>(outcome: Result<T>) -> T {
    outcome.unwrap_or_else(|error| panic!("the field cannot be read from the device: {error}"))
}

impl Mirror {
    fn numbers(&self, pool: Pool, span: Range<usize>) -> &[f64] {
        let Pages { shape, factor, vectors, fetched } = &self.pools[pool];
        let (page, start) = (span.start / (vectors * shape.stride), span.start % (vectors * shape.stride));
        let numbers = fetched[page].get_or_init(|| {
            let (first, count) = (page * vectors, (shape.vectors - page * vectors).min(*vectors));
            let (mut words, mut numbers) = (vec![0.0; shape.words(count)], vec![0.0; count * shape.stride]);
            or_abort(self.series.read(pool, first, &mut words));
            shape.precision.unpack(&words, *factor, &mut numbers);
            numbers.into()
        });
        &numbers[start..start + span.len()]
    }

    /// The readings of a pool's first `boxes`.
    pub fn gauge(&self, pool: Pool, boxes: usize, gauges: &Gauges) -> Aligned {
        let mut readings = or_abort(self.series.gauge(pool, boxes, gauges));
        for unit in readings.iter_mut().step_by(gauges.width()) {
            *unit = (*unit * self.pools[pool].factor).clamp(f64::MIN_POSITIVE, f64::INFINITY);
        }
        readings
    }

    /// The inner products of the first boxes' moments with `scale` times their totals.
    pub fn products(&self, boxes: usize, scale: f64) -> Vec<f64> {
        or_abort(
            self.series.products(boxes, [self.pools[Pool::Moments].factor, scale * self.pools[Pool::Totals].factor]),
        )
    }

    pub fn interpolate(&self, interpolation: &Interpolation) -> Vec<f64> {
        or_abort(self.series.interpolate(interpolation, self.pools[Pool::Totals].factor))
    }
}

/// One of the pools of coefficients, wherever it lies. It is indexed by one box's span.
pub enum Stored<'a> {
    Host(RwLockReadGuard<'a, Aligned>),
    Device(&'a Mirror, Pool),
}

impl Index<Range<usize>> for Stored<'_> {
    type Output = [f64];
    fn index(&self, span: Range<usize>) -> &[f64] {
        match self {
            Self::Host(numbers) => &numbers[span],
            Self::Device(mirror, pool) => mirror.numbers(*pool, span),
        }
    }
}

impl Executor {
    /// After an application, in place of downloading its coefficients, if the device takes the work on them.
    pub fn keep_or_download(&mut self) -> Result<()> {
        let Some(series) = self.series.clone() else { return self.download(&COEFFICIENTS) };
        let mut pools = Pools::<Pages>::default();
        for pool in COEFFICIENTS {
            let (shape, factor) = (self.shapes[pool], self.unit * self.gain_of(pool));
            let vectors = PAGE.div_ceil(shape.stride.max(1)).next_multiple_of(2);
            let fetched = (0..shape.vectors.div_ceil(vectors)).map(|_| OnceLock::new()).collect();
            pools[pool] = Pages { shape, factor, vectors, fetched };
        }
        self.mirror = Some(Mirror { series, pools });
        Ok(())
    }

    /// Brings all coefficients that were kept on the device to the host's pools.
    pub fn download_kept(&mut self) -> Result<()> {
        self.mirror.take().map_or(Ok(()), |_| self.download(&COEFFICIENTS))
    }

    pub fn mirror(&self) -> Option<&Mirror> {
        self.mirror.as_ref()
    }

    pub fn stored(&self, pool: Pool) -> Stored<'_> {
        self.mirror().map_or_else(|| Stored::Host(self.host.view(pool)), |mirror| Stored::Device(mirror, pool))
    }
}
