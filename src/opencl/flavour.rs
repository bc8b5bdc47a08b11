//! Which matrix kernel suits a device, and its source.

use super::DeviceInfo;
use super::tensor::SQUARES;
use crate::math::layout::PADDING;
use crate::math::real::Precision;
use crate::{Error, Result};

/// Names a flavour in place of the device's own, for tests and comparisons.
pub const OVERRIDE: &str = "VOLX_MATRIX_KERNEL";

/// One register more would leave room for only one of a scatter's work-groups on a multiprocessor, and not two.
const REGISTER_LIMIT: &str = "-cl-nv-maxrregcount=128";

/// The options that `pool.cl` needs. `split` says whether any pool has several buffers.
pub fn pool_options(precision: Precision, split: bool) -> String {
    format!("-DSINGLE={} -DSPLIT={}", u8::from(precision == Precision::Single), u8::from(split))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    /// One work-item for each thread, with register tiles of vectors of this many doubles.
    Vector(usize),
    /// Tiles in local memory, for any GPU.
    Tiled,
    /// NVIDIA's tensor cores, whose instruction has this many rows. With none, plain arithmetic stands in for them.
    Tensor(usize),
}

impl Flavour {
    pub fn choose(info: &DeviceInfo, precision: Precision) -> Result<Self> {
        let vector = Self::Vector(info.double_width.clamp(2, 8) as usize);
        // PoCL reports a capability too, but only NVIDIA's own compiler takes the tensor kernel's assembly.
        let own = match info.nvidia_capability.filter(|_| info.platform_name.starts_with("NVIDIA")) {
            Some((8.., _)) if precision == Precision::Single => Self::Tensor(16),
            Some((8, 0)) => Self::Tensor(8),
            Some((9 | 10, _)) => Self::Tensor(16),
            _ if info.is_cpu() => vector,
            _ => Self::Tiled,
        };
        match (std::env::var(OVERRIDE).ok().as_deref(), own) {
            (None, _) | (Some("tensor"), Self::Tensor(_)) => Ok(own),
            (Some("vector"), _) => Ok(vector),
            (Some("tiled"), _) => Ok(Self::Tiled),
            (Some("tensor-model"), _) => Ok(Self::Tensor(0)),
            (Some("tensor-8"), Self::Tensor(_)) => Ok(Self::Tensor(8)),
            (Some(other), _) => Err(Error::Input(format!(
                "{OVERRIDE}={other} does not run on {}; use vector, tiled or tensor-model, or with fp64 tensor cores tensor or tensor-8",
                info.name
            ))),
        }
    }

    pub fn name(self, precision: Precision) -> String {
        match (self, precision) {
            (Self::Vector(_), Precision::Single) => format!("vector-float{}", self.register_lanes(precision)),
            (Self::Vector(lanes), _) => format!("vector-double{lanes}"),
            (Self::Tiled, _) => "tiled".into(),
            (Self::Tensor(0), _) => "tensor-model".into(),
            (Self::Tensor(_), Precision::Single) => "tensor-3xtf32".into(),
            (Self::Tensor(rows), _) => format!("tensor-m{rows}n8k4"),
        }
    }

    /// The numbers in a CPU's register.
    pub(super) fn register_lanes(self, precision: Precision) -> usize {
        let Self::Vector(doubles) = self else { return 2 };
        doubles * size_of::<f64>() / precision.bytes()
    }

    /// The size of the work-groups of every kernel but the matrix product.
    pub(super) fn group_size(self) -> usize {
        if matches!(self, Self::Vector(_)) { 1 } else { 128 }
    }

    /// The program's source and build options.
    pub(super) fn program(self, precision: Precision, split: bool) -> (String, String) {
        let fold = include_str!("kernels/fold.cl");
        let (own, options) = match self {
            Self::Vector(doubles) => {
                // A vector of rows must divide a class's padding.
                let lanes = self.register_lanes(precision);
                let (rows, paired) = (lanes.min(PADDING), u8::from(lanes > PADDING));
                let options = format!("-DLANES={rows} -DPAIRED={paired} -DWIDTH={}", doubles.max(4));
                (vec![include_str!("kernels/product_vector.cl")], options)
            }
            Self::Tiled => (vec![fold, include_str!("kernels/product_tiled.cl")], String::new()),
            Self::Tensor(rows) => (
                vec![fold, include_str!("kernels/product_tensor.cl")],
                format!("-DMMA_ROWS={rows} -DSQUARES={SQUARES} {}", if rows > 0 { REGISTER_LIMIT } else { "" }),
            ),
        };
        let source = [include_str!("kernels/pool.cl"), include_str!("kernels/vectors.cl")].concat() + &own.concat();
        (source, format!("{options} {} -DGROUP={}", pool_options(precision, split), self.group_size()))
    }
}
