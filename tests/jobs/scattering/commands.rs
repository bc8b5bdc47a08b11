//! Bad input, warnings, and the other commands on a scattering case.

use super::{history, lopsided, planar};
use crate::common::{Case, Folder};

#[test]
fn bad_input_names_its_key() {
    let folder = Folder::new();
    for (change, words) in [
        ("source.expression = '1'", &["takes the place of [source]"][..]),
        ("kernel.scale = 2", &["kernel.scale"]),
        ("domain.boundary = 'periodic'", &["domain.boundary"]),
        ("output.fields = ['potential']", &["output.fields", "`total`"]),
        ("scattering.refractivity.expression = '1'", &["exactly one"]),
        ("scattering.contrast = { expression = ['x', 'y'] }", &["scattering.contrast", "scalar"]),
        ("scattering.taper = 'i'", &["scattering.taper", "real"]),
        ("scattering.incident = []", &["scattering.incident"]),
        ("scattering.incident = ['1', 'exp(i*z)']", &["scattering.incident[1]"]),
        ("scattering.incident = '1/(x - 2)'", &["not finite at [2.0, -1.0]"]),
        ("scattering.directions = [[0, 0]]", &["scattering.directions", "zero"]),
        ("scattering.directions = 1e9", &["scattering.directions", "100000"]),
        ("scattering.directions = 4\nkernel.wavenumber = [9, 1]", &["real kernel.wavenumber"]),
        ("scattering.memory = 8", &["scattering.memory", "bytes"]),
        ("scattering.restart = 0", &["scattering.restart"]),
    ] {
        folder.write_case(&lopsided().with(change));
        folder.volx(&["run", "case.toml"]).run().fails(2, words);
    }
    folder.job(&lopsided().without("kernel").with("kernel.name = 'laplace'"), 2).run().fails(2, &["helmholtz"]);
    folder.job(&Case::planar("1").with("output.fields = ['total']"), 1).run().fails(2, &["needs [scattering]"]);
    folder.write_case(&Case::planar("1"));
    folder.volx(&["run", "case.toml", "--resume"]).run().fails(2, &["--resume"]);
    assert_eq!(folder.list(), ["case.toml"]);
}

#[test]
fn what_cannot_be_met_is_refused() {
    let folder = Folder::new();
    folder.job(&lopsided().with("scattering.memory = 1e3"), 2).run().fails(3, &["scattering.memory"]);
    // The contrast is resolved, but the incident field has a kink in it.
    let kinked = planar("1").with("scattering.incident = 'abs(x - 0.1)'\nsolver.max-level = 3\noutput.volume = false");
    folder.job(&kinked.points(&[[0.1, 0.0]]), 2).run().fails(3, &["not resolved", "solver.max-level"]);
}

#[test]
fn a_wave_of_another_wavenumber_gets_a_warning() {
    let folder = Folder::new();
    let log = folder.job(&lopsided().with("scattering.incident = ['exp(20*i*x)', 'exp(21*i*x)']"), 2).run().ok().stderr;
    assert_eq!(log.matches("does not solve the Helmholtz").count(), 1, "{log}");
    let warnings = folder.open("result.h5").provenance()["warnings"].to_string();
    assert!(warnings.contains("scattering.incident[1] does not solve"), "{warnings}");
}

#[test]
fn the_other_commands_take_a_scattering_case() {
    let folder = Folder::new();
    folder.write_case(&lopsided().with("scattering = { incident = ['exp(20*i*x)', 'sin(20*y)'], directions = 4 }"));
    let plan = folder.mpirun(2, &["check", "case.toml"]).run().ok().stdout;
    assert!(plan.contains("total, scattered") && plan.contains("restarted every 200"), "{plan}");
    let bench = folder.volx(&["bench", "case.toml", "--repeats", "2", "--json"]).run().json();
    assert_eq!(bench["seconds"]["warm-series"].as_array().unwrap().len(), 2);
    assert_eq!(folder.list(), ["case.toml"]);
    folder.volx(&["nodes", "case.toml"]).run().ok();

    folder.volx(&["run", "case.toml"]).run().ok();
    let (result, seconds) = (folder.open("result.h5"), folder.open("result.h5").provenance()["seconds"].clone());
    assert_eq!(bench["scattering"], result.provenance()["scattering"]);
    assert!(history(&result, 1).len() > 5);
    assert!(["first-call", "warm-median", "gmres"].iter().all(|key| seconds[key].as_f64() > Some(0.0)), "{seconds}");
    folder.volx(&["plot", "result.h5", "--field", "total_1"]).run().ok();
    folder.volx(&["export", "result.h5", "all.vtkhdf"]).run().ok();
    for (set, header) in [("p", "x,y,total_0_re,total_0_im,total_1_re"), ("far-field", "x,y,pattern_0_re")] {
        folder.volx(&["export", "result.h5", "set.csv", "--targets", set]).run().ok();
        assert!(folder.read("set.csv").starts_with(header.as_bytes()), "{set}");
    }
}

#[test]
fn random_bumps_have_their_rms_and_follow_their_seed() {
    let folder = Folder::new();
    let medium = |seed: u32| {
        let keys =
            format!("count = 60, seed = {seed}, sigma = 0.1, rms = 0.05, lower = [-0.5, -0.5], upper = [0, 0.5]");
        let pinned = "solver = { order = 12, min-level = 3, max-level = 3 }";
        let result = folder
            .solve(&planar("0").with(&format!("scattering.contrast = {{ random = {{ {keys} }} }}")).with(pinned), 1);
        (result.nodes(), result.values("fields/source"))
    };
    let (nodes, values) = medium(1);
    let inside = nodes.iter().zip(&values).filter(|((point, _), _)| point[0] < 0.0);
    let rms = (inside.map(|((_, weight), value)| weight * value * value).sum::<f64>() / 0.5).sqrt();
    assert!((rms / 0.05 - 1.0).abs() < 1e-10, "{rms}");
    // A seed gives the same medium in every version.
    assert!((values[0] + 0.007_871_050_538_744).abs() < 1e-12, "{}", values[0]);
    assert!((medium(2).1[0] - values[0]).abs() > 1e-4);
}
