//! The exchange of ghosts, and the device's work meanwhile.

use super::Operator;
use crate::Result;
use crate::engine::Pool;
use crate::fmm::plan::Stage;
use crate::fmm::profile::Phase;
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

    /// Collective. Returns the seconds that the device took for what is queued; those that the exchange took
    /// after that; and of these, those that passed before all other ranks had come.
    pub(super) fn exchange_meanwhile(&mut self, queued: Result<bool>) -> (Result<f64>, [f64; 2]) {
        let (Machine { pool, device, .. }, started) = (self.machine, Instant::now());
        let (is_working, mut working) = (matches!(queued, Ok(true)), queued.map(|_| 0.0));
        let met = pool.in_place_scope(|scope| {
            if is_working {
                scope.spawn(|_| working = device.finish().map(|()| started.elapsed().as_secs_f64()));
            }
            self.exchange()
        });
        let since_idle =
            |time: Instant| ((time - started).as_secs_f64() - working.clone().unwrap_or_default()).max(0.0);
        (working.clone(), [Instant::now(), met].map(since_idle))
    }

    /// All messages travel at once, since a peer that is busy is slow to answer each round.
    fn exchange(&mut self) -> Instant {
        let Self { machine, plan, host, staging, parcels: [outgoing, incoming], .. } = self;
        plan.link_halo.pack(&host.view(Pool::FarLinks), outgoing);
        let mut sends = Vec::from_iter(outgoing.iter().map(Vec::as_slice).enumerate());
        let mut receives = Vec::from_iter(incoming.iter_mut().map(Vec::as_mut_slice).enumerate());
        let mut pools = plan.halos.each_ref().map(|halo| (host.view(halo.outbox), host.edit(halo.pool)));
        let mut staging = staging.iter_mut();
        for (halo, (outbox, moments)) in plan.halos.iter().zip(&mut pools) {
            let (outbox, inbox): (&[f64], &mut [f64]) = match staging.next() {
                Some([outbox, inbox]) => (outbox, inbox),
                None => (outbox, &mut moments[plan.span(halo.pool, halo.first).start..]),
            };
            sends.extend(halo.sends(plan.per_box(halo.pool), outbox));
            receives.extend(halo.receives(plan.per_box(halo.pool), inbox));
        }
        let met = machine.comm.exchange(&sends, &mut receives);
        plan.link_halo.unpack(incoming, &mut host.edit(Pool::FarLinks));
        met
    }

    pub(super) fn store_ghosts(&mut self) -> Result<()> {
        let mut halos = self.plan.halos.iter().zip(&self.staging);
        halos.try_for_each(|(halo, [_, inbox])| {
            self.device.write(halo.pool, halo.first * self.plan.scheme.parts(), inbox)
        })
    }
}
