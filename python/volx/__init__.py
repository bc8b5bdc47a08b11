"""Volume potentials u = G ∗ f to a tolerance.

`solve` gives one answer, `Operator` the linear map with its adjoint, and `Medium` the answers in a variable medium.
The modules `volx.plot`, `volx.torch` and `volx.jax` need those packages, and are imported when first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._core import VERSION as __version__
from ._core import Failed, InputError, Refused
from .files import load
from .geometry import Boundary, Grid, Points, Prisms, Tree
from .medium import Medium
from .solution import Solution, solve

if TYPE_CHECKING:
    from .operator import Operator

__all__ = [
    "Boundary",
    "Failed",
    "Grid",
    "InputError",
    "Medium",
    "Operator",
    "Points",
    "Prisms",
    "Refused",
    "Solution",
    "Tree",
    "__version__",
    "load",
    "solve",
]


def __getattr__(name: str) -> Any:
    # SciPy takes longer to import than a small solve does.
    if name == "Operator":
        from .operator import Operator

        return Operator
    if name in ("plot", "torch", "jax"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module 'volx' has no attribute {name!r}")
