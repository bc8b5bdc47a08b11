//! The work of a GPU that has the whole operator, on a PoCL that poses as one, against the host's.

use super::programs::{in_own_process, open_pocl};
use crate::comm::Comm;
use crate::comm::tests::on_ranks;
use crate::engine::{Backend, Gauges, REGISTERS, Sampling, extent};
use crate::machine::{FarField, RankRecord};
use crate::math::legendre::GaussRule;
use crate::math::real::Precision;
use crate::math::tensor::AxisMap;
use crate::potential::solve;
use crate::source::{Expression, Place, Source, magnitude};
use crate::{Complex64, Equation, Field, Limits, Machine, Point, Problem, Region, Scattered, Settings, WaveField};
use opencl3::device::CL_DEVICE_TYPE_GPU;
use std::sync::Arc;

/// With no compute units, any tree fills it.
fn posing_as_gpu(comm: Comm, largest_buffer: u64) -> Machine {
    let (mut device, host) = (open_pocl(1), Machine::for_tests(comm));
    (device.info.type_bits, device.info.compute_units) = (CL_DEVICE_TYPE_GPU, 0);
    device.info.max_allocation = device.info.max_allocation.min(largest_buffer);
    let records = host.records.iter().map(|own| RankRecord { far_field: FarField::Device, ..own.clone() }).collect();
    Machine { device: Arc::new(device), far_field: FarField::Device, records, ..host }
}

fn every_function_has_the_hosts_values() {
    let plain = "sqrt cbrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh atanh erf erfc";
    let others = [
        "-x",
        "x^2",
        "1/x",
        "acosh(1 + y)",
        "abs(x - y)",
        "sign(x - z)",
        "floor(9*z)",
        "x^y",
        "max(x, z)",
        "atan2(x, -y)",
    ];
    let texts = plain.split(' ').map(|name| format!("{name}(x*y + z/3)")).chain(others.map(String::from));
    let (device, rule, analysis) = (open_pocl(1), GaussRule::new(3), AxisMap::analysis(3, 3));
    let (cell, mut mean) = (Region::new([0.1, 0.2, 0.3], [0.6, 0.5, 0.9]), Gauges::default());
    mean.sum([(0, 1.0)]);
    for text in texts {
        let (expression, mut values) = (Expression::parse(&text, 3).unwrap(), [0.0; 27]);
        expression.sample(&cell, &rule, &mut values).unwrap();
        let expected: f64 = values.iter().zip(rule.tensor_weights(3)).map(|(value, weight)| value * weight).sum();
        let sampling = Sampling {
            formula: &expression.formula().unwrap(),
            nodes: &rule.nodes,
            analysis: &analysis,
            cells: &[extent(cell)],
        };
        let found = device.gauge_formula(sampling, &mean).unwrap();
        assert!((found[0] / magnitude(&values) - 1.0).abs() < 1e-14, "{text}: {:?}", &found[..]);
        assert!((found[1] - expected / found[0]).abs() < 1e-14, "{text}: {:?}", &found[..]);
    }
}

struct Case {
    problem: Problem,
    settings: Settings,
    texts: &'static [&'static str],
}

impl Case {
    fn new(equation: Equation, dim: usize, fields: &[Field], texts: &'static [&'static str]) -> Self {
        let domain =
            if dim == 2 { Region::new([-0.5; 2], [0.5, 0.6]) } else { Region::new([-0.5; 3], [0.5, 0.6, 0.55]) };
        let problem = Problem { fields: fields.to_vec(), volume: false, ..Problem::new(equation, domain) };
        let (order, level) = if dim == 2 { (7, 3) } else { (5, 2) };
        let settings = Settings { tolerance: 1e-3, order: Some(order), min_level: level, ..Settings::default() };
        Self { problem, settings, texts }
    }

    /// The fields at points inside and outside, the estimates and the integrals; and the own leaves that a device has sampled.
    fn solve(&self, machine: &Machine) -> (Vec<Vec<f64>>, usize) {
        let Self { problem, settings, texts } = self;
        let source = Expression::parse_vector(texts, problem.domain.dim).unwrap().placed(&problem.domain, [false; 3]);
        let depth = if problem.domain.dim == 2 { 0.0 } else { 0.013 };
        let points =
            Vec::from_iter((-20..20).map(f64::from).map(|step| [0.027 * step, 0.1 - 0.019 * step, depth * step]));
        let solution = solve(machine, problem, settings, &source, &[&&points[..]]).unwrap();
        assert_eq!(solution.solved[0].operator.executor.mirror().is_some(), machine.device.is_gpu());
        let (mut found, report) = (solution.at_points(&problem.fields, &points).unwrap(), solution.report());
        let mut nodes =
            vec![0.0; solution.solved[0].operator.field.leaf_size(solution.shape(problem.fields[0]).parts())];
        solution.at_nodes(problem.fields[0], solution.own_leaves().end - 1, &mut nodes);
        found.push(machine.comm.all_gather(&nodes).rchunks(nodes.len()).next().unwrap().to_vec());
        found.extend(report.integrals.iter().map(|integrals| vec![integrals.source, integrals.energy]));
        // An estimate is a small difference, so it counts against the field.
        found.push(vec![1.0, report.estimated_error, solution.solver.errors.targets * settings.tolerance]);
        found.push(vec![report.leaves as f64]);
        let sampled = solution.resolver.estimate.records().filter(|(_, record)| record.is_from_device()).count();
        (found, machine.comm.total(sampled as f64) as usize)
    }

    /// Returns how many leaves the device has sampled, and how many there are.
    fn check(&self, ranks: usize, largest_buffer: u64, accuracy: f64) -> [usize; 2] {
        let (expected, _) = self.solve(&Machine::for_tests(Comm::single()));
        let (found, sampled) = on_ranks(ranks, |comm| self.solve(&posing_as_gpu(comm, largest_buffer))).remove(0);
        for (found, expected) in found.iter().zip(&expected) {
            let is_close = |(found, own): (&f64, &f64)| (found - own).abs() <= accuracy * magnitude(expected);
            assert!(found.iter().zip(expected).all(is_close), "{:?}: {found:?} for {expected:?}", self.texts);
        }
        [sampled, expected[expected.len() - 1][0] as usize]
    }
}

