"""From keyword options to the tables of a case file, which the extension checks."""

import difflib
import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._core import InputError

Tables = dict[str, dict[str, Any]]
# The case as JSON, the device, and the communicator's Fortran handle.
Request = tuple[str, str | None, int | None]

_KEYS = {
    "domain": "boundary background cell walls",
    "kernel": "scale dipole lambda wavenumber b c viscosity",
    "source": "sampling interpolation axes missing dataset units nuclei",
    "scattering": "contrast refractivity taper incident directions restart memory max-iterations",
    "medium": "permittivity screening reference thermal-voltage",
    "region": "inside dirichlet neumann",
    "solver": "tolerance order min-level max-level precision far-field threads",
    "backend-opencl": "platform-id device-id device-type shared-gpu group",
    "output": "fields volume",
}
# These keys of `scattering` serve a medium or a region too.
_LIMITS = ("restart", "memory", "max-iterations")
_TABLE_OF = {key: table for table, keys in _KEYS.items() for key in keys.split()}


class _Names(dict[str, Any]):
    """A table whose keys are the user's own, and stay as they are."""


def keyed(table: Mapping[str, Any]) -> dict[str, Any]:
    """With `-` for `_`, and without the keys that are None. A final `_`, as in `lambda_`, is dropped."""
    return {str(key).rstrip("_").replace("_", "-"): value for key, value in table.items() if value is not None}


def tables(options: Mapping[str, Any]) -> Tables:
    """Puts each option into its table. An option may also be a whole table."""
    case: Tables = {table: {} for table in _KEYS}
    for name, value in keyed(options).items():
        if name == "constants" and isinstance(value, Mapping):
            case[name] = _Names(value)
            continue
        if name == "kernel" and isinstance(value, str):
            value = {"name": value}
        if name in case and isinstance(value, Mapping):
            table, keys = name, keyed(value)
        elif name in _TABLE_OF:
            table, keys = _TABLE_OF[name], {name: [value] if name == "fields" and isinstance(value, str) else value}
        else:
            raise _unknown(name)
        if twice := keys.keys() & case[table].keys():
            raise InputError(f"{table}.{min(twice)} is given twice")
        case[table].update(keys)
    case["kernel"].setdefault("name", "laplace")
    for table in ("medium", "region"):
        if case[table]:
            case[table] |= {key: case["scattering"].pop(key) for key in _LIMITS if key in case["scattering"]}
        else:
            del case[table]
    if unused := case["output"].keys() - {"fields", "volume"}:
        raise InputError(f"output.{min(unused)} has no use here; `Solution.save` writes a file")
    return case


def _unknown(name: str) -> InputError:
    if name in (*_KEYS, "constants"):
        return InputError(f"{name} must be a dictionary")
    if name == "targets":
        return InputError("there is no option `targets`; pass the points to `Solution.at`")
    nearest = difflib.get_close_matches(name, [*_TABLE_OF, *_KEYS, "constants", "device", "comm"], 1)
    hint = f"; did you mean `{nearest[0]}`?" if nearest else ""
    return InputError(f"there is no option `{name}`{hint}".replace("-", "_"))


def _plain(value: Any) -> Any:
    """What JSON can hold. A complex number is [re, im], as in a case file."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in (value if isinstance(value, _Names) else keyed(value)).items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, complex):
        return [value.real, value.imag]
    return os.fspath(value).replace("$", "$$") if isinstance(value, os.PathLike) else value


def request(case: Mapping[str, Any], device: str | None, comm: Any) -> Request:
    """All that the extension needs to bind the ranks."""
    try:
        text = json.dumps(_plain(case), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"an option is not a finite number, text, list or dictionary: {error}") from None
    if not isinstance(device, str | None):
        raise InputError(f"device must be text, such as 'host' or 'nvidia:0', not {device!r}")
    return text, device, _handle(comm)


def _handle(comm: Any) -> int | None:
    if comm is None:
        return None
    if not (type(comm).__module__.startswith("mpi4py") and hasattr(comm, "Is_inter") and comm and comm.Is_intra()):
        raise InputError(f"comm must be a live intra-communicator of mpi4py, not {comm!r}")
    return int(comm.py2f())
