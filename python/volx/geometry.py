"""Where densities live: on a regular grid, at points, in prisms, or at the nodes of a tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, Real, box_or_cell, numeric
from ._core import InputError


class Grid:
    """Samples, indexed [x][y][z], that fill the box from `lower` to `upper`.

    Args:
        shape: The samples along each axis.
        lower: The box's least corner.
        upper: Its greatest corner.
        sampling: "cell" for the centres of voxels, or "vertex" for samples from face to face.
        interpolation: "smooth" for a local polynomial of degree 9, or "constant" for the nearest sample.
        block: With `comm`, a slice for each axis: the samples that this rank holds.
        cell: In the place of `upper`: rows of lattice vectors from `lower`, along which the samples run.
    """

    def __init__(
        self,
        shape: ArrayLike,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        sampling: str = "cell",
        interpolation: str = "smooth",
        block: Sequence[slice] | None = None,
        cell: ArrayLike | None = None,
    ) -> None:
        self.lower, self.upper, self.cell = box_or_cell(lower, upper, cell)
        counts = numeric(shape, "shape")
        if counts.shape != self.lower.shape or counts.dtype.kind not in "iu" or (counts < 1).any():
            raise InputError(f"shape must be {len(self.lower)} whole numbers of one or more, not {shape!r}")
        if sampling not in ("cell", "vertex"):
            raise InputError(f"sampling must be 'cell' or 'vertex', not {sampling!r}")
        self.shape: tuple[int, ...] = tuple(counts.tolist())
        self.sampling, self.interpolation = sampling, interpolation
        slices = [slice(None)] * len(counts) if block is None else list(block)
        if len(slices) != len(counts) or not all(isinstance(s, slice) and s.step in (None, 1) for s in slices):
            raise InputError(f"block must be {len(counts)} slices without steps, not {block!r}")
        self.block = tuple(range(count)[part] for count, part in zip(self.shape, slices, strict=True))

    @property
    def axes(self) -> list[Real]:
        """The coordinates of this rank's samples along each axis. With a `cell` they are fractions of its vectors."""
        lower, upper = (self.lower, self.upper) if self.cell is None else (0 * self.lower, 0 * self.lower + 1)
        shift, fewer = (0.5, 0) if self.sampling == "cell" else (0.0, 1)
        ends = zip(lower, upper, self.shape, self.block, strict=True)
        return [low + (high - low) / (count - fewer) * (np.array(own) + shift) for low, high, count, own in ends]

    @property
    def points(self) -> Real:
        """This rank's samples' places, (n, d), in the order of an operator's vectors."""
        places: Real = np.stack(np.meshgrid(*self.axes, indexing="ij"), axis=-1).reshape(-1, len(self.shape))
        return places if self.cell is None else self.lower + places @ self.cell

    def __repr__(self) -> str:
        box = f"{self.lower.tolist()}, {self.upper.tolist()}"
        box = box if self.cell is None else f"{self.lower.tolist()}, cell={self.cell.tolist()}"
        return f"Grid({self.shape}, {box}, sampling={self.sampling!r}, interpolation={self.interpolation!r})"


class _Bodies:
    """What points and prisms share: an array with a row for each, and the box that they may repeat in."""

    def __init__(
        self,
        rows: ArrayLike,
        ends: int,
        lower: ArrayLike | None,
        upper: ArrayLike | None,
        cell: ArrayLike | None = None,
    ) -> None:
        array, name = numeric(rows, "the array"), type(self).__name__
        if array.ndim != 2 or array.shape[1] not in (2 * ends, 3 * ends) or array.dtype.kind == "c":
            raise InputError(f"{name} needs real rows of {2 * ends} or {3 * ends} numbers, not {array.shape}")
        self._rows, self.dim = np.array(array, np.float64), array.shape[1] // ends
        given = None if lower is None and upper is None and cell is None else box_or_cell(lower, upper, cell)
        self.box = None if given is None else given[:2]
        self.cell = None if given is None else given[2]
        if self.box is not None and len(self.box[0]) != self.dim:
            raise InputError(f"give both `lower` and `upper`, with {self.dim} numbers each")

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<volx.{type(self).__name__}: {len(self)} in {self.dim}D>"


class Points(_Bodies):
    """Point sources, whose strengths an `Operator` takes. A target on one of them gets the field of the others.

    Args:
        xyz: This rank's points, (n, d).
        lower: For an operator with a `boundary`, the box's least corner.
        upper: Its greatest corner.
        cell: In the place of `upper`: rows of lattice vectors.
    """

    def __init__(
        self,
        xyz: ArrayLike,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        cell: ArrayLike | None = None,
    ) -> None:
        super().__init__(xyz, 1, lower, upper, cell)
        self.points = self._rows


class Prisms(_Bodies):
    """Boxes along the axes, which may overlap. An `Operator` takes the density in each.

    Args:
        boxes: This rank's rows of x0, x1, y0, y1 and, in 3D, z0, z1.
        lower: For an operator with a `boundary`, the box's least corner.
        upper: Its greatest corner.
    """

    def __init__(self, boxes: ArrayLike, lower: ArrayLike | None = None, upper: ArrayLike | None = None) -> None:
        super().__init__(boxes, 2, lower, upper)
        self.boxes = self._rows

    @property
    def points(self) -> Real:
        """Their centres, which are an operator's targets by default."""
        centres: Real = self.boxes[:, ::2] + (self.boxes[:, 1::2] - self.boxes[:, ::2]) / 2
        return centres


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """This rank's leaves of an adaptive tree, as `Solution.tree` gives them.

    Attributes:
        lower: Each leaf's least corner, (leaves, d).
        upper: Each leaf's greatest corner.
        level: How often a root was halved to make it.
        order: The Gauss–Legendre nodes along each axis of a leaf.
        box: The corners of the whole domain.
        roots: The boxes of level zero along each axis.
    """

    lower: Real
    upper: Real
    level: NDArray[np.integer[Any]]
    order: int
    box: tuple[Real, Real]
    roots: tuple[int, ...]

    @property
    def dim(self) -> int:
        """2 or 3."""
        return len(self.roots)

    @property
    def size(self) -> int:
        """The number of this rank's nodes."""
        return int(len(self.lower) * self.order**self.dim)

    def __repr__(self) -> str:
        return f"<volx.Tree: {len(self.lower)} leaves of order {self.order} in {self.dim}D>"


@dataclass(frozen=True)
class Boundary:
    """Quadrature nodes on a curved boundary, with the solution there.

    Attributes:
        points: The nodes, (n, d).
        normals: Their unit normals: out of a region, or out of what an interface encloses.
        weights: Their shares of the area or, in 2D, of the length.
        piece: The connected piece that each is on.
        potential: u at the nodes.
        normal_derivative: ∂u/∂n there, on the side that the normal leaves.
        flux: For each piece, the integral of that, times ε at an interface.
    """

    points: Real
    normals: Real
    weights: Real
    piece: NDArray[np.int32]
    potential: Array
    normal_derivative: Array
    flux: Array
