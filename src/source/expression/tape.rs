//! Evaluation of terms, at one point or over a tensor grid of nodes.

use super::arrays::{binary, broadcast, unary};
use super::function::Binary;
use super::graph::{Graph, Id, Term};
use crate::engine::Formula;

/// A set of axes, one bit each.
type Axes = u8;

/// The terms that some outputs need, in order.
#[derive(Clone)]
pub struct Tape {
    pub terms: Vec<Term>,
    pub outputs: Vec<Id>,
    /// The axes on which each term depends. Its array has those axes only.
    axes: Vec<Axes>,
    /// The last term that reads each term.
    last_use: Vec<Id>,
}

impl Tape {
    pub fn new(graph: &Graph, outputs: &[Id]) -> Self {
        let mut needed = vec![false; graph.terms.len()];
        outputs.iter().for_each(|&id| needed[id] = true);
        for (id, term) in graph.terms.iter().enumerate().rev() {
            term.operands().for_each(|operand| needed[operand] |= needed[id]);
        }
        let mut tape = Self { terms: vec![], outputs: vec![], axes: vec![], last_use: vec![] };
        let mut moved = vec![0; needed.len()];
        for id in (0..needed.len()).filter(|&id| needed[id]) {
            moved[id] = tape.terms.len();
            tape.push(graph.terms[id].renumbered(|operand| moved[operand]));
        }
        tape.outputs = outputs.iter().map(|&id| moved[id]).collect();
        tape.outputs.iter().for_each(|&id| tape.last_use[id] = Id::MAX);
        tape
    }

    fn push(&mut self, term: Term) {
        let id = self.terms.len();
        term.operands().for_each(|operand| self.last_use[operand] = id);
        self.axes.push(match term {
            Term::Coordinate(axis) => 1 << axis,
            _ => term.operands().fold(0, |axes, operand| axes | self.axes[operand]),
        });
        self.last_use.push(id);
        self.terms.push(term);
    }

    pub fn formula(&self) -> Option<Formula> {
        Formula::new(&self.terms, &self.last_use, &self.outputs)
    }

    /// Whether a term is a function of a kink itself, as the root in sqrt(max(0, 1 − r²)) is.
    pub fn follows_switch(&self, id: Id) -> bool {
        self.terms[id].operands().any(|operand| super::surfaces::is_switch(self.terms[operand]))
    }

    /// The outputs at one point.
    pub fn at(&self, point: &[f64]) -> Vec<f64> {
        let values = self.terms_at(point);
        self.outputs.iter().map(|&id| values[id]).collect()
    }

    /// Every term at one point.
    pub fn terms_at(&self, point: &[f64]) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.terms.len());
        self.evaluate(point, self.terms.len() - 1, &mut values);
        values
    }

    /// Sets those up to `last`.
    pub fn evaluate(&self, point: &[f64], last: Id, values: &mut Vec<f64>) {
        values.clear();
        for term in &self.terms[..=last] {
            values.push(term.value(point, values));
        }
    }

    /// Writes the outputs on a tensor grid as `[output][x][y][z]`.
    pub fn on_grid(&self, nodes: &[Vec<f64>; 3], outputs: &mut [f64]) {
        let shape = |axes: Axes| [0, 1, 2].map(|a| if axes >> a & 1 == 1 { nodes[a].len() } else { 1 });
        let mut arrays = vec![Vec::new(); self.terms.len()];
        let mut spare: [Vec<Vec<f64>>; 8] = Default::default();
        for (id, &term) in self.terms.iter().enumerate() {
            let (axes, own_shape) = (self.axes[id], shape(self.axes[id]));
            let mut blank = || spare[usize::from(axes)].pop().unwrap_or_else(|| vec![0.0; own_shape.iter().product()]);
            // An operand of the same shape that is needed no more is overwritten.
            let is_spent = |operand: Id| self.axes[operand] == axes && self.last_use[operand] == id;
            let mut copy = |operand: Id, is_spent: bool| match is_spent {
                true => std::mem::take(&mut arrays[operand]),
                false => {
                    let mut out = blank();
                    broadcast(&arrays[operand], shape(self.axes[operand]), &mut out, own_shape);
                    out
                }
            };
            let out = match term {
                Term::Constant(bits) => vec![f64::from_bits(bits)],
                Term::Coordinate(axis) => nodes[axis].clone(),
                Term::Unary(function, a) => {
                    let mut out = copy(a, is_spent(a));
                    unary(function, &mut out);
                    out
                }
                Term::Binary(function, a, b) => {
                    let commutes = matches!(function, Binary::Add | Binary::Multiply);
                    let (a, b) = if commutes && is_spent(b) { (b, a) } else { (a, b) };
                    let mut out = copy(a, is_spent(a) && a != b);
                    binary(function, &mut out, own_shape, &arrays[b], shape(self.axes[b]));
                    out
                }
            };
            arrays[id] = out;
            for done in term.operands().filter(|&operand| self.last_use[operand] == id) {
                let array = Some(std::mem::take(&mut arrays[done]));
                spare[usize::from(self.axes[done])].extend(array.filter(|array| !array.is_empty()));
            }
        }
        let whole = shape(0b111);
        for (&id, output) in self.outputs.iter().zip(outputs.chunks_mut(whole.iter().product())) {
            broadcast(&arrays[id], shape(self.axes[id]), output, whole);
        }
    }
}
