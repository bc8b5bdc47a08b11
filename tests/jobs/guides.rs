//! The commands in the docs, the cases in input/, and the guides' answers against exact ones.

use crate::common::{Folder, VOLX, assert_within};
use npyz::WriterBuilder;
use std::f64::consts::PI;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Runs a page's `sh` blocks in order, in a folder that has a copy of input/.
fn follow(page: &str) -> Folder {
    let text = fs::read_to_string(project(page)).unwrap();
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let script: String = blocks.collect();
    assert!(script.contains("volx run"), "{page} has no commands");
    let folder = Folder::new();
    folder.command("cp", &["-r", project("input").to_str().unwrap(), "."]).run().ok();
    let programs = Path::new(VOLX).parent().unwrap().display();
    let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
    folder.command("sh", &["-exc", &script]).env("PATH", path).run().ok();
    folder
}

/// Asserts that the page quotes each value to the digits that it shows.
fn assert_quoted(page: &str, values: &[f64], decimals: usize) {
    let text = fs::read_to_string(project(page)).unwrap().replace('−', "-");
    for value in values {
        assert!(text.contains(&format!("{value:.decimals$}")), "{page} lacks {value}");
    }
}

/// The potential, with G = 1/r, of a Gaussian exp(−a r²) that holds a unit charge.
fn gaussian_potential(a: f64, from: &[f64], to: &[f64]) -> f64 {
    let r = from.iter().zip(to).map(|(p, q)| (p - q).powi(2)).sum::<f64>().sqrt().max(1e-100);
    libm::erf(a.sqrt() * r) / r
}

const H2_EXPONENT: f64 = 0.8;

/// Two electrons in the sum of exp(−0.4 r²) about each nucleus, as three Gaussian charges.
fn h2_charges() -> [(f64, [f64; 3]); 3] {
    let overlap = (-H2_EXPONENT * 0.7 * 0.7).exp();
    [(1.0, -0.7), (2.0 * overlap, 0.0), (1.0, 0.7)].map(|(q, x)| (q / (1.0 + overlap), [x, 0.0, 0.0]))
}

fn h2_cube() -> Vec<u8> {
    let mut text = "H2, one s Gaussian on each atom
Electron density, in electrons per cubic bohr
    2   -4.350000   -3.750000   -3.750000
   30    0.300000    0.000000    0.000000
   26    0.000000    0.300000    0.000000
   26    0.000000    0.000000    0.300000
    1    1.000000   -0.700000    0.000000    0.000000
    1    1.000000    0.700000    0.000000    0.000000
"
    .to_owned();
    for index in 0..30 * 26 * 26 {
        let (i, j, k) = (index / 676, index / 26 % 26, index % 26);
        let [x, y, z] = [(i, 4.35), (j, 3.75), (k, 3.75)].map(|(n, half)| 0.3 * f64::from(n) - half);
        let term = |(charge, at): (f64, [f64; 3])| {
            let square = (x - at[0]).powi(2) + y * y + z * z;
            charge * (H2_EXPONENT / PI).powf(1.5) * (-H2_EXPONENT * square).exp()
        };
        let end = if k % 6 == 5 || k == 25 { "\n" } else { "" };
        write!(text, "{:12.5E}{end}", h2_charges().map(term).iter().sum::<f64>()).unwrap();
    }
    text.into_bytes()
}

/// Each 100 m block with its density contrast: a dense slab that dips to the east, and a light dome.
fn blocks() -> impl Iterator<Item = ([i32; 3], f64)> {
    (0..16 * 12 * 6).map(|index| {
        let [i, j, k] = [index / 72, index / 6 % 12, index % 6];
        let in_slab = (1..=4).contains(&k) && (3..9).contains(&j) && (7..9).contains(&(i + k));
        let in_dome = k < 5 && (i - 12_i32).pow(2) + (j - 5_i32).pow(2) <= 5 - k;
        (
            [i, j, k],
            if in_slab {
                800.0
            } else if in_dome {
                -400.0
            } else {
                0.0
            },
        )
    })
}

fn blocks_npy() -> Vec<u8> {
    let mut bytes = Vec::new();
    let options = npyz::WriteOptions::<f32>::new().default_dtype().shape(&[16, 12, 6]);
    let mut writer = options.writer(&mut bytes).begin_nd().unwrap();
    writer.extend(blocks().map(|block| block.1 as f32)).unwrap();
    writer.finish().unwrap();
    bytes
}

