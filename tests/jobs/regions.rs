//! Curved boundaries and sharp interfaces, against closed forms and series.

use crate::common::{Case, Folder, Stored, assert_within};
use num_complex::Complex64;
use std::f64::consts::{PI, TAU};

const FIELD: &str = "sin(9*x)*cos(7*y) + x*y";
const SLOPE: &str = "nx*(9*cos(9*x)*cos(7*y) + y) + ny*(x - 7*sin(9*x)*sin(7*y))";

/// That field and its gradient.
fn field(&[x, y]: &[f64; 2]) -> [f64; 3] {
    let ((sx, cx), (sy, cy)) = ((9.0 * x).sin_cos(), (7.0 * y).sin_cos());
    [sx * cy + x * y, 9.0 * cx * cy + y, x - 7.0 * sx * sy]
}

fn case(dim: usize, source: Option<&str>, tolerance: f64, keys: &str) -> Case {
    let case = if dim == 2 { Case::planar(source.unwrap_or("0")) } else { Case::new(source.unwrap_or("0")) };
    let case = case.with(&format!(
        "solver.tolerance = {tolerance:e}\noutput = {{ fields = ['potential', 'gradient'], volume = false }}"
    ));
    if source.is_some() { case } else { case.without("source") }.with(keys)
}

fn on_host(folder: &Folder, case: &Case) -> Stored {
    folder.write_case(case);
    folder.volx(&["run", "case.toml", "--device", "host"]).run().ok();
    folder.open("result.h5")
}

/// At these shares of a radius that depends on the angle.
fn spokes(shares: &[f64], radius: impl Fn(f64) -> f64) -> Vec<[f64; 2]> {
    let angles = (0..12).map(|step| f64::from(step) * TAU / 12.0);
    angles
        .flat_map(|angle| {
            shares
                .iter()
                .map(|share| [angle.cos(), angle.sin()].map(|own| own * share * radius(angle)))
                .collect::<Vec<_>>()
        })
        .collect()
}

/// Holds the targets to the potential and the gradient that `exact` gives. The potential may `float`.
#[track_caller]
fn check(result: &Stored, exact: impl Fn(&[f64; 2]) -> [f64; 3], allowed: f64, floats: bool) {
    let exact = Vec::from_iter(result.values("targets/p/points").as_chunks().0.iter().map(exact));
    let potential = result.values("targets/p/potential");
    let shift = if floats { potential[0] - exact[0][0] } else { 0.0 };
    assert_within(&potential, &Vec::from_iter(exact.iter().map(|own| own[0] + shift)), allowed);
    assert_within(
        &result.values("targets/p/gradient"),
        &Vec::from_iter(exact.iter().flat_map(|own| [own[1], own[2]])),
        allowed,
    );
}

#[test]
fn a_star_with_a_hole_keeps_the_promise_up_to_its_boundary() {
    let (folder, inside) = (Folder::new(), "(hypot(x, y) < 0.36 + 0.06*cos(5*atan2(y, x)))*(hypot(x, y) > 0.1)");
    let points = [
        spokes(&[0.5, 0.999, 1.0 - 1e-11, 1.0], |angle| 0.36 + 0.06 * (5.0 * angle).cos()),
        spokes(&[1.0 + 1e-8], |_| 0.1),
    ]
    .concat();
    for (key, data, lambda) in
        [("dirichlet", FIELD, 0.0), ("neumann", SLOPE, 0.0), ("dirichlet", FIELD, 4.0), ("neumann", SLOPE, 4.0)]
    {
        // The source is not a number in the hole.
        let source = format!("130*sin(9*x)*cos(7*y) + {lambda}^2*({FIELD}) + 1e-30*sqrt(x^2 + y^2 - 0.01)");
        let kernel =
            if lambda > 0.0 { format!("kernel = {{ name = 'yukawa', lambda = {lambda} }}") } else { String::new() };
        let case =
            case(2, Some(&source), 1e-9, &format!("region = {{ inside = '{inside}', {key} = '{data}' }}\n{kernel}"))
                .points(&points);
        let result = on_host(&folder, &case);
        check(&result, field, 1e-8, key == "neumann" && lambda == 0.0);
        let [nodes, normals] = ["points", "normals"].map(|name| result.values(&format!("boundary/{name}")));
        let slopes =
            nodes.as_chunks().0.iter().map(field).zip(normals.chunks(2)).map(|(own, n)| own[1] * n[0] + own[2] * n[1]);
        assert_within(&result.values("boundary/normal-derivative"), &Vec::from_iter(slopes), 1e-8);
        if key == "dirichlet" && lambda == 0.0 {
            let alone = result.values("targets/p/potential");
            assert_within(&folder.solve(&case, 3).values("targets/p/potential"), &alone, 1e-12);
        }
    }
}

