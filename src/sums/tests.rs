//! The multipole method against the direct sums, and those against closed forms and against each other.

use super::*;
use crate::comm::Comm;
use crate::comm::tests::on_ranks;
use crate::kernel::Equation;
use crate::region::Region;
use crate::source::magnitude;
use std::f64::consts::PI;

const STOKES: Equation = Equation::Stokes { viscosity: 2.0 };

fn unit_box(dim: usize) -> Region {
    Region { dim, lower: [0.0; 3], upper: [1.0, 1.0, (dim - 2) as f64] }
}

fn problem(equation: Equation, dim: usize, field: Field) -> Problem {
    Problem { fields: vec![field], scale: -1.5, ..Problem::new(equation, unit_box(dim)) }
}

/// They crowd towards the origin, so that the tree has many levels.
fn cloud(dim: usize, count: usize, seed: u64) -> Vec<Point> {
    let mut random = fastrand::Rng::with_seed(seed);
    let point = |_| {
        let reach = random.f64().powf(0.7);
        [0, 1, 2].map(|axis| if axis < dim { reach * random.f64() } else { 0.0 })
    };
    (0..count).map(point).collect()
}

fn blocks(dim: usize, count: usize, size: f64) -> Shapes {
    let block = |(lower, sides): (Point, Point)| Region {
        dim,
        lower,
        upper: [0, 1, 2].map(|axis| lower[axis] + size * sides[axis]),
    };
    Shapes::Prisms(Arc::new(cloud(dim, count, 5).into_iter().zip(cloud(dim, count, 6)).map(block).collect()))
}

fn noise(count: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.f64() - 0.3).collect()
}

fn sums(comm: Comm, problem: &Problem, shapes: &Shapes, targets: &[Point], probes: usize, accuracy: f64) -> Sums {
    let request = Request {
        problem,
        shapes,
        voxel: None,
        targets,
        blurs: None,
        probes,
        complex: false,
        accuracy,
        leeway: 1.0,
        reused: false,
        iterated: false,
    };
    Sums::new(&Machine::for_tests(comm), &request).unwrap()
}

fn directly(problem: &Problem, shapes: &Shapes, targets: &[Point], amplitudes: &[f64]) -> Vec<f64> {
    sums(Comm::single(), problem, shapes, targets, targets.len(), 1e-10).apply(amplitudes).unwrap()
}

