//! Sums over the series that an application has left, on the host's threads or on the device that has kept them.

use super::Operator;
use crate::engine::{Gauges, Pool};
use rayon::prelude::*;

impl Operator {
    /// What `judge` makes of the readings of each of a pool's first `boxes`.
    pub(crate) fn gauge<T: Send>(
        &self,
        (pool, boxes): (Pool, usize),
        gauges: &Gauges,
        judge: impl Fn(usize, &[f64]) -> T + Sync,
    ) -> Vec<T> {
        let (program, threads, width) = (&self.program, &self.machine.pool, gauges.width());
        if let Some(mirror) = self.executor.mirror() {
            let readings = mirror.gauge(pool, boxes, gauges);
            return threads
                .install(|| readings.par_chunks(width).enumerate().map(|(slot, own)| judge(slot, own)).collect());
        }
        let series = self.executor.stored(pool);
        let of_box = |readings: &mut Vec<f64>, slot| {
            gauges.read(&series[program.span(pool, slot)], readings);
            judge(slot, readings)
        };
        threads.install(|| (0..boxes).into_par_iter().map_init(|| vec![0.0; width], of_box).collect())
    }

    /// The mean of f·u over each own leaf, with u scaled. Zeros if the two differ in shape.
    pub(crate) fn products(&self) -> Vec<f64> {
        let (program, scale, leaves) = (&self.program, self.field.factor, self.program.boxes.leaves.len());
        if leaves == 0 || program.per_box(Pool::Moments) != program.per_box(Pool::Totals) {
            return vec![0.0; leaves];
        } else if let Some(mirror) = self.executor.mirror() {
            return mirror.products(leaves, scale);
        }
        self.with_coefficients(|coefficients| {
            let product = |slot| {
                let span = program.span(Pool::Totals, slot);
                let pairs = coefficients.moments[span.clone()].iter().zip(&coefficients.totals[span]);
                pairs.map(|(f, u)| f * (scale * u)).sum()
            };
            (0..leaves).into_par_iter().map(product).collect::<Vec<f64>>()
        })
    }
}
