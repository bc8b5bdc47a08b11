//! One adaptive solve.

use crate::caller::{Caller, Request, lock};
use crate::sources::{Callback, Samples, given, points};
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use std::sync::Mutex;
use volx::bindings::{self, Options};
use volx::{FieldShape, Point};

type Numbers<'py> = Bound<'py, PyArray1<f64>>;

/// Flat values, the axes of one, and whether they are complex.
type Values<'py> = (Numbers<'py>, Vec<usize>, bool);

fn values(py: Python<'_>, (shape, numbers): (FieldShape, Vec<f64>)) -> Values<'_> {
    (PyArray1::from_vec(py, numbers), shape.axes, shape.complex)
}

fn triples(py: Python<'_>, points: Vec<Point>) -> Numbers<'_> {
    PyArray1::from_vec(py, points.into_flattened())
}

#[pyclass(frozen, module = "volx._core")]
pub struct Solution {
    caller: Caller,
    solution: Mutex<bindings::Solution>,
    #[pyo3(get)]
    info: String,
}

impl Solution {
    pub fn of(caller: Caller, solution: bindings::Solution) -> Self {
        Self { caller, info: solution.info.clone(), solution: Mutex::new(solution) }
    }
}

#[pymethods]
impl Solution {
    #[new]
    fn new(
        py: Python,
        request: Request,
        functions: Vec<(usize, Callback)>,
        samples: Vec<(usize, Samples)>,
        incident: Vec<(usize, Callback)>,
        boundary: Option<Callback>,
    ) -> PyResult<Self> {
        let (caller, (case, device, handle)) = (Caller::default(), request);
        let given = given(&caller, (functions, samples));
        let incident = incident.into_iter().map(|(index, callback)| (index, callback.into_function(&caller))).collect();
        let boundary = boundary.map(|callback| callback.into_function(&caller));
        let solution = caller.run(py, || {
            let ranks = caller.ranks(handle)?;
            bindings::Solution::new(
                &ranks,
                Options::Json(&case),
                device.as_deref(),
                ranks.agree(given)?,
                incident,
                boundary,
            )
        })?;
        Ok(Self::of(caller, solution))
    }

    /// The leaves' lower and upper corners, with three coordinates each, and their levels.
    fn leaves<'py>(&self, py: Python<'py>) -> (Numbers<'py>, Numbers<'py>, Bound<'py, PyArray1<u32>>) {
        let leaves = py.detach(|| lock(&self.solution).leaves());
        let (corners, levels): ((_, _), _) =
            leaves.into_iter().map(|(leaf, level)| ((leaf.lower, leaf.upper), level)).unzip();
        (triples(py, corners.0), triples(py, corners.1), PyArray1::from_vec(py, levels))
    }

    fn nodes<'py>(&self, py: Python<'py>) -> Numbers<'py> {
        triples(py, py.detach(|| lock(&self.solution).nodes()))
    }

    fn weights<'py>(&self, py: Python<'py>) -> Numbers<'py> {
        PyArray1::from_vec(py, py.detach(|| lock(&self.solution).weights()))
    }

    fn at_nodes<'py>(&self, py: Python<'py>, field: &str) -> PyResult<Values<'py>> {
        self.caller.run(py, || lock(&self.solution).at_nodes(field)).map(|found| values(py, found))
    }

    fn at_points<'py>(&self, py: Python<'py>, field: &str, rows: PyReadonlyArray2<f64>) -> PyResult<Values<'py>> {
        let points = points(&rows);
        self.caller.run(py, || lock(&self.solution).at_points(field, &points)).map(|found| values(py, found))
    }

    fn boundary<'py>(&self, py: Python<'py>) -> Vec<(&'static str, Values<'py>)> {
        let arrays = py.detach(|| lock(&self.solution).boundary());
        arrays.into_iter().map(|(name, shape, numbers)| (name, values(py, (shape, numbers)))).collect()
    }

    fn far_field<'py>(&self, py: Python<'py>) -> PyResult<(Numbers<'py>, Values<'py>)> {
        let (directions, shape, numbers) = self.caller.run(py, || lock(&self.solution).far_field())?;
        Ok((triples(py, directions), values(py, (shape, numbers))))
    }
}