fn error(found: &[f64], exact: &[f64]) -> f64 {
    magnitude(&Vec::from_iter(found.iter().zip(exact).map(|(a, b)| a - b))) / magnitude(exact)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn cases(dim: usize) -> Vec<Problem> {
    vec![
        problem(Equation::Laplace, dim, Field::Potential),
        problem(Equation::Laplace, dim, Field::Hessian),
        Problem { dipole: true, ..problem(Equation::Laplace, dim, Field::Gradient) },
        problem(Equation::Yukawa { lambda: 3.0 }, dim, Field::Gradient),
        problem(Equation::CahnHilliard { b: 5.0, c: 4.0 }, dim, Field::Potential),
        problem(Equation::Helmholtz { wavenumber: [7.0, 0.0] }, dim, Field::Gradient),
        problem(STOKES, dim, Field::Velocity),
        problem(STOKES, dim, Field::Pressure),
        problem(Equation::BiotSavart, dim, Field::Velocity),
    ]
}

#[track_caller]
fn assert_tree_is_right(problem: &Problem, shapes: &Shapes, targets: &[Point], tolerance: f64) {
    let field = problem.fields[0];
    let mut tree = sums(Comm::single(), problem, shapes, targets, 0, checked::accuracy_for(field, tolerance));
    assert!(tree.leaves() > 16, "{problem:?} has {} leaves", tree.leaves());
    let [inputs, outputs] = tree.widths();
    let (amplitudes, weights) = (noise(shapes.count() * inputs, 1), noise(targets.len() * outputs, 2));
    let (found, back) = (tree.apply(&amplitudes).unwrap(), tree.apply_adjoint(&weights).unwrap());
    let scale = (dot(&found, &found) * dot(&weights, &weights)).sqrt();
    assert!((dot(&found, &weights) - dot(&back, &amplitudes)).abs() < 1e-12 * scale, "{problem:?}");
    let error = error(&found, &directly(problem, shapes, &targets[..40], &amplitudes));
    assert!(error < field.allowed_error(tolerance), "{problem:?}: {error:e}");
}

#[test]
fn the_tree_gives_the_direct_sums_of_points_for_every_kernel_in_2d() {
    let points = cloud(2, 15_000, 3);
    cases(2)
        .iter()
        .for_each(|problem| assert_tree_is_right(problem, &Shapes::Points(Arc::new(points.clone())), &points, 1e-8));
}

#[test]
fn the_tree_gives_the_direct_sums_of_prisms_in_2d() {
    for problem in cases(2).iter().filter(|problem| problem.green(problem.fields[0]).cut.is_none()) {
        assert_tree_is_right(problem, &blocks(2, 6000, 0.05), &cloud(2, 3000, 4), 1e-8);
    }
}

#[test]
fn the_tree_gives_the_direct_sums_in_3d() {
    let points = cloud(3, 40_000, 3);
    for problem in [problem(Equation::Laplace, 3, Field::Potential), problem(Equation::BiotSavart, 3, Field::Velocity)]
    {
        assert_tree_is_right(&problem, &Shapes::Points(Arc::new(points.clone())), &points, 1e-4);
    }
    assert_tree_is_right(&problem(Equation::Laplace, 3, Field::Hessian), &blocks(3, 8000, 0.05), &points[..2000], 1e-5);
}

/// The hardest case: one charge on a corner of the leaves, seen on corners, with no near target to dwarf the error.
#[test]
fn one_point_on_a_corner_keeps_the_accuracy() {
    for (dim, side) in [(2, 256), (3, 32)] {
        let along = |index: usize, axis: usize| {
            if axis < dim {
                (index / (side as usize).pow(axis as u32) % side as usize) as f64 / f64::from(side)
            } else {
                0.0
            }
        };
        let lattice =
            Vec::from_iter((0..(side as usize).pow(dim as u32)).map(|index| [0, 1, 2].map(|axis| along(index, axis))));
        let source = [0, 1, 2].map(|axis| if axis < dim { 0.5 } else { 0.0 });
        let targets = Vec::from_iter(
            lattice.iter().copied().filter(|point| point.iter().zip(source).any(|(x, y)| (x - y).abs() > 0.24)),
        );
        let shapes = Shapes::Points(Arc::new([vec![source], lattice.repeat(2)].concat()));
        let amplitudes = Vec::from_iter((0..shapes.count()).map(|index| f64::from(index == 0)));
        for (field, tolerance) in [Field::Potential, Field::Gradient, Field::Hessian]
            .into_iter()
            .flat_map(|field| [1e-3, 1e-7].map(|tolerance| (field, tolerance)))
        {
            let problem = problem(Equation::Laplace, dim, field);
            let found =
                sums(Comm::single(), &problem, &shapes, &targets, 0, checked::accuracy_for(field, tolerance) / 2.0)
                    .apply(&amplitudes)
                    .unwrap();
            let error = error(&found, &directly(&problem, &Shapes::Points(Arc::new(vec![source])), &targets, &[1.0]));
            assert!(error <= field.allowed_error(tolerance), "{dim}D, {field:?} at {tolerance:e}: {error:e}");
        }
    }
}

#[test]
fn points_have_their_closed_forms() {
    let (origin, r, target) = (Shapes::Points(Arc::new(vec![[0.0; 3]])), 0.7, [[0.2, -0.3, 0.6]]);
    let field =
        |equation, amplitude: &[f64]| directly(&Problem::new(equation, unit_box(3)), &origin, &target, amplitude);
    let spherical = 1.0 / (4.0 * PI * r);
    assert!(error(&field(Equation::Laplace, &[1.0]), &[spherical]) < 1e-14);
    assert!(error(&field(Equation::Yukawa { lambda: 3.0 }, &[1.0]), &[(-3.0 * r).exp() * spherical]) < 1e-13);
    let wave = field(Equation::Helmholtz { wavenumber: [7.0, 0.0] }, &[1.0, 0.0]);
    assert!(error(&wave, &[(7.0 * r).cos() * spherical, (7.0 * r).sin() * spherical]) < 1e-12);
    let stokeslet =
        [0, 1, 2].map(|axis| (f64::from(axis == 0) + target[0][axis] * target[0][0] / (r * r)) * spherical / 4.0);
    assert!(error(&field(STOKES, &[1.0, 0.0, 0.0]), &stokeslet) < 1e-14);
    let planar = directly(&Problem::new(Equation::Laplace, unit_box(2)), &origin, &[[0.3, 0.4, 0.0]], &[1.0]);
    assert!(error(&planar, &[-0.5f64.ln() / (2.0 * PI)]) < 1e-13);
}

#[test]
fn a_prism_is_the_sum_of_its_points_for_every_kernel() {
    let rule = crate::math::legendre::GaussRule::new(16);
    for problem in [2, 3].into_iter().flat_map(cases) {
        let dim = problem.domain.dim;
        let flat = |point: Point| [point[0], point[1], if dim == 3 { point[2] } else { 0.0 }];
        let prism = Region { dim, lower: flat([0.1, 0.2, 0.3]), upper: flat([0.3, 0.2001, 0.4]) };
        let (targets, shapes) = ([[0.5, 0.3, 0.2], [1.2, 0.2, 0.35]].map(flat), Shapes::Prisms(Arc::new(vec![prism])));
        let mut whole = sums(Comm::single(), &problem, &shapes, &targets, 0, 1e-7);
        let density = noise(whole.widths()[0], 1);
        let strengths = Vec::from_iter(
            rule.tensor_weights(dim)
                .into_iter()
                .flat_map(|weight| density.iter().map(move |own| own * weight * prism.volume())),
        );
        let exact =
            directly(&problem, &Shapes::Points(Arc::new(rule.points([0.0; 3], prism).collect())), &targets, &strengths);
        let error = error(&whole.apply(&density).unwrap(), &exact);
        assert!(error < 1e-6, "{problem:?}: {error:e}");
    }
}

#[test]
fn rock_salt_has_its_madelung_constant() {
    let ions = Vec::from_iter((0..8).map(|index| [0, 1, 2].map(|axis| 0.5 * f64::from(index >> axis & 1))));
    let charges = Vec::from_iter((0..8).map(crate::math::layout::sign));
    let problem = Problem { periodic: true, ..Problem::new(Equation::Laplace, unit_box(3)) };
    let found = sums(Comm::single(), &problem, &Shapes::Points(Arc::new(ions.clone())), &ions, 0, 1e-11)
        .apply(&charges)
        .unwrap();
    let error =
        error(&found, &Vec::from_iter(charges.iter().map(|charge| -charge * 1.747_564_594_633_18 / (2.0 * PI))));
    assert!(error < 1e-10, "{error:e}");
}

#[test]
fn ranks_share_the_sums() {
    let (points, problem) = (cloud(2, 15_000, 3), problem(Equation::Laplace, 2, Field::Gradient));
    let (shapes, amplitudes, weights) = (Shapes::Points(Arc::new(points.clone())), noise(15_000, 1), noise(30_000, 2));
    let both = |comm| {
        let mut sums = sums(comm, &problem, &shapes, &points, 5, 1e-6);
        [sums.apply(&amplitudes).unwrap(), sums.apply_adjoint(&weights).unwrap()]
    };
    let alone = both(Comm::single());
    for shared in on_ranks(3, both) {
        assert!(shared.iter().zip(&alone).all(|(shared, alone)| error(shared, alone) < 1e-13));
    }
}
