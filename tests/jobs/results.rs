//! What `volx run` writes, and what it leaves alone when it fails.

use crate::common::{Case, Folder, VOLX, assert_within};
use serde_json::json;
use sha2::{Digest, Sha256};

const BLOB: &str = "exp(-160*(x^2 + y^2))";

/// u = exp(−160 r²) solves −Δu = f for this f, and is 4e-18 on the square's edges.
const LAPLACIAN: &str = "(640 - 102400*(x^2 + y^2))*exp(-160*(x^2 + y^2))";

fn blob(point: &[f64]) -> f64 {
    (-160.0 * (point[0] * point[0] + point[1] * point[1])).exp()
}

#[test]
fn fields_larger_than_a_piece_arrive_in_order_from_every_rank() {
    // Each rank's share of the complex gradient takes three pieces.
    let case = Case::planar(&format!("(1 + 2*i)*{LAPLACIAN}"))
        .with("solver = { order = 8, min-level = 7, max-level = 7 }")
        .with("output.fields = ['gradient', 'potential']")
        .with("targets = [{ name = 'g', grid = { lower = [-0.2, 0], upper = [0.1, 0.1], shape = [4, 3] } }]");
    let folder = Folder::new();
    let result = folder.solve(&case, 3);
    assert_eq!(result.shape("fields/gradient"), [1 << 14, 8, 8, 2]);
    let ranks = result.values("tree/rank");
    assert!(ranks.is_sorted() && ranks.last() == Some(&2.0));
    let parts = |path| -> Vec<f64> { result.complex_values(path).iter().flat_map(|z| [z.re, z.im / 2.0]).collect() };
    let nodes = result.nodes();
    let potential: Vec<f64> = nodes.iter().flat_map(|(at, _)| [blob(at); 2]).collect();
    assert_within(&parts("fields/potential"), &potential, 1e-3);
    let slopes = nodes.iter().flat_map(|(at, _)| [0, 0, 1, 1].map(|a| -320.0 * at[a] * blob(at)));
    assert_within(&parts("fields/gradient"), &slopes.collect::<Vec<_>>(), 1e-2);

    assert_eq!(result.shape("targets/g/gradient"), [4, 3, 2]);
    let points = result.values("targets/g/points");
    assert_within(&points[..8], &[-0.2, 0.0, -0.2, 0.05, -0.2, 0.1, -0.1, 0.0], 1e-15);
    let potential: Vec<f64> = points.chunks(2).flat_map(|at| [blob(at); 2]).collect();
    assert_within(&parts("targets/g/potential"), &potential, 1e-3);
}

#[test]
fn the_record_names_the_inputs_and_the_code_but_no_folder_or_host() {
    let folder = Folder::new();
    folder.write("private data/p.csv", "x,y\n0,0\n");
    let points = folder.path("private data/p.csv");
    let case = Case::planar(BLOB).with(&format!("targets = [{{ name = 'p', file = {points:?} }}]"));
    folder.write_case(&case.with("kernel.scale = '2*${FACTOR}'"));
    let case = folder.path("case.toml");
    let launch = folder.mpirun(2, &["run", case.to_str().unwrap(), "--set", "solver.min-level=1"]);
    let log = launch.env("FACTOR", "3").env("OMP_NUM_THREADS", "1").run().ok().stderr;
    assert!(log.lines().next().unwrap().contains("Portable Computing Language"), "{log}");
    assert_eq!(log.matches("estimated error").count(), 1, "{log}");

    let record = folder.volx(&["info", "result.h5", "--json"]).run().json();
    let input = |path: &str, name| json!({ "name": name, "sha256": hex::encode(Sha256::digest(folder.read(path))) });
    assert_eq!(record["inputs"], json!([input("case.toml", "case.toml"), input("private data/p.csv", "p.csv")]));
    assert_eq!(record["parameters"]["kernel"]["scale"], 6.0);
    assert_eq!(record["parameters"]["solver"]["min-level"], 1);
    assert_eq!(record["ranks"][1]["thread-caps"]["OMP_NUM_THREADS"], "1");
    let leaves = [0, 1].map(|rank| record["ranks"][rank]["leaves"].as_u64().unwrap());
    assert_eq!(record["leaves"], leaves[0] + leaves[1]);
    assert!(record["seconds"]["warm-median"].is_null());
    assert!(record["seconds"]["write"].as_f64().unwrap() > 0.0);
    let dependencies = record["software"]["dependencies"].as_array().unwrap();
    let opencl = dependencies.iter().find(|package| package["name"] == "opencl3").unwrap();
    assert_eq!(opencl["checksum"].as_str().unwrap().len(), 64);

    let raw = String::from_utf8_lossy(&folder.read("result.h5")).into_owned();
    assert!(!raw.contains("private data") && !raw.contains(env!("CARGO_TARGET_TMPDIR")));
    let host = folder.command("uname", &["-n"]).run().ok().stdout;
    let text = record.to_string();
    assert!(!text.split(|c: char| !c.is_alphanumeric() && c != '-').any(|word| word == host.trim()));
}

