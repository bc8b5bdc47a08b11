//! Polynomials on a patch: on the unit interval for a curve, and on the unit square for a surface.

use crate::math::lanes::{LANES, Lanes};
use crate::math::legendre::{self, GaussRule};
use crate::math::simd::widest;
use std::sync::OnceLock;

/// The parameters u and v of a point on a patch. A curve has no v.
pub type Place = [f64; 2];

/// The start and the length of a rectangle along u and along v.
pub type Part = [[f64; 2]; 2];
pub const WHOLE: Part = [[0.0, 1.0]; 2];

/// Legendre coefficients, or values at Gauss nodes: u along the lanes, and v along the rows. A curve has one row.
#[derive(Clone, Default)]
pub struct Series(pub Vec<Lanes>);

/// A map along one parameter, by columns.
pub struct Matrix {
    columns: Vec<Lanes>,
    rows: usize,
}

/// The Gauss rule of one order, with its maps between values and coefficients.
pub struct Basis {
    pub order: usize,
    pub rule: GaussRule,
    /// Those at each node.
    pub polynomials: Vec<Lanes>,
    pub analysis: Matrix,
    pub synthesis: Matrix,
    /// From integrals against the polynomials to weights at the nodes.
    pub weighing: Matrix,
}

impl Matrix {
    fn new([rows, columns]: [usize; 2], entry: impl Fn(usize, usize) -> f64) -> Self {
        Self {
            columns: (0..columns).map(|column| Lanes::padded((0..rows).map(|row| entry(row, column)))).collect(),
            rows,
        }
    }

    pub fn columns(&self) -> &[Lanes] {
        &self.columns
    }
}

impl Basis {
    pub fn of(order: usize) -> &'static Self {
        static ALL: [OnceLock<Basis>; LANES + 1] = [const { OnceLock::new() }; LANES + 1];
        ALL[order].get_or_init(|| {
            let rule = GaussRule::new(order);
            let values = Vec::from_iter(rule.nodes.iter().map(|&node| polynomials(node)));
            let weighted = |degree: usize, node: usize| rule.weights[node] * values[node].0[degree];
            Self {
                order,
                analysis: Matrix::new([order; 2], weighted),
                synthesis: Matrix::new([order, LANES], |node, degree| values[node].0[degree]),
                weighing: Matrix::new([order; 2], |node, degree| weighted(degree, node)),
                polynomials: values,
                rule,
            }
        })
    }

    /// The nodes on a patch in so many dimensions, with u fastest.
    pub fn places(&self, dim: usize) -> impl Iterator<Item = Place> {
        let nodes = &self.rule.nodes;
        nodes[..if dim == 2 { 1 } else { self.order }].iter().flat_map(move |&v| nodes.iter().map(move |&u| [u, v]))
    }

    /// The polynomial through values at those nodes.
    pub fn series(&self, values: &[f64]) -> Series {
        Series(values.chunks(self.order).map(|row| Lanes::padded(row.iter().copied())).collect()).map(&self.analysis)
    }

    /// The inverse of that.
    pub fn values(&self, series: &Series) -> Vec<f64> {
        self.flatten(&series.map(&self.synthesis))
    }

    pub fn flatten(&self, rows: &Series) -> Vec<f64> {
        rows.0.iter().flat_map(|row| &row.0[..self.order]).copied().collect()
    }
}

/// The Legendre polynomials at a point.
#[inline(always)]
pub fn polynomials(x: f64) -> Lanes {
    let mut values = Lanes::default();
    legendre::evaluate(x, &mut values.0);
    values
}

impl Series {
    /// Along both parameters.
    pub fn map(&self, matrix: &Matrix) -> Self {
        self.map_along(0, matrix).map_along(1, matrix)
    }

    fn map_along(&self, axis: usize, matrix: &Matrix) -> Self {
        if axis == 1 && self.0.len() == 1 {
            return self.clone();
        }
        let mut rows = vec![Lanes::default(); if axis == 0 { self.0.len() } else { matrix.rows }];
        widest(
            #[inline(always)]
            || {
                for (index, sum) in rows.iter_mut().enumerate() {
                    for (at, column) in matrix.columns.iter().enumerate() {
                        match self.0.get(at) {
                            _ if axis == 0 => *sum += *column * self.0[index].0[at],
                            Some(row) => *sum += *row * column.0[index],
                            None => {}
                        }
                    }
                }
            },
        );
        Self(rows)
    }

    /// Along a parameter that it has.
    pub fn derivative(&self, axis: usize) -> Self {
        static SLOPES: OnceLock<Matrix> = OnceLock::new();
        let entry = |m: usize, n: usize| match n > m && (n - m) % 2 == 1 {
            true => 2.0 * (((2 * m + 1) * (2 * n + 1)) as f64).sqrt(),
            false => 0.0,
        };
        self.map_along(axis, SLOPES.get_or_init(|| Matrix::new([LANES; 2], entry)))
    }

    pub fn restricted(&self, part: &Part) -> Self {
        (0..2).filter(|&axis| part[axis] != WHOLE[axis]).fold(self.clone(), |series, axis| {
            let entries = legendre::restriction(LANES, part[axis][0], part[axis][1]);
            series.map_along(axis, &Matrix::new([LANES; 2], |row, column| entries[row * LANES + column]))
        })
    }

    /// With u and v swapped.
    pub fn transposed(&self) -> Self {
        Self((0..LANES).map(|lane| Lanes::padded(self.0.iter().map(|row| row.0[lane]))).collect())
    }

    /// The coefficients in u where v's polynomials have these values.
    #[inline(always)]
    pub fn line(&self, across: &Lanes) -> Lanes {
        let mut sum = Lanes::default();
        for (row, &factor) in self.0.iter().zip(&across.0) {
            sum += *row * factor;
        }
        sum
    }

    /// The value where u's and v's polynomials have these values.
    #[inline(always)]
    pub fn at(&self, [along, across]: &[Lanes; 2]) -> f64 {
        (self.line(across) * *along).sum()
    }

    /// The size of the last two degrees below `order`, along u and along v.
    pub fn tails(&self, order: usize) -> [f64; 2] {
        let norm = |numbers: &mut dyn Iterator<Item = &f64>| numbers.fold(0.0, |norm, x| x.hypot(norm));
        let last_rows = self.0.get(order - 2..order).unwrap_or_default();
        [
            norm(&mut self.0.iter().flat_map(|row| &row.0[order - 2..order])),
            norm(&mut last_rows.iter().flat_map(|row| &row.0)),
        ]
    }
}
