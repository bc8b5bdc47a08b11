//! The most flops per second that a rank's threads can do, measured on registers alone.

use crate::Result;
use crate::math::real::{Precision, Real};
use pulp::{Arch, Simd, WithSimd};
use std::hint::black_box;
use std::time::Instant;

/// Independent sums, enough to hide a multiply-add's latency. A device has as many.
pub const CHAINS: usize = 12;
const TRIALS: usize = 5;

/// The best of a few timings of `run`.
pub fn best_rate(flops: f64, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..TRIALS).try_fold(0.0, |best: f64, _| {
        let started = Instant::now();
        run().map(|()| best.max(flops / started.elapsed().as_secs_f64()))
    })
}

/// On all the threads of the calling pool.
pub fn host(precision: Precision) -> f64 {
    if precision == Precision::Single { host_with(0.3f32) } else { host_with(0.3f64) }
}

fn host_with<T: Real>(factor: T) -> f64 {
    /// So many steps of multiply-adds, which gives their flops.
    struct Chains<T>(T, usize);
    impl<T: Real> WithSimd for Chains<T> {
        type Output = usize;
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> usize {
            let (factor, mut sums) = (black_box(self.0).splat(simd), black_box([self.0.splat(simd); CHAINS]));
            for _ in 0..self.1 {
                for sum in &mut sums {
                    *sum = T::mul_add(simd, factor, factor, *sum);
                }
            }
            black_box(sums);
            2 * self.1 * CHAINS * T::lanes::<S>()
        }
    }
    const STEPS: usize = 4 << 20;
    let flops = Arch::new().dispatch(Chains(factor, 1)) * STEPS * rayon::current_num_threads();
    let run = || {
        rayon::broadcast(|_| Arch::new().dispatch(Chains(factor, STEPS)));
        Ok(())
    };
    best_rate(flops as f64, run).unwrap_or_default()
}
