//! Binding ranks to devices and threads, with PoCL's two devices and Oclgrind as a second platform.

use crate::common::{Case, Folder, Launch, VOLX, assert_within};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::{env, fs};

/// A case that takes no time, for tests that are about something else.
pub fn tiny() -> Case {
    Case::planar("exp(-160*(x^2 + y^2))").points(&[[0.1, 0.2], [0.9, -0.4]])
}

fn oclgrind_driver() -> String {
    let folders = env::split_paths(&env::var_os("PATH").unwrap()).collect::<Vec<_>>();
    let bin = folders.iter().find(|folder| folder.join("oclgrind").exists()).expect("oclgrind is installed");
    let places = ["../lib/oclgrind", "../lib"].map(|lib| bin.join(lib).join("liboclgrind-rt-icd.so"));
    places.iter().find(|path| path.exists()).expect("Oclgrind has its ICD").display().to_string()
}

/// Shows a command Oclgrind and PoCL, and no other platform that the machine may have.
pub fn two_platforms(folder: &Folder, launch: Launch) -> Launch {
    let vendors = PathBuf::from(env::var("OCL_ICD_VENDORS").unwrap_or("/etc/OpenCL/vendors".into()));
    let drivers = fs::read_dir(vendors).unwrap().map(|file| fs::read_to_string(file.unwrap().path()));
    let pocl = drivers.flatten().find(|driver| driver.contains("pocl")).expect("PoCL is installed");
    folder.write("icd/pocl.icd", pocl);
    folder.write("icd/oclgrind.icd", oclgrind_driver());
    launch.env("OCL_ICD_VENDORS", folder.path("icd")).env("POCL_DEVICES", "basic pthread")
}

fn column(folder: &Folder, key: &str) -> Value {
    let provenance = folder.open("result.h5").provenance();
    provenance["ranks"].as_array().unwrap().iter().map(|rank| rank.pointer(key).unwrap().clone()).collect()
}

#[test]
fn mixed_groups_are_bound_as_asked_and_agree_with_one_rank() {
    let (folder, case) = (Folder::new(), tiny().with("solver.min-level = 4"));
    let alone = folder.solve(&case, 1).values("fields/potential");
    let case = case.with(
        "backend-opencl.group = [
            { local-ranks = '0', device-id = '${PICK}', weight = 4, far-field = 'device', threads = 2 },
            { local-ranks = '1-', weight = 1, threads = 1 }]",
    );
    let job = two_platforms(&folder, folder.job(&case, 3)).env("PICK", "1");
    let log = job.env("PYOPENCL_CTX", "oclgrind").env("RAYON_NUM_THREADS", "7").run().ok().stderr;
    assert_within(&folder.open("result.h5").values("fields/potential"), &alone, 1e-12);
    assert_eq!(column(&folder, "/device-index"), json!([1, 0, 1]));
    assert_eq!(column(&folder, "/far-field"), json!(["device", "host", "host"]));
    assert_eq!(column(&folder, "/compute-units"), json!([2, 1, 1]));
    assert_eq!(column(&folder, "/thread-caps/RAYON_NUM_THREADS"), json!(["7", "7", "7"]));
    let as_found = env::var("POCL_MAX_PTHREAD_COUNT").ok();
    assert_eq!(column(&folder, "/thread-caps/POCL_MAX_PTHREAD_COUNT")[0], json!(as_found));
    let leaves = column(&folder, "/leaves");
    assert!(leaves[0].as_u64() > leaves[1].as_u64().map(|count| 3 * count), "{leaves}");
    let first = log.lines().next().unwrap();
    assert!(first.contains("group 1") && first.contains("overriding PYOPENCL_CTX"), "{log}");
}

/// The simulator is about a thousand times slower than PoCL.
#[test]
fn measured_weights_leave_a_slow_rank_little() {
    let folder = Folder::new();
    let case = tiny().with("solver = { tolerance = 1e-2, order = 4, min-level = 6, max-level = 6 }");
    let alone = folder.solve(&case, 1).values("fields/potential");
    let case = case.with("backend-opencl.group = [{ local-ranks = 1, platform-id = 'oclgrind', weight = 'auto' }]");
    two_platforms(&folder, folder.job(&case, 2)).env("VOLX_MATRIX_KERNEL", "vector").run().ok();
    assert_within(&folder.open("result.h5").values("fields/potential"), &alone, 1e-12);
    let leaves = column(&folder, "/leaves");
    assert!(leaves[0].as_u64() > leaves[1].as_u64().map(|count| 20 * count), "{leaves}");
}

#[test]
fn each_program_of_a_job_may_have_its_own_flag() {
    let folder = Folder::new();
    folder.write_case(&tiny());
    let program = |ranks, device| ["-np", ranks, VOLX, "run", "case.toml", "--device", device];
    let line = [&["--bind-to", "none"][..], &program("1", "portable:1"), &[":"], &program("2", "port")];
    two_platforms(&folder, folder.command("mpirun", &line.concat())).run().ok();
    assert_eq!(column(&folder, "/device-index"), json!([1, 0, 1]));
    assert_eq!(column(&folder, "/requested-by"), json!(["--device", "--device", "--device"]));
}