#[test]
fn bad_input_and_refusals_keep_the_last_result() {
    let (folder, case) = (Folder::new(), Case::planar(BLOB));
    folder.write("result.h5", "the last result");
    folder.write("p.csv", "x,y\n0,0\n");
    let with_file = case.clone().with("targets = [{ name = 'p', file = 'p.csv' }]");
    for (case, words) in [
        (case.clone().with("solver.tolerence = 1e-3"), &["case.toml:", "mean `tolerance`"][..]),
        (case.clone().with("solver.tolerance = 0.5"), &["case.toml:", "tolerance"]),
        (case.clone().with("source.expression = 'sqrt(x)'"), &["case.toml:", "source.expression"]),
        (case.clone().with("output.file = 'absent/result.h5'"), &["absent", "does not exist"]),
        (case.clone().with("output.file = './case.toml'"), &["overwrite the input case.toml"]),
        (with_file.with("output.file = 'p.csv'"), &["overwrite the input p.csv"]),
    ] {
        folder.job(&case, 2).run().fails(2, words);
    }
    folder.mpirun(2, &["run", "case.toml", "--sett", "a=1"]).run().fails(2, &["--sett"]);
    let own = |tolerance| ["-np", "1", VOLX, "run", "case.toml", "--set", tolerance];
    let apart = [&own("solver.tolerance=1e-3")[..], &[":"], &own("solver.tolerance=1e-4")].concat();
    folder.command("mpirun", &apart).run().fails(2, &["ranks 0 and 1 have different cases"]);
    assert_eq!(folder.list(), ["case.toml", "p.csv", "result.h5"]);

    let shallow = case.with("solver = { tolerance = 1e-10, order = 4, max-level = 2 }");
    folder.job(&shallow, 2).run().fails(3, &["max-level", "result.refused.h5"]);
    let record = folder.volx(&["info", "result.refused.h5", "--json"]).run().json();
    assert_eq!((&record["status"], &record["tolerance"]), (&json!("refused"), &json!(1e-10)));
    assert!(record["refusal"].as_str().unwrap().contains("max-level"));
    folder.volx(&["plot", "result.refused.h5"]).run().fails(2, &["was refused"]);
    assert_eq!(folder.read("result.h5"), b"the last result");
}

#[test]
fn a_level_limit_that_slows_the_targets_is_named() {
    let points =
        Vec::from_iter((0..2000).map(|n| [0.754877666, 0.569840291].map(|step| f64::from(n) * step % 1.0 - 0.5)));
    for (max_level, is_named) in [(1, true), (30, false)] {
        let solver = format!("solver = {{ tolerance = 1e-9, order = 6, min-level = 1, max-level = {max_level} }}");
        let case = Case::planar("1").with(&solver).with("output.volume = false").points(&points);
        let warnings = Folder::new().solve(&case, 2).provenance()["warnings"].to_string();
        assert_eq!(warnings.contains("solver.max-level"), is_named, "{warnings}");
    }
}