#[test]
fn corners_and_jumps_in_the_data_are_resolved() {
    let folder = Folder::new();
    // r^⅔ sin ⅔θ on three quarters of a square.
    let keys = "region = { inside = '(max(abs(x), abs(y)) < 0.4)*max(x > 0, y > 0)', dirichlet = 'hypot(x, y)^(2/3)*cos(2*atan2(y - x, x + y)/3)' }";
    let points = [[0.3, -0.2], [1e-5, 1e-5], [-1e-3, 1e-12], [0.399, 0.3999], [0.4, 0.1]];
    let analytic = |value: Complex64, slope: Complex64| [value.re, slope.re, -slope.im];
    let wedge = |&[x, y]: &[f64; 2]| {
        let value = (Complex64::new(x, y) * Complex64::cis(-PI / 4.0)).powf(2.0 / 3.0);
        analytic(value, value / Complex64::new(x, y) * (2.0 / 3.0))
    };
    let result = on_host(&folder, &case(2, None, 1e-5, keys).points(&points));
    check(&result, wedge, 1e-4, false);
    assert_eq!(result.provenance()["boundary"]["corners"], 6);

    let keys = format!("region = {{ inside = '(y > -0.1)*(x < 0.4)*(y < 0.3*x)', neumann = '{SLOPE}' }}");
    let triangle =
        case(2, Some("130*sin(9*x)*cos(7*y)"), 1e-4, &keys).points(&[[0.2, 0.0], [-0.33, -0.0999], [0.4, 0.11]]);
    check(&on_host(&folder, &triangle), field, 1e-3, true);

    let half = |&[x, y]: &[f64; 2]| {
        let z = Complex64::new(x, y) / 0.3;
        analytic(
            0.5 - Complex64::I * ((1.0 + z) / (1.0 - z)).ln() / PI,
            -Complex64::I * 2.0 / (1.0 - z * z) / (0.3 * PI),
        )
    };
    let disc = case(2, None, 1e-6, "region = { inside = 'hypot(x, y) < 0.3', dirichlet = 'y > 0' }");
    check(&on_host(&folder, &disc.points(&[[0.0, 0.1], [0.299, 1e-3], [0.0, -0.3]])), half, 1e-5, false);
}

#[test]
fn values_that_hide_between_the_nodes_are_found_whatever_their_size() {
    let folder = Folder::new();
    for size in [1e-200, 1e200] {
        let keys = format!(
            "region = {{ inside = 'hypot(x, y) < 0.3', dirichlet = '{size:e}*exp(-1e10*((x - 0.18)^2 + (y - 0.24)^2))' }}"
        );
        let result =
            on_host(&folder, &case(2, None, 1e-9, &keys).with("output.fields = ['potential']").points(&[[0.0, 0.0]]));
        // The centre has the mean of the values, to within the promise for their peak.
        let error = result.values("targets/p/potential")[0] / size - (PI / 1e10).sqrt() / (0.3 * TAU);
        assert!(error.abs() < 1e-8, "{error:e}");
    }
}

#[test]
fn each_part_of_a_neumann_region_balances_and_has_no_mean() {
    let (folder, inside) = (Folder::new(), "max(hypot(x + 0.25, y) < 0.2, hypot(x - 0.25, y) < 0.1)");
    let case =
        |data: &str| case(2, Some("4"), 1e-9, &format!("region = {{ inside = '{inside}', neumann = '{data}' }}"));
    let exact = |&[x, y]: &[f64; 2]| {
        let (x, radius) = if x < 0.0 { (x + 0.25, 0.2) } else { (x - 0.25, 0.1) };
        [radius * radius / 2.0 - x * x - y * y + y, -2.0 * x, 1.0 - 2.0 * y]
    };
    let result = on_host(&folder, &case("ny - 0.2 - 0.2*(x < 0)").points(&[[-0.2, 0.1], [-0.45, 0.0], [0.3, 0.05]]));
    check(&result, exact, 1e-8, false);
    assert_within(&[result.values("boundary/flux").iter().sum()], &[-0.2 * PI], 1e-10);
    // These data balance over both discs together, but over neither alone.
    folder.write_case(&case("-1/3"));
    folder.volx(&["run", "case.toml", "--device", "host"]).run().fails(2, &["region.neumann", "integral"]);
}

