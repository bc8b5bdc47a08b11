//! The tables' certificates against an independent singular quadrature.

#[path = "../../../tests/jobs/exact/greens.rs"]
mod greens;
mod quadrature;

use super::assemble::layouts;
use super::far::{COMPRESS, EXPAND, TRANSLATE};
use super::store::Built;
use super::{Recipe, ladder};
use crate::engine::Table;
use crate::kernel::{Equation, Green, Outgoing};
use crate::math::layout::{CLASSES, Classes, Layout, Mode, sign};
use num_complex::Complex64;
use quadrature::Quadrature;

/// A function of x − y.
type Kernel = Box<dyn Fn(&[f64]) -> Complex64>;

/// One entry of a kernel's matrix, on boxes of one shape.
struct Subject {
    green: Green,
    sides: [f64; 3],
    /// The output and the input.
    components: [usize; 2],
    kernel: Kernel,
}

fn subjects(dim: usize) -> Vec<Subject> {
    let sides = [0.25, 0.22, if dim == 3 { 0.24 } else { 0.0 }];
    let scalar = |equation: Equation, kappa: Complex64| {
        let green = equation.green(dim);
        // The tables hold what the Fourier series of a wave leaves over.
        let smooth = green.cut.map(|_| Outgoing::new(&green));
        let kernel = move |offset: &[f64]| {
            let r = greens::length(offset);
            greens::screened(dim, kappa, r) - smooth.as_ref().map_or(Complex64::ZERO, |smooth| smooth.at(r))
        };
        Subject { green, sides, components: [0, 0], kernel: Box::new(kernel) }
    };
    let vector = |equation: Equation, components, kernel: fn(&[f64]) -> f64| Subject {
        green: equation.green(dim),
        sides,
        components,
        kernel: Box::new(move |offset| kernel(offset).into()),
    };
    vec![
        scalar(Equation::Laplace, Complex64::ZERO),
        scalar(Equation::Yukawa { lambda: 1e-6 }, 1e-6.into()),
        scalar(Equation::Yukawa { lambda: 17.0 }, 17.0.into()),
        scalar(Equation::Helmholtz { wavenumber: [12.0, 0.0] }, Complex64::new(0.0, -12.0)),
        scalar(Equation::Helmholtz { wavenumber: [9.0, 4.0] }, Complex64::new(4.0, -9.0)),
        scalar(Equation::Helmholtz { wavenumber: [6.0, 12.0] }, Complex64::new(12.0, -6.0)),
        vector(Equation::Stokes { viscosity: 1.0 }, [0, 0], |offset| greens::stokeslet(offset, 0, 0)),
        vector(Equation::Stokes { viscosity: 1.0 }, [0, 1], |offset| greens::stokeslet(offset, 0, 1)),
        vector(Equation::BiotSavart, [1, 2 * (dim - 2)], |offset| -greens::laplace_slope(offset, 0)),
    ]
}

/// A slot's class, and its place in the class.
fn locate(classes: &Classes, slot: usize) -> (usize, usize) {
    let class = (0..CLASSES).rfind(|&class| classes.start(class) <= slot).unwrap();
    (class, slot - classes.start(class))
}

/// T between two slots, for the offset that moves along the axes of `moves`.
fn entry(table: &Table, moves: usize, row: usize, column: usize) -> f64 {
    let ((row_class, row), (column_class, column)) = (locate(&table.rows, row), locate(&table.columns, column));
    let place =
        table.ids().position(|id| [id.moves, id.row_class, id.column_class] == [moves, row_class, column_class]);
    place.map_or(0.0, |place| table.entry(place, row, column))
}

/// The same for the far tables, through their bases and between children of two families.
fn far_entry(built: &Built, offset: [usize; 3], row: usize, column: usize) -> f64 {
    let [compress, translate, expand] = [COMPRESS, TRANSLATE, EXPAND].map(|table| &built.tables[table]);
    let mask = |holds: fn(usize) -> bool| (0..3).map(|axis| usize::from(holds(offset[axis])) << axis).sum::<usize>();
    // The source is an upper child, and the target a lower one where the offset is odd.
    let (moves, target) = (mask(|steps| steps >= 2), mask(|steps| steps % 2 == 1));
    let weights = |members: &[[u32; 2]], weight: &dyn Fn(usize) -> f64| -> Vec<(usize, usize, f64)> {
        let all = members.iter().enumerate().map(|(j, &[slot, class])| (j, class as usize, weight(slot as usize)));
        all.filter(|member| member.2 != 0.0).collect()
    };
    let sources = weights(&built.members[0], &|slot| entry(compress, 0, slot, column));
    let targets = weights(&built.members[1], &|slot| entry(expand, 0, row, slot));
    let mut sum = 0.0;
    for (block, id) in translate.ids().enumerate().filter(|(_, id)| id.moves == moves) {
        for &(i, class, left) in &targets {
            let line = sources.iter().map(|&(j, _, right)| translate.entry(block, i, j) * right);
            sum += sign(target & (id.row_class ^ class)) * left * line.sum::<f64>();
        }
    }
    sum
}

