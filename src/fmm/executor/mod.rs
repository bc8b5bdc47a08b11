//! Runs a list of steps on the host and the device, in memory of its own.
//!
//! A rank whose device fails still joins every exchange, so that all ranks can learn of it afterwards.

mod adjoint;
mod forward;
mod mirror;
mod parcels;
mod pools;

pub use mirror::Mirror;
pub use pools::unit_for;

use super::placement::{
    COEFFICIENTS, Placement, keeps_leaves_on_device, keeps_pools_on_device, runs_on_device, widened,
};
use super::profile::Profile;
use super::program::{Program, Stage};
use crate::Result;
use crate::engine::{Courier, DeviceSeries, DeviceWaves, Engine, HostEngine, Pool, PoolShape, Pools, Step};
use crate::machine::{FarField, Machine};
use crate::math::real::Precision;
use parcels::Parcel;
use std::sync::Arc;
use std::time::Instant;

pub struct Executor {
    machine: Machine,
    /// The pools as the rest of volx reads and writes them, in double precision.
    pub host: Arc<HostEngine>,
    /// Those in which the host's steps run. They are the same unless the precision is single.
    work: Arc<HostEngine>,
    /// What a one in `work` stands for in the argument's pools, and how much more in the result's.
    unit: f64,
    gain: f64,
    is_adjoint: bool,
    /// The Fourier series, if the device has it.
    pub waves: Option<Box<dyn DeviceWaves>>,
    /// The work on leaves, if the device takes it; and the last application's coefficients, if they have stayed there.
    series: Option<Arc<dyn DeviceSeries>>,
    mirror: Option<Mirror>,
    /// For a device that has the pools, and ghosts.
    courier: Option<Box<dyn Courier>>,
    pub device: Box<dyn Engine>,
    shapes: Pools<PoolShape>,
    /// For each step, its place among the device's.
    places: Vec<Option<usize>>,
    /// What is sent, and what is received.
    parcels: [Parcel; 2],
    pub usage: Usage,
}

/// Where the seconds of the last application went on this rank.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub total: f64,
    /// Waiting for other ranks.
    pub waiting: f64,
    /// In the exchange and the Fourier series, with nothing for the device to do.
    pub host_only: f64,
    /// With the far field on the host: the device's near field, and its wait for that far field.
    pub device_busy: f64,
    pub device_idle: f64,
}

impl Usage {
    pub fn busy(&self) -> f64 {
        self.total - self.waiting
    }

    /// The share of the time for which the device had work.
    pub fn utilisation(&self, far_field: FarField) -> f64 {
        (if far_field == FarField::Device { self.total - self.host_only } else { self.device_busy }) / self.total
    }
}

impl Executor {
    /// For a program's own steps, or for their transposes.
    pub fn new(machine: &Machine, program: &Program, steps: &[(Stage, Step)], is_adjoint: bool) -> Result<Self> {
        let Program { shapes, halo, tree, scheme, .. } = program;
        let Placement { host_shapes, device_shapes, host_steps, device_steps } = Placement::new(shapes, steps, machine);
        let work = Arc::new(machine.pool.install(|| HostEngine::new(&host_shapes, host_steps.into_iter()))?);
        let host = match shapes.precision() {
            Precision::Double => work.clone(),
            Precision::Single => Arc::new(HostEngine::new(&widened(shapes), [].into_iter())?),
        };
        let messages = if is_adjoint { [&halo.incoming, &halo.outgoing] } else { [&halo.outgoing, &halo.incoming] };
        let device = machine.device.clone().engine(&work, &device_shapes, &device_steps)?;
        let [outgoing, incoming] = messages.map(|messages| Parcel::new(machine, shapes.precision(), messages));
        let parcels = [outgoing?, incoming?];
        let has_courier = keeps_pools_on_device(machine) && !parcels.iter().all(Parcel::is_empty);
        let series = keeps_leaves_on_device(machine, tree, scheme.order).then(|| device.series(scheme.parts()));
        let mut next = 0..;
        let place = |(stage, _): &(Stage, _)| runs_on_device(machine.far_field, *stage).then(|| next.next()).flatten();
        Ok(Self {
            machine: machine.clone(),
            host,
            work,
            unit: 1.0,
            gain: program.gain,
            is_adjoint,
            waves: None,
            series: series.transpose()?,
            mirror: None,
            courier: has_courier.then(|| device.courier()).transpose()?,
            device,
            shapes: shapes.clone(),
            places: steps.iter().map(place).collect(),
            parcels,
            usage: Usage::default(),
        })
    }

    /// Whether the pools that count are the device's, and the host has only copies of a few.
    pub fn is_resident(&self) -> bool {
        keeps_pools_on_device(&self.machine)
    }

    /// Whether the device also takes the work on leaves.
    pub fn keeps_leaves(&self) -> bool {
        self.series.is_some()
    }

    /// Frees the host's pools that only an application reads, until the next one fills them again.
    pub fn release_scratch(&self) {
        Pool::ALL
            .into_iter()
            .filter(|pool| !COEFFICIENTS.contains(pool))
            .for_each(|pool| self.work.edit(pool).release());
    }

    /// Starts the steps of one stage. With a profile each is finished, and timed.
    fn run(&self, steps: &[(Stage, Step)], stage: Stage, profile: &mut Profile) -> Result<()> {
        for ((_, step), place) in steps.iter().zip(&self.places).filter(|((own, _), _)| *own == stage) {
            let (started, host) = (Instant::now(), &self.work);
            match place {
                Some(place) => self.device.run(*place, step)?,
                None => self.machine.pool.install(|| host.run(step)),
            }
            if profile.is_on() {
                self.device.finish()?;
                profile.add(step.phase, place.is_some(), started, step.flops());
            }
        }
        Ok(())
    }

    /// Makes the outgoing messages ready for the exchange.
    fn pack(&mut self) -> Result<()> {
        match self.courier {
            Some(_) => return self.device.finish(),
            None => self.parcels[0].pack(&self.machine, &self.work),
        }
        Ok(())
    }

    /// With `adds`, several messages may meet in one place. On a device each has a place of its own in the outbox.
    fn unpack(&mut self, adds: bool) -> Result<()> {
        match &self.courier {
            Some(courier) => return courier.deliver(),
            None => self.parcels[1].unpack(&self.work, adds),
        }
        Ok(())
    }
}
