//! The memory that a job needs, and its refusal before anything large is allocated.

use super::{Discretization, Solver};
use crate::engine::{pool_bytes, table_bytes};
use crate::estimate::{Demand, TARGETS_AT_ONCE};
use crate::fmm::{LongRange, Placement, Program, keeps_pools_on_device, widened};
use crate::machine::{FarField, release_freed_memory, resident_bytes};
use crate::math::layout::Layout;
use crate::math::real::Precision;
use crate::region::Point;
use crate::{Error, Result};
use indicatif::DecimalBytes;
use serde::{Deserialize, Serialize};

/// A device's compiler, when the kernels are not in the cache.
const COMPILER_BYTES: f64 = 150e6;

/// The program's first launches, and HDF5's buffers.
const RUNNING_BYTES: f64 = 20e6;

/// The shape, keys, maps and the source's records of a rank's own leaves.
const LIST_BYTES_PER_LEAF: f64 = 512.0;

/// Their error estimates, which come after the plan.
const ESTIMATE_BYTES_PER_LEAF: usize = 150;

/// One rank's need and what it has, in bytes. A CPU device's buffers count as host memory too.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Need {
    /// The process's peak, which may lie in the past, when it read its tables.
    pub host: f64,
    pub device: f64,
    /// On the host and on the device, from now on.
    total: [f64; 2],
    /// The part of each that more ranks would not shrink.
    fixed: [f64; 2],
    available: [f64; 2],
}

/// What a problem holds beside its operators.
#[derive(Default)]
pub struct Extra {
    /// On the host, and on a device that has the whole operator.
    pub bytes_per_leaf: usize,
    pub device_bytes_per_leaf: usize,
    /// On the first rank's host alone, and not yet allocated.
    pub first_rank_bytes: usize,
    /// How to need less of it, as the end of a list of cures.
    pub cure: String,
}

/// One batch of targets: the points and their order, and the fields as they are sent and as they are written.
fn target_bytes(solver: &Solver, discretization: &Discretization) -> f64 {
    let numbers = |demand: &Demand| {
        let parts = discretization.schemes[0].parts();
        parts * demand.green.outputs.len() * if demand.is_gradient() { solver.problem.domain.dim } else { 1 }
    };
    let per_target = size_of::<(Point, [usize; 2])>()
        + 3 * size_of::<f64>() * Demand::all(&solver.problem, &solver.settings).iter().map(numbers).sum::<usize>();
    (solver.builder.most_targets.min(TARGETS_AT_ONCE) * per_target) as f64
}

impl Need {
    /// `fixed` and `own` come on top of what the process holds now.
    fn new(solver: &Solver, fixed: [f64; 2], own: [f64; 2]) -> Self {
        let machine = &solver.machine;
        let on_host = |[host, device]: [f64; 2]| {
            if machine.device.is_gpu() { [host, device] } else { [host + device, device] }
        };
        let [now, peak] = resident_bytes().map(|bytes| bytes as f64);
        let (fixed, own) = (on_host([now + fixed[0], fixed[1]]), on_host(own));
        let total = [fixed[0] + own[0], fixed[1] + own[1]];
        let available = [machine.host_memory as f64, machine.device_memory as f64];
        // A later run will find the tables that this one had to build.
        let host = if solver.builder.store.any_built { total[0] } else { total[0].max(peak) };
        Self { host, device: total[1], total, fixed, available }
    }

