//! Nodes on a patch, as a target sees them.

use super::rule::Span;
use crate::math::lanes::{LANES, Lanes};
use crate::math::legendre::visit_rises;
use crate::region::Point;
use crate::surface::{Row, Series, polynomials};

pub struct Line {
    /// From each node to the target.
    pub offsets: [Lanes; 3],
    /// Times the area element.
    pub normals: [Lanes; 3],
    pub weights: Lanes,
}

/// The Legendre polynomials at a span's nodes.
pub struct Factors {
    pub along: [Lanes; LANES],
    pub across: Lanes,
}

impl Line {
    #[inline(always)]
    pub fn of_row(row: &Row, target: &Point) -> Self {
        let [x, y, z] = row.points;
        let offsets = [Lanes::from(target[0]) - x, Lanes::from(target[1]) - y, Lanes::from(target[2]) - z];
        Self { offsets, normals: row.normals, weights: row.weights }
    }

    /// For a patch's `series`, with the span's axis along their lanes. Without a `target`, it is the span's centre.
    #[inline(always)]
    pub fn of_span(series: &[Series; 6], span: &Span, target: Option<&Point>, factors: &mut Factors) -> Self {
        factors.across = polynomials(span.fixed);
        let mut coefficients = [Lanes::default(); 6];
        for (own, series) in coefficients.iter_mut().zip(series) {
            *own = series.line(&factors.across);
        }
        let (mut at_centre, mut rises) = (Lanes::default(), [Lanes::default(); LANES]);
        visit_rises(
            span.centre,
            span.steps,
            LANES,
            #[inline(always)]
            |degree, value, rise| {
                (at_centre.0[degree], rises[degree], factors.along[degree]) = (value, rise, rise + value)
            },
        );
        let mut line = Self { offsets: Default::default(), normals: Default::default(), weights: span.weights };
        for axis in 0..3 {
            let start = target.map_or(0.0, |target| target[axis] - (coefficients[axis] * at_centre).sum());
            line.offsets[axis] = Lanes::from(start) - combine(&rises, &coefficients[axis]);
            line.normals[axis] = combine(&factors.along, &coefficients[3 + axis]);
        }
        line
    }

    /// The area elements.
    #[inline(always)]
    pub fn areas(&self) -> Lanes {
        super::kernel::dot(&self.normals, &self.normals).map(f64::sqrt)
    }
}

impl Factors {
    pub fn new() -> Self {
        Self { along: Default::default(), across: Default::default() }
    }

    /// A series at the nodes. The span's axis is along its lanes.
    #[inline(always)]
    pub fn values(&self, series: &Series) -> Lanes {
        combine(&self.along, &series.line(&self.across))
    }
}

#[inline(always)]
fn combine(polynomials: &[Lanes; LANES], coefficients: &Lanes) -> Lanes {
    let mut sum = Lanes::default();
    for (&values, &coefficient) in polynomials.iter().zip(&coefficients.0) {
        sum += values * coefficient;
    }
    sum
}
