//! A formula that is constant between some surfaces, as comparisons make it. A point's *label* stands for its value.

use super::Expression;
use super::function::{Binary, Unary};
use super::graph::{Graph, Id, Term};
use super::interval::{Interval, times};
use super::slopes::{self, Sloped};
use super::surfaces::bracketed_root;
use super::tape::Tape;
use crate::math::vector::{between, length, moved, unit};
use crate::region::{Point, Region};

/// With more undecided comparisons than this in a cell, or more jumps inside them, their cases are not gone through.
const MOST_COMPARISONS: usize = 6;
const MOST_JUMPS: u32 = 3;

/// Its points are measured from the domain's origin.
pub struct Shape {
    tape: Tape,
    /// The arguments of the outermost signs. One that is another's negative is left out.
    comparisons: Vec<Id>,
    /// Each of those signs, with its comparison and its value where that holds.
    signs: Vec<(Id, usize, f64)>,
    /// The terms between those and the output.
    outer: Vec<Id>,
    labels: Labels,
}

/// What a label tells.
#[derive(Clone, Copy, PartialEq)]
enum Labels {
    /// Whether the value is positive.
    Condition,
    Values,
    /// Which comparisons hold, one bit each. The formula need not be constant between them.
    Cases,
}

/// What is known of the surfaces in a cell.
pub struct Sheet {
    /// About their unit normal, towards the lesser label.
    pub normal: Point,
    /// The sine of the angle by which the normals may differ from that.
    pub spread: f64,
    /// Whether they are made of several smooth parts.
    pub may_kink: bool,
}

/// The bounds of a comparison's argument, and whether it may kink.
type Argument = (Sloped, bool);

impl Shape {
    /// For real values that depend on the coordinates through comparisons alone.
    pub fn new(expression: Expression, is_condition: bool) -> Option<Self> {
        let labels = if is_condition { Labels::Condition } else { Labels::Values };
        Self::with_labels(expression.tape, labels).filter(|_| !expression.complex)
    }

    /// The surfaces of any formula's comparisons.
    pub fn of_jumps(expression: &Expression) -> Option<Self> {
        Self::with_labels(expression.tape.clone(), Labels::Cases)
            .filter(|shape| shape.comparisons.len() <= MOST_COMPARISONS)
    }

    /// That formula as it is where the label is this, continued beyond.
    pub fn continued(&self, expression: &Expression, label: f64) -> Expression {
        let (mut graph, mut moved) = (Graph::default(), Vec::new());
        for (id, &term) in self.tape.terms.iter().enumerate() {
            moved.push(match (self.signs.iter().find(|(sign, ..)| *sign == id), term) {
                (Some(&(_, comparison, sign)), _) => {
                    graph.constant(if label as u64 >> comparison & 1 == 1 { sign } else { -sign })
                }
                (_, Term::Unary(function, a)) => graph.unary(function, moved[a]),
                (_, Term::Binary(function, a, b)) => graph.binary(function, moved[a], moved[b]),
                _ => graph.insert(term),
            });
        }
        let outputs = Vec::from_iter(self.tape.outputs.iter().map(|&output| moved[output]));
        Expression { tape: Tape::new(&graph, &outputs), name: expression.name.clone(), ..*expression }
    }

    fn with_labels(tape: Tape, labels: Labels) -> Option<Self> {
        let (mut is_outer, mut comparisons, mut signs) = (vec![false; tape.terms.len()], Vec::new(), Vec::new());
        tape.outputs.iter().for_each(|&output| is_outer[output] = true);
        for (id, &term) in tape.terms.iter().enumerate().rev() {
            match term {
                _ if !is_outer[id] => {}
                Term::Coordinate(_) if labels != Labels::Cases => return None,
                Term::Unary(Unary::Sign, argument) => {
                    let is_opposite = |&known: &Id| match tape.terms[known] {
                        Term::Binary(Binary::Subtract, a, b) => {
                            tape.terms[argument] == Term::Binary(Binary::Subtract, b, a)
                        }
                        _ => false,
                    };
                    signs.push(comparisons.iter().position(is_opposite).map(|known| (id, known, -1.0)).unwrap_or_else(
                        || {
                            comparisons.push(argument);
                            (id, comparisons.len() - 1, 1.0)
                        },
                    ));
                    is_outer[id] = false;
                }
                _ => term.operands().for_each(|operand| is_outer[operand] = true),
            }
        }
        let outer = (0..tape.terms.len()).filter(|&id| is_outer[id]).collect();
        (!comparisons.is_empty()).then_some(Self { tape, comparisons, signs, outer, labels })
    }

    /// One or zero for a condition. Otherwise a number that tells the `values` apart, whatever their units.
    pub fn label(&self, point: &Point) -> f64 {
        self.label_of(&self.holds(point))
    }

