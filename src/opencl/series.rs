//! Error estimates and fields at points, from the series of boxes in the device's memory.

use super::Device;
use super::buffer::Buffer;
use super::flavour::pool_options;
use super::formula::Sampled;
use super::launch::{Launch, Value, Work};
use super::pool::DevicePool;
use crate::Result;
use crate::engine::{Aligned, DeviceSeries, Gauges, Interpolation, NONE, Pool, Pools, Projection, REGISTERS};
use crate::math::real::Precision;
use opencl3::program::Program;
use std::sync::{Arc, Mutex, PoisonError};

const GROUP: usize = 64;

/// These kernels have a work-item for each node, number or box, and no local memory. A device builds each variant once.
#[derive(Default)]
pub struct Programs(Mutex<Vec<(String, Arc<Program>)>>);

/// The kernels for pools of one precision, whose boxes have so many lanes.
pub struct Kernels<'a> {
    pub device: &'a Device,
    program: Arc<Program>,
    split: bool,
    lanes: usize,
}

impl<'a> Kernels<'a> {
    pub fn new(device: &'a Device, precision: Precision, split: bool, lanes: usize) -> Result<Self> {
        let source =
            [include_str!("kernels/pool.cl"), include_str!("kernels/series.cl"), include_str!("kernels/formula.cl")];
        let options = format!("{} -DREGISTERS={REGISTERS}", pool_options(precision, split));
        let mut built = device.series_programs.0.lock().unwrap_or_else(PoisonError::into_inner);
        let place = built.iter().position(|(own, _)| *own == options).unwrap_or(built.len());
        if place == built.len() {
            let program = device.program(&source.concat(), &options)?.0;
            built.push((options, program.into()));
        }
        Ok(Self { device, program: built[place].1.clone(), split, lanes })
    }

    /// Queues a kernel for so many items, in each of so many `rows`.
    ///
    /// # Safety
    /// The values must lie in the device's own memory, and the kernel must stay within them.
    pub unsafe fn start(
        &self,
        kernel: &'static str,
        [items, rows]: [usize; 2],
        values: impl IntoIterator<Item = Value>,
    ) -> Result<()> {
        if items * rows == 0 {
            return Ok(());
        }
        let work = Work { kernel, items, groups: [items.div_ceil(GROUP), rows], local: [GROUP, 1] };
        // SAFETY: the caller's promise, and OpenCL keeps a queued command's buffers.
        unsafe { Launch::new(&self.program, work, values.into_iter().collect())?.enqueue(self.device) }
    }

    /// The arguments of a kernel that finds the first `boxes` of a pool, and then its lanes.
    pub fn boxes(&self, pool: &DevicePool, boxes: usize) -> impl Iterator<Item = Value> {
        assert!(boxes * self.lanes <= pool.shape().vectors && pool.keeps_together(self.lanes));
        pool.values(self.split).chain([Value::Number(self.lanes)])
    }

    /// The doubles in a buffer of scratch.
    pub fn scratch_len(&self) -> usize {
        const MOST: u64 = 1 << 27;
        (self.device.info.global_memory / 256).min(self.device.info.max_allocation).min(MOST) as usize
            / size_of::<f64>()
    }

    /// Sets the readings of a pool's first boxes. Their units come from the same boxes of `sizes`.
    pub fn gauge(&self, [sizes, pool]: [&DevicePool; 2], gauges: &Gauges, readings: &mut [f64]) -> Result<()> {
        let (device, width) = (self.device, gauges.width());
        assert!(gauges.terms.iter().all(|term| (term.place as usize) < self.lanes * pool.shape().stride));
        let (terms, ends) = (Buffer::from_slice(device, &gauges.terms)?, Buffer::from_slice(device, &gauges.ends)?);
        let at_once = (self.scratch_len() / width).max(1);
        let found = Buffer::unset(device, readings.len().min(at_once * width))?;
        for (first, readings) in (0..).step_by(at_once).zip(readings.chunks_mut(at_once * width)) {
            let count = readings.len() / width;
            let values = |pool| {
                self.boxes(pool, first + count).chain([Value::Number(first), found.value(), Value::Number(width)])
            };
            // SAFETY: the boxes and the places were checked, and `found` holds `width` numbers for each box.
            unsafe {
                self.start("find_units", [count, 1], values(sizes))?;
                self.start("gauge", [count, width - 1], values(pool).chain([terms.value(), ends.value()]))?;
            }
            found.read(device, 0, readings)?;
        }
        Ok(())
    }
}

/// An engine's pools.
pub struct Resident {
    pub pools: Pools<DevicePool>,
    pub split: bool,
    pub lanes: usize,
    pub device: Arc<Device>,
}

impl Resident {
    fn kernels(&self) -> Result<Kernels<'_>> {
        Kernels::new(&self.device, self.pools[Pool::Totals].shape().precision, self.split, self.lanes)
    }
}

/// One past the greatest.
fn reach(slots: &[u32]) -> usize {
    slots.iter().max().map_or(0, |&slot| slot as usize + 1)
}

