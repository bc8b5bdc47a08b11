//! Fields against partial waves, and against the laws of scattering.

use super::partial_waves::Ball;
use super::{WAVENUMBER, assert_close, assert_same, history, lopsided, peak, planar};
use crate::common::{Case, Folder, Stored};
use num_complex::Complex64;
use std::f64::consts::{FRAC_PI_4, PI, TAU};

const DISC: Ball = Ball { dim: 2, wavenumber: WAVENUMBER, strength: Complex64::new(1.5, 0.0), radius: 0.4, power: 8 };

fn ball_case(ball: Ball, tolerance: f64) -> Case {
    let (Ball { dim, wavenumber, .. }, mut random) = (ball, fastrand::Rng::with_seed(7));
    let mut points: Vec<Vec<f64>> = (0..60).map(|_| (0..dim).map(|_| 1.1 * (random.f64() - 0.5)).collect()).collect();
    points.extend([vec![0.0; dim], vec![0.5; dim], vec![-30.0; dim]]);
    planar(&ball.expression()).with(&format!(
        "domain = {{ lower = {:?}, upper = {:?} }}
         kernel.wavenumber = {wavenumber}
         scattering = {{ incident = 'exp({wavenumber}*i*x)', directions = 16 }}
         solver.tolerance = {tolerance:e}
         targets = [{{ name = 'p', points = {points:?} }}]",
        vec![-0.5; dim],
        vec![0.5; dim],
    ))
}

/// Holds a case's targets, its pattern and a sample of any nodes to the promise.
#[track_caller]
fn assert_exact(result: &Stored, ball: Ball, tolerance: f64) {
    let (exact, points) = (ball.solve(), result.values("targets/p/points"));
    let scattered: Vec<_> = points.chunks(ball.dim).map(|point| exact.scattered(point)).collect();
    let incident = points.chunks(ball.dim).map(|point| Complex64::cis(ball.wavenumber * point[0]));
    let total: Vec<_> = incident.zip(&scattered).map(|(incident, scattered)| incident + scattered).collect();
    let pattern: Vec<_> = result.values("far-field/directions").chunks(ball.dim).map(|at| exact.pattern(at)).collect();
    for (path, expected) in
        [("targets/p/scattered", scattered), ("targets/p/total", total), ("far-field/pattern", pattern)]
    {
        assert_close(&result.complex_values(path), &expected, 10.0 * tolerance * peak(expected.clone()));
    }
    let residual = result.provenance()["scattering"]["incident-fields"][0]["residual"].as_f64().unwrap();
    assert!(residual <= tolerance && residual > 0.0, "{residual}");
    if result.has("fields") {
        let nodes = result.nodes().into_iter().zip(result.complex_values("fields/scattered"));
        let (mut error, mut size) = (0.0, 0.0);
        for ((point, weight), value) in
            nodes.step_by(1 + result.shape("fields/scattered").iter().product::<usize>() / 300)
        {
            let expected = exact.scattered(&point);
            (error, size) = (error + weight * (value - expected).norm_sqr(), size + weight * expected.norm_sqr());
        }
        assert!((error / size).sqrt() <= 10.0 * tolerance, "L2 error {:.2e}", (error / size).sqrt());
    }
}

#[test]
fn discs_match_their_partial_waves() {
    let folder = Folder::new();
    for (re, im, tolerance) in [(1.5, 0.0, 1e-9), (-3.0, 0.0, 1e-6), (2.0, 1.0, 1e-6)] {
        let ball = Ball { strength: Complex64::new(re, im), ..DISC };
        assert_exact(&folder.solve(&ball_case(ball, tolerance), 2), ball, tolerance);
    }
}

#[test]
fn a_sphere_matches_its_partial_waves() {
    let (folder, ball) = (Folder::new(), Ball { dim: 3, wavenumber: 10.0, ..DISC });
    assert_exact(&folder.solve(&ball_case(ball, 1e-4), 2), ball, 1e-4);
}

#[test]
fn a_lens_with_a_kink_matches_its_partial_waves_at_targets_alone() {
    let (folder, ball) = (Folder::new(), Ball { power: 1, strength: 1.0.into(), ..DISC });
    assert_exact(&folder.solve(&ball_case(ball, 1e-4).with("output.volume = false"), 2), ball, 1e-4);
}

#[test]
fn short_cycles_reach_the_same_field() {
    let folder = Folder::new();
    let result = folder.solve(&ball_case(DISC, 1e-6).with("scattering.memory = 1e6"), 1);
    assert_exact(&result, DISC, 1e-6);
    let record = &result.provenance()["scattering"];
    assert!(record["krylov-bytes"].as_f64().unwrap() <= 1e6, "{record}");
    assert!(record["restart"].as_u64().unwrap() < history(&result, 0).len() as u64, "{record}");
}

