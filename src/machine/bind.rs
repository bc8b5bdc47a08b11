//! One rank's part in binding: its device and its threads.

use super::census::Binding;
use super::choice::{Choice, Origin};
use super::host;
use super::listing::Listing;
use super::record::RankRecord;
use super::request::Wish;
use super::select::{Found, select};
use super::threads::{self, Budget, Claim, Limits};
use crate::comm::{Comm, Launcher};
use crate::device::{Device, DeviceInfo, DeviceType, Runtime};
use crate::{Error, Result};

/// A rank among the others of its node.
pub struct Seat {
    rank: usize,
    local_rank: usize,
    node_leader: usize,
    /// Its place among the node's ranks that make the same request.
    place: usize,
    claims: Vec<Claim>,
}

impl Seat {
    /// Collective over the node.
    pub fn find(rank: usize, node: &Comm, wish: &Wish) -> Self {
        let claim = Claim { cpus: host::affinity(), threads: wish.threads };
        let own: (Origin, Choice) = (wish.origin, wish.choice.clone());
        let requests = node.all_gather_value(&own);
        Self {
            rank,
            local_rank: node.rank(),
            node_leader: node.all_gather(&[rank])[0],
            place: requests[..node.rank()].iter().filter(|request| **request == own).count(),
            claims: node.all_gather_value(&claim),
        }
    }

    /// Loads OpenCL and opens the device that the wish selects.
    pub fn bind(&self, wish: &Wish) -> Result<(Device, Binding)> {
        let limits = Limits::find(&self.claims[self.local_rank]);
        let budget = |on_pocl| limits.budget(&self.claims, self.local_rank, on_pocl);
        let runtime = Runtime::load(Some(budget(true).threads))?;
        let found = select(&runtime.platforms, &wish.choice, self.place).map_err(|cause| {
            Error::Input(format!(
                "rank {} has no OpenCL device for {} (chosen by {}): {cause}. It can see:\n{}",
                self.rank,
                wish.choice,
                wish.origin,
                Listing::of(&runtime.platforms).brief()
            ))
        })?;
        let budget = budget(found.info.is_pocl() && found.info.is_cpu());
        let warnings = [self.thread_warning(wish), device_warning(found.info, budget.threads)];
        let binding = Binding {
            node_leader: self.node_leader,
            hardware: hardware(&found),
            claims_gpu: found.info.claims(DeviceType::Gpu),
            forbids_shared_gpu: wish.forbid_shared_gpu,
            is_auto: wish.choice.is_auto(),
            warnings: warnings.into_iter().flatten().collect(),
            record: self.record(wish, &found, budget),
        };
        Ok((runtime.open(found.platform, found.device)?, binding))
    }

    fn thread_warning(&self, wish: &Wish) -> Option<String> {
        let cpus = &self.claims[self.local_rank].cpus;
        let idle = threads::idle_cpus(&self.claims, host::launcher_cpus().unwrap_or(0));
        let wants_more = wish.threads.is_none_or(|threads| threads > cpus.len());
        match Launcher::detect() {
            Some(launcher) if wants_more && idle > 0 && host::is_one_core(cpus) => Some(format!(
                "pinned to one core by the launcher, with {idle} of the node's CPUs idle; use {}",
                launcher.binding_flags
            )),
            _ => wish.threads.filter(|_| wants_more).map(|threads| {
                format!("threads is {threads}, but the affinity mask allows only {} at once", cpus.len())
            }),
        }
    }

    fn record(&self, wish: &Wish, found: &Found, budget: Budget) -> RankRecord {
        let info = found.info;
        RankRecord {
            rank: self.rank,
            local_rank: self.local_rank,
            platform_index: found.platform,
            platform_name: info.platform_name.clone(),
            platform_version: info.platform_version.clone(),
            device_index: found.device,
            device_name: info.name.clone(),
            device_type: info.type_names(),
            device_version: info.version.clone(),
            driver_version: info.driver_version.clone(),
            compute_units: info.compute_units,
            requested: wish.choice.to_string(),
            requested_by: wish.origin.to_string(),
            overridden: wish.overridden.clone(),
            cpu_model: host::cpu_model(),
            cpu_has_fma: host::has_fma(),
            cpus_allowed: self.claims[self.local_rank].cpus.len(),
            threads: budget.threads,
            threads_set_by: budget.reason,
            thread_caps: threads::caps_as_found().clone(),
            far_field: wish.far_field,
            weight: wish.weight,
            ..RankRecord::default()
        }
    }
}

/// Without a UUID or PCI address, a device is known by its index among those left visible.
fn hardware(found: &Found) -> String {
    found.info.identity.clone().unwrap_or_else(|| {
        let masks = ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"];
        let visible = masks.map(|name| std::env::var(name).ok().filter(|_| !found.info.is_cpu()));
        format!("{} {} {visible:?}", found.info.platform_name, found.device)
    })
}

fn device_warning(info: &DeviceInfo, threads: usize) -> Option<String> {
    if info.is_simulator() {
        Some(format!("{} is for finding faults in kernels, and very slow", info.name))
    } else if info.is_pocl() && info.is_cpu() && info.compute_units as usize > threads {
        Some(format!(
            "PoCL runs {} threads, not {threads}, as it was loaded before volx could tell it; set \
             HWLOC_COMPONENTS=-opencl, since starting MPI can load it",
            info.compute_units
        ))
    } else {
        None
    }
}
