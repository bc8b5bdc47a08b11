//! The commands round a run: check, bench, nodes, cache and init.

use crate::common::{Case, Folder, assert_within};

const BLOB: &str = "exp(-160*(x^2 + y^2))";

#[test]
fn check_counts_each_ranks_leaves_and_writes_nothing() {
    let folder = Folder::new();
    folder.write_case(&Case::planar(BLOB).with("solver = { order = 6, min-level = 3, max-level = 3 }"));
    let plan = folder.mpirun(2, &["check", "case.toml"]).run().ok().stdout;
    assert!(plan.contains("64 leaves of order 6 on levels 3 to 3, 2304 nodes"), "{plan}");
    assert_eq!(plan.matches("on the device").count(), 2, "{plan}");
    assert_eq!(folder.list(), ["case.toml"]);
}

#[test]
fn bench_prints_its_series_alone_and_needs_a_named_device() {
    let folder = Folder::new();
    folder.write_case(&Case::planar(BLOB).without("backend-opencl"));
    folder.volx(&["bench", "case.toml"]).run().fails(2, &["auto", "--device"]);
    let arguments = ["bench", "case.toml", "--device=portable", "--repeats=4", "--profile", "--json"];
    let record = folder.mpirun(2, &arguments).run().json();
    let mut series: Vec<f64> = serde_json::from_value(record["seconds"]["warm-series"].clone()).unwrap();
    series.sort_by(f64::total_cmp);
    assert!(series.len() == 4 && series[0] > 0.0);
    assert_eq!(record["seconds"]["warm-median"], (series[1] + series[2]) / 2.0);
    assert!(record["profile"].as_array().unwrap().iter().any(|phase| phase["rank"] == 1));
    assert_eq!(folder.list(), ["case.toml"]);
}

#[test]
fn another_program_can_fill_the_tree_of_a_case_without_a_source() {
    let folder = Folder::new();
    let case = Case::planar("").without("source").with("solver = { order = 10, min-level = 3 }");
    folder.write_case(&case);
    folder.mpirun(2, &["nodes", "case.toml"]).run().ok();
    let tree = folder.open("result.nodes.h5");
    assert_eq!(tree.shape("tree/points"), [64, 10, 10, 2]);
    let points = tree.values("tree/points");
    assert_within(&points, &tree.nodes().into_iter().flat_map(|node| node.0).collect::<Vec<_>>(), 1e-15);

    // The Laplacian of exp(−60 r²), negated.
    let squares = points.chunks(2).map(|at| at[0] * at[0] + at[1] * at[1]);
    let density = squares.map(|square| (240.0 - 14400.0 * square) * (-60.0 * square).exp());
    let density = ndarray::Array::from_shape_vec((64, 10, 10), density.collect()).unwrap();
    let file = hdf5::File::open_rw(folder.path("result.nodes.h5")).unwrap();
    file.new_dataset_builder().with_data(&density).create("rho").unwrap();
    file.close().unwrap();
    // A copy, since another test's child may have inherited the lock on the original.
    folder.write("filled.h5", folder.read("result.nodes.h5"));
    let filled = case.with("source = { file = 'filled.h5', dataset = '/rho' }");
    let result = folder.solve(&filled.points(&[[0.0, 0.0], [0.1, 0.0]]), 2);
    assert_within(&result.values("targets/p/potential"), &[1.0, (-0.6_f64).exp()], 1e-3);
}

#[test]
fn the_cache_is_listed_and_cleared() {
    let folder = Folder::new();
    let volx = |arguments| folder.volx(arguments).env("XDG_CACHE_HOME", folder.path("cache")).run();
    folder.write("cache/volx/tables/abc", [0; 1500]);
    folder.write("cache/other/file", "another program's");
    assert!(volx(&["cache"]).ok().stdout.contains("1.50 kB  tables/abc"));
    assert!(volx(&["cache", "clear"]).ok().stdout.starts_with("removed 1 "));
    assert!(volx(&["cache", "list"]).ok().stdout.starts_with("0 entries"));
    assert_eq!(folder.read("cache/other/file"), b"another program's");
}

#[test]
fn init_never_overwrites() {
    let folder = Folder::new();
    folder.write("case.toml", "mine");
    folder.volx(&["init"]).run().fails(2, &["case.toml exists"]);
    assert_eq!(folder.read("case.toml"), b"mine");
}
