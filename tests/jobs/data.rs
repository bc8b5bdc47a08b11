//! Users' own densities and targets, from the file to the field.

use crate::common::{Case, Folder, assert_within};
use npyz::WriterBuilder;
use std::f64::consts::PI;
use std::fmt::Write;

const POINTS: [[f64; 2]; 3] = [[0.1, -0.05], [0.0, 0.0], [-0.05, 0.1]];

/// An off-centre Gaussian, whose axes cannot be swapped unnoticed.
fn bump(x: f64, y: f64) -> f64 {
    (-160.0 * ((x - 0.1).powi(2) + (y + 0.05).powi(2))).exp()
}

/// −Δ of the bump.
fn charge(x: f64, y: f64) -> f64 {
    640.0 * (1.0 + bump(x, y).ln()) * bump(x, y)
}

fn npy(shape: [usize; 2], value: impl Fn(f64, f64) -> f64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let options = npyz::WriteOptions::<f64>::new().default_dtype().shape(&shape.map(|count| count as u64));
    let mut writer = options.writer(&mut bytes).begin_nd().unwrap();
    writer.extend(ndarray::indices(shape).into_iter().map(|(i, j)| value(i as f64, j as f64))).unwrap();
    writer.finish().unwrap();
    bytes
}

/// The potential in 3D of `[x, y, z, amplitude, sigma]` terms.
fn potential(gaussians: &[[f64; 5]], at: &[f64]) -> f64 {
    let term = |&[x, y, z, amplitude, sigma]: &[f64; 5]| {
        let r = (at[0] - x).hypot(at[1] - y).hypot(at[2] - z);
        amplitude * (2.0 * PI * sigma * sigma).powf(1.5) * libm::erf(r / sigma / 2f64.sqrt()) / (4.0 * PI * r)
    };
    gaussians.iter().map(term).sum()
}

#[test]
fn a_grid_gives_the_field_of_what_was_sampled_in_either_layout() {
    let folder = Folder::new();
    folder.write("cell.npy", npy([150, 130], |i, j| charge((i + 0.5) / 150.0 - 0.5, (j + 0.5) / 130.0 - 0.5)));
    folder.write("vertex.npy", npy([131, 151], |j, i| charge(i / 150.0 - 0.5, j / 130.0 - 0.5)));
    for source in ["file = 'cell.npy'", "file = 'vertex.npy', sampling = 'vertex', axes = 'zyx'"] {
        let case = Case::planar("").without("source").with(&format!("source = {{ {source} }}"));
        let result = folder.solve(&case.with("solver.tolerance = 1e-6").points(&POINTS), 2);
        assert_within(&result.values("targets/p/potential"), &POINTS.map(|[x, y]| bump(x, y)), 1e-6);
        assert_eq!(result.provenance()["notes"], serde_json::json!([]));
    }
}

#[test]
fn the_summary_says_when_the_data_is_the_limit() {
    let folder = Folder::new();
    folder.write("coarse.npy", npy([12, 12], |i, j| bump(i / 20.0, j / 20.0 - 0.3)));
    let case = Case::planar("").without("source").with("source.file = 'coarse.npy'");
    let log = folder.job(&case, 2).run().ok().stderr;
    for note in ["note: the data's resolution", "note: the source is cut off"] {
        assert_eq!(log.matches(note).count(), 1, "{log}");
    }
}

#[test]
fn an_earlier_field_can_be_the_source() {
    // With a = 160, the first source is Δ² exp(−a r²), and so the second potential is exp(−a r²).
    let first = "16*160^2*(2 - 4*160*(x^2 + y^2) + 160^2*(x^2 + y^2)^2)*exp(-160*(x^2 + y^2))";
    let folder = Folder::new();
    folder.job(&Case::planar(first).with("solver.tolerance = 1e-9\noutput.file = 'first.h5'"), 1).run().ok();
    let second = Case::planar("").without("source").without("domain").with("solver.tolerance = 1e-6");
    let second = second.with("source = { file = 'first.h5', dataset = '/fields/potential' }");
    let result = folder.solve(&second.points(&POINTS), 2);
    let exact = POINTS.map(|[x, y]| (-160.0 * (x * x + y * y)).exp());
    assert_within(&result.values("targets/p/potential"), &exact, 1e-6);
}

#[test]
fn a_peak_a_ten_thousandth_of_the_box_wide_is_found() {
    let case = Case::new("exp(-200*(x^2 + y^2 + z^2)) + 1e8*exp(-5e7*((x - 0.31)^2 + (y + 0.27)^2 + (z - 0.14)^2))");
    let points = [[0.01, 0.0, 0.0], [0.2, -0.2, 0.2], [1.0, 1.0, 1.0]];
    let folder = Folder::new();
    let result = folder.solve(&case.with("output.volume = false").points(&points), 2);
    let gaussians = [[0.0, 0.0, 0.0, 1.0, 0.05], [0.31, -0.27, 0.14, 1e8, 1e-4]];
    assert_within(&result.values("targets/p/potential"), &points.map(|at| potential(&gaussians, &at)), 1e-3);
}

#[test]
fn a_table_of_gaussians_is_summed_at_a_table_of_targets() {
    let mut random = fastrand::Rng::with_seed(21);
    let mut point = |width: f64| [(); 3].map(|()| width * (random.f64() - 0.5));
    let gaussians: Vec<[f64; 5]> = (0..2000)
        .map(|_| [point(0.5), point(1.0)])
        .map(|[[x, y, z], [a, s, _]]| [x, y, z, a + 0.4, 0.03 + 0.02 * s])
        .collect();
    let targets: Vec<[f64; 3]> = (0..500).map(|_| point(1.1)).collect();
    let (mut terms, mut stations) =
        ("x y z amplitude sigma\n".to_owned(), "\u{feff}Survey\r\nZ;Name;X;Y\r\n".to_owned());
    gaussians.iter().for_each(|[x, y, z, a, s]| writeln!(terms, "{x} {y} {z} {a} {s}").unwrap());
    targets.iter().for_each(|[x, y, z]| write!(stations, "{z};a b;{x};{y}\r\n").unwrap());
    let folder = Folder::new();
    folder.write("terms.txt", terms);
    folder.write("stations.csv", stations);
    let case = Case::new("").without("source").with("source.gaussians = 'terms.txt'\noutput.volume = false");
    let result = folder.solve(&case.with("targets = [{ name = 'p', file = 'stations.csv' }]"), 2);
    assert_eq!(result.values("targets/p/points"), targets.as_flattened());
    let exact: Vec<f64> = targets.iter().map(|at| potential(&gaussians, at)).collect();
    assert_within(&result.values("targets/p/potential"), &exact, 1e-3);
}
