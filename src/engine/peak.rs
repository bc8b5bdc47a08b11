//! The most flops per second that a rank's host and device can do, measured on registers alone.

use super::Flavour;
use crate::Result;
use crate::device::{Buffer, Device, Launch};
use pulp::{Simd, WithSimd};
use std::hint::black_box;
use std::time::Instant;

/// Independent sums, enough to hide a multiply-add's latency. `peak.cl` has as many.
const CHAINS: usize = 12;
const TRIALS: usize = 5;

fn best_rate(flops: f64, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..TRIALS).try_fold(0.0, |best: f64, _| {
        let started = Instant::now();
        run().map(|()| best.max(flops / started.elapsed().as_secs_f64()))
    })
}

/// On all the threads of the calling pool.
pub fn host() -> f64 {
    const STEPS: usize = 4 << 20;
    struct Chains;
    impl WithSimd for Chains {
        type Output = ();
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let (factor, mut sums) = (simd.splat_f64s(black_box(0.3)), black_box([simd.splat_f64s(0.7); CHAINS]));
            for _ in 0..STEPS {
                for sum in &mut sums {
                    *sum = simd.mul_add_e_f64s(factor, factor, *sum);
                }
            }
            black_box(sums);
        }
    }
    let flops = 2 * STEPS * CHAINS * crate::math::simd::lanes() * rayon::current_num_threads();
    let run = || {
        rayon::broadcast(|_| pulp::Arch::new().dispatch(Chains));
        Ok(())
    };
    best_rate(flops as f64, run).unwrap_or_default()
}

/// With the instructions of the device's matrix kernel.
pub fn device(device: &Device, threads: usize) -> Result<f64> {
    let (flavour, units) = (Flavour::choose(&device.info)?, device.info.compute_units as usize);
    let (lanes, rows, groups, steps) = match flavour {
        _ if device.info.is_simulator() => (2, 0, 1, 16),
        Flavour::Vector(lanes) => (lanes, 0, 16 * threads, 1 << 18),
        Flavour::Tiled => (2, 0, 16 * units, 1 << 12),
        Flavour::Tensor(rows) => (4, rows, 16 * units, 1 << 11),
    };
    let (program, _) =
        device.program(include_str!("kernels/peak.cl"), &format!("-DLANES={lanes} -DMMA_ROWS={rows}"))?;
    let (items, output) =
        (groups * flavour.group_size(), Buffer::<f64>::zeros(device, groups * flavour.group_size() * lanes)?);
    let launch = Launch::new(&program, "peak", steps, [groups, 1], [flavour.group_size(), 1])?.buffer(&output)?;
    // A warp's 32 lanes share an instruction of rows × 8 × 4 multiply-adds.
    let per_chain = if rows > 0 { rows } else { lanes };
    best_rate((2 * items * steps * CHAINS * per_chain) as f64, || launch.enqueue(device).and_then(|()| device.finish()))
}
