"""Figures of a solution, through Matplotlib.

Each function draws on `ax`, or on a new figure, and returns Matplotlib's own artist. Further keywords go to
Matplotlib. A `part` picks one real number of a field: an index, an axis such as "x", "real", "imag", "abs", or a tuple
of these. By default a vector or a complex number shows its magnitude. In 3D, `plane=("z", 0.1)` chooses the slice,
which by default is the middle one across z.
"""

from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.contour import QuadContourSet
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.quiver import Quiver
from numpy.typing import ArrayLike

from ._arrays import Array, Real, numeric, points_in
from ._core import InputError
from .solution import Solution

__all__ = ["arrows", "contours", "leaves", "profile", "slice", "stations"]

Part = int | str | tuple[int | str, ...] | None
Plane = tuple[str, float] | None
_AXES = ("x", "y", "z")


@dataclass
class _Slice:
    """The two axes that are shown, and in 3D the third with its coordinate."""

    solution: Solution
    shown: list[int]
    across: tuple[int, float] | None

    @staticmethod
    def of(solution: Solution, plane: Plane) -> "_Slice":
        if len(solution.lower) == 2 and plane is None:
            return _Slice(solution, [0, 1], None)
        if len(solution.lower) == 2 or (plane is not None and plane[0] not in _AXES):
            raise InputError(f"plane is for 3D, and names an axis and a coordinate, as ('z', 0.1), not {plane!r}")
        name, at = plane or ("z", (solution.lower[2] + solution.upper[2]) / 2)
        return _Slice(solution, [axis for axis in range(3) if _AXES[axis] != name], (_AXES.index(name), at))

    def sample(self, field: str | None, count: int) -> tuple[list[Real], Array]:
        """At the centres of square pixels, `count` along the longer side: their coordinates, and values [y][x]."""
        lower, sides = self.solution.lower[self.shown], (self.solution.upper - self.solution.lower)[self.shown]
        counts = np.maximum(2, (count * sides / sides.max()).round())
        lines = [low + side * (np.arange(n) + 0.5) / n for low, side, n in zip(lower, sides, counts, strict=True)]
        points = np.stack(np.meshgrid(*lines), axis=-1)
        points = points if self.across is None else np.insert(points, *self.across, axis=-1)
        return lines, self.solution.at(points, field)

    def frame(self, ax: Axes | None) -> Axes:
        ax, (x, y), (lower, upper) = _axes(ax), self.shown, (self.solution.lower, self.solution.upper)
        ax.set(xlabel=f"${_AXES[x]}$", ylabel=f"${_AXES[y]}$", aspect="equal")
        ax.set(xlim=(lower[x], upper[x]), ylim=(lower[y], upper[y]))
        if self.across is not None:
            ax.set_title(f"${_AXES[self.across[0]]} = {self.across[1]:g}$")
        return ax


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _scalar(values: Array, leading: int, name: str, part: Part) -> tuple[Real, str]:
    """One real number for each point of the `leading` axes, and its label."""
    steps = () if part is None else part if isinstance(part, tuple) else (part,)
    for step in steps:
        index = _AXES.index(step) if step in _AXES else step
        if step in ("real", "imag"):
            values, name = getattr(values, str(step)), f"{'Re' if step == 'real' else 'Im'} {name}"
        elif isinstance(index, int) and values.ndim > leading and 0 <= index < values.shape[leading]:
            values, name = values.take(index, axis=leading), f"{name} {step}"
        elif step != "abs":
            raise InputError(f"{name} has no part {step!r}")
    if values.ndim == leading and values.dtype.kind != "c" and "abs" not in steps:
        return values, name
    return np.linalg.norm(values.reshape((*values.shape[:leading], -1)), axis=-1), f"|{name}|"


def _colours(values: Real, style: dict[str, Any]) -> dict[str, Any]:
    """Values of both signs get a diverging map that is white at zero."""
    values = np.nan_to_num(values)
    size = np.abs(values).max(initial=0)
    is_signed = values.min(initial=0) < -0.05 * size and values.max(initial=0) > 0.05 * size
    if not is_signed or style.keys() & {"norm", "vmin", "vmax", "colors", "cmap"}:
        return style
    return {"cmap": "RdBu_r", "vmin": -size, "vmax": size, **style}


def _bar(ax: Axes, artist: ScalarMappable, label: str) -> None:
    """As tall as the axes, whatever their aspect."""
    ax.figure.colorbar(artist, cax=ax.inset_axes((1.04, 0, 0.045, 1)), label=label)