/// The downward pull of all blocks in mGal, by the closed form for a prism.
fn anomaly(station: &[f64]) -> f64 {
    let corner_term = |block: [i32; 3], corner: u32| {
        let offset = |axis: usize| f64::from(block[axis] + (corner >> axis & 1) as i32) * 100.0;
        let (x, y, z) = (offset(0) - station[0], offset(1) - station[1], offset(2) - 600.0 - station[2]);
        let r = (x * x + y * y + z * z).sqrt();
        let sign = if corner.count_ones() % 2 == 1 { 1.0 } else { -1.0 };
        sign * (x * (y + r).ln() + y * (x + r).ln() - z * (x * y / (z * r)).atan())
    };
    let prism = |(block, density)| density * (0..8).map(|at| corner_term(block, at)).sum::<f64>();
    6.6743e-6 * blocks().map(|block: (_, f64)| prism(block)).sum::<f64>()
}

#[test]
fn the_guides_inputs_are_what_their_formulas_give() {
    for (name, bytes) in [("hartree/h2.cube", h2_cube()), ("gravity/blocks.npy", blocks_npy())] {
        let fresh = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name.replace('/', "-"));
        fs::write(&fresh, &bytes).unwrap();
        let stored = fs::read(project("input").join(name)).unwrap_or_default();
        assert!(stored == bytes, "input/{name} differs from {}", fresh.display());
    }
}

#[test]
fn the_hartree_guide_gives_the_exact_potential_and_energy() {
    let page = "docs/guides/hartree.md";
    let folder = follow(page);
    let result = folder.open("input/hartree/result.h5");
    let potential = |a: f64, at: &[f64]| -> f64 {
        h2_charges().iter().map(|(charge, centre)| charge * gaussian_potential(a, centre, at)).sum()
    };
    let points = result.values("targets/axis/points");
    let exact: Vec<f64> = points.chunks(3).map(|at| potential(H2_EXPONENT, at)).collect();
    assert_within(&result.values("targets/axis/potential"), &exact, 1e-4);
    let halves = h2_charges().map(|(charge, at)| charge * potential(H2_EXPONENT / 2.0, &at) / 2.0);
    let (energy, integrals) = (halves.iter().sum(), &result.provenance()["integrals"]);
    let got = ["source", "energy"].map(|key| integrals[key].as_f64().unwrap());
    assert_within(&got, &[2.0, energy], 1e-4);
    assert_quoted(page, &[&exact[..], &[energy]].concat(), 5);

    let [input, output] = ["h2.cube", "out-potential.cube"]
        .map(|name| String::from_utf8(folder.read(&format!("input/hartree/{name}"))).unwrap());
    let header = |cube: &str| cube.lines().skip(2).take(6).collect::<Vec<_>>().join("\n");
    assert_eq!(header(&output), header(&input));
}

#[test]
fn the_gravity_guide_gives_the_pull_of_its_prisms() {
    let page = "docs/guides/gravity.md";
    let folder = follow(page);
    let result = folder.open("input/gravity/result.h5");
    let exact: Vec<f64> = result.values("targets/stations/points").chunks(3).map(anomaly).collect();
    let vertical: Vec<_> = result.values("targets/stations/gradient").chunks(3).map(|g| g[2]).collect();
    assert_within(&vertical, &exact, 1e-3);
    assert_quoted(page, &exact, 4);
    assert!(!result.has("fields"));

    let result = folder.open("input/magnetic/result.h5");
    let exact: Vec<f64> = result.values("targets/stations/points").chunks(3).map(total_field).collect();
    let along = |field: &[f64]| 0.5 * field[1] - 0.75f64.sqrt() * field[2];
    assert_within(&Vec::from_iter(result.values("targets/stations/gradient").chunks(3).map(along)), &exact, 1e-5);
    assert_quoted(page, &exact, 2);
}

