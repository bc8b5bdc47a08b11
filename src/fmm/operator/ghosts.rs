//! The exchange of ghosts, and the device's work meanwhile.

use super::Operator;
use crate::Result;
use crate::engine::Pool;
use crate::fmm::plan::Stage;
use crate::fmm::profile::{Phase, timed};
use crate::machine::Machine;
use std::time::Instant;

impl Operator<'_> {
    pub(super) fn fetch_outbox(&mut self) -> Result<()> {
        let mut halos = self.plan.halos.iter().zip(&mut self.staging);
        halos.try_for_each(|(halo, [outbox, _])| self.device.read(halo.outbox, 0, outbox))
    }

    /// A GPU with the far field on the host has all of that time for its interior, and copies the moments once.
    pub(super) fn starts_early(&self) -> bool {
        self.resident() || self.machine.device.info.is_cpu()
    }

    /// Queues the interior, and tells whether there is any.
    pub(super) fn start_interior(&mut self, profile: &mut Option<&mut Vec<Phase>>) -> Result<bool> {
        if !self.starts_early() || !self.plan.steps.iter().any(|(stage, _)| *stage == Stage::Interior) {
            return Ok(false);
        } else if !self.resident() {
            self.device.write(Pool::Moments, 0, &self.host.view(Pool::Moments))?;
        }
        self.run(Stage::Interior, profile).map(|()| true)
    }

    /// Collective. Returns the seconds that the device took for what is queued, and those of waiting after that.
    pub(super) fn exchange_meanwhile(&mut self, queued: Result<bool>) -> (Result<f64>, f64) {
        if !matches!(queued, Ok(true)) {
            return (queued.map(|_| 0.0), timed(|| self.exchange()));
        }
        let (Machine { pool, device, .. }, started, mut working) = (self.machine, Instant::now(), Ok(0.0));
        pool.in_place_scope(|scope| {
            scope.spawn(|_| working = device.finish().map(|()| started.elapsed().as_secs_f64()));
            self.exchange();
        });
        (working.clone(), started.elapsed().as_secs_f64() - working.unwrap_or_default())
    }

    fn exchange(&mut self) {
        let (plan, host, comm) = (&self.plan, &self.host, &self.machine.comm);
        for (index, halo) in plan.halos.iter().enumerate() {
            let (per_box, first) = (plan.per_box(halo.pool), plan.span(halo.pool, halo.first).start);
            match self.staging.get_mut(index) {
                Some([outbox, inbox]) => halo.exchange(comm, per_box, outbox, inbox),
                None => host.write(halo.pool, |moments| {
                    halo.exchange(comm, per_box, &host.view(halo.outbox), &mut moments[first..])
                }),
            }
        }
        host.write(Pool::FarLinks, |links| plan.link_halo.exchange(comm, links, &mut self.parcels));
    }

    pub(super) fn store_ghosts(&mut self) -> Result<()> {
        let mut halos = self.plan.halos.iter().zip(&self.staging);
        halos.try_for_each(|(halo, [_, inbox])| {
            self.device.write(halo.pool, halo.first * self.plan.scheme.parts(), inbox)
        })
    }
}
