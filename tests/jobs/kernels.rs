//! Every OpenCL kernel under Oclgrind, which reports data races and accesses out of bounds.

use crate::common::{Case, Folder, assert_within};
use crate::devices::two_platforms;
use std::collections::BTreeSet;
use std::fs;

/// The values of `VOLX_MATRIX_KERNEL` that a simulator can run.
const CLASSES: [&str; 2] = ["vector", "tiled"];

/// Leaves on three levels, so that every kind of interaction occurs.
fn adaptive() -> Case {
    Case::planar("exp(-60*((x + 0.5)^2 + (y + 0.5)^2))").with("solver = { tolerance = 1e-2, order = 5 }")
}

/// Runs `volx` on the simulator, which must report nothing, and names the kernels that had work.
/// The simulator's own count of instructions would name them too, but it writes past its arrays.
#[track_caller]
fn simulate(folder: &Folder, class: &str, command: &[&str]) -> BTreeSet<String> {
    let options = ["case.toml", "--device", "oclgrind", "--set", "solver.far-field=device"];
    let mut job = two_platforms(folder, folder.volx(&[command, &options].concat()));
    for check in ["DATA_RACES", "UNIFORM_WRITES", "CHECK_API"] {
        job = job.env(&format!("OCLGRIND_{check}"), "1");
    }
    let job = job.env("VOLX_MATRIX_KERNEL", class).env("RUST_LOG", "volx=trace");
    let log = job.env("OCLGRIND_LOG", folder.path("reports")).run().ok().stderr;
    assert_eq!(String::from_utf8_lossy(&folder.read("reports")), "", "the {class} kernels");
    let launches = log.lines().filter_map(|line| line.strip_prefix("trace: kernel ")?.split_once(" starts on "));
    launches.filter(|(_, work)| *work != "0 items").map(|(kernel, _)| kernel.to_owned()).collect()
}

/// Each kernel with its file's name, but for those in NVIDIA's assembly language.
fn portable_kernels() -> Vec<(String, String)> {
    let mut kernels = Vec::new();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/opencl/kernels")).unwrap().flatten() {
        let (name, source) = (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap());
        let declarations = source.split("kernel void ").skip(1).filter(|_| !name.contains("tensor"));
        kernels.extend(declarations.map(|text| (name.clone(), text.split('(').next().unwrap().to_owned())));
    }
    kernels
}

/// GMRES takes the same steps in a device's memory as in the host's. Names the kernels that ran.
fn iterations_on_the_device() -> BTreeSet<String> {
    let (folder, bump) = (Folder::new(), "exp(-90*(x^2 + (y - 0.05)^2))");
    let small = adaptive().with("solver = { order = 3, min-level = 1, max-level = 1, tolerance = 1e-3 }");
    let medium = small
        .clone()
        .with(&format!("medium = {{ permittivity = '1 + 9*{bump}', screening = 3 }}\ndomain.boundary = 'neumann'"));
    let waves = format!(
        "kernel = {{ name = 'helmholtz', wavenumber = 1 }}\nscattering = {{ contrast.expression = '(90 + 9*i)*{bump}', incident = 'exp(i*x)' }}"
    );
    let mut launched = BTreeSet::new();
    for (case, table, history) in [
        (medium, "medium", "/medium/history"),
        (small.without("source").with(&waves), "scattering", "/scattering/incident-fields/0/history"),
    ] {
        let residuals = || -> Vec<f64> {
            serde_json::from_value(folder.open("result.h5").provenance().pointer(history).unwrap().clone()).unwrap()
        };
        folder.solve(&case, 1);
        let expected = residuals();
        launched.extend(simulate(&folder, CLASSES[0], &["run"]));
        assert_within(&residuals(), &expected, 1e-9);
        assert!(expected.len() > 1 && folder.open("result.h5").provenance()[table]["on-device"] == true);
    }
    launched
}

#[test]
fn every_kernel_is_free_of_races_and_stays_in_bounds() {
    let folder = Folder::new();
    let stored = folder.solve(&adaptive().points(&[[0.3, 0.2], [-0.2, 0.1]]), 1);
    let fields = || ["fields/potential", "targets/p/potential"].map(|path| stored.values(path)).concat();
    let expected = fields();
    let levels: BTreeSet<u32> = stored.values("tree/level").iter().map(|&level| level as u32).collect();
    assert!(levels.len() >= 3, "{levels:?}");
    let mut launched = CLASSES.map(|class| {
        let launched = simulate(&folder, class, &["run"]);
        assert_within(&fields(), &expected, 1e-12);
        launched
    });
    folder.write_case(&adaptive().with("solver = { min-level = 0, max-level = 0 }"));
    launched[0].extend(simulate(&folder, CLASSES[0], &["bench", "--repeats", "0", "--profile"]));
    let dipoles =
        "kernel.dipole = true\nsource.expression = ['x', 'exp(y)']\nsolver = { min-level = 2, max-level = 2 }";
    let walled = adaptive()
        .with(dipoles)
        .with("domain.boundary = ['dirichlet', ['neumann', 'free']]")
        .points(&[[-0.4, -0.4], [0.0, 0.7]]);
    let expected = folder.solve(&walled, 1).values("targets/p/potential");
    launched[0].extend(simulate(&folder, CLASSES[0], &["run"]));
    assert_within(&stored.values("targets/p/potential"), &expected, 1e-12);
    let charges = "[source]\npoints = [[0.1, 0.2, 1], [-0.3, 0.1, -2]]";
    folder.write_case(&Case::planar("").without("source").with(charges).points(&[[0.0, 0.0], [0.2, 0.4]]));
    launched[0].extend(simulate(&folder, CLASSES[0], &["run"]));
    launched[0].extend(iterations_on_the_device());
    let kernels = portable_kernels();
    assert!(!kernels.is_empty());
    for (file, kernel) in kernels {
        let own = CLASSES.iter().position(|class| file.ends_with(&format!("_{class}.cl")));
        let runs = own.map_or(&launched[..], |own| &launched[own..=own]);
        assert!(runs.iter().any(|run| run.contains(&kernel)), "{kernel} of {file} never ran: {launched:?}");
    }
}

#[test]
fn the_kernels_are_as_clean_in_3d() {
    let folder = Folder::new();
    let case =
        Case::new("exp(x + 2*y - z)").with("solver = { tolerance = 1e-2, order = 4, min-level = 1, max-level = 1 }");
    let stored = folder.solve(&case, 1);
    let expected = stored.values("fields/potential");
    for class in CLASSES {
        assert!(simulate(&folder, class, &["run"]).contains("product"));
        assert_within(&stored.values("fields/potential"), &expected, 1e-12);
    }
}