#[test]
fn one_rank_without_a_device_stops_all_and_lists_what_it_sees() {
    let folder = Folder::new();
    let case = tiny().with("backend-opencl.group = [{ local-ranks = 1, platform-id = 'nvidia' }]");
    let words = ["rank 1", "nvidia", "Oclgrind Simulator", "Portable Computing Language"];
    two_platforms(&folder, folder.job(&case, 2)).run().fails(2, &words);
    fs::create_dir(folder.path("none")).unwrap();
    let without_drivers = folder.job(&tiny(), 1).env("OCL_ICD_VENDORS", folder.path("none"));
    without_drivers.run().fails(2, &["OpenCL has no platform", "--device host"]);
}

#[test]
fn the_host_needs_neither_opencl_nor_mpi() {
    let (folder, case) = (Folder::new(), tiny().with("solver = { min-level = 4, far-field = 'device' }"));
    let on_pocl = folder.solve(&case, 1).values("fields/potential");
    let keys = |folder: &Folder| Vec::from_iter(column(folder, "")[0].as_object().unwrap().keys().cloned());
    let pocl_keys = keys(&folder);
    // Either would fail if it were started: there is no driver, and Open MPI has no such component.
    fs::create_dir(folder.path("none")).unwrap();
    let bare = |arguments: &[&str]| {
        let launch = folder.volx(arguments).env("OCL_ICD_VENDORS", folder.path("none"));
        launch.env("OMPI_MCA_pml", "absent").env("POCL_CACHE_DIR", folder.path("pocl")).run()
    };
    bare(&["run", "case.toml", "--device", "host"]).ok();
    assert_within(&folder.open("result.h5").values("fields/potential"), &on_pocl, 1e-12);
    assert_eq!((column(&folder, "/device-type"), keys(&folder)), (json!(["host"]), pocl_keys));
    assert!(!folder.path("pocl").exists());
    assert_eq!(bare(&["devices", "--json"]).json()["host"]["case-file"][1], "device-type = \"host\"");
}

#[test]
fn the_host_shares_a_job_with_opencl_ranks() {
    let (folder, case) = (Folder::new(), tiny().with("solver.min-level = 4"));
    let alone = folder.solve(&case, 1).values("fields/potential");
    let stored = folder.solve(&case.with("backend-opencl.group = [{ local-ranks = '1-', device-type = 'host' }]"), 3);
    assert_within(&stored.values("fields/potential"), &alone, 1e-12);
    let types = column(&folder, "/device-type");
    assert!(types[0] != "host" && types[1] == "host" && types[2] == "host", "{types}");
    assert!(stored.provenance().to_string().contains("\"weights\":\"measured\""));
    assert!(column(&folder, "/leaves").as_array().unwrap().iter().all(|leaves| leaves.as_u64() > Some(0)));
}

#[test]
fn sharing_a_gpu_can_be_an_error() {
    let folder = Folder::new();
    let case = tiny().with("backend-opencl = { platform-id = 'oclgrind', shared-gpu = 'error' }");
    two_platforms(&folder, folder.job(&case, 2)).run().fails(2, &["ranks 0-1 share one GPU"]);
}

#[test]
fn the_lines_that_devices_prints_select_that_device() {
    let folder = Folder::new();
    let listing = two_platforms(&folder, folder.volx(&["devices", "--json"])).run().json();
    let platforms = listing["platforms"].as_array().unwrap();
    let devices: Vec<_> = platforms.iter().flat_map(|p| p["devices"].as_array().unwrap()).collect();
    assert_eq!(devices.len(), 3);
    let last = devices.iter().find(|device| device["index"] == 1).unwrap();
    let lines: Vec<_> = last["case-file"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
    two_platforms(&folder, folder.job(&tiny().with(&lines.join("\n")), 1)).run().ok();
    assert_eq!(column(&folder, "/device-name")[0], last["name"]);
}

#[test]
fn a_pinned_rank_names_the_flag_that_frees_it() {
    let folder = Folder::new();
    folder.write_case(&tiny());
    let line = ["-np", "1", "--bind-to", "hwthread", VOLX, "run", "case.toml"];
    let log = folder.command("mpirun", &line).run().ok().stderr;
    assert_eq!(column(&folder, "/threads"), json!([1]));
    let nproc = folder.command("nproc", &[]).env("OMP_NUM_THREADS", "").run().ok().stdout;
    assert_eq!(log.contains("--bind-to none"), nproc.trim() != "1", "{log}");
}

#[test]
fn the_mpirun_script_sets_caps_and_returns_the_status() {
    let folder = Folder::new();
    folder.write_case(&tiny());
    let submit = |setting| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/jobscripts/mpirun.sh");
        let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
        let launch = folder.command(script, &["2", "case.toml", "--set", setting]);
        launch.env("VOLX", VOLX).env("VOLX_NODE_CACHE", cache).run()
    };
    submit("solver.tolerance=1e-3").ok();
    let cap = column(&folder, "/thread-caps/OMP_NUM_THREADS");
    assert_eq!(cap[1], column(&folder, "/threads")[1].to_string());
    submit("solver.tolerence=1e-3").fails(2, &["tolerence"]);
}
