//! Features between an expression's nodes.

use super::*;
use crate::source::Expression;
use crate::source::polynomial::CellPolynomial;

/// Features 1e-4 wide. R is the squared distance from (A, B, C), and U, V and W its three parts.
const NARROW: [&str; 14] = [
    "exp(-1e8*R)",
    "1000*cos(x + y) + 0.01*exp(-1e8*R)",
    "1/(1 + 1e8*R)",
    "(1 + 1e8*R)^-2.5",
    "exp(-1e4*sqrt(R))",
    "exp(-1e8*U^2)*exp(-1e8*V^2)*exp(-1e8*W^2)",
    "exp(-1e8*(x^2 - 2*A*x + A^2 + V^2 + W^2 + V*W))",
    "sech(1e4*sqrt(R))^2",
    "step(1e-8 - R)",
    "(abs(U) < 1e-4)*(abs(V) < 1e-4)*(abs(W) < 1e-4)",
    "max(0, 1 - 1e8*R)",
    "(1 - R/4)^4e8",
    "sin(x - 0.01)/(x - 0.01) + exp(-1e8*R)",
    "i*(1 - tanh(1e4*(sqrt(R) - 1e-4)))",
];

/// Sheets 1e-4 thick through (A, B, C).
const THIN: [&str; 3] = [
    "exp(-1e8*(sqrt(x^2 + y^2 + z^2) - hypot(A, B, C))^2)",
    "step(1e-4 - abs(sqrt(x^2 + y^2 + z^2) - hypot(A, B, C)))",
    "exp(-1e8*(U + 2*V - W)^2)",
];

fn placed(form: &str, centre: &Point) -> Expression {
    let mut text = form.replace('R', "(U^2 + V^2 + W^2)");
    for (axis, [part, place, coordinate]) in [["U", "A", "x"], ["V", "B", "y"], ["W", "C", "z"]].into_iter().enumerate()
    {
        text = text.replace(part, &format!("({coordinate} - {place})")).replace(place, &format!("({})", centre[axis]));
    }
    Expression::parse(&text, 3).unwrap()
}

#[test]
fn a_narrow_feature_shows_in_every_cell_that_holds_it() {
    let mut random = fastrand::Rng::with_seed(4);
    for (form, order) in NARROW.iter().chain(&THIN).flat_map(|form| [5, 8, 15].map(|order| (form, order))) {
        for trial in 0..6 {
            let centre = [(); 3].map(|()| if trial == 0 { 0.25 } else { random.f64() - 0.5 });
            let (source, rule, mut cell) = (placed(form, &centre), GaussRule::new(order), cube(3, -0.5, 0.5));
            for level in 0..11 {
                let values = sample(&source, &cell, &rule);
                let polynomial = CellPolynomial { cell: &cell, rule: &rule, values: &values };
                let signs = polynomial.visible_error().max(source.unseen(&cell, &rule, &values, 1e-7));
                let parts = source.at(&centre).into_iter().flat_map(|z| [z.re, z.im]);
                let missed = parts.zip(polynomial.at(&centre)).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
                // What the nodes miss, times its width over their spacing, with a margin.
                let least = 0.05 * missed * (1e-4 * order as f64 / cell.side(0)).min(1.0);
                assert!(signs >= least, "{form}, order {order}, level {level}, {centre:?}: {signs:e}");
                cell = children(&cell).into_iter().find(|child| child.contains(&centre)).unwrap();
            }
        }
    }
}

#[test]
fn what_the_nodes_resolve_hides_nothing() {
    let cells = [cube(3, -0.5, 0.5)].iter().flat_map(children).flat_map(|cell| children(&cell)).collect::<Vec<_>>();
    for text in [
        "(960 - 102400*(x^2 + y^2 + z^2))*exp(-160*(x^2 + y^2 + z^2))",
        "exp(-50*(x^2 - 2*x*y + 2*y^2 + z^2 - 0.2*z))",
        "exp(i*40*(x + y))/(1 + 10*z^2)",
        "step(x)*abs(y) + (z > 0.25)",
        "sin(5*x - 0.1)/(5*x - 0.1)",
        "exp(-1e9*(x - x)^2)",
        "sin(x)^2 + cos(x)^2 - 1",
    ] {
        let source = Expression::parse(text, 3).unwrap();
        for (cell, order) in cells.iter().flat_map(|cell| [(cell, 8), (cell, 15)]) {
            assert_eq!(unseen(&source, cell, &GaussRule::new(order), 1e-12), 0.0, "{text} in {cell:?}");
        }
    }
}

#[test]
fn an_integrable_singularity_hides_no_more_than_its_size_at_the_nodes() {
    for centre in [[0.0; 3], [0.1234, -0.31, 0.07]] {
        let (source, rule, mut cell) = (placed("1/sqrt(R)", &centre), GaussRule::new(10), cube(3, -0.5, 0.5));
        for _ in 0..25 {
            assert!(unseen(&source, &cell, &rule, 0.0) * cell.side(0) < 200.0);
            cell = children(&cell).into_iter().find(|child| child.contains(&centre)).unwrap();
        }
    }
}