#[test]
fn stored_fields_pictures_and_new_points_leave_out_what_is_outside() {
    let folder = Folder::new();
    let keys =
        "region = { inside = 'hypot(x, y) < 0.3', dirichlet = 0 }\noutput = { fields = ['potential'], volume = true }";
    let result = folder.solve(&case(2, Some("4*(hypot(x, y) < 0.3)"), 1e-7, keys), 2);
    let (potential, source) = (result.values("fields/potential"), result.values("fields/source"));
    for (((node, _), potential), source) in result.nodes().iter().zip(potential).zip(source) {
        match 0.09 - node[0] * node[0] - node[1] * node[1] {
            exact if exact > 0.0 => assert!((potential - exact).abs() < 9e-8 && source == 4.0, "{node:?}"),
            _ => assert!(potential.is_nan() && source.is_nan(), "{node:?}"),
        }
    }
    folder.volx(&["export", "result.h5", "fields.vtkhdf"]).run().ok();
    let exported = folder.open("fields.vtkhdf");
    for (point, value) in exported.values("VTKHDF/Points").chunks(3).zip(exported.values("VTKHDF/PointData/potential"))
    {
        let radius = point[0].hypot(point[1]);
        assert!(
            if value.is_nan() { radius > 0.298 } else { (value - 0.09 + radius * radius).abs() < 1e-3 },
            "{point:?}"
        );
    }
    folder.write("new.csv", "0.1,0.2\n0.4,0\n");
    folder.volx(&["evaluate", "result.h5", "new.csv", "-o", "new.h5"]).run().ok();
    let values = folder.open("new.h5").values("targets/points/potential");
    assert!((values[0] - 0.04).abs() < 9e-8 && values[1].is_nan(), "{values:?}");
}

/// The field that a circle or a sphere of radius 0.3 scatters from exp(ikx), by its series.
fn scattered(dim: usize, k: f64, is_hard: bool, point: &[f64]) -> Complex64 {
    let radius = point.iter().map(|x| x * x).sum::<f64>().sqrt();
    let hankel = |n: i32, z: f64| match dim {
        2 => Complex64::new(libm::jn(n, z), libm::yn(n, z)),
        _ => (0..n).fold([Complex64::cis(z) / z, -Complex64::I * Complex64::cis(z) / z], |[last, own], n| {
            [own, own * f64::from(2 * n + 1) / z - last]
        })[1],
    };
    let (cosine, mut legendre) = (point[0] / radius, [0.0, 1.0]);
    let term = |n: i32| {
        let (order, at) = (f64::from(n), 0.3 * k);
        let on_boundary = if is_hard { hankel(n, at) * order / at - hankel(n + 1, at) } else { hankel(n, at) };
        let angular = if dim == 2 {
            (order * cosine.acos()).cos() * if n == 0 { 1.0 } else { 2.0 }
        } else {
            (2.0 * order + 1.0) * legendre[1]
        };
        legendre = [legendre[1], ((2.0 * order + 1.0) * cosine * legendre[1] - order * legendre[0]) / (order + 1.0)];
        -Complex64::I.powi(n) * angular * on_boundary.re / on_boundary * hankel(n, k * radius)
    };
    (0..if dim == 2 { 30 } else { 13 }).map(term).sum()
}

