//! What runs on the host, and what on the device.

use super::Plan;
use super::plan::Stage;
use crate::engine::{Pool, PoolShape, Pools, Step};
use crate::machine::FarField;

/// The pools that evaluation at points and error estimates read on the host.
pub const COEFFICIENTS: [Pool; 4] = [Pool::Moments, Pool::ParentMoments, Pool::Locals, Pool::Totals];

/// Where a rank's steps run, and the pools that each side needs for them.
pub struct Placement<'a> {
    pub host_shapes: Pools<PoolShape>,
    pub device_shapes: Pools<PoolShape>,
    pub host_steps: Vec<&'a Step>,
    pub device_steps: Vec<&'a Step>,
}

impl<'a> Placement<'a> {
    pub fn new(plan: &'a Plan, far_field: FarField) -> Self {
        let steps =
            |device: bool| plan.steps.iter().filter(move |(stage, _)| runs_on_device(far_field, *stage) == device);
        let (host_steps, device_steps) =
            (steps(false).map(|(_, step)| step).collect(), steps(true).map(|(_, step)| step).collect());
        let (mut host_shapes, mut device_shapes) = (plan.shapes.clone(), plan.shapes.clone());
        for pool in Pool::ALL {
            if far_field == FarField::Device && !COEFFICIENTS.contains(&pool) {
                host_shapes[pool].vectors = 0;
            } else if far_field == FarField::Host {
                match pool {
                    Pool::NearSpill => host_shapes[pool].vectors = 0,
                    Pool::Moments | Pool::Totals => {}
                    _ => device_shapes[pool].vectors = 0,
                }
            }
        }
        Self { host_shapes, device_shapes, host_steps, device_steps }
    }
}

pub fn runs_on_device(far_field: FarField, stage: Stage) -> bool {
    far_field == FarField::Device || stage == Stage::Near
}