def slice(
    solution: Solution,
    field: str | None = None,
    part: Part = None,
    *,
    plane: Plane = None,
    pixels: int = 400,
    ax: Axes | None = None,
    **style: Any,
) -> AxesImage:
    """A field in colour, with its colour bar."""
    cut = _Slice.of(solution, plane)
    values, label = _scalar(cut.sample(field, pixels)[1], 2, field or solution.fields[0], part)
    ax = cut.frame(ax)
    image = ax.imshow(values, origin="lower", extent=(*ax.get_xlim(), *ax.get_ylim()), **_colours(values, style))
    _bar(ax, image, label)
    return image


def contours(
    solution: Solution,
    field: str | None = None,
    part: Part = None,
    *,
    plane: Plane = None,
    pixels: int = 200,
    ax: Axes | None = None,
    **style: Any,
) -> QuadContourSet:
    """A field's level lines, with their values on them. Negative ones are dashed."""
    cut = _Slice.of(solution, plane)
    (lines, values), usual = cut.sample(field, pixels), {} if "cmap" in style else {"colors": "black"}
    drawn = cut.frame(ax).contour(*lines, _scalar(values, 2, "it", part)[0], **{"linewidths": 0.7, **usual, **style})
    drawn.clabel(fontsize="x-small", fmt="%.3g")
    return drawn


def arrows(
    solution: Solution,
    field: str | None = None,
    *,
    plane: Plane = None,
    count: int = 24,
    ax: Axes | None = None,
    **style: Any,
) -> Quiver:
    """The part in the plane of a real vector: the velocity, or else the gradient."""
    cut = _Slice.of(solution, plane)
    field = field or ("velocity" if "velocity" in solution.fields else "gradient")
    lines, values = cut.sample(field, count)
    if values.shape[2:] != solution.lower.shape or values.dtype.kind == "c":
        raise InputError(f"arrows need a real vector, which the {field} is not")
    along = values[..., cut.shown]
    # The longest arrow just reaches the next.
    scale = np.linalg.norm(np.nan_to_num(along), axis=-1).max() / (lines[0][1] - lines[0][0]) or 1.0
    usual: dict[str, Any] = {"pivot": "middle", "angles": "xy", "scale_units": "xy", "scale": scale}
    return cut.frame(ax).quiver(*lines, along[..., 0], along[..., 1], **usual | style)


def leaves(solution: Solution, *, plane: Plane = None, ax: Axes | None = None, **style: Any) -> PolyCollection:
    """The outlines of this rank's leaves."""
    cut, (lower, upper) = _Slice.of(solution, plane), (solution.tree.lower, solution.tree.upper)
    if cut.across is not None:
        axis, at = cut.across
        is_met = (lower[:, axis] <= at) & (np.minimum(at, np.nextafter(solution.upper[axis], -np.inf)) < upper[:, axis])
        lower, upper = lower[is_met], upper[is_met]
    corners = np.where(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), upper[:, None, cut.shown], lower[:, None, cut.shown])
    outlines = PolyCollection(list(corners), **{"facecolors": "none", "edgecolors": "0.3", "linewidths": 0.3, **style})
    cut.frame(ax).add_collection(outlines, autolim=False)
    return outlines


def profile(
    solution: Solution,
    start: ArrayLike,
    end: ArrayLike,
    field: str | None = None,
    part: Part = None,
    *,
    count: int = 400,
    ax: Axes | None = None,
    **style: Any,
) -> Line2D:
    """A field along a straight line, against the coordinate if the line follows an axis, or else the distance."""
    first, last = points_in(len(solution.lower), [start, end], "start and end")  # type: ignore[arg-type]
    points, moving = np.linspace(first, last, count), np.flatnonzero(last != first)
    values, label = _scalar(solution.at(points, field), 1, field or solution.fields[0], part)
    ax, is_straight = _axes(ax), len(moving) == 1
    ax.set(xlabel=f"${_AXES[moving[0]]}$" if is_straight else "distance", ylabel=label)
    return ax.plot(points[:, moving[0]] if is_straight else np.linalg.norm(points - first, axis=1), values, **style)[0]


def stations(
    points: ArrayLike,
    values: ArrayLike,
    part: Part = None,
    *,
    label: str = "field",
    ax: Axes | None = None,
    **style: Any,
) -> PathCollection:
    """Values at scattered `points`, such as an operator's stations, as coloured dots over x and y."""
    places, array = numeric(points, "points"), numeric(values, "values")
    if places.ndim != 2 or places.shape[1] not in (2, 3) or array.shape[:1] != places.shape[:1]:
        raise InputError(f"points must be (n, d) and values (n, ...), not {places.shape} and {array.shape}")
    (colours, label), ax = _scalar(array, 1, label, part), _axes(ax)
    dots = ax.scatter(places[:, 0], places[:, 1], c=colours, **{"s": 16, **_colours(colours, style)})
    ax.set(xlabel="$x$", ylabel="$y$", aspect="equal")
    _bar(ax, dots, label)
    return dots
