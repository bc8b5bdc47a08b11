//! A file of records, each a note and a vector that the ranks share, which rank 0 alone touches.
//!
//! A record is the note's length, the note, the vector in the order of the leaves, and a checksum
//! of these. A writer that is killed leaves at worst a last record that fails its check.

use crate::comm::Comm;
use crate::krylov::Vector;
use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex64;
use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Read, Seek, SeekFrom, Write};
use twox_hash::XxHash3_64;

/// Adds a record, of whose note and vector each rank has a part. `file` is `Some` on rank 0, where any failure shows.
pub fn write(comm: &Comm, file: Option<&File>, note: &[u8], vector: &[Complex64]) -> io::Result<()> {
    let length = comm.range_of(note.len()).1 as u64;
    let Some(mut file) = file else {
        comm.send(0, note);
        comm.send(0, vector);
        return Ok(());
    };
    let (mut hasher, mut written) = (XxHash3_64::new(), Ok(()));
    let mut put = |bytes: &[u8]| {
        hasher.write(bytes);
        written = std::mem::replace(&mut written, Ok(())).and_then(|()| file.write_all(bytes));
    };
    [&length.to_le_bytes(), note].into_iter().for_each(&mut put);
    // Received even after a failure, or the sender would wait for ever.
    (1..comm.size()).for_each(|rank| put(&comm.receive(rank)));
    put(cast_slice(vector));
    (1..comm.size()).for_each(|rank| put(cast_slice(&comm.receive::<Complex64>(rank))));
    written.and_then(|()| file.write_all(&hasher.finish().to_le_bytes()))
}

/// Whether the next record is whole and has a vector of this length. It stays the next.
pub fn has_next(comm: &Comm, file: Option<&File>, length: usize) -> bool {
    let start = file.and_then(|mut file| file.stream_position().ok());
    let found = read(comm, file, &|rank| (length + rank) / comm.size()).is_some();
    if let Some((mut file, start)) = file.zip(start) {
        // After a failure the next record would fail its check.
        let _ = file.seek(SeekFrom::Start(start));
    }
    found
}

/// The next record, if it is whole. `share` gives the length of each rank's part of its vector.
pub fn read(comm: &Comm, file: Option<&File>, share: &dyn Fn(usize) -> usize) -> Option<(Vec<u8>, Vector)> {
    let (mut note, mut is_whole) = (Vec::new(), vec![0u8]);
    let vector = match file {
        None => comm.receive(0),
        Some(mut file) => {
            let (mut hasher, mut length, mut checksum) = (XxHash3_64::new(), [0; 8], [0; 8]);
            let mut found = file.read_exact(&mut length).is_ok();
            found &= file.take(u64::from_le_bytes(length)).read_to_end(&mut note).is_ok();
            [&length[..], &note].into_iter().for_each(|bytes| hasher.write(bytes));
            let mut part = |rank: usize| {
                let mut part = vec![Complex64::ZERO; share(rank)];
                found &= file.read_exact(cast_slice_mut(&mut part)).is_ok();
                hasher.write(cast_slice(&part));
                part
            };
            let own = part(0);
            (1..comm.size()).for_each(|rank| comm.send(rank, &part(rank)));
            found &= file.read_exact(&mut checksum).is_ok();
            is_whole[0] = u8::from(found && checksum == hasher.finish().to_le_bytes());
            own
        }
    };
    comm.broadcast(0, &mut is_whole);
    (is_whole[0] == 1).then(|| {
        comm.broadcast(0, &mut note);
        (note, vector)
    })
}
