//! The limits on buffers, messages and memory, made tiny.

use crate::common::{Case, Folder, assert_within};
use crate::devices::tiny;
use std::time::{Duration, Instant};
use std::{fs, thread};

#[test]
fn split_buffers_and_messages_change_nothing() {
    let folder = Folder::new();
    let case = Case::planar("exp(-900*((x - 0.1)^2 + y^2))").with("solver = { order = 8, min-level = 6 }");
    let case = case.points(&[[0.1, 0.02], [0.7, 0.3]]).with("output.fields = ['potential', 'gradient']");
    let paths = ["fields/potential", "fields/gradient", "targets/p/potential"];
    let stored = folder.solve(&case, 1);
    let whole = paths.map(|path| stored.values(path));
    let buffer_bytes = size_of_val(&whole[0][..]) / 8;
    for far_field in ["host", "device"] {
        let job = folder.job(&case.clone().with(&format!("solver.far-field = '{far_field}'")), 3);
        let job = job.env("VOLX_MAX_BUFFER_BYTES", buffer_bytes.to_string());
        job.env("VOLX_MAX_MESSAGE_BYTES", "1000").run().ok();
        for (path, whole) in paths.iter().zip(&whole) {
            assert_within(&stored.values(path), whole, 1e-12);
        }
    }
}

#[test]
fn a_job_that_cannot_fit_is_refused_with_the_ranks_it_needs() {
    let folder = Folder::new();
    let job = folder.job(&tiny().with("solver = { order = 16, min-level = 9, max-level = 9 }"), 2);
    job.env("VOLX_MAX_HOST_BYTES", "400000000").run().fails(3, &["memory", "ranks"]);
    assert_eq!(folder.list(), ["case.toml", "result.refused.h5"]);
}

#[test]
fn a_limit_that_is_no_number_is_bad_input() {
    let folder = Folder::new();
    for variable in ["VOLX_MAX_BUFFER_BYTES", "VOLX_MAX_CACHE_BYTES"] {
        folder.job(&tiny(), 2).env(variable, "1 GB").run().fails(2, &[variable, "1 GB"]);
    }
}

#[test]
fn the_cache_keeps_to_its_capacity() {
    let folder = Folder::new();
    folder.write_case(&tiny());
    let bytes_after_check = |cache: &str, capacity: &str| -> u64 {
        let check = folder.volx(&["check", "case.toml"]).env("XDG_CACHE_HOME", folder.path(cache));
        check.env("VOLX_MAX_CACHE_BYTES", capacity).run().ok();
        let files = fs::read_dir(folder.path(cache).join("volx/tables")).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
    };
    let capacity = bytes_after_check("whole", "") - 1;
    assert!((1..=capacity).contains(&bytes_after_check("capped", &capacity.to_string())));
}

/// The most memory that `volx run` holds, by the kernel's own high-water mark.
fn peak_of_run(folder: &Folder) -> f64 {
    let (job, mut peak) = (folder.volx(&["run", "case.toml"]).start(), 0.0);
    let (status, deadline) = (format!("/proc/{}/status", job.child.id()), Instant::now() + Duration::from_secs(120));
    while let Some((_, rest)) = fs::read_to_string(&status).unwrap().split_once("VmHWM:") {
        peak = 1024.0 * rest.split_whitespace().next().unwrap().parse::<f64>().unwrap();
        assert!(Instant::now() < deadline, "past the time limit");
        thread::sleep(Duration::from_millis(10));
    }
    job.wait().ok();
    peak
}

#[test]
fn check_predicts_the_peak_of_memory() {
    let folder = Folder::new();
    for far_field in ["host", "device"] {
        let solver = format!("solver = {{ order = 12, min-level = 8, max-level = 8, far-field = '{far_field}' }}");
        folder.write_case(&tiny().with(&solver).with("output.volume = false"));
        let plan = folder.volx(&["check", "case.toml"]).run().ok().stdout;
        let megabytes = plan.split_once(" MB on the host").and_then(|(before, _)| before.rsplit(' ').next());
        let (predicted, peak) = (1e6 * megabytes.expect(&plan).parse::<f64>().unwrap(), peak_of_run(&folder));
        assert_within(&[predicted], &[peak], 0.25);
    }
}