/// The medium traps waves, so that restarted GMRES alone would not converge within the limit.
fn slow_scattering_goes_on_with_a_preconditioner() {
    let problem = Problem::new(Equation::Helmholtz { wavenumber: [30.0, 0.0] }, Region::new([-0.5; 2], [0.5; 2]));
    let settings = Settings { tolerance: 1e-4, ..Settings::default() };
    let limits = Limits { restart: 5, max_iterations: 140, ..Limits::default() };
    let [(on_host, expected), (on_gpu, found)] =
        [Machine::for_tests(Comm::single()), posing_as_gpu(Comm::single(), u64::MAX)].map(|machine| {
            let contrast = |[x, y, _]: Point| 2.0 * (-(7.0 * (x * x + y * y)).powi(3)).exp();
            let wave = |[x, _, _]: Point| Complex64::cis(30.0 * x);
            let mut scattered = Scattered::solve(&machine, &problem, &settings, &limits, contrast, [wave]).unwrap();
            (scattered.iterations()[0], scattered.at_points(WaveField::Total, &[[0.3, 0.1, 0.0]]).unwrap()[0])
        });
    assert!(
        on_host < 20 && on_gpu > 100 && (found - expected).norm() < 1e-3,
        "{on_host}: {expected}, {on_gpu}: {found}"
    );
}

#[test]
fn a_gpu_gives_the_hosts_answers_from_its_own_memory() {
    in_own_process(&[("VOLX_MATRIX_KERNEL", "vector")], || {
        every_function_has_the_hosts_values();
        let (both, waves) = ([Field::Potential, Field::Gradient], Equation::Helmholtz { wavenumber: [6.0, 0.0] });
        let flow = [Field::Velocity, Field::Pressure];
        for (case, ranks) in [
            (Case::new(Equation::Laplace, 3, &both, &["exp(-20*(x^2 + (y - 0.1)^2 + z^2))"]), 3),
            (
                Case::new(
                    Equation::Stokes { viscosity: 0.5 },
                    2,
                    &flow,
                    &["exp(-60*(x^2 + y^2))", "x*exp(-70*(x^2 + y^2))"],
                ),
                1,
            ),
            (Case::new(waves, 2, &both, &["exp(-90*(x^2 + y^2))"]), 1),
            (Case::new(waves, 2, &both, &["exp(5*i*x - 90*(x^2 + y^2))"]), 2),
        ] {
            let [sampled, leaves] = case.check(ranks, u64::MAX, 1e-11);
            assert!(2 * sampled > leaves, "{:?}: {sampled} of {leaves}", case.texts);
        }
        // The host takes the leaves that a jump cuts, and one with a node at which the formula is 0/0.
        let rough = &["step(0.09 - x^2 - y^2) + sin(x - 0.0625)/(x - 0.0625)"];
        let mut case = Case::new(Equation::Laplace, 2, &both[..1], rough);
        let [sampled, leaves] = case.check(2, u64::MAX, 1e-11);
        assert!(sampled > 0 && sampled < leaves, "{sampled} of {leaves}");
        (case.settings.precision, case.settings.min_level, case.problem.scale) = (Precision::Single, 5, 1e30);
        assert!(case.check(2, 1 << 17, 1e-5)[0] > 0);
        slow_scattering_goes_on_with_a_preconditioner();
    });
}

#[test]
fn a_formula_reuses_its_registers_or_is_left_to_the_host() {
    let sum = |count: usize| Vec::from_iter((1..=count).map(|n| format!("sin({n}*x)"))).join(" + ");
    assert!(Expression::parse(&sum(4 * REGISTERS), 2).unwrap().formula().is_some());
    let twice = format!("({})*({})", sum(REGISTERS), sum(REGISTERS).replace('+', "-"));
    assert!(Expression::parse(&twice, 2).unwrap().formula().is_none());
}
