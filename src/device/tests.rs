//! Programs on real PoCL.

use super::{Device, Runtime};
use crate::comm::tests::{as_rank, rerun};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_WRITE_ONLY};
use opencl3::types::CL_BLOCKING;
use std::{fs, ptr};

fn open_pocl() -> Device {
    let runtime = Runtime::load(Some(1)).unwrap();
    let pocl = |platform: &super::PlatformInfo| platform.devices.iter().any(|info| info.is_pocl());
    runtime.open(runtime.platforms.iter().position(pocl).unwrap(), 0).unwrap()
}

/// Builds and runs a kernel that stores a number given in its options, and prints the outcome.
fn report_answer(device: &Device, answer: u32) {
    assert_eq!(device.info.compute_units, 1, "PoCL ignored its budget of threads");
    let source = "kernel void answer(global uint *out) { *out = ANSWER; }";
    let (program, state) = device.program(source, &format!("-DANSWER={answer}")).unwrap();
    let kernel = Kernel::create(&program, "answer").unwrap();
    let mut found = [0u32];
    // SAFETY: the buffer holds the one word that the kernel writes and the blocking read fetches.
    unsafe {
        let out = Buffer::<u32>::create(&device.context, CL_MEM_WRITE_ONLY, 1, ptr::null_mut()).unwrap();
        kernel.set_arg(0, &opencl3::memory::ClMem::get(&out)).unwrap();
        device.queue.enqueue_nd_range_kernel(kernel.get(), 1, ptr::null(), &1, &1, &[]).unwrap();
        device.queue.enqueue_read_buffer(&out, CL_BLOCKING, 0, &mut found, &[]).unwrap();
    }
    assert_eq!(found, [answer]);
    println!("{answer} was {state:?}");
}

#[test]
fn compiled_kernels_are_reused_unless_damaged() {
    if as_rank(|_| [41, 42].into_iter().for_each(|answer| report_answer(&open_pocl(), answer))) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let scratch = folder.path().join("scratch");
    fs::create_dir(&scratch).unwrap();
    let run = |ranks, outcome: &str| {
        let variables = [("POCL_DEBUG", "llvm,general"), ("TMPDIR", scratch.to_str().unwrap())];
        let (status, log) = rerun(ranks, folder.path(), &variables);
        assert!(status == 0 && log.contains(outcome), "{log}");
        let mut left = fs::read_dir(&scratch).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(left.find(|name| name.to_string_lossy().starts_with("volx")), None);
        log.contains("Linking final module")
    };
    assert!(run(2, "42 was Cold"));
    assert!(!run(1, "42 was Warm"), "a warm run compiled a kernel");
    for entry in fs::read_dir(folder.path().join("volx/programs")).unwrap() {
        let path = entry.unwrap().path();
        let whole = fs::read(&path).unwrap();
        fs::write(path, &whole[..whole.len() / 2]).unwrap();
    }
    assert!(run(1, "42 was Cold"));
}

#[test]
fn a_failed_build_reaches_every_rank_with_its_log() {
    if as_rank(|comm| {
        let value = ["0", "misspelt"][comm.rank()];
        let source = format!("kernel void store(global int *out) {{ *out = {value}; }}");
        let device = open_pocl();
        let error = comm.agree(device.program(&source, "").map(drop)).unwrap_err();
        assert_eq!(error.status(), 1);
        assert!(error.to_string().contains("undeclared identifier 'misspelt'"), "{error}");
    }) {
        return;
    }
    let (status, log) = rerun(2, tempfile::tempdir().unwrap().path(), &[]);
    assert_eq!(status, 0, "{log}");
}
