//! Variable media, against fields that are chosen first, and against closed forms.

use crate::common::{Case, Folder, Stored, assert_within};
use crate::exact::Formula;
use std::f64::consts::{PI, TAU};

/// A field u in the medium ε = `base` + `bump`.
struct Chosen {
    dim: usize,
    field: Formula,
    base: f64,
    bump: Formula,
}

impl Chosen {
    /// A charge cloud beside a blob whose permittivity rises from 1 to 80.
    fn beside_a_blob(dim: usize) -> Self {
        let (field, bump) =
            (Formula::bell(&[0.07, -0.03, 0.0][..dim], 0.08), Formula::bell(&[0.0; 3][..dim], 0.08) * 79.0);
        Self { dim, field, base: 1.0, bump }
    }

    /// `ions` is the last term of the equation, in u.
    fn case(&self, tolerance: f64, ions: &str) -> Case {
        let text = |formula: &Formula| format!("({})", formula.expression(&[0.0; 3]));
        let drift = (0..self.dim)
            .map(|axis| format!(" - {}*{}", text(&self.bump.derivative(axis)), text(&self.field.derivative(axis))));
        let source = format!("{ions} - eps*{}{}", text(&self.field.laplacian()), drift.collect::<String>());
        let points = Vec::from_iter(self.points().iter().map(|point| format!("{point:?}"))).join(", ");
        if self.dim == 2 { Case::planar(&source) } else { Case::new(&source) }.with(&format!(
            "constants = {{ u = '{}', eps = '{} + {}' }}
            medium.permittivity = 'eps'
            solver.tolerance = {tolerance:e}
            targets = [{{ name = 'p', points = [{points}] }}]
            output = {{ fields = ['potential', 'gradient', 'polarization'], volume = false }}",
            text(&self.field),
            self.base,
            text(&self.bump)
        ))
    }

    fn points(&self) -> Vec<Vec<f64>> {
        let mut random = fastrand::Rng::with_seed(5);
        let point = |index: usize| {
            Vec::from_iter((0..self.dim).map(|_| (random.f64() - 0.5) * if index < 40 { 0.4 } else { 1.0 }))
        };
        (0..60).map(point).collect()
    }

    fn exact(&self, name: &str, point: &[f64]) -> Vec<f64> {
        let slopes =
            |formula: &Formula| Vec::from_iter((0..self.dim).map(|axis| formula.derivative(axis).at(point).re));
        let drift = || slopes(&self.bump).iter().zip(slopes(&self.field)).map(|(a, b)| a * b).sum::<f64>();
        match name {
            "potential" => vec![self.field.at(point).re],
            "gradient" => slopes(&self.field),
            _ => vec![(self.base + self.bump.at(point).re - 1.0) * self.field.laplacian().at(point).re + drift()],
        }
    }

    #[track_caller]
    fn check(&self, stored: &Stored, tolerance: f64) {
        for (name, factor) in [("potential", 10.0), ("gradient", 10.0), ("polarization", 100.0)] {
            let exact = Vec::from_iter(self.points().iter().flat_map(|point| self.exact(name, point)));
            assert_within(&stored.values(&format!("targets/p/{name}")), &exact, factor * tolerance);
        }
    }
}

