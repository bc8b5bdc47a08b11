//! The first two records of a checkpoint: its label and its head.
//!
//! Files outlive versions. A change to what a record means takes a new `FORMAT`, and the earlier
//! formats stay readable.

use super::{Convergence, Head, Inputs, Mesh, first_format};
use crate::comm::Comm;
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

const FORMAT: u32 = 3;
const SIGNATURE: &[u8] = b"volx checkpoint";

/// What tells a case and its data from any other.
pub struct Fingerprint {
    pub case: String,
    /// The checksums of the files that the case names, and of those that they draw on.
    pub named: Vec<String>,
    pub linked: Vec<String>,
}

impl Fingerprint {
    /// The signature, the format's number, and a digest of the case and its data.
    pub(super) fn label(&self) -> Vec<u8> {
        self.label_in(FORMAT)
    }

    fn label_in(&self, format: u32) -> Vec<u8> {
        let digest = Sha256::digest(json!([self.case, self.named, self.linked]).to_string());
        [SIGNATURE, &format.to_le_bytes(), &digest].concat()
    }

    /// The format of the file with this label, or the rest of a sentence on why it is of no use.
    pub(super) fn format_of(&self, label: &[u8]) -> Result<u32, String> {
        let number =
            label.strip_prefix(SIGNATURE).and_then(<[u8]>::first_chunk).map(|bytes| u32::from_le_bytes(*bytes));
        match number {
            Some(format @ 2..=FORMAT) if label == self.label_in(format) => Ok(format),
            None if first_format::is_label_of(self, label) => Ok(1),
            Some(newer) if newer > FORMAT => Err(format!("has format {newer}, which needs a newer volx")),
            _ => Err("is the checkpoint of another case or of other data".into()),
        }
    }
}

/// What the head of every format holds after the parents: the tables' accuracy, the passes, each
/// incident field's convergence, and the field that was being solved for.
type Common = ([f64; 2], usize, Vec<(f64, Vec<f64>, f64, f64)>, usize);

/// What follows from format 2 on: the order, the roots and the margins. From format 3 on, the preconditioner comes last.
pub type Geometry = (usize, [u64; 3], [[u64; 2]; 3]);

/// Collective. This rank's part of the head's note. The list of parents comes first, as its length and then its items,
/// so each rank encodes its own.
pub fn encode_head(
    comm: &Comm,
    Head { mesh, table_accuracy, passes, waves, preconditioner }: &Head,
    wave: usize,
) -> Vec<u8> {
    fn append(note: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
        postcard::to_extend(value, note).expect("the head is plain data")
    }
    let count = comm.range_of(mesh.parents.len()).1;
    let note = if comm.rank() == 0 { append(Vec::new(), &count) } else { Vec::new() };
    let note = mesh.parents.iter().fold(note, append);
    if comm.rank() + 1 < comm.size() {
        return note;
    }
    let waves =
        waves.iter().map(|wave| (wave.residual, wave.history.clone(), wave.amplification, wave.field_over_born));
    let common: Common = (*table_accuracy, *passes, waves.collect(), wave);
    let geometry: Geometry = (mesh.order, mesh.roots, mesh.margins);
    append(note, &(common, geometry, preconditioner))
}

/// The head, and the incident field that was being solved for. `fits` says whether the file's vectors
/// have a given length.
pub fn decode_head(format: u32, note: &[u8], task: &Inputs, fits: &dyn Fn(usize) -> bool) -> Option<(Head, usize)> {
    let (parents, rest): (Vec<_>, _) = postcard::take_from_bytes(note).ok()?;
    let ((table_accuracy, passes, waves, wave), rest): (Common, _) = postcard::take_from_bytes(rest).ok()?;
    let ((order, roots, margins), preconditioner) = match format {
        1 => (first_format::geometry(task, &parents, fits)?, None),
        2 => (postcard::from_bytes(rest).ok()?, None),
        _ => postcard::from_bytes(rest).ok()?,
    };
    let waves = waves.into_iter().map(|(residual, history, amplification, field_over_born)| Convergence {
        residual,
        history,
        amplification,
        field_over_born,
    });
    let mesh = Mesh { order, roots, margins, parents };
    Some((Head { mesh, table_accuracy, passes, waves: waves.collect(), preconditioner }, wave))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_depends_on_the_case_its_data_and_the_format_alone() {
        let with =
            |linked: &str| Fingerprint { case: "a".into(), named: vec!["b".into()], linked: vec![linked.into()] };
        let mut label = with("c").label();
        assert_eq!(hex::encode(&label[SIGNATURE.len()..][..8]), "03000000414d4720");
        assert_eq!(with("c").format_of(&label), Ok(3));
        label[SIGNATURE.len()] = 2;
        assert_eq!(with("c").format_of(&label), Ok(2));
        assert!(with("d").format_of(&label).unwrap_err().contains("other data"));
        label[SIGNATURE.len()] = 4;
        assert!(with("c").format_of(&label).unwrap_err().contains("format 4, which needs a newer volx"));
    }
}