    /// Collective: every rank's need for these programs.
    /// The tables, the tree, the programs and the source's data exist already, so they are measured.
    pub fn of_programs(
        solver: &Solver,
        discretization: &Discretization,
        programs: &[Program],
        extra: &Extra,
    ) -> Result<Vec<Self>> {
        let machine = &solver.machine;
        let mut fixed = [RUNNING_BYTES + target_bytes(solver, discretization), 0.0];
        fixed[0] += if machine.comm.rank() == 0 { extra.first_rank_bytes as f64 } else { 0.0 };
        let mut own = [((ESTIMATE_BYTES_PER_LEAF + extra.bytes_per_leaf) * programs[0].boxes.leaves.len()) as f64, 0.0];
        if keeps_pools_on_device(machine) {
            own[1] = (extra.device_bytes_per_leaf * programs[0].boxes.leaves.len()) as f64;
        }
        let mut compiles = false;
        if solver.builder.store.any_built {
            release_freed_memory();
        }
        for program in programs {
            let Placement { host_shapes, device_shapes, device_steps, .. } =
                Placement::new(&program.shapes, &program.steps, machine);
            let (device, shapes, steps) = (&machine.device, &device_shapes, &device_steps);
            let footprint = machine.comm.agree(device.footprint(shapes, steps))?;
            compiles |= footprint.compiles;
            let precision = shapes.precision();
            if precision == Precision::Single {
                fixed[0] += table_bytes(&Vec::from_iter(program.steps.iter().map(|(_, step)| step)), precision) as f64;
                own[0] += pool_bytes(&widened(&program.shapes)) as f64;
            }
            fixed[0] += program.spectrum.as_ref().map_or(0, |spectrum| LongRange::bytes(program, spectrum)) as f64;
            let series =
                program.spectrum.as_ref().and_then(|spectrum| LongRange::device_bytes(machine, program, spectrum));
            fixed[1] += (series.unwrap_or_default() + table_bytes(steps, precision) + footprint.work_bytes) as f64;
            own[0] += (pool_bytes(&host_shapes) + program.ghost_bytes()) as f64;
            own[1] +=
                (pool_bytes(shapes) + if keeps_pools_on_device(machine) { program.ghost_bytes() } else { 0 }) as f64;
            if device.is_cpu() {
                // Its tables and pools are the host's, and count once.
                fixed[0] -= table_bytes(steps, precision) as f64;
                own[0] -= pool_bytes(shapes) as f64;
            }
        }
        fixed[0] += if compiles { COMPILER_BYTES } else { 0.0 };
        Ok(machine.comm.all_gather_value(&Self::new(solver, fixed, own)))
    }
}

/// Refuses unless every node and device has room. Ranks on one node pool its memory.
pub fn check(solver: &Solver, needs: &[Need], leaves: f64, extra: &Extra) -> Result<()> {
    let (machine, looser, without_volume) = (&solver.machine, solver.or_looser(0.0), solver.without_volume());
    for (rank, record) in machine.records.iter().enumerate() {
        for (kind, place) in ["host", "device"].into_iter().enumerate() {
            let shares =
                |other: &usize| if kind == 0 { machine.records[*other].node == record.node } else { *other == rank };
            let total = |part: fn(&Need, usize) -> f64| {
                (0..needs.len()).filter(shares).map(|other| part(&needs[other], kind)).sum::<f64>()
            };
            let (needed, fixed) = (total(|need, kind| need.total[kind]), total(|need, kind| need.fixed[kind]));
            let available = total(|need, kind| need.available[kind]);
            if needed > available {
                let cure = match available - fixed {
                    room if room > 0.0 => format!(
                        "run on at least {:.0} ranks with as much memory each",
                        ((needed - fixed) / room * needs.len() as f64).ceil()
                    ),
                    _ => "more ranks would not help; give each more memory".into(),
                };
                let [needed, available] = [needed, available].map(|bytes| DecimalBytes(bytes as u64));
                let limit = if kind == 0 { format!(" by {}", machine.memory_set_by) } else { String::new() };
                let owner = if kind == 0 { record.node.clone() } else { format!("rank {rank}") };
                let more = if kind == 0 || machine.far_field == FarField::Device { &extra.cure[..] } else { "" };
                return Err(Error::Refused(format!(
                    "{leaves:.0} leaves need {needed} of {place} memory on {owner}, which has {available}{limit}: {cure}{without_volume}{looser}, \
                     or lower solver.min-level or solver.max-level{more}"
                )));
            }
        }
    }
    Ok(())
}

/// Collective. Refuses a tree that is not built yet, by its coefficients alone.
pub fn check_leaves(solver: &Solver, discretization: &Discretization, leaves: f64) -> Result<()> {
    let (machine, weights) = (&solver.machine, &solver.builder.weights);
    let (mut sampled, mut series) = (0.0, 0.0);
    for scheme in &discretization.schemes {
        let bytes = (Layout::new(scheme.green.dim, scheme.order, &[0]).stride() * size_of::<f64>()) as f64;
        sampled = bytes * scheme.inputs() as f64;
        series += bytes * (scheme.inputs() + scheme.outputs()) as f64;
    }
    let copies = if machine.device.is_cpu() { 0.0 } else { series };
    let own = match machine.far_field {
        FarField::Host => [sampled + series + copies, series],
        FarField::Device => [sampled + 1.5 * copies, 2.0 * series],
    };
    let share = leaves * weights[machine.comm.rank()] / weights.iter().sum::<f64>();
    let new = leaves - discretization.tree.leaf_count() as f64;
    let need = Need::new(solver, [0.0; 2], [(own[0] + LIST_BYTES_PER_LEAF * new / leaves) * share, own[1] * share]);
    check(solver, &machine.comm.all_gather_value(&need), leaves, &Extra::default())
}