impl Subject {
    /// Asserts the certificate for the constant modes and some random ones of degree below `order`.
    fn check(
        &self,
        built: &Built,
        order: usize,
        offsets: &[[usize; 3]],
        found: impl Fn([usize; 3], usize, usize) -> f64,
    ) {
        let (green, mut random) = (&self.green, fastrand::Rng::with_seed(8));
        let ((rows, columns), parts) = (layouts(green, built.certificate.order), 1 + usize::from(green.mixes_parts()));
        let mut powers = |layout: &Layout, below: usize| {
            random.choice(Vec::from_iter(layout.modes.iter().filter(|mode| mode.degree() < below))).unwrap().powers
        };
        let pairs: Vec<_> =
            (0..30).map(|n| [&rows, &columns].map(|layout| powers(layout, order.min(1 + n * order / 24)))).collect();
        let rule = Quadrature::new(green.dim, self.sides, pairs, if green.dim == 2 { 32 } else { 20 });
        let allowed = built.certificate.error_bound * green.response(self.sides[0]);
        for &offset in offsets {
            let exact = rule.entries(offset, &self.kernel);
            for ([target, source], exact) in rule.pairs.iter().zip(exact) {
                let column = columns.slot(parts * self.components[1], *source);
                for (part, exact) in [exact.re, exact.im].into_iter().enumerate().take(parts) {
                    let row = rows.slot(parts * self.components[0] + part, *target);
                    let error = (found(offset, row, column) - exact).abs();
                    assert!(
                        error <= allowed + QUADRATURE_ROUNDING * green.response(self.sides[0]),
                        "{:?} at {offset:?}, {target:?} from {source:?}: {error:e} is past {allowed:e}",
                        green.terms[0]
                    );
                }
            }
        }
    }
}

/// The reference's own error, as a share of the kernel's response.
const QUADRATURE_ROUNDING: f64 = 5e-15;

#[test]
fn near_tables_keep_their_certificates() {
    for (dim, order, offsets) in [(2, 12, [[0, 0, 0], [0, 1, 0], [1, 1, 0]]), (3, 7, [[0, 0, 0], [1, 0, 0], [1, 1, 1]])]
    {
        for subject in subjects(dim) {
            let built = Recipe::Near { green: subject.green.clone(), sides: subject.sides, order }.build();
            assert!(built.certificate.error_bound < 1e-13, "{:?}", built.certificate);
            let found = |[x, y, z]: [usize; 3], row, column| entry(&built.tables[0], x + 2 * y + 4 * z, row, column);
            subject.check(&built, order, &offsets, found);
        }
    }
}

#[test]
fn far_tables_keep_their_certificates() {
    for (dim, accuracy) in [(2, 1e-5), (2, 1e-13), (3, 1e-7)] {
        let offsets = [[2, 0, 0], [0, 2, 1], [3, 1, 2], [2, 2, 2]].map(|[x, y, z]| [x, y, z * (dim - 2)]);
        for subject in subjects(dim) {
            let built = Recipe::Far { green: subject.green.clone(), sides: subject.sides, accuracy }.build();
            assert!(built.certificate.error_bound < 1e3 * accuracy, "{:?}", built.certificate);
            let found = |offset, row, column| far_entry(&built, offset, row, column);
            subject.check(&built, built.certificate.order, &offsets, found);
        }
    }
}

#[test]
fn the_ladder_restricts_a_polynomial_and_merging_undoes_it() {
    use crate::math::polynomial::{PointBasis, contract};
    let (layout, mut random) = (Layout::new(3, 6, &[0]), fastrand::Rng::with_seed(9));
    let (split, merge) = (ladder::split(&layout), ladder::merge(&layout));
    let apply = |table: &Table, input: &[f64]| {
        let mut output = vec![0.0; input.len()];
        for row in &layout.modes {
            let term = |column: &Mode| entry(table, 7, row.slot, column.slot) * input[column.slot];
            output[row.slot] = layout.modes.iter().map(term).sum();
        }
        output
    };
    let at = |series: &[f64], point| contract(&layout, series, 0, PointBasis::new(6, point).factors(None));
    let parent: Vec<f64> = (0..layout.stride()).map(|_| random.f64()).collect();
    assert!((at(&apply(&split, &parent), [0.2, 0.6, 1.0]) - at(&parent, [0.6, 0.8, 1.0])).abs() < 1e-12);
    // Child s is the uppermost one in the mirror s.
    let mut merged = vec![0.0; parent.len()];
    for mirrors in 0..8 {
        let flip = |(slot, value): (usize, &f64)| sign(mirrors & locate(&layout.classes, slot).0) * value;
        let mirror = |series: &[f64]| series.iter().enumerate().map(flip).collect::<Vec<_>>();
        let part = mirror(&apply(&merge, &apply(&split, &mirror(&parent))));
        merged.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
    }
    assert!(layout.modes.iter().all(|mode| (merged[mode.slot] - parent[mode.slot]).abs() < 1e-13));
}
