//! A second way to a source's field, for calls that ask for many points on its jumps.

use crate::curved::{Jumps, Solution};
use crate::machine::Machine;
use crate::problem::TargetPoints;
use crate::{Point, Result};

pub struct OnJumps {
    machine: Machine,
    jumps: Jumps,
    is_tried: bool,
    solution: Option<Solution>,
}

impl OnJumps {
    pub fn new(machine: &Machine, jumps: Jumps) -> Self {
        Self { machine: machine.clone(), jumps, is_tried: false, solution: None }
    }

    /// Collective. The solution by layers, if it is the better one for all ranks' points.
    pub fn serving(&mut self, points: &[Point]) -> Result<Option<&mut Solution>> {
        let all = self.machine.comm.all_gather(points);
        let targets: [&dyn TargetPoints; 1] = [&&all[..]];
        if !self.jumps.are_near(&targets) {
            return Ok(None);
        } else if !self.is_tried {
            (self.solution, self.is_tried) = (self.jumps.solve(&self.machine, &targets)?, true);
            if self.solution.is_some() && self.machine.comm.rank() == 0 {
                log::info!("note: points on the source's jumps get their fields from layers");
            }
        }
        Ok(self.solution.as_mut())
    }
}
