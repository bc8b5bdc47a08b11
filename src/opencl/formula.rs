//! Samples a formula on the device.

use super::Device;
use super::buffer::Buffer;
use super::launch::Value;
use super::pool::DevicePool;
use super::series::Kernels;
use crate::Result;
use crate::engine::{Aligned, Extent, Gauges, PoolShape, Sampling};
use crate::math::function::{Term, Unary};
use crate::math::real::Precision;
use std::ops::Range;

/// The codes of the kernel's operations.
const CONSTANT: u32 = 0;
const COORDINATE: u32 = 1;
const UNARY: u32 = 2;
const BINARY: u32 = UNARY + Unary::Floor as u32 + 1;

/// A batch of cells, each as a vector.
pub struct Sampled<'a> {
    pub values: &'a DevicePool,
    pub coefficients: &'a DevicePool,
}

/// The operations as the kernel reads them, and their constants.
fn encode(Sampling { formula, analysis, .. }: Sampling) -> (Vec<[u32; 4]>, Vec<f64>) {
    let mut constants = Vec::new();
    let encode = |&(term, result): &(Term, usize)| {
        let (code, a, b) = match term {
            Term::Constant(bits) => {
                constants.push(f64::from_bits(bits));
                (CONSTANT, constants.len() - 1, 0)
            }
            Term::Coordinate(axis) => {
                (COORDINATE, axis, analysis.order.pow(analysis.dim.saturating_sub(axis + 1) as u32))
            }
            Term::Unary(function, a) => (UNARY + function as u32, a, a),
            Term::Binary(function, a, b) => (BINARY + function as u32, a, b),
        };
        [code, result as u32, a as u32, b as u32]
    };
    (formula.terms.iter().map(encode).collect(), constants)
}

impl Sampled<'_> {
    /// Starts the sampling of as many cells at a time as the scratch holds, and lends each batch to `work`.
    pub fn in_batches(
        kernels: &Kernels,
        sampling @ Sampling { formula, nodes, analysis, cells }: Sampling,
        mut work: impl FnMut(Range<usize>, Sampled) -> Result<()>,
    ) -> Result<()> {
        let (device, stride, order) = (kernels.device, sampling.size(), analysis.order);
        assert!(nodes.len() == order);
        let at_once =
            (kernels.scratch_len() / stride.max(size_of::<Extent>() / size_of::<f64>())).min(cells.len()).max(1);
        let scratch = || DevicePool::zeros(device, PoolShape { vectors: at_once, stride, ..PoolShape::default() });
        let [values, even, odd] = [scratch()?, scratch()?, scratch()?];
        let (operations, constants) = encode(sampling);
        let (codes, mut extents) = (Buffer::from_slice(device, &operations)?, Buffer::unset(device, at_once)?);
        let outputs = Buffer::from_slice(device, &Vec::from_iter(formula.outputs.iter().map(|&output| output as u32)))?;
        let (nodes, constants) = (Buffer::from_slice(device, nodes)?, Buffer::from_slice(device, &constants)?);
        let matrix = Buffer::from_slice(device, &analysis.transposed().matrix)?;
        for first in (0..cells.len()).step_by(at_once) {
            let (batch, mut from) = (first..cells.len().min(first + at_once), &values);
            extents.write(device, 0, &cells[batch.clone()])?;
            let arguments = [
                values.buffers[0].value(),
                extents.value(),
                nodes.value(),
                Value::Number(order),
                Value::Number(analysis.size()),
                codes.value(),
                Value::Number(operations.len()),
                constants.value(),
                outputs.value(),
                Value::Number(formula.outputs.len()),
            ];
            // SAFETY: each scratch is one buffer that holds a batch, and a formula names only registers that there are.
            unsafe { kernels.start("sample", [batch.len() * analysis.size(), 1], arguments) }?;
            for (axis, to) in (0..analysis.dim as u32).zip([&even, &odd, &even]) {
                let buffers = [&from.buffers[0], &to.buffers[0], &matrix].map(Buffer::value);
                let arguments = buffers.into_iter().chain([order, order.pow(axis)].map(Value::Number));
                // SAFETY: as above, and the batch is whole lines along every axis.
                unsafe { kernels.start("along_axis", [batch.len() * stride, 1], arguments) }?;
                from = to;
            }
            work(batch, Sampled { values: &values, coefficients: from })?;
        }
        Ok(())
    }
}

/// The readings of each cell's coefficients, in units of its largest value.
pub fn gauge(device: &Device, sampling: Sampling, gauges: &Gauges) -> Result<Aligned> {
    let (kernels, width) = (Kernels::new(device, Precision::Double, false, 1)?, gauges.width());
    let mut readings = Aligned::try_zeros(sampling.cells.len() * width)?;
    Sampled::in_batches(&kernels, sampling, |cells, Sampled { values, coefficients }| {
        kernels.gauge([values, coefficients], gauges, &mut readings[cells.start * width..cells.end * width])
    })?;
    Ok(readings)
}