/// a and b in Pₙ₊₁ = a·t·Pₙ − b·Pₙ₋₁, for the orthonormal polynomials.
fn recurrence(n: usize) -> [f64; 2] {
    let n = n as f64;
    [(2.0 * n + 1.0).sqrt(), n / (2.0 * n - 1.0).abs().sqrt()].map(|own| own * (2.0 * n + 3.0).sqrt() / (n + 1.0))
}

impl DeviceSeries for Resident {
    fn project(&self, &Projection { sampling, slots, places, sizes }: &Projection, factor: f64) -> Result<()> {
        let (kernels, moments, size) = (self.kernels()?, &self.pools[Pool::Moments], sampling.size());
        assert!(slots.len() == sampling.cells.len() && places.len() == self.lanes * moments.shape().stride);
        assert!(places.iter().all(|&place| place == NONE || (place as usize) < size));
        let (boxes, numbers) = (reach(slots), places.len());
        let (slots, places) = (Buffer::from_slice(&self.device, slots)?, Buffer::from_slice(&self.device, places)?);
        Sampled::in_batches(&kernels, sampling, |cells, Sampled { coefficients, .. }| {
            let values = kernels.boxes(moments, boxes).chain([
                coefficients.buffers[0].value(),
                Value::Number(size),
                slots.value(),
                Value::Number(cells.start),
                places.value(),
                Value::Real(sizes[0]),
                Value::Real(factor),
            ]);
            // SAFETY: the slots and the places were checked.
            unsafe { kernels.start("pick", [cells.len() * numbers, 1], values) }
        })
    }

    fn gauge(&self, pool: Pool, boxes: usize, gauges: &Gauges) -> Result<Aligned> {
        let mut readings = Aligned::try_zeros(boxes * gauges.width())?;
        if boxes > 0 {
            self.kernels()?.gauge([&self.pools[pool]; 2], gauges, &mut readings)?;
        }
        Ok(readings)
    }

    fn products(&self, boxes: usize, factors: [f64; 2]) -> Result<Vec<f64>> {
        let (kernels, [moments, totals]) =
            (self.kernels()?, [Pool::Moments, Pool::Totals].map(|pool| &self.pools[pool]));
        assert!(moments.shape().stride == totals.shape().stride && boxes * self.lanes <= moments.shape().vectors);
        let (found, mut sums) = (Buffer::unset(&self.device, boxes)?, vec![0.0; boxes]);
        let pools = moments.values(self.split).chain(kernels.boxes(totals, boxes));
        // SAFETY: both pools have these boxes, of one length.
        unsafe {
            kernels.start("inner_products", [boxes, 1], pools.chain(factors.map(Value::Real)).chain([found.value()]))
        }?;
        found.read(&self.device, 0, &mut sums).map(|()| sums)
    }

    fn interpolate(
        &self,
        &Interpolation { layout, numbers, gradient, slots, points }: &Interpolation,
        factor: f64,
    ) -> Result<Vec<f64>> {
        let (kernels, device, totals) = (self.kernels()?, &*self.device, &self.pools[Pool::Totals]);
        let of_number = |&(lane, component): &(usize, usize)| {
            let lines = (0..layout.depth()).flat_map(|z| (0..layout.order - z).map(move |y| (y, z)));
            lines
                .flat_map(move |(y, z)| layout.line(component, y, z))
                .map(move |slot| (lane * layout.stride() + slot) as u32)
        };
        let places = Vec::from_iter(numbers.iter().flat_map(of_number));
        assert!(reach(&places) <= self.lanes * totals.shape().stride && slots.len() == points.len());
        let (modes, width) = (places.len() / numbers.len(), if gradient { 1 + layout.dim } else { 1 });
        let factors = Buffer::from_slice(device, &Vec::from_iter((0..layout.order).map(recurrence)))?;
        let (places, size) = (Buffer::from_slice(device, &places)?, numbers.len() * width);
        let (mut results, at_once) = (vec![0.0; points.len() * size], (kernels.scratch_len() / size.max(3)).max(1));
        for ((slots, points), results) in
            slots.chunks(at_once).zip(points.chunks(at_once)).zip(results.chunks_mut(at_once * size))
        {
            let found = Buffer::unset(device, results.len())?;
            let values = kernels.boxes(totals, reach(slots)).chain([
                Buffer::from_slice(device, slots)?.value(),
                Buffer::from_slice(device, points)?.value(),
                factors.value(),
                Value::Number(layout.order),
                Value::Number(layout.depth()),
                places.value(),
                Value::Number(modes),
                Value::Real(factor),
                found.value(),
                Value::Number(width),
            ]);
            // SAFETY: the slots and the places were checked, and the kernel goes through a number's modes as `of_number` does.
            unsafe { kernels.start("interpolate", [points.len(), numbers.len()], values) }?;
            found.read(device, 0, results)?;
        }
        Ok(results)
    }

    fn read(&self, pool: Pool, first: usize, words: &mut [f64]) -> Result<()> {
        let _turn = self.device.take_turn();
        self.pools[pool].read(&self.device, first, words)
    }
}