/// The anomaly along the Earth's field in nT, from the closed form of the second derivatives of a prism's potential.
fn total_field(station: &[f64]) -> f64 {
    let text = fs::read_to_string(project("input/magnetic/hill.asc")).unwrap();
    let heights = text.split_whitespace().skip(12).map(|word| word.parse::<f64>().unwrap());
    let corner_term = |index: u32, height: f64, corner: u32| {
        let x = 50.0 * f64::from(index % 24 + (corner & 1)) - station[0];
        let y = 50.0 * f64::from(19 - index / 24 + (corner >> 1 & 1)) - station[1];
        let z = if corner < 4 { 200.0 } else { height } - station[2];
        let r = (x * x + y * y + z * z).sqrt();
        let (yy, zz, yz) = (-(x * z / (y * r)).atan(), -(x * y / (z * r)).atan(), (x + r).ln());
        (0.25 * yy + 0.75 * zz - 0.75f64.sqrt() * yz) * if corner.count_ones() % 2 == 1 { 1.0 } else { -1.0 }
    };
    let prism = |(index, height)| (0..8).map(|corner| corner_term(index, height, corner)).sum::<f64>();
    0.02 * 50000.0 / (4.0 * PI) * (0..).zip(heights).map(prism).sum::<f64>()
}

#[test]
fn the_cloud_guide_resolves_every_scale() {
    let page = "docs/guides/cloud.md";
    let folder = follow(page);
    let result = folder.open("input/cloud/result.h5");
    let record = result.provenance();
    let potential = |at: &[f64]| -> f64 {
        let term = |term: &serde_json::Value| {
            let [sigma, peak] = ["sigma", "amplitude"].map(|key| term[key].as_f64().unwrap());
            let centre: Vec<f64> = serde_json::from_value(term["centre"].clone()).unwrap();
            let mass = peak * (2.0 * PI * sigma * sigma).powf(1.5);
            -4.30092e-3 * mass * gaussian_potential(0.5 / (sigma * sigma), &centre, at)
        };
        record["parameters"]["source"]["gaussians"].as_array().unwrap().iter().map(term).sum()
    };
    let exact: Vec<f64> = result.values("targets/centres/points").chunks(3).map(potential).collect();
    assert_within(&result.values("targets/centres/potential"), &exact, 1e-4);
    assert_quoted(page, &exact, 4);
}

#[test]
fn the_readme_goes_from_nothing_to_a_picture() {
    assert_eq!(follow("README.md").list().join(" "), "case.toml input probes.csv result.h5 result.png");
}

#[test]
fn the_examples_of_every_command_work() {
    let names = follow("docs/commands.md").list();
    let expected = "case.toml fields.vtkhdf input probes.csv result.h5 result.nodes.h5 result.png \
                    slope.png";
    assert_eq!(names.join(" "), expected);
}

#[test]
fn every_example_case_is_sound() {
    let folder = Folder::new();
    let mut checked = 0;
    for entry in fs::read_dir(project("input")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|ending| ending == "toml") {
            let output = format!("output.file={}", folder.path("result.h5").display());
            let case = path.to_str().unwrap();
            folder.volx(&["check", case, "--set", "solver.tolerance=1e-2", "--set", &output]).run().ok();
            checked += 1;
        }
    }
    assert!(checked >= 8 && folder.list().is_empty());
}

#[test]
fn the_slab_guide_gives_the_step_of_its_dipole_layer() {
    let (page, half) = ("docs/guides/slab.md", 2.0 * PI * 14.399645 * 0.06 / (2.5 * 2.165064));
    let table = String::from_utf8(follow(page).read("input/slab/out-vacuum.csv")).unwrap();
    let levels = Vec::from_iter(table.lines().skip(1).map(|row| row.rsplit(',').next().unwrap().parse().unwrap()));
    assert_within(&levels, &[half, -half], 1e-5);
    assert_quoted(page, &[half, -half, -2.0 * half], 4);
}

#[test]
fn the_cable_guide_gives_the_capacitance_of_two_cylinders() {
    let (page, capacitance) = ("docs/guides/cable.md", 2.0 * PI / (11.0f64 / 7.0).acosh());
    let folder = follow(page);
    let result = folder.open("input/cable/result.h5");
    assert_within(&result.values("boundary/flux"), &[-capacitance, capacitance], 1e-9);
    // The field is that of two line charges, which are each other's images in both circles.
    let lines = [-1.0, 1.0].map(|sign| 4.5 + sign * 8f64.sqrt());
    let slopes = [2.5, 3.5].map(|x| capacitance / (2.0 * PI) * (1.0 / (x - lines[1]) - 1.0 / (x - lines[0])));
    assert_within(&result.values("targets/gap/gradient"), &[slopes[0], 0.0, slopes[1], 0.0], 1e-9);
    assert_quoted(page, &[capacitance, -slopes[0]], 8);
}
