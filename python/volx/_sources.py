"""The forms that a density may take."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Real, flat_doubles, numeric
from ._core import InputError
from ._options import keyed
from .geometry import Tree

Function = Callable[[Real], ArrayLike]

# A function is first called at these shares of the box, to learn the shape of its values.
_TRIAL_POINTS = (np.arange(1, 12)[:, None] * [0.8191725133961644, 0.6710436067037892, 0.5497004779019702]) % 1


class Callback:
    """A user's function, with its values checked and flattened."""

    def __init__(
        self, function: Function, lower: Real, upper: Real, is_complex: bool = False, in_region: bool = False
    ) -> None:
        self._function, self.dim = function, len(lower)
        # A function that holds in a region alone is tried on no points.
        points = lower + (upper - lower) * _TRIAL_POINTS[: 0 if in_region else None, : self.dim]
        trial = numeric(function(points), "the function's result")
        self._axes = trial.shape[1:]
        self.components, self.is_complex = int(np.prod(self._axes)), is_complex or trial.dtype.kind == "c"
        self._flatten(trial, len(points))

    def call(self, points: Real) -> Real:
        """The values at (n, d) points."""
        return self._flatten(self._function(points), len(points))

    def _flatten(self, found: ArrayLike, count: int) -> Real:
        values, shape = numeric(found, "the function's result"), (count, *self._axes)
        if values.shape not in (shape, ()) or not self.components:
            raise InputError(
                f"for points of the shape {(count, self.dim)} the function gave values of the shape {values.shape}; "
                f"it must give ({count},), or ({count}, components) for a vector"
            )
        if values.dtype.kind == "c" and not self.is_complex:
            raise InputError("the function gave real values at first and complex ones later; give one type always")
        return flat_doubles(np.broadcast_to(values, shape), self.is_complex)


class Samples:
    """Values on a grid or at the nodes of a tree, or the `rows` of "points" or "prisms"."""

    def __init__(self, values: ArrayLike, leaves: Tree | None = None, rows: str | None = None) -> None:
        array, self.leaves, self.rows = numeric(values, "the source"), leaves, rows
        self.is_complex = array.dtype.kind == "c"
        self.shape, self.numbers = array.shape, flat_doubles(array, self.is_complex)
        if leaves is not None and array.shape[:1] == (leaves.size,):
            self.shape = (len(leaves.lower), *[leaves.order] * leaves.dim, *array.shape[1:])


@dataclass
class Density:
    """The keys of its table, and what the table cannot hold."""

    keys: dict[str, Any]
    function: Function | None = None
    samples: Samples | None = None


# Those of a sum that its tables cannot hold, each with its place.
Members = tuple[list[tuple[int, Callback]], list[tuple[int, Samples]]]


def is_list(source: Any) -> bool:
    """Whether it is several sources that add, and not a vector's expressions or nested samples."""
    return isinstance(source, list | tuple) and any(isinstance(s, Mapping | os.PathLike) or callable(s) for s in source)


def density(source: Any, more: dict[str, Any]) -> Density:
    """Sorts out a source, with `more` keys of its table."""
    if isinstance(source, Mapping):
        keys = keyed(source)
        if twice := keys.keys() & more.keys():
            raise InputError(f"source.{min(twice)} is given twice")
        return _from_table(keys | more)
    if isinstance(source, os.PathLike):
        return _from_table({"file": source, **more})
    if isinstance(source, str) or (isinstance(source, list | tuple) and any(isinstance(s, str) for s in source)):
        return Density({"expression": source, **more})
    return Density(more, function=source) if callable(source) else Density(more, samples=Samples(source))


def _from_table(keys: dict[str, Any]) -> Density:
    if "values" in keys:
        tree = keys.pop("tree", None)
        if not isinstance(tree, Tree | None):
            raise InputError("with `values`, `tree` must be a solution's tree")
        return Density(keys, samples=Samples(keys.pop("values"), tree))
    for rows in ("points", "prisms"):
        if not isinstance(keys.get(rows, ""), str | os.PathLike):
            return Density(keys, samples=Samples(keys.pop(rows), rows=rows))
    ending = os.path.splitext(str(keys.get("file", "")))[1].lower()
    is_hdf5 = ending in (".h5", ".hdf5", ".nc", ".mat") or (
        "dataset" in keys and ending not in (".cube", ".cub", ".npy")
    )
    if "file" in keys and (is_hdf5 or "tree" in keys):
        from ._hdf5 import read_source

        values, tree = read_source(keys.pop("file"), keys.pop("dataset", None), keys.pop("tree", None))
        return Density(keys, samples=Samples(values, tree))
    return Density(keys)