    /// The formula's components.
    pub fn values(&self, point: &Point) -> Vec<f64> {
        self.values_of(&self.holds(point))
    }

    fn arguments(&self, point: &Point) -> Vec<f64> {
        let values = self.tape.terms_at(point);
        self.comparisons.iter().map(|&argument| values[argument]).collect()
    }

    fn holds(&self, point: &Point) -> Vec<bool> {
        self.arguments(point).into_iter().map(|argument| argument >= 0.0).collect()
    }

    fn values_of(&self, holds: &[bool]) -> Vec<f64> {
        let mut values = vec![0.0; self.tape.terms.len()];
        self.signs.iter().for_each(|&(id, comparison, sign)| values[id] = if holds[comparison] { sign } else { -sign });
        for &id in &self.outer {
            values[id] = self.tape.terms[id].value(&[], &values);
        }
        self.tape.outputs.iter().map(|&output| values[output]).collect()
    }

    fn label_of(&self, holds: &[bool]) -> f64 {
        let digits = |value: f64| if value.is_normal() { value.signum() * (1e3 + value.abs().ln()) } else { 0.0 };
        match self.labels {
            Labels::Condition => f64::from(self.values_of(holds)[0] > 0.0),
            Labels::Values => {
                self.values_of(holds).into_iter().fold(0.0, |label, value| std::f64::consts::PI * label + digits(value))
            }
            Labels::Cases => holds.iter().rfold(0.0, |label, holds| 2.0 * label + f64::from(*holds)),
        }
    }

    /// Where the label changes between two points whose labels differ.
    pub fn crossing(&self, mut first: Point, mut second: Point) -> Point {
        let label = self.label(&first);
        for _ in 0..f64::MANTISSA_DIGITS {
            let ends = [&first, &second].map(|end| self.arguments(end));
            let mut changed = (0..ends[0].len()).filter(|&at| (ends[0][at] >= 0.0) != (ends[1][at] >= 0.0));
            if let (Some(only), None) = (changed.next(), changed.next()) {
                let (argument, mut values) = (self.comparisons[only], Vec::new());
                let level = |share| {
                    self.tape.evaluate(&between(&first, &second, share), argument, &mut values);
                    if values[argument].is_nan() { -1.0 } else { values[argument] }
                };
                return between(&first, &second, bracketed_root([0.0, 1.0], level).unwrap_or(1.0));
            }
            let middle = between(&first, &second, 0.5);
            *if self.label(&middle) == label { &mut first } else { &mut second } = middle;
        }
        first
    }

    /// The nearest place within `reach` on the line along `normal` where the label stops being `inner`. The search
    /// begins with `step`.
    pub fn project(&self, point: &Point, normal: &Point, inner: f64, [step, reach]: [f64; 2]) -> Option<Point> {
        let (is_inside, mut last) = (self.label(point) == inner, *point);
        let steps = std::iter::successors(Some(step.min(reach)), |step| Some(2.0 * step));
        for step in steps.take_while(|step| *step <= 2.0 * reach && *step > 0.0) {
            let next = moved(point, if is_inside { step } else { -step }, normal);
            if (self.label(&next) == inner) != is_inside {
                return Some(self.crossing(last, next));
            }
            last = next;
        }
        None
    }

    /// The surfaces that may cut a cell.
    pub fn sheet(&self, cell: &Region) -> Option<Sheet> {
        self.sheet_of(&self.bound(cell))
    }

    /// The same with the normals at a few points, for where only the formula is singular, as angles are at a pole.
    pub fn sampled_sheet(&self, cell: &Region) -> Option<Sheet> {
        let corner = |mask: usize| [0, 1, 2].map(|axis| [cell.lower, cell.upper][mask >> axis & 1][axis]);
        let points = (0..1 << cell.dim).map(corner).chain([between(&cell.lower, &cell.upper, 0.47)]);
        let samples = Vec::from_iter(points.map(|point| self.bound_on_sides(&Region::at(cell.dim, point), 0).0));
        let mut arguments = self.bound(cell);
        for (index, (argument, _)) in arguments.iter_mut().enumerate() {
            let slope = |axis: usize| samples.iter().map(|own| own[index].0.slopes[axis]).reduce(Interval::hull);
            argument.slopes = [0, 1, 2].map(|axis| slope(axis).expect("a cell has corners"));
        }
        self.sheet_of(&arguments)
    }

