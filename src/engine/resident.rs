//! What a device that has all of an operator's pools does beside its steps.

use super::{Aligned, Gauges, Pool, Projection};
use crate::Result;
use crate::math::layout::Layout;
use crate::region::Point;

/// Points at which the polynomials in the totals are wanted.
pub struct Interpolation<'a> {
    pub layout: &'a Layout,
    /// The lane and the component of each of u's real numbers.
    pub numbers: &'a [(usize, usize)],
    pub gradient: bool,
    /// Each point's box, and its place in that one's unit box.
    pub slots: &'a [u32],
    pub points: &'a [Point],
}

/// Work on the series of boxes, in double precision, where they lie. Each call waits for the steps that have been started.
pub trait DeviceSeries: Send + Sync {
    /// Starts to set some boxes' moments, times `factor`.
    fn project(&self, projection: &Projection, factor: f64) -> Result<()>;

    /// The readings of a pool's first `boxes`.
    fn gauge(&self, pool: Pool, boxes: usize, gauges: &Gauges) -> Result<Aligned>;

    /// The inner products of the first boxes' moments and totals, each times its factor.
    fn products(&self, boxes: usize, factors: [f64; 2]) -> Result<Vec<f64>>;

    /// For each point and number: `factor` times the value, and then any derivatives on the unit box.
    fn interpolate(&self, interpolation: &Interpolation, factor: f64) -> Result<Vec<f64>>;

    /// Copies words out of a pool, from vector `first` on.
    fn read(&self, pool: Pool, first: usize, words: &mut [f64]) -> Result<()>;
}

/// Copies messages out of the pools and into them while steps run. A message starts at a word of its pool.
pub trait Courier: Send + Sync {
    /// No step that has been started and is not done may use the pool.
    fn fetch(&self, pool: Pool, start: usize, words: &mut [f64]) -> Result<()>;

    /// Brings a message to the device, where it waits. Each application brings the same parts.
    fn hold(&self, pool: Pool, start: usize, words: &[f64]) -> Result<()>;

    /// Starts to put all that waits in its place, after the steps that have been started.
    fn deliver(&self) -> Result<()>;
}
