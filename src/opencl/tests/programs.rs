//! Programs on real PoCL.

use crate::cluster::tests::{as_rank, rerun};
use crate::engine::tests::check_backend;
use crate::engine::{Backend, PoolShape};
use crate::math::real::Precision::{Double, Single};
use crate::opencl::flavour::Flavour;
use crate::opencl::pool::DevicePool;
use crate::opencl::{Device, Runtime};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_WRITE_ONLY};
use opencl3::types::CL_BLOCKING;
use std::sync::Arc;
use std::{fs, ptr};

pub fn open_pocl(threads: usize) -> Device {
    let runtime = Runtime::load(Some(threads)).unwrap();
    let pocl = runtime.platforms.iter().position(|platform| platform.devices.iter().any(|info| info.is_pocl()));
    runtime.open(pocl.unwrap(), 0, threads).unwrap()
}

/// Runs `body` in a process of its own, since the environment configures PoCL and chooses the kernel.
pub fn in_own_process(variables: &[(&str, &str)], body: impl FnOnce()) {
    if !as_rank(|_| body()) {
        let (status, log) = rerun(1, tempfile::tempdir().unwrap().path(), variables);
        assert_eq!(status, 0, "{log}");
    }
}

fn check_pocl(kernel: &str) {
    in_own_process(&[("VOLX_MATRIX_KERNEL", kernel)], || {
        assert!(check_backend(Arc::new(open_pocl(2))).starts_with(kernel));
    });
}

#[test]
fn device_steps_match_their_definitions_with_the_vector_kernel() {
    check_pocl("vector");
}

#[test]
fn device_steps_match_their_definitions_with_the_other_width_of_vectors() {
    in_own_process(&[], || {
        let mut device = open_pocl(2);
        let doubles = if device.info.double_width >= 8 { 4 } else { 8 };
        device.info.double_width = doubles;
        assert_eq!(check_backend(Arc::new(device)), format!("vector-double{doubles}"));
    });
}

#[test]
fn device_steps_match_their_definitions_with_the_tiled_kernel() {
    check_pocl("tiled");
}

#[test]
fn device_steps_match_their_definitions_with_a_model_of_tensor_cores() {
    check_pocl("tensor-model");
}

#[test]
fn a_copy_in_pieces_matches_a_plain_one() {
    in_own_process(&[], || {
        let (device, shape) = (open_pocl(3), PoolShape { vectors: 103, stride: 6, ..PoolShape::default() });
        let (pool, values) = (DevicePool::zeros(&device, shape).unwrap(), Vec::from_iter((1..=600).map(f64::from)));
        pool.write_in_pieces(&device, 2, &values, 7).unwrap();
        let (mut plain, mut relayed) = (vec![-1.0; 618], vec![-1.0; 606]);
        pool.read(&device, 0, &mut plain).unwrap();
        pool.read_in_pieces(&device, 1, &mut relayed, 11).unwrap();
        assert_eq!(plain, [&[0.0; 12], &values[..], &[0.0; 6]].concat());
        assert_eq!(relayed, plain[6..612]);
    });
}

#[test]
fn a_device_without_fp64_serves_single_precision_alone() {
    in_own_process(&[], || {
        let mut device = open_pocl(1);
        device.info.has_fp64 = false;
        assert!(device.require(Double).unwrap_err().to_string().contains("solver.precision"));
        for flavour in [device.flavour(Single).unwrap(), Flavour::Tiled] {
            let (source, options) = flavour.program(Single, false);
            device.program(&format!("#define double no fp64\n{source}"), &options).unwrap();
        }
    });
}

#[test]
fn the_tiled_kernel_stands_in_for_a_tensor_kernel_that_does_not_build() {
    in_own_process(&[], || {
        let mut device = open_pocl(1);
        (device.info.platform_name, device.info.nvidia_capability) = ("NVIDIA CUDA".into(), Some((9, 0)));
        assert_eq!(device.flavour(Double), Ok(Flavour::Tensor(16)));
        let text = |flavour| if flavour == Flavour::Tiled { "kernel void sound() {}" } else { "misspelt" };
        assert_eq!(device.build(Double, |flavour| (text(flavour).into(), String::new())).unwrap().0, Flavour::Tiled);
        assert_eq!(device.flavour(Double), Ok(Flavour::Tiled));
    });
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
    if as_rank(|_| [41, 42].into_iter().for_each(|answer| report_answer(&open_pocl(1), answer))) {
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
        let device = open_pocl(1);
        let error = comm.agree(device.program(&source, "").map(drop)).unwrap_err();
        assert_eq!(error.status(), 1);
        assert!(error.to_string().contains("undeclared identifier 'misspelt'"), "{error}");
    }) {
        return;
    }
    let (status, log) = rerun(2, tempfile::tempdir().unwrap().path(), &[]);
    assert_eq!(status, 0, "{log}");
}