fn iterations(stored: &Stored) -> Vec<u64> {
    stored.provenance()["medium"]["iterations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|count| count.as_u64().unwrap())
        .collect()
}

#[test]
fn the_promise_holds_at_targets_and_at_nodes_in_few_iterations() {
    let (folder, chosen) = (Folder::new(), Chosen::beside_a_blob(2));
    let stored = folder.solve(&chosen.case(1e-8, "0").with("output.volume = true"), 3);
    chosen.check(&stored, 1e-8);
    assert!(iterations(&stored).into_iter().all(|count| count <= 25), "{:?}", iterations(&stored));
    let nodes = stored.nodes();
    for (name, allowed) in [("potential", 1e-7), ("gradient", 1e-7), ("polarization", 1e-6)] {
        let (found, mut sums) = (stored.values(&format!("fields/{name}")), [0.0; 2]);
        for ((point, weight), found) in nodes.iter().zip(found.chunks(found.len() / nodes.len())) {
            for (found, exact) in found.iter().zip(chosen.exact(name, point)) {
                sums = [sums[0] + weight * (found - exact).powi(2), sums[1] + weight * exact * exact];
            }
        }
        assert!((sums[0] / sums[1]).sqrt() < allowed, "{name}: {sums:?}");
    }
    // By parts, ½∫f·u = ½∫ε|∇u|².
    let density = |(point, weight): &(Vec<f64>, f64)| {
        weight
            * (1.0 + chosen.bump.at(point).re)
            * chosen.exact("gradient", point).iter().map(|slope| slope * slope).sum::<f64>()
    };
    let energy = stored.provenance()["integrals"]["energy"].as_f64().unwrap();
    assert_within(&[energy], &[nodes.iter().map(density).sum::<f64>() / 2.0], 1e-7);
}

#[test]
fn screening_may_vary_jump_or_be_nonlinear() {
    let (folder, chosen) = (Folder::new(), Chosen::beside_a_blob(2));
    for (tolerance, ions, keys) in [
        (1e-7, "(200 - eps)*u", "screening = '200 - eps'"),
        (1e-4, "(50 + 90*(hypot(x, y) < 0.1))*u", "screening = '50 + 90*(hypot(x, y) < 0.1)'"),
        (1e-7, "100*sinh(12*u)/12", "screening = 100, thermal-voltage = '1/12'"),
    ] {
        chosen
            .check(&folder.solve(&chosen.case(tolerance, ions).with(&format!("medium = {{ {keys} }}")), 2), tolerance);
    }
}

#[test]
fn walls_and_periods_take_a_medium_that_varies_at_the_faces() {
    let (folder, half) = (Folder::new(), PI / 2.0);
    for (frequencies, phase, boundary, screening) in [
        ([TAU, 2.0 * TAU], 0.4, "'periodic'", 0),
        ([TAU, 2.0 * TAU], 0.4, "'periodic'", 30),
        ([PI, 3.0 * PI], 0.0, "'dirichlet'", 0),
        ([PI, TAU], half, "['neumann', 'dirichlet']", 0),
    ] {
        let chosen = Chosen {
            dim: 2,
            field: Formula::wave(&frequencies, phase),
            base: 3.0,
            bump: Formula::wave(&[TAU; 2], 1.0) * 2.0,
        };
        let keys = format!("domain.boundary = {boundary}\nmedium.screening = {screening}");
        chosen.check(&folder.solve(&chosen.case(1e-7, &format!("{screening}*u")).with(&keys), 2), 1e-7);
    }
    let charged = Case::planar("1 + sin(2*pi*x)")
        .with("medium.permittivity = 4\ndomain.boundary = 'periodic'")
        .points(&[[0.25, 0.0]]);
    folder.job(&charged, 1).run().fails(2, &["background"]);
    let stored = folder.solve(&charged.with("domain.background = 'neutralize'"), 1);
    assert_within(&stored.values("targets/p/potential"), &[0.25 / TAU.powi(2)], 1e-2);
}

#[test]
fn walls_may_have_values_in_3d() {
    let chosen = Chosen {
        dim: 3,
        field: Formula::wave(&[1.0, TAU, 2.0], 0.3),
        base: 3.0,
        bump: Formula::wave(&[1.5, 0.0, 1.0], 0.2),
    };
    let keys = "[domain]\nboundary = ['dirichlet', 'periodic', 'dirichlet']\nwalls = { x-lower = 'u', x-upper = 'u', z-lower = 'u', z-upper = 'u' }";
    let case = chosen.case(1e-3, "0").with(keys).with("output.fields = ['potential']");
    let exact = Vec::from_iter(chosen.points().iter().flat_map(|point| chosen.exact("potential", point)));
    assert_within(&Folder::new().solve(&case, 2).values("targets/p/potential"), &exact, 1e-2);
}

#[test]
fn a_charged_wall_in_salt_has_gouy_and_chapmans_potential() {
    let (folder, heights) = (Folder::new(), [0.0, 0.001, 0.01, 0.05, 0.2]);
    let case = Case::planar("").without("source").points(&heights.map(|y| [0.1, y])).with(
        "domain = { lower = [0, 0], upper = [0.5, 0.5], boundary = ['periodic', ['dirichlet', 'free']], walls = { y-lower = 0.15 } }
        medium = { permittivity = 78, screening = '78*20^2', thermal-voltage = 0.025 }
        solver.tolerance = 1e-7",
    );
    let exact = heights.map(|y| 0.025 * 4.0 * (1.5f64.tanh() * (-20.0 * y).exp()).atanh());
    assert_within(&folder.solve(&case, 2).values("targets/p/potential"), &exact, 1e-6);
    folder.job(&case.with("domain.upper = [0.1, 0.1]"), 1).run().fails(3, &["thermal-voltage", "enlarge the box"]);
}

/// With 1/ε = 1/80 + (79/80)·exp(−(r/a)⁴), a charge at the centre has u = ∫ dr/(4πεr²).
#[test]
fn a_point_charge_in_a_cavity_has_its_reaction_field() {
    let (radius, distances): (f64, [f64; 4]) = (0.2, [0.05, 0.15, 0.3, 2.0]);
    let case = Case::new("").without("source").points(&distances.map(|r| [0.6 * r, 0.0, 0.8 * r])).with(
        "source.points = [[0, 0, 0, 2]]
        medium.permittivity = '80/(1 + 79*exp(-((x^2 + y^2 + z^2)/0.04)^2))'
        solver.tolerance = 1e-4
        kernel.scale = '4*pi'",
    );
    let inside = |r: f64| {
        (0..20_000)
            .map(|step| r + (f64::from(step) + 0.5) * 3e-5)
            .map(|s| 3e-5 * (-(s / radius).powi(4)).exp() / (s * s))
            .sum::<f64>()
    };
    let folder = Folder::new();
    let stored = folder.solve(&case, 2);
    assert_within(
        &stored.values("targets/p/potential"),
        &distances.map(|r| 2.0 * (1.0 / r + 79.0 * inside(r)) / 80.0),
        1e-3,
    );
    let energy = stored.provenance()["medium"]["reaction-field-energy"].as_f64().unwrap();
    assert_within(&[energy], &[-2.0 * 79.0 / 80.0 * libm::tgamma(0.75) / radius], 1e-3);
}

#[test]
fn a_solve_goes_on_from_its_checkpoint_and_can_be_run_again() {
    let (folder, chosen) = (Folder::new(), Chosen::beside_a_blob(2));
    let case = chosen.case(1e-6, "0").with("medium.restart = 12\noutput.volume = true");
    let (expected, history) = (
        folder.solve(&case, 1).values("targets/p/potential"),
        folder.open("result.h5").provenance()["medium"]["history"].clone(),
    );
    folder
        .job(&case.clone().with("medium.max-iterations = 15"), 2)
        .run()
        .fails(3, &["medium.max-iterations", "--resume"]);
    folder.write_case(&case);
    assert!(folder.mpirun(3, &["run", "case.toml", "--resume"]).run().ok().stderr.contains("resuming at iteration 15"));
    let resumed = folder.open("result.h5");
    assert_within(&resumed.values("targets/p/potential"), &expected, 1e-10);
    assert_eq!(resumed.provenance()["medium"]["history"].as_array().unwrap().len(), history.as_array().unwrap().len());
    folder.volx(&["rerun", "result.h5", "--output", "again.h5"]).run().ok();
    assert_within(&folder.open("again.h5").values("targets/p/potential"), &expected, 1e-10);
    folder.write("points.csv", "0.07,-0.03\n");
    folder.volx(&["evaluate", "result.h5", "points.csv", "--output", "new.h5"]).run().ok();
    assert_within(&folder.open("new.h5").values("targets/points/potential"), &[1.0], 1e-5);
    assert!(folder.volx(&["check", "case.toml"]).run().ok().stdout.contains("restarted every 12"));
}

#[test]
fn a_medium_from_a_file_is_an_input_like_any_other() {
    let (folder, chosen) = (Folder::new(), Chosen::beside_a_blob(2));
    folder.write("blob.csv", format!("x,y,amplitude,sigma\n0,0,79,{}\n", 0.08 / 2f64.sqrt()));
    let case = chosen.case(1e-5, "0").with("medium.permittivity = [{ expression = 1 }, { gaussians = 'blob.csv' }]");
    chosen.check(&folder.solve(&case, 1), 1e-5);
    folder.volx(&["rerun", "result.h5", "--output", "again.h5"]).run().ok();
    folder.write("blob.csv", "x,y,amplitude,sigma\n0,0,1,0.05\n");
    folder.volx(&["rerun", "result.h5", "--output", "again.h5"]).run().fails(2, &["blob.csv", "checksum"]);
}

#[test]
fn what_a_medium_cannot_be_is_refused_by_name() {
    let folder = Folder::new();
    for (keys, words) in [
        ("medium.permittivity = 'x'", ["medium.permittivity", "positive"]),
        ("medium.permittivity = '2 + x'", ["medium.permittivity", "one constant"]),
        ("medium.permittivity = '1 + (hypot(x, y) < 0.2)*exp(x)'", ["medium.permittivity", "sharp"]),
        (
            "medium.permittivity = '2 + x'\ndomain.boundary = ['periodic', 'dirichlet']",
            ["medium.permittivity", "jumps"],
        ),
        ("medium.permittivity = '1 + i'", ["medium.permittivity", "real"]),
        ("medium.screening = '1 - 2*exp(-300*(x^2 + y^2))'", ["medium.screening", "negative"]),
        ("medium.screening = '2 + x'", ["medium.screening", "one constant"]),
        ("medium.screening = 'exp(-300*(x^2 + y^2))'", ["medium.screening", "does not decay"]),
        ("medium.thermal-voltage = 0", ["medium.thermal-voltage", "positive"]),
        ("medium.permittivity = 2\nkernel = { name = 'yukawa', lambda = 1 }", ["kernel.name", "screening"]),
        ("medium.permittivity = 2\noutput.fields = ['hessian']", ["hessian", "[medium]"]),
        ("output.fields = ['polarization']", ["polarization", "[medium]"]),
    ] {
        folder.write_case(&Case::planar("exp(-200*(x^2 + y^2))").with(keys));
        folder.volx(&["run", "case.toml", "--device", "host"]).run().fails(2, &words);
    }
}