#[test]
fn obstacles_scatter_as_their_series_say_where_their_insides_resonate() {
    let folder = Folder::new();
    // Zeros of J₁′, which are a double layer's, and of J₂ and j₀, which are a single layer's.
    for (dim, zero, is_hard, tolerance) in
        [(2, 5.331442773525033, false, 1e-8), (2, 5.135622301840683, true, 1e-8), (3, PI, true, 1e-3)]
    {
        let (k, radius) = (zero / 0.3, ["hypot(x, y)", "hypot(x, y, z)"][dim - 2]);
        let data = if is_hard {
            format!("neumann = '-i*{k}*nx*exp(i*{k}*x)'")
        } else {
            format!("dirichlet = '-exp(i*{k}*x)'")
        };
        let keys = format!(
            "region = {{ inside = '{radius} > 0.3', {data} }}\nkernel = {{ name = 'helmholtz', wavenumber = {k} }}\noutput.fields = ['potential']"
        );
        let (case, points) = (case(dim, None, tolerance, &keys), spokes(&[1.0 + 1e-9, 1.2, 9.0], |_| 0.3));
        let case = if dim == 2 {
            case.points(&points)
        } else {
            case.points(&Vec::from_iter(points.iter().map(|&[x, y]| [x, 0.6 * y, 0.8 * y])))
        };
        let result = on_host(&folder, &case);
        let exact = Vec::from_iter(
            result.values("targets/p/points").chunks(dim).map(|point| scattered(dim, k, is_hard, point)),
        );
        let parts = |values: Vec<Complex64>| Vec::from_iter(values.into_iter().flat_map(|own| [own.re, own.im]));
        assert_within(&parts(result.complex_values("targets/p/potential")), &parts(exact), 10.0 * tolerance);
        assert!(result.provenance()["boundary"]["amplification"].as_f64().unwrap() < 10.0);
    }
}

#[test]
fn a_torus_keeps_the_promise_for_the_gradient() {
    let keys = "region = { inside = '(hypot(x, y) - 0.3)^2 + z^2 < 0.0225', dirichlet = 'sin(3*x + 1)*exp(2*z)' }";
    let points = [[0.3, 0.0, 0.0], [0.0, 0.45 - 1e-9, 0.0], [-0.3, 0.0, 0.1499], [0.11, 0.11, 0.0]];
    let folder = Folder::new();
    let result = folder.solve(&case(3, Some("5*sin(3*x + 1)*exp(2*z)"), 1e-3, keys).points(&points), 2);
    let exact =
        points.map(|[x, _, z]| [(3.0 * x + 1.0).sin(), 3.0 * (3.0 * x + 1.0).cos()].map(|own| own * (2.0 * z).exp()));
    assert_within(&result.values("targets/p/potential"), &exact.map(|[value, _]| value), 1e-2);
    assert_within(
        &result.values("targets/p/gradient"),
        exact.map(|[value, slope]| [slope, 0.0, 2.0 * value]).as_flattened(),
        1e-2,
    );
}

#[test]
fn a_born_ion_has_its_energy_to_six_digits() {
    let keys = "source.points = [[0, 0, 0, 1]]\nmedium.permittivity = '1 + 77*(hypot(x, y, z) > 0.3)'\noutput.fields = ['potential']";
    let folder = Folder::new();
    let result =
        on_host(&folder, &case(3, None, 1e-6, keys).points(&[[0.1, 0.0, 0.0], [0.0, 0.3, 0.0], [0.0, 0.0, 2.0]]));
    let reaction = (1.0 / 78.0 - 1.0) / (4.0 * PI * 0.3);
    assert_within(&[result.provenance()["medium"]["reaction-field-energy"].as_f64().unwrap()], &[reaction / 2.0], 1e-6);
    let exact = [0.1, 0.3].map(|radius| reaction + 1.0 / (4.0 * PI * radius));
    assert_within(&result.values("targets/p/potential"), &[exact[0], exact[1], 1.0 / (8.0 * PI * 78.0)], 1e-6);
    assert_within(&result.values("boundary/flux"), &[-1.0], 1e-6);
}

#[test]
fn interfaces_take_screening_and_sources_that_end_on_them() {
    let (folder, points) = (Folder::new(), spokes(&[0.3, 1.0 - 1e-10, 1.0 + 1e-10, 1.2, 1.5, 4.0], |_| 0.2));
    // A charged disc, in a shell of water that keeps out the salt beyond it.
    let keys = "constants.r = 'hypot(x, y)'\nmedium = { permittivity = '2*(r < 0.2) + 80*(r >= 0.2)', screening = '80*9*(r > 0.28)' }";
    let green = |r: f64| crate::exact::screened(2, 3.0.into(), r).re;
    let slope = |r: f64| (8.0 * (green(r + 1e-3) - green(r - 1e-3)) - green(r + 2e-3) + green(r - 2e-3)) / 12e-3;
    let exact = |&[x, y]: &[f64; 2]| {
        let (r, flux) = (x.hypot(y), -0.02 / 80.0);
        let amplitude = flux / 0.28 / slope(0.28);
        let outer = amplitude * green(r.max(0.28)) + flux * (r.clamp(0.2, 0.28) / 0.28).ln();
        let rise = if r < 0.2 {
            -r / 4.0
        } else if r < 0.28 {
            flux / r
        } else {
            amplitude * slope(r)
        };
        [outer + (0.04 - r * r).max(0.0) / 8.0, rise * x / r, rise * y / r]
    };
    let result = folder.solve(&case(2, Some("(r < 0.2)"), 1e-7, keys).points(&points), 2);
    check(&result, exact, 1e-6, false);
    assert_within(&result.values("boundary/flux"), &[-0.04 * PI; 2], 1e-6);
}

