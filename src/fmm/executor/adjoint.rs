//! One application of the adjoint: from the totals of the rank's leaves to their moments.

use super::{Executor, parcels};
use crate::Result;
use crate::engine::{Pool, Step};
use crate::fmm::long_range::LongRange;
use crate::fmm::profile::Profile;
use crate::fmm::program::{Program, Stage};
use crate::machine::FarField;

impl Executor {
    /// Collective, but it fails on this rank alone. `steps` are the program's, transposed.
    pub fn adjoint(
        &mut self,
        program: &Program,
        steps: &[(Stage, Step)],
        long_range: Option<&LongRange>,
        mut outcome: Result<()>,
    ) -> Result<()> {
        let is_split = self.machine.far_field == FarField::Host;
        for stage in Stage::ADJOINT_ORDER {
            if is_split && stage == Stage::Near {
                outcome = outcome.and_then(|()| self.device.upload(Pool::Totals));
            }
            outcome = outcome.and_then(|()| self.run(steps, stage, &mut Profile::off()));
            outcome = match (stage, long_range) {
                (Stage::Interior, _) if is_split => outcome.and_then(|()| self.device.download(Pool::Moments)),
                (Stage::LongRange, Some(long_range)) => {
                    let downloaded = self.download(&[Pool::Locals, Pool::ParentMoments, Pool::Moments]);
                    long_range.apply_adjoint(&self.machine, program, &self.host);
                    outcome.and(downloaded).and_then(|()| self.upload(&[Pool::ParentMoments, Pool::Moments]))
                }
                (Stage::Exchange, _) => {
                    let packed = outcome.and_then(|()| self.pack());
                    let (_, carried) =
                        parcels::exchange(&self.machine.comm, &mut self.parcels, self.courier.as_deref());
                    packed.and(carried).and_then(|()| self.unpack(true))
                }
                _ => outcome,
            };
        }
        outcome
    }
}
