"""One adaptive solve."""

import json
import os
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _options
from ._arrays import Array, Real, box_round, corners, lattice, points_in, shaped
from ._core import InputError
from ._sources import Callback, Members, density, is_list
from .geometry import Boundary, Tree

# A function is seen at nodes alone, so its tree starts at this level, by dimension.
_FUNCTION_LEVEL = {2: 4, 3: 2}


class Solution:
    """The fields of one solve, to be read at the tree's nodes or at any points.

    With `comm`, each rank has its own leaves, and every method is collective.

    Attributes:
        info: The record of the solve, as `volx info --json` prints it.
        fields: The names of the fields. The first is the default.
        lower: The least corner of the box, or of the one round a cell.
        upper: Its greatest corner.
        comm: The communicator that it was solved on, if any.
    """

    def __init__(self, core: _core.Solution, comm: Any) -> None:
        self._core, self.comm = core, comm
        self.info: dict[str, Any] = json.loads(core.info)
        parameters = self.info["parameters"]
        self.fields: tuple[str, ...] = tuple(parameters["output"]["fields"])
        self.lower, self.upper = _box(parameters)

    def _points(self, triples: Real) -> Real:
        return np.ascontiguousarray(triples.reshape(-1, 3)[:, : len(self.lower)])

    @cached_property
    def tree(self) -> Tree:
        """This rank's leaves, for an `Operator`."""
        (lower, upper, level), roots = self._core.leaves(), tuple(self.info["method"]["roots"])
        box = self.lower, self.upper
        return Tree(self._points(lower), self._points(upper), level.astype(int), self.info["order"], box, roots)

    @cached_property
    def nodes(self) -> Real:
        """This rank's nodes, (N, d): each leaf's Gauss–Legendre points in turn."""
        return self._points(self._core.nodes())

    @cached_property
    def weights(self) -> Real:
        """The nodes' quadrature weights, (N,). Over all ranks they sum to the box's volume."""
        return self._core.weights()

    @cached_property
    def boundary(self) -> Boundary:
        """The boundary of a region, or the sharp interfaces, with the solution there. Every rank has all of it."""
        arrays = {name.replace("-", "_"): shaped(values, [-1]) for name, values in self._core.boundary()}
        if not arrays:
            raise InputError("a boundary needs `inside`, or a `permittivity` with sharp interfaces")
        real = {name: arrays.pop(name).real for name in ("points", "normals", "weights")}
        return Boundary(piece=arrays.pop("piece").real.astype(np.int32), **real, **arrays)

    def values(self, field: str | None = None) -> Array:
        """A field, or the "source", at the `nodes`: (N, ...), with a derivative's axis last.

        They keep the tolerance in the L2 norm, unless the solve had `volume=False`. Points have none, nor have prisms,
        grids and many Gaussians without `volume`.
        """
        return shaped(self._core.at_nodes(field or self.fields[0]), [self.tree.size])

    def at(self, points: ArrayLike, field: str | None = None) -> Array:
        """A field at `points`, (n, d) or any (..., d), inside the box or outside it. Outside a region it is NaN."""
        array = points_in(len(self.lower), points, "points")
        return shaped(
            self._core.at_points(field or self.fields[0], array.reshape(-1, array.shape[-1])), array.shape[:-1]
        )

    def far_field(self) -> tuple[Real, Array]:
        """The unit vectors of a scattering solve's `directions`, and the far-field pattern there."""
        directions, pattern = self._core.far_field()
        return self._points(directions), shaped(pattern, [len(directions) // 3])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a result file, which `volx.load` and the `volx` program read. It needs h5py."""
        from .files import save

        save(self, path)

    def __repr__(self) -> str:
        info = self.info
        return (
            f"<volx.Solution: {', '.join(self.fields)} on {info['leaves']} leaves of order {info['order']}, "
            f"estimated error {info['estimated-error']:.1e}>"
        )


def solve(
    source: Any = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    device: str | None = None,
    comm: Any = None,
    **options: Any,
) -> Solution:
    """Computes u = G ∗ f on a tree that is refined until the tolerance holds.

    Args:
        source: The density f, or with `incident` the contrast of a scattering medium. It is an expression, a list of
            them for a vector, a function from an (n, d) array to n values, an array of samples indexed [x][y][z],
            a `pathlib.Path`, or a dictionary of a case file's `[source]` keys, in which `points` and `prisms` may be
            arrays. A list with a dictionary, a path or a function in it is the sum of its members.
        lower: The box's least corner, with two or three numbers. Points, prisms and some files bring their own.
        upper: Its greatest corner.
        device: "host", the default, or an OpenCL device as "platform[:device]".
        comm: An mpi4py communicator, all of whose ranks make the same call.
        **options: A case file's keys with `_` for `-`, such as `tolerance`, `fields`, `boundary` and `cell`.
            `kernel` is a name or a dictionary, such as `{"name": "yukawa", "lambda": 3}`, and `constants` a
            dictionary of names for the expressions. With `permittivity` or `screening` it solves as a `Medium` does.
            With `inside`, a comparison, it solves in that region for `dirichlet` or `neumann` values, which may be a
            function too. The source is then optional, and a function is needed only in the region.

    Raises:
        InputError: The input makes no sense, or there is no such device.
        Refused: The tolerance cannot be kept, or the job does not fit in the memory.
    """
    case = _options.tables(options)
    if "medium" in case:
        from .medium import Medium

        return Medium(lower, upper, device=device, comm=comm, **options).solve(source)
    set_box(case, lower, upper)
    medium = case.pop("scattering")
    source = "0" if source is None and (case["domain"].get("walls") or "region" in case) else source
    sources = {"source": source} | {key: medium.pop(key, None) for key in ("contrast", "refractivity")}
    given = [(key, value) for key, value in sources.items() if value is not None]
    if len(given) != 1:
        raise InputError("give one source, or for scattering one of `contrast` and `refractivity`")
    key, whole = given[0]
    keys, (functions, samples) = sort_members(case, whole, case.pop("source"))
    if medium or key != "source":
        case["scattering"] = {**medium, "contrast" if key == "source" else key: keys}
    incident, boundary = _incident_functions(case), _boundary_function(case)
    request = _options.request(case if "scattering" in case else {**case, "source": keys}, device, comm)
    return Solution(_core.Solution(request, functions, samples, incident, boundary), comm)


def set_box(case: _options.Tables, lower: ArrayLike | None, upper: ArrayLike | None) -> None:
    """Puts the corners into a case, if there are any."""
    if "cell" in case["domain"] and upper is None:
        case["domain"]["lower"] = lattice(lower, case["domain"]["cell"])[0]
    elif lower is not None or upper is not None:
        case["domain"].update(zip(("lower", "upper"), corners(_given(lower), _given(upper)), strict=True))


def sort_members(case: _options.Tables, whole: Any, more: dict[str, Any]) -> tuple[Any, Members]:
    """The table or tables of a density with `more` keys, and the rest of it. A function makes the case start finer."""
    if is_list(whole) and more:
        raise InputError(f"with a list of sources, `{min(more)}` goes into the dictionary of its member")
    members = [density(member, more) for member in (whole if is_list(whole) else [whole])]
    functions = [
        (at, Callback(own.function, *_box(case), in_region="region" in case))
        for at, own in enumerate(members)
        if own.function
    ]
    if functions and not _is_skewed(case["domain"].get("cell")):
        _start_finer(case["solver"], _FUNCTION_LEVEL[functions[0][1].dim])
    samples = [(at, own.samples) for at, own in enumerate(members) if own.samples]
    return [member.keys for member in members] if is_list(whole) else members[0].keys, (functions, samples)


def _given(corner: ArrayLike | None) -> ArrayLike:
    if corner is None:
        raise InputError("give both `lower` and `upper`")
    return corner


def _is_skewed(cell: ArrayLike | None) -> bool:
    rows = np.eye(2) if cell is None else lattice(None, cell)[1]
    return bool((np.abs(rows - np.diag(rows.diagonal())) >= 1e-9 * rows.diagonal()[:, None]).any())


def _box(case: _options.Tables) -> tuple[Real, Real]:
    if case["domain"].get("cell") is not None:
        return box_round(*lattice(case["domain"]["lower"], case["domain"]["cell"]))
    return corners(_given(case["domain"].get("lower")), _given(case["domain"].get("upper")))


def _start_finer(solver: dict[str, Any], level: int) -> None:
    """It stays below `max-level`, since reaching that would pin the tree."""
    most = solver.get("max-level", level + 1)
    if isinstance(most, int | np.integer):
        solver.setdefault("min-level", max(0, min(level, most - 1)))


def _incident_functions(case: _options.Tables) -> list[tuple[int, Callback]]:
    """Takes the functions out of `incident`."""
    incident = case.get("scattering", {}).get("incident")
    fields = list(incident) if isinstance(incident, list | tuple) else [incident]
    functions = [(at, Callback(field, *_box(case), True)) for at, field in enumerate(fields) if callable(field)]
    if any(function.components != 1 for _, function in functions):
        raise InputError("an incident field must be a scalar")
    if functions:
        stand_ins = ["0" if callable(field) else field for field in fields]
        case["scattering"]["incident"] = stand_ins[0] if callable(incident) else stand_ins
    return functions


def _boundary_function(case: _options.Tables) -> Callback | None:
    """Takes a function out of the region's table."""
    region = case.get("region", {})
    for key in ("dirichlet", "neumann"):
        if callable(region.get(key)):
            function, region[key] = Callback(region[key], *_box(case), in_region=True), "0"
            if function.components != 1:
                raise InputError(f"`{key}` must give one value for each point")
            return function
    return None
