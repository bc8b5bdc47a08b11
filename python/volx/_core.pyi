from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ._options import Request
from ._sources import Callback, Members, Samples
from .geometry import Tree

_Numbers = NDArray[np.float64]
_Values = tuple[_Numbers, list[int], bool]

VERSION: str

class InputError(ValueError): ...
class Refused(RuntimeError): ...
class Failed(RuntimeError): ...

class Solution:
    info: str
    def __init__(
        self,
        request: Request,
        functions: list[tuple[int, Callback]],
        samples: list[tuple[int, Samples]],
        incident: list[tuple[int, Callback]],
        boundary: Callback | None,
    ) -> None: ...
    def leaves(self) -> tuple[_Numbers, _Numbers, NDArray[np.uint32]]: ...
    def nodes(self) -> _Numbers: ...
    def weights(self) -> _Numbers: ...
    def at_nodes(self, field: str) -> _Values: ...
    def at_points(self, field: str, rows: _Numbers) -> _Values: ...
    def boundary(self) -> list[tuple[str, _Values]]: ...
    def far_field(self) -> tuple[_Numbers, _Values]: ...

class Medium:
    def __init__(self, request: Request, permittivity: Members, screening: Members) -> None: ...
    def solve(self, case: str, source: Members) -> Solution: ...

class Operator:
    shapes: list[list[int]]
    is_complex: bool
    @staticmethod
    def on_grid(
        request: Request,
        corners: Sequence[Sequence[float]],
        stations: _Numbers | None,
        shape: Sequence[int],
        block: Sequence[tuple[int, int]],
    ) -> Operator: ...
    @staticmethod
    def on_tree(
        request: Request,
        corners: Sequence[Sequence[float]],
        stations: _Numbers | None,
        leaves: Tree,
        roots: Sequence[int],
    ) -> Operator: ...
    @staticmethod
    def on_bodies(
        request: Request,
        corners: Sequence[Sequence[float]],
        stations: _Numbers | None,
        lower: _Numbers,
        upper: _Numbers | None,
    ) -> Operator: ...
    def apply(self, given: _Numbers, image: _Numbers, adjoint: bool) -> None: ...
