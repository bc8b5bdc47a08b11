"""Result files, as the `volx` program writes them."""

import json
import os
import uuid
from typing import Any

import numpy as np

from ._arrays import Array
from ._core import InputError
from ._hdf5 import Path, h5py_module, opened, read_tree
from .solution import Solution, solve

_FORMAT_VERSION = 1


def save(solution: Solution, path: Path) -> None:
    """Writes the tree, the source and the fields at its nodes, and the record. A failure harms no earlier file."""
    h5py, comm, tree = h5py_module(), solution.comm, solution.tree
    rank, leaves = 0 if comm is None else comm.rank, len(tree.lower)
    parts: dict[str, Array] = {
        "tree/lower": tree.lower,
        "tree/upper": tree.upper,
        "tree/level": tree.level.astype(np.int32),
        "tree/rank": np.full(leaves, rank, np.int32),
    }
    # Without `volume` only the source is good at the nodes.
    has_volume, is_curved = solution.info["parameters"]["output"]["volume"], solution.info["boundary"] is not None
    for field in ("source", *solution.fields) if has_volume else () if is_curved else ("source",):
        values = solution.values(field)
        parts[f"fields/{field}"] = values.reshape((leaves, *[tree.order] * tree.dim, *values.shape[1:]))
    if comm is not None:
        gathered = comm.gather(parts)
        parts = {name: np.concatenate([own[name] for own in gathered]) for name in parts} if rank == 0 else {}
    nodes, weights = np.polynomial.legendre.leggauss(tree.order)
    parts |= {"tree/nodes": (nodes + 1) / 2, "tree/weights": weights / 2}
    if solution.info["parameters"].get("scattering", {}).get("directions"):
        parts["far-field/directions"], parts["far-field/pattern"] = solution.far_field()
    if is_curved:
        parts |= {f"boundary/{name.replace('_', '-')}": array for name, array in vars(solution.boundary).items()}
    failure = _write(h5py, os.path.realpath(path), parts, solution.info) if rank == 0 else None
    if failure := failure if comm is None else comm.bcast(failure):
        raise InputError(f"cannot write {os.fspath(path)}: {failure}")


def _write(h5py: Any, path: str, parts: dict[str, Array], record: dict[str, Any]) -> str | None:
    """Returns the cause of a failure."""
    if os.path.exists(path) and not (os.path.isfile(path) and os.access(path, os.W_OK)):
        return "it is a folder, a device or read-only"
    temporary = os.path.join(os.path.dirname(path), f".{uuid.uuid4().hex}.tmp")
    try:
        with h5py.File(temporary, "x") as file:
            file.attrs.update({"format-version": np.int32(_FORMAT_VERSION), "status": "ok"})
            file.update({**parts, "provenance": json.dumps(record, indent=2)})
        os.replace(temporary, path)
    except OSError as error:
        return os.strerror(error.errno) if error.errno else str(error)
    finally:
        if os.path.exists(temporary):
            os.remove(temporary)
    return None


def load(path: Path, *, device: str | None = None, comm: Any = None, **options: Any) -> Solution:
    """Opens a result file, of `Solution.save` or of `volx run`, to evaluate its fields at new points.

    It solves again from the source that the file holds, so no other file is needed, and points outside the box
    keep the tolerance too. `options` replace the file's own, as `fields=["gradient"]` does. It needs h5py.
    """
    with opened(path) as file:
        version = file.attrs.get("format-version")
        if version is None or version > _FORMAT_VERSION:
            raise InputError(f"{os.fspath(path)} is not a result of this volx or an earlier one")
        record = json.loads(file["provenance"][()])
        stored = record["parameters"]
        if record.get("boundary"):
            # The stored leaves are cut, so the record's own source must serve.
            source = stored["source"]
            if "expression" not in source:
                raise InputError(f"{os.fspath(path)} has a curved boundary and a source that is no expression")
        elif "fields/source" in file:
            source = {"values": file["fields/source"][()], "tree": read_tree(file)}
        else:
            raise InputError(f"{os.fspath(path)} lacks the source, which needs output.volume and output.source")
    # The stored source is the contrast itself, with any taper in it.
    medium = {key: value for key, value in stored.get("scattering", {}).items() if key in _SCATTERING_KEYS}
    own = {
        **{key: stored["domain"][key] for key in ("boundary", "background")},
        **{key.replace("-", "_"): value for key, value in (stored["solver"] | medium).items()},
        **{key: stored["output"][key] for key in ("fields", "volume")},
        "kernel": stored["kernel"],
    }
    if medium and medium.get("incident") is None and "incident" not in options:
        raise InputError(f"{os.fspath(path)} was solved for an incident function; pass it again as `incident`")
    for key, value in (stored.get("medium", {}) | stored.get("region", {})).items():
        if (isinstance(value, dict | list) or value == "function") and key not in options:
            raise InputError(f"{os.fspath(path)} does not hold its {key}, which is no expression; pass it again")
        if key != "checkpoint-seconds":
            own[key.replace("-", "_")] = value
    return solve(
        source, stored["domain"]["lower"], stored["domain"]["upper"], device=device, comm=comm, **own | options
    )


_SCATTERING_KEYS = ("incident", "directions", "restart", "memory", "max-iterations")