    fn sheet_of(&self, arguments: &[Argument]) -> Option<Sheet> {
        let open = Vec::from_iter((0..arguments.len()).filter(|&at| arguments[at].0.range.clearance() == 0.0));
        if open.len() > MOST_COMPARISONS {
            return Some(Sheet { normal: [0.0; 3], spread: f64::INFINITY, may_kink: true });
        }
        let holds = |case: usize, at: usize| match open.iter().position(|open| *open == at) {
            Some(bit) => case >> bit & 1 == 1,
            None => arguments[at].0.range.low > 0.0,
        };
        let label = |case| self.label_of(&Vec::from_iter((0..arguments.len()).map(|at| holds(case, at))));
        let (labels, mut cones, mut may_kink) = (Vec::from_iter((0..1 << open.len()).map(label)), Vec::new(), false);
        for (bit, &at) in open.iter().enumerate() {
            let (Sloped { slopes, .. }, has_kink) = arguments[at];
            let size = length(&slopes.map(Interval::magnitude));
            for sign in [-1.0, 1.0] {
                if (0..labels.len()).any(|case| sign * (labels[case & !(1 << bit)] - labels[case | 1 << bit]) > 0.0) {
                    may_kink |= has_kink || !cones.is_empty();
                    cones.push(slopes.map(|slope| Interval::new(sign * slope.low / size, sign * slope.high / size)));
                }
            }
        }
        let cone = cones.into_iter().reduce(|a, b| [0, 1, 2].map(|axis| a[axis].hull(b[axis])))?;
        let middle = cone.map(|slope| (slope.low + slope.high) / 2.0);
        let spread = length(&cone.map(Interval::width)) / 2.0 / length(&middle);
        Some(Sheet { normal: unit(&middle), spread: if spread.is_nan() { f64::INFINITY } else { spread }, may_kink })
    }

    /// Each side of a jump is bounded apart, so that cos(5·atan2(y, x)) is seen to be smooth across the negative axis.
    fn bound(&self, cell: &Region) -> Vec<Argument> {
        let (mut all, jumps) = self.bound_on_sides(cell, 0);
        for sides in 1..1 << jumps.min(MOST_JUMPS) {
            for ((sum, kinks), (other, own)) in all.iter_mut().zip(self.bound_on_sides(cell, sides).0) {
                let slopes = [0, 1, 2].map(|axis| sum.slopes[axis].hull(other.slopes[axis]));
                (*sum, *kinks) = (Sloped { range: sum.range.hull(other.range), slopes }, *kinks || own);
            }
        }
        if jumps == 0 {
            // The mean value theorem.
            for ((own, _), centre) in all.iter_mut().zip(self.arguments(&between(&cell.lower, &cell.upper, 0.5))) {
                let reach: f64 = (0..3).map(|axis| times(own.slopes[axis].magnitude(), cell.side(axis) / 2.0)).sum();
                own.range = own.range.clamp(Interval::new(centre - reach, centre + reach));
            }
        }
        all
    }

    /// With a bit of `sides` for each jump. Returns their number too.
    fn bound_on_sides(&self, cell: &Region, sides: u32) -> (Vec<Argument>, u32) {
        let (mut all, mut kinks, mut jumps) = (Vec::<Sloped>::new(), Vec::<bool>::new(), 0);
        let last = self.comparisons.iter().copied().max().unwrap_or_default();
        for &term in &self.tape.terms[..=last] {
            let mut own = slopes::of_term(term, cell, &all);
            let mut side = || {
                jumps += 1;
                (jumps <= MOST_JUMPS).then(|| sides >> (jumps - 1) & 1 == 1)
            };
            let mut has_kink = term.operands().any(|operand| kinks[operand]);
            match term {
                Term::Binary(Binary::Atan2, y, x) if all[x].range.high < 0.0 && all[y].range.clearance() == 0.0 => {
                    let (y, x) = (all[y].range, all[x].range);
                    let end = side().map(|is_upper| if is_upper { y.high.abs() } else { -y.low.abs() });
                    own.range = end.map_or(own.range, |y| Interval::new(y.atan2(x.high), 0f64.copysign(y).atan2(-1.0)));
                }
                Term::Unary(function @ (Unary::Floor | Unary::Sign), _) if own.range.width() > 0.0 => {
                    let Interval { low, high } = own.range;
                    let is_upper = side().filter(|_| function == Unary::Sign || high - low == 1.0);
                    own.range =
                        is_upper.map_or(own.range, |is_upper| Interval::point(if is_upper { high } else { low }));
                }
                // As in hypot(hypot(x, y), z), whose inner root has no slope on the axis.
                Term::Unary(Unary::Square, root) => {
                    if let Term::Unary(Unary::Sqrt, square) = self.tape.terms[root] {
                        own.slopes = all[square].slopes;
                    }
                }
                Term::Unary(Unary::Abs, a) => has_kink |= all[a].range.clearance() == 0.0,
                Term::Binary(Binary::Max, a, b) if all[a].range.low >= all[b].range.high => has_kink = kinks[a],
                Term::Binary(Binary::Max, a, b) => has_kink = all[b].range.low < all[a].range.high || kinks[b],
                _ => {}
            }
            all.push(own);
            kinks.push(has_kink);
        }
        (self.comparisons.iter().map(|&argument| (all[argument], kinks[argument])).collect(), jumps)
    }
}
