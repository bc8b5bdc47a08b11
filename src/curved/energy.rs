//! The energies of a real source that lies within one material, between sharp interfaces.
//!
//! There u is the source's own field U plus a reaction field w, and Green's identity gives ∫f·w = ε∮(U ∂u/∂n − u ∂U/∂n).

use super::Condition;
use super::draft::Draft;
use super::traces::Traces;
use crate::Result;
use crate::answer::Answer;
use crate::layers::along;
use crate::math::legendre::GaussRule;
use crate::region::difference;

/// ½∫f·u, and that less the energy in the reference medium. Either is NaN if it is infinite or unknown.
pub fn energies(draft: &Draft, traces: &Traces) -> Result<[f64; 2]> {
    let Draft { surface, formulation, task, .. } = draft;
    let (Condition::Interfaces { reference }, Some(materials)) = (&task.curved.condition, formulation.materials())
    else {
        return Ok([f64::NAN; 2]);
    };
    let Some(home) = home(draft)?.filter(|&home| materials.all[home].screening == 0.0 && !task.is_complex()) else {
        return Ok([f64::NAN; 2]);
    };
    let (permittivity, (side, factor)) =
        (materials.all[home].permittivity, formulation.side_of(materials.all[home].label).expect("it is a material"));
    let term = |node: usize| {
        let (piece, volume) = (surface.piece_of(node), &draft.volumes[side][node]);
        let Some(end) = materials.beside[piece].iter().position(|own| *own == home) else { return 0.0 };
        // ε ∂u/∂n along the boundary's own normal.
        let inner = usize::from(!traces.is_behind[piece]);
        let flux = [1.0, -1.0][inner] * materials.at(piece)[inner].permittivity * traces.slopes[node].re;
        [1.0, -1.0][end]
            * factor
            * (volume[0].re * flux
                - permittivity * (traces.values[node] * along(volume, &surface.nodes[node].normal)).re)
    };
    let reaction = surface.integrals(term).into_iter().sum::<f64>() / (2.0 * task.problem.scale);
    let own = factor
        * draft.sides[side]
            .volume
            .as_ref()
            .and_then(|volume| volume.report.integrals)
            .map_or(f64::NAN, |own| own.energy);
    let is_reference = (permittivity / reference - 1.0).abs() <= task.allowed_error();
    Ok([own + reaction, reaction + if is_reference { 0.0 } else { own * (1.0 - permittivity / reference) }])
}

/// The material that holds all of the source that counts, if there is one, and all of its own V's.
fn home(draft: &Draft) -> Result<Option<usize>> {
    let (Draft { formulation, task, .. }, Some(materials)) = (draft, draft.formulation.materials()) else {
        return Ok(None);
    };
    let of_side = |side: &super::side::Side| {
        side.volume
            .as_ref()
            .map_or(Ok(vec![0.0; materials.all.len()]), |volume| masses(draft, volume, &side.members.bodies))
    };
    let masses = draft.sides.iter().map(of_side).collect::<Result<Vec<_>>>()?;
    let side_of = |material: usize| formulation.side_of(materials.all[material].label).map_or(0, |(side, _)| side);
    let is_home = |&home: &usize| {
        let others = (0..materials.all.len()).filter(|&other| other != home);
        let stray: f64 = others.map(|other| masses[side_of(other)][other].max(masses[side_of(home)][other])).sum();
        stray < 0.1 * task.allowed_error() * masses[side_of(home)][home]
    };
    Ok((0..materials.all.len()).find(is_home))
}

/// About ∫|f| in each material, for the source of one V. It is NaN for a sum of points and densities.
fn masses(
    Draft { machine, surface, formulation, .. }: &Draft,
    volume: &Answer,
    bodies: &[crate::source::Bodies],
) -> Result<Vec<f64>> {
    let materials = formulation.materials().expect("these are interfaces");
    let mut masses = vec![0.0; materials.all.len()];
    let mut add = |point, mass: f64| {
        materials
            .find(surface.label(&difference(&point, &surface.frame.origin)))
            .into_iter()
            .for_each(|own| masses[own] += mass)
    };
    if volume.has_parts() {
        let is_pure = !bodies.is_empty() && volume.report.method["mesh"] == "none";
        for (bodies, index) in bodies.iter().flat_map(|own| (0..own.shapes.count()).map(move |index| (own, index))) {
            add(bodies.shapes.centre(index), bodies.amplitudes[index * bodies.numbers()].abs());
        }
        return Ok(if is_pure { masses } else { vec![f64::NAN; masses.len()] });
    }
    let ((leaves, own), rule) = (volume.leaves(), GaussRule::new(volume.report.order));
    let weights = rule.tensor_weights(surface.dim());
    let sampled = own.zip(leaves.own(&machine.comm)).try_for_each(|(index, leaf)| {
        let values = volume.at_nodes(None, index..index + 1)?;
        let mut nodes = rule
            .points([0.0; 3], leaf.region)
            .zip(values.iter().zip(&weights).map(|(value, weight)| value.abs() * weight * leaf.region.volume()));
        if surface.shape.sheet(&leaf.region.measured_from(&surface.frame.origin)).is_some() {
            nodes.for_each(|(point, mass)| add(point, mass));
        } else if let Some((point, first)) = nodes.next() {
            add(point, first + nodes.map(|(_, mass)| mass).sum::<f64>());
        }
        Ok(())
    });
    machine.comm.agree(sampled).map(|()| machine.comm.sum(&mut masses))?;
    Ok(masses)
}
