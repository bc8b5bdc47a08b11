//! One application: from the moments of the rank's leaves to their totals, on host, device and network at once.

use super::{Executor, Usage, parcels};
use crate::Result;
use crate::engine::{Engine, Pool, Step};
use crate::fmm::long_range::LongRange;
use crate::fmm::profile::Profile;
use crate::fmm::program::{Program, Stage};
use crate::machine::FarField;
use std::time::Instant;

impl Executor {
    /// Collective, but it fails on this rank alone. `loaded` says whether the moments are in place.
    /// A device may still be at work on the totals when it returns.
    pub fn forward(
        &mut self,
        program: &Program,
        long_range: Option<&mut LongRange>,
        loaded: Result<()>,
        profile: &mut Profile,
    ) -> Result<()> {
        let steps = &program.steps[..];
        self.usage = Usage::default();
        let packed = loaded.and_then(|()| self.run(steps, Stage::Upward, profile)).and_then(|()| self.pack());
        let mut outcome = self
            .exchange_during_interior(steps, packed, profile)
            .and_then(|()| self.unpack(false))
            .and_then(|()| self.run(steps, Stage::Shared, profile))
            .and_then(|()| self.near_and_far(steps, profile));
        if let Some(long_range) = long_range {
            let started = Instant::now();
            outcome = outcome.and(self.add_long_range(program, long_range));
            if profile.is_on() {
                outcome = outcome.and_then(|()| self.device.finish());
            }
            profile.add("long-range", self.waves.is_some(), started, 0.0);
            self.usage.host_only += if self.waves.is_some() { 0.0 } else { started.elapsed().as_secs_f64() };
        }
        outcome.and_then(|()| self.run(steps, Stage::Downward, profile))
    }

    /// A GPU with the far field on the host has all of that time for its interior, and copies the moments once.
    fn starts_early(&self) -> bool {
        self.machine.far_field == FarField::Device || self.machine.device.is_cpu()
    }

    /// Collective. The device does the near field that needs no ghosts while those travel.
    fn exchange_during_interior(
        &mut self,
        steps: &[(Stage, Step)],
        mut outcome: Result<()>,
        profile: &mut Profile,
    ) -> Result<()> {
        let mut is_due =
            outcome.is_ok() && self.starts_early() && steps.iter().any(|(stage, _)| *stage == Stage::Interior);
        if is_due && profile.is_on() {
            (outcome, is_due) = (self.run(steps, Stage::Interior, profile), false);
        }
        let (Self { machine, device, places, parcels, courier, .. }, started) = (&mut *self, Instant::now());
        let mut finished = started;
        let (met, carried) = machine.pool.in_place_scope(|scope| {
            if is_due {
                let (device, places, outcome, finished) = (&mut **device, &*places, &mut outcome, &mut finished);
                scope.spawn(move |_| {
                    *outcome = run_on(device, steps, places, &[Stage::Interior]).and_then(|()| device.finish());
                    *finished = Instant::now();
                });
            }
            parcels::exchange(&machine.comm, parcels, courier.as_deref())
        });
        profile.add("exchange", false, finished, 0.0);
        self.usage.host_only += finished.elapsed().as_secs_f64();
        self.usage.device_busy += (finished - started).as_secs_f64();
        self.usage.waiting += met.saturating_duration_since(finished).as_secs_f64();
        outcome.and(carried)
    }

    /// A GPU works while the host's threads do. A CPU device shares their cores, so they take turns.
    fn near_and_far(&mut self, steps: &[(Stage, Step)], profile: &mut Profile) -> Result<()> {
        if self.machine.far_field == FarField::Device {
            return self.run(steps, Stage::Near, profile).and_then(|()| self.run(steps, Stage::Far, profile));
        }
        let started = Instant::now();
        if profile.is_on() || self.machine.device.is_cpu() {
            self.device.upload(Pool::Moments)?;
            profile.add("transfer", true, started, 0.0);
            if !self.starts_early() {
                self.run(steps, Stage::Interior, profile)?;
            }
            self.run(steps, Stage::Near, profile)?;
            let computed = Instant::now();
            self.device.download(Pool::Totals)?;
            profile.add("transfer", true, computed, 0.0);
            self.usage.device_busy += started.elapsed().as_secs_f64();
            return self.run(steps, Stage::Far, profile);
        }
        let Self { machine, work, device, places, usage, .. } = self;
        let (outcome, device_done) = machine.pool.in_place_scope(|scope| {
            scope
                .spawn(|_| steps.iter().filter(|(stage, _)| *stage == Stage::Far).for_each(|(_, step)| work.run(step)));
            // These copies are the driver's, on this thread alone: faster ones would take cores from the far field.
            let written = device.write(Pool::Moments, 0, &work.view(Pool::Moments));
            let outcome = written
                .and_then(|()| run_on(&mut **device, steps, places, &[Stage::Interior, Stage::Near]))
                .and_then(|()| device.read(Pool::Totals, 0, &mut work.edit(Pool::Totals)));
            (outcome, Instant::now())
        });
        usage.device_idle += device_done.elapsed().as_secs_f64();
        usage.device_busy += (device_done - started).as_secs_f64();
        outcome
    }

    /// Collective.
    fn add_long_range(&mut self, program: &Program, long_range: &mut LongRange) -> Result<()> {
        if let Some(waves) = &mut self.waves {
            let (outcome, waiting) = long_range.apply_on(&self.machine.comm, program, &mut **waves);
            self.usage.waiting += waiting;
            return outcome;
        }
        let meets_leaves = program.boxes.locals.len() > program.boxes.ancestors(program.inputs.dim).len();
        let downloaded =
            self.download(&[Pool::Locals, Pool::ParentMoments, Pool::Moments][..2 + usize::from(meets_leaves)]);
        self.usage.waiting += long_range.apply(&self.machine, program, &self.host);
        downloaded.and_then(|()| self.upload(&[Pool::Locals]))
    }
}

/// Starts the device's steps of some stages.
fn run_on(device: &mut dyn Engine, steps: &[(Stage, Step)], places: &[Option<usize>], stages: &[Stage]) -> Result<()> {
    let own = steps.iter().zip(places).filter(|((stage, _), _)| stages.contains(stage));
    own.filter_map(|((_, step), place)| Some(((*place)?, step))).try_for_each(|(place, step)| device.run(place, step))
}