#[test]
fn a_preconditioned_lens_takes_few_iterations_on_any_ranks_and_after_a_stop() {
    let (folders, ball) = ([(); 2].map(|()| Folder::new()), Ball { wavenumber: 50.0, ..DISC });
    let case = ball_case(ball, 1e-5);
    let amplification =
        |result: &Stored| result.provenance()["scattering"]["incident-fields"][0]["amplification"].as_f64();
    // Too little memory for the factors.
    let plain = folders[0].solve(&case.clone().with("scattering.memory = 6e6"), 1);
    assert!(plain.provenance()["scattering"].get("preconditioner").is_none());
    let (plain_iterations, seen) = (history(&plain, 0).len(), amplification(&plain).unwrap());
    drop(plain);

    let whole = folders[0].solve(&case, 1);
    assert_exact(&whole, ball, 1e-5);
    assert!(3 * history(&whole, 0).len() <= plain_iterations, "{:?}", history(&whole, 0));
    assert!((seen..4.0 * seen).contains(&amplification(&whole).unwrap()), "{seen} {:?}", amplification(&whole));

    folders[1].job(&case.clone().with("scattering.max-iterations = 2"), 2).run().fails(3, &["--resume"]);
    folders[1].write_case(&case);
    folders[1].mpirun(3, &["run", "case.toml", "--resume"]).run().ok();
    let resumed = folders[1].open("result.h5");
    assert_same(&resumed, &whole);
    assert_eq!(history(&resumed, 0).len(), history(&whole, 0).len());
}

/// Plane waves along these of `DIRECTIONS` even directions, each the opposite of another.
const DIRECTIONS: usize = 72;
const WAVES: [usize; 4] = [0, 36, 13, 49];

#[test]
fn patterns_obey_the_optical_theorem_and_reciprocity_on_any_ranks() {
    let wave =
        |at: usize| format!("exp({WAVENUMBER}*i*(x*cos({at}*2*pi/{DIRECTIONS}) + y*sin({at}*2*pi/{DIRECTIONS})))");
    let keys = format!("scattering = {{ incident = {:?}, directions = {DIRECTIONS} }}", WAVES.map(wave));
    let (case, folders) = (lopsided().with(&keys), [Folder::new(), Folder::new()]);
    let (alone, shared) = (folders[0].solve(&case, 1), folders[1].solve(&case, 3));
    assert_same(&shared, &alone);
    assert_eq!(shared.shape("targets/p/total"), [3, WAVES.len()]);
    let values = shared.complex_values("far-field/pattern");
    let (pattern, size) = (|at: usize, wave: usize| values[at * WAVES.len() + wave], peak(values.clone()));
    assert_close(&alone.complex_values("far-field/pattern"), &values, 1e-12 * size);
    for (wave, &forward) in WAVES.iter().enumerate() {
        let power = (0..DIRECTIONS).map(|at| pattern(at, wave).norm_sqr()).sum::<f64>() * TAU / DIRECTIONS as f64;
        let lost = -(8.0 * PI / WAVENUMBER).sqrt() * (Complex64::cis(FRAC_PI_4) * pattern(forward, wave)).re;
        assert!((power / lost - 1.0).abs() < 1e-5, "{power} is scattered, but {lost} is lost");
        // From a to b as from −b to −a.
        for (other, &along) in WAVES.iter().enumerate() {
            assert_close(&[pattern(along, wave)], &[pattern(WAVES[wave ^ 1], other ^ 1)], 1e-5 * size);
        }
    }
    // Each wave of a list has the field that it has alone.
    let single = folders[0].solve(&lopsided().with(&format!("scattering.incident = '{}'", wave(WAVES[2]))), 1);
    for path in ["targets/p/total", "targets/p/scattered"] {
        let picked: Vec<_> = shared.complex_values(path).into_iter().skip(2).step_by(WAVES.len()).collect();
        assert_close(&picked, &single.complex_values(path), 1e-5);
    }
}

#[test]
fn every_way_to_give_a_medium_gives_the_same_field() {
    let (folder, bump) = (Folder::new(), "exp(-(x^2 + y^2)/(2*0.06^2))");
    let points = [[0.0, 0.0], [0.2, -0.1], [3.0, 0.0]];
    let expected = folder.solve(&planar(&format!("(1 + 0.5*(1 - x)*{bump})^2 - 1")).points(&points), 1);
    let expected = expected.complex_values("targets/p/total");
    std::fs::rename(folder.path("result.h5"), folder.path("first.h5")).unwrap();
    for medium in [
        "refractivity.gaussians = [{ centre = [0, 0], amplitude = 0.5, sigma = 0.06 }], taper = '1 - x'",
        "contrast = { file = 'first.h5', dataset = '/fields/source' }",
    ] {
        let keys = format!("scattering = {{ incident = 'exp({WAVENUMBER}*i*x)', {medium} }}");
        let result = folder.solve(&planar("0").without("scattering").with(&keys).points(&points), 1);
        assert_close(&result.complex_values("targets/p/total"), &expected, 1e-5);
    }
}

#[test]
fn a_weak_medium_scatters_its_born_field_and_none_scatters_nothing() {
    let (folder, points) = (Folder::new(), [[0.0, 0.1], [0.7, 0.0]]);
    let (bump, damped) = ("exp(-160*(x^2 + y^2))", "kernel.wavenumber = [20, 3]\nsolver.tolerance = 1e-6");
    let incident = "exp(i*(20 + 3*i)*x)";
    let born = Case::planar(&format!("(20 + 3*i)^2*1e-200*{bump}*{incident}")).with("kernel.name = 'helmholtz'");
    let born = folder.solve(&born.with(damped).points(&points), 1).complex_values("targets/p/potential");
    let case = |contrast: &str| {
        planar(contrast).with(damped).with(&format!("scattering.incident = '{incident}'")).points(&points)
    };
    let weak = folder.solve(&case(&format!("1e-200*{bump}")), 1).complex_values("targets/p/scattered");
    assert_close(&weak, &born, 1e-5 * peak(born.clone()));
    let empty = folder.solve(&case("0"), 2);
    assert_eq!(peak(empty.complex_values("fields/scattered")), 0.0);
    assert_close(&empty.complex_values("targets/p/total")[..1], &[Complex64::ONE], 0.0);
}
