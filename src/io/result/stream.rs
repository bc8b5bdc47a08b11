//! Fields on their way from all ranks to the one writer. Every function is collective, and
//! `writer` is `Some` on rank 0 alone.

use super::queue::Queue;
use super::{Array, FAR_FIELD, PIECE, ResultWriter, pieces, width};
use crate::Result;
use crate::adapt::Leaves;
use crate::comm::Comm;
use crate::io::computed::Computed;
use crate::io::data::TargetSet;
use crate::operator::FieldShape;
use crate::problem::TargetPoints;
use crate::progress::Progress;
use crate::region::Point;
use std::ops::Range;
use std::time::Instant;

/// Writes `/tree`, with the nodes' coordinates if `with_points`.
pub fn store_tree(
    comm: &Comm,
    writer: Option<&ResultWriter>,
    leaves: &Leaves,
    (dim, order): (usize, usize),
    with_points: bool,
) -> Result<()> {
    let count = leaves.count();
    let written = leaves.stream(comm, |all| writer.map(|writer| writer.tree(all, count, dim, order)));
    comm.agree(written.flatten().unwrap_or(Ok(())))?;
    if with_points {
        let written = leaves.stream(comm, |all| writer.map(|writer| writer.node_points(all, count, dim, order)));
        comm.agree(written.flatten().unwrap_or(Ok(())))?;
    }
    Ok(())
}

/// Writes `/fields`, with the source if `with_source`.
pub fn store_volume(
    comm: &Comm,
    writer: Option<&ResultWriter>,
    computed: &dyn Computed,
    dim: usize,
    with_source: bool,
) -> Result<()> {
    let owned: Vec<Range<usize>> = comm.all_gather_value(&computed.leaves().1);
    let leaves: usize = owned.iter().map(Range::len).sum();
    let fields = computed.names().into_iter().enumerate().map(|(index, name)| (Some(index), name));
    for (field, name) in fields.chain(with_source.then(|| (None, "source".to_owned()))) {
        let mut item = computed.shape(field);
        item.axes.splice(..0, vec![computed.report().order; dim]);
        let cut = |own: &Range<usize>| pieces(own.clone(), PIECE / width(&item)).collect();
        let pieces: Vec<Vec<Range<usize>>> = owned.iter().map(cut).collect();
        let create = |writer: &ResultWriter| writer.array(&format!("fields/{name}"), &[leaves], item);
        let array = comm.agree(writer.map(create).transpose())?;
        std::thread::scope(|scope| {
            let mut queue = writer.zip(array.as_ref()).map(|(writer, array)| Queue::start(scope, writer, array));
            gather(comm, queue.as_mut(), &name, &pieces, |leaves| computed.at_nodes(field, leaves))?;
            comm.agree(queue.map_or(Ok(()), |mut queue| queue.finish()))
        })?;
    }
    Ok(())
}

/// Brings each rank's `pieces` to the queue on rank 0. In each round every rank sends one, so that
/// none holds more than that.
fn gather(
    comm: &Comm,
    mut queue: Option<&mut Queue>,
    name: &str,
    pieces: &[Vec<Range<usize>>],
    values: impl Fn(Range<usize>) -> Result<Vec<f64>>,
) -> Result<()> {
    let rounds = pieces.iter().map(Vec::len).max().unwrap_or(0);
    let progress = Progress::start(&format!("writing {name}"), Some(rounds as u64));
    for round in 0..rounds {
        let mut own = comm.agree(pieces[comm.rank()].get(round).cloned().map(&values).transpose())?;
        let mut written = Ok(());
        if let Some(queue) = &mut queue {
            for (rank, piece) in pieces.iter().enumerate().filter_map(|(rank, all)| Some((rank, all.get(round)?))) {
                // Received even after a failure, or the sender would wait for ever.
                let values = own.take().unwrap_or_else(|| comm.receive(rank));
                written = written.and_then(|()| queue.push(piece.start, values));
            }
        } else if let Some(values) = own {
            comm.send(0, &values);
        }
        comm.agree(written)?;
        progress.set(round as u64 + 1, "");
    }
    Ok(())
}

/// Evaluates and writes one set of targets, and returns the seconds that evaluation took.
pub fn store_targets(
    comm: &Comm,
    writer: Option<&ResultWriter>,
    computed: &mut dyn Computed,
    set: &TargetSet,
    dim: usize,
) -> Result<f64> {
    let create = |writer: &ResultWriter| -> Result<Vec<Array>> {
        writer.target_group(set)?;
        let points = ("points".to_owned(), FieldShape { axes: vec![dim], complex: false });
        let fields = computed.names().into_iter().zip((0..).map(|at| computed.shape(Some(at))));
        let path = |name| format!("targets/{}/{name}", set.name);
        fields.chain([points]).map(|(name, item)| writer.array(&path(name), &set.shape, item)).collect()
    };
    let arrays = comm.agree(writer.map(create).transpose())?;
    let progress = Progress::start(&format!("targets {}", set.name), Some(set.count() as u64));
    let mut seconds = 0.0;
    for piece in pieces(0..set.count(), computed.targets_at_once()) {
        let started = Instant::now();
        let [first, end] = [comm.rank(), comm.rank() + 1].map(|rank| piece.start + piece.len() * rank / comm.size());
        let points: Vec<Point> = (first..end).map(|index| set.point(index)).collect();
        let mut values = computed.at_points(0..computed.names().len(), &points)?;
        values.push(points.iter().flat_map(|point| &point[..dim]).copied().collect());
        for own in &mut values {
            match comm.rank() {
                0 => (1..comm.size()).for_each(|rank| own.extend(comm.receive::<f64>(rank))),
                _ => comm.send(0, own),
            }
        }
        seconds += started.elapsed().as_secs_f64();
        comm.agree(writer.zip(arrays.as_ref()).map_or(Ok(()), |(writer, arrays)| {
            arrays.iter().zip(&values).try_for_each(|(a, values)| writer.fill(a, piece.start, values))
        }))?;
        progress.set(piece.end as u64, "");
    }
    Ok(seconds)
}

/// Writes a scattering problem's far-field pattern, if it has one.
pub fn store_pattern(comm: &Comm, writer: Option<&ResultWriter>, computed: &dyn Computed, dim: usize) -> Result<()> {
    let Some((directions, pattern)) = computed.far_field()? else { return Ok(()) };
    let coordinates = directions.iter().flat_map(|direction| &direction[..dim]).copied().collect();
    let arrays = [
        ("directions", FieldShape { axes: vec![dim], complex: false }, coordinates),
        ("pattern", computed.shape(Some(0)), pattern),
    ];
    comm.agree(writer.map_or(Ok(()), |writer| {
        arrays.into_iter().try_for_each(|(name, item, values)| {
            writer.fill(&writer.array(&format!("{FAR_FIELD}/{name}"), &[directions.len()], item)?, 0, &values)
        })
    }))
}