#[test]
fn a_source_that_jumps_keeps_the_tolerance_at_many_targets_on_the_jump() {
    let (folder, points) = (Folder::new(), spokes(&[0.5, 1.0 - 1e-7, 1.0, 1.0 + 1e-9, 3.0], |_| 0.3));
    let result = folder.solve(&case(2, Some("(hypot(x, y) < 0.3)*(x^2 + y^2)"), 1e-9, "").points(&points), 2);
    let exact = |&[x, y]: &[f64; 2]| {
        let (r, inner) = (x.hypot(y), x.hypot(y).min(0.3).powi(4));
        [
            (0.0081 - inner) / 16.0 - 0.0081 / 4.0 * r.max(0.3).ln(),
            -inner / 4.0 * x / (r * r),
            -inner / 4.0 * y / (r * r),
        ]
    };
    check(&result, exact, 1e-9, false);
    assert!(result.provenance()["method"]["apart"][0].as_str().unwrap().contains("layers"));
}

#[test]
fn what_a_boundary_cannot_be_is_refused_by_name() {
    let (folder, disc) = (Folder::new(), "region = { inside = 'hypot(x, y) < 0.3', dirichlet = 1 }");
    let refuses = |case: Case, status, words: &[&str]| {
        folder.write_case(&case);
        folder.volx(&["run", "case.toml", "--device", "host"]).run().fails(status, words);
    };
    for (keys, words) in [
        ("region.inside = '0.3 - hypot(x, y)'", ["region.inside", "comparison"]),
        ("region.inside = 'hypot(x, y) < 0.6'", ["region.inside", "leaves the box"]),
        ("region.inside = 'hypot(x, y) < 6'", ["region.inside", "no boundary"]),
        ("region.neumann = 0", ["dirichlet", "neumann"]),
        ("region.dirichlet = 'log(x)'", ["region.dirichlet", "not finite"]),
        ("region.dirichlet = 'nz'", ["region.dirichlet", "2D"]),
        ("source.expression = 'sqrt(x)'", ["source", "finite"]),
        ("domain.boundary = 'dirichlet'", ["domain.boundary", "[region]"]),
        ("kernel = { name = 'stokes', viscosity = 1 }", ["kernel.name", "[region]"]),
        ("medium.permittivity = 2", ["medium", "[region]"]),
        ("output.fields = ['hessian']", ["hessian", "[region]"]),
    ] {
        refuses(case(2, Some("1"), 1e-6, disc).with(keys), 2, &words);
    }
    for (keys, status, words) in [
        ("medium.screening = 'exp(-x^2)'", 2, ["medium.screening", "constant"]),
        ("medium.thermal-voltage = 1", 2, ["thermal-voltage", "sharp"]),
        ("medium.permittivity = '1 - 2*(hypot(x, y) < 0.3)'", 2, ["medium.permittivity", "positive"]),
        ("medium.permittivity = '1 + (hypot(x, y) < 0.3)*(1 + (x > 0))'", 3, ["three materials", "near"]),
    ] {
        refuses(case(2, Some("1"), 1e-6, "medium.permittivity = '1 + (hypot(x, y) < 0.3)'").with(keys), status, &words);
    }
    refuses(
        case(3, None, 1e-6, disc).with("region.inside = 'max(hypot(x, y), abs(z)) < 0.25'"),
        3,
        &["edge", "2.5000e-1"],
    );
    refuses(
        case(3, None, 1e-2, "region = { inside = 'hypot(x, y, z) < 0.3', dirichlet = 'z > 0' }"),
        3,
        &["region.dirichlet", "jumps"],
    );
    let resonant = format!("kernel = {{ name = 'helmholtz', wavenumber = {} }}", 2.404825557695773 / 0.3);
    refuses(case(2, None, 1e-6, disc).with(&resonant), 3, &["resonance"]);
}
