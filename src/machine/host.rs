//! What the operating system and the batch system allow this process.

use crate::Result;
use crate::environment::{self, count};
use std::fs;
use std::num::NonZero;
use std::ops::RangeInclusive;
use std::path::Path;

/// Reads a list such as `0,2-3,8-`, the form of both `local-ranks` and Linux's sets of CPUs.
pub fn parse_ranges(text: &str) -> Option<Vec<RangeInclusive<usize>>> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let last = if last.trim().is_empty() { usize::MAX } else { last.trim().parse().ok()? };
        Some(first.trim().parse().ok()?..=last).filter(|range| !range.is_empty())
    };
    text.split(',').map(range).collect()
}

/// The value in the first `key: value` line of a file in /proc.
fn field(path: &str, key: &str) -> Option<String> {
    fs::read_to_string(path).ok()?.lines().find_map(|line| {
        let (name, value) = line.split_once(':')?;
        (name.trim() == key).then(|| value.trim().to_owned())
    })
}

fn cpu_list(text: &str) -> Option<Vec<usize>> {
    Some(parse_ranges(text)?.into_iter().flatten().collect())
}

fn affinity_of(process: &str) -> Option<Vec<usize>> {
    cpu_list(&field(&format!("/proc/{process}/status"), "Cpus_allowed_list")?)
}

/// The CPUs that this process can keep busy, which a container's quota may make fewer than its mask.
pub fn parallelism() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// The CPUs on which this process may run, in order.
pub fn affinity() -> Vec<usize> {
    affinity_of("self").unwrap_or_else(|| (0..parallelism()).collect())
}

/// Whether these CPUs are the hardware threads of a single core.
pub fn is_one_core(cpus: &[usize]) -> bool {
    let path = format!("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpus[0]);
    let siblings = fs::read_to_string(path).ok().and_then(|text| cpu_list(&text));
    cpus.len() == 1 || siblings.is_some_and(|siblings| siblings == cpus)
}

/// How many of this node's CPUs the launcher had to give out.
pub fn launcher_cpus() -> Option<usize> {
    let parent = affinity_of(&std::os::unix::process::parent_id().to_string())?.len();
    Some(count("SLURM_CPUS_ON_NODE").map_or(parent, |allocated| allocated.min(parent)))
}

pub fn cpu_model() -> String {
    field("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.to_owned())
}

/// Whether the processor fuses multiplication and addition.
pub fn has_fma() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    cfg!(any(target_arch = "aarch64", target_arch = "powerpc64", target_arch = "riscv64"))
}

fn kibibytes(path: &str, key: &str) -> Option<u64> {
    Some(field(path, key)?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}

/// The memory that this process holds, now and at its peak; zeros where the system does not say.
pub fn resident_bytes() -> [u64; 2] {
    ["VmRSS", "VmHWM"].map(|key| kibibytes("/proc/self/status", key).unwrap_or_default())
}

/// glibc keeps small blocks that were freed, such as those from building tables, until it is asked.
pub fn release_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes the allocator's locks, and touches only free blocks.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// This rank's even share, in bytes, of the least of the node's, the cgroup's and SLURM's memory.
pub fn memory_share(ranks_on_node: usize) -> Result<u64> {
    let installed = kibibytes("/proc/meminfo", "MemTotal");
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = [installed, cgroup_memory(Path::new("/sys/fs/cgroup"), &membership), slurm_memory()];
    let node = limits.into_iter().flatten().min().unwrap_or(u64::MAX);
    environment::limited(node / ranks_on_node as u64, "VOLX_MAX_HOST_BYTES")
}

/// SLURM counts mebibytes, and 0 means the whole node.
fn slurm_memory() -> Option<u64> {
    let by_cpu = || count("SLURM_MEM_PER_CPU")?.checked_mul(count("SLURM_CPUS_ON_NODE")?);
    let mebibytes = count("SLURM_MEM_PER_NODE").or_else(by_cpu).filter(|&size| size > 0)?;
    (mebibytes as u64).checked_mul(1 << 20)
}

/// The tightest limit on the process's control group or on one above it, in version 1 or 2.
fn cgroup_memory(root: &Path, membership: &str) -> Option<u64> {
    let tightest = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group| fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(limit).min()
    };
    membership.lines().filter_map(tightest).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges() {
        assert_eq!(parse_ranges("0, 2 - 3,8-"), Some(vec![0..=0, 2..=3, 8..=usize::MAX]));
        for bad in ["", "-", "-1", "3-1", "0,,1", "1-2-3", "all", "1.5"] {
            assert_eq!(parse_ranges(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_limit_on_an_enclosing_control_group_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("job/memory.max", "4096\n"),
            ("job/step/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory/job/memory.limit_in_bytes", "8192\n"),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_eq!(cgroup_memory(root.path(), "0::/job/step\n"), Some(4096));
        assert_eq!(cgroup_memory(root.path(), "5:cpu:/job\n4:memory:/job/step\n"), Some(8192));
        assert_eq!(cgroup_memory(root.path(), "0::/\n"), None);
    }
}
