//! The time that each phase of an application takes.

use std::time::Instant;

/// The seconds and flops of one phase.
#[derive(Clone, Debug)]
pub struct Phase {
    pub name: &'static str,
    pub on_device: bool,
    pub seconds: f64,
    pub flops: f64,
}

pub fn timed(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

pub fn record(profile: &mut Option<&mut Vec<Phase>>, name: &'static str, on_device: bool, seconds: f64, flops: f64) {
    let Some(phases) = profile else { return };
    match phases.iter_mut().find(|phase| phase.name == name) {
        Some(phase) => (phase.seconds, phase.flops) = (phase.seconds + seconds, phase.flops + flops),
        None => phases.push(Phase { name, on_device, seconds, flops }),
    }
}
