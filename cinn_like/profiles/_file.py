"""Reads the TOML file of a profile. docs/formats.md describes it."""

import functools
import importlib.resources
import math
import tomllib
from collections.abc import Callable
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, TypeVar

from cinn_like.ir import Error, read_text, require, require_known, toml
from cinn_like.ir.dtypes import as_dtype, is_integral
from cinn_like.ir.stablehlo import find_stablehlo_op
from cinn_like.ops import find_op
from ._profile import MANTISSA_BITS, Budget, Profile, Promise
from ._scope import Scope

PROFILE_VERSION = 3

#: Each key, and the version that brought it.
_KEYS = {
    **dict.fromkeys(("version", "unsupported_dtypes", "unsupported_ops"), 1),
    **dict.fromkeys(("unsupported_stablehlo_ops", "max_elements", "budget", "promise"), 2),
    "arithmetic": 3,
}
_AMOUNTS = ("ulps", "relative", "absolute")

_Entry = TypeVar("_Entry")


def load_profile(path: str | Path | Traversable) -> Profile:
    try:
        document = tomllib.loads(read_text(Path(path) if isinstance(path, str) else path))
        toml.require_known_keys(document, list(_KEYS))
        version = toml.format_version(document, PROFILE_VERSION)
        for key in document:
            require(_KEYS[key] <= version, f"`{key}` needs `version = {_KEYS[key]}`")
        limit = toml.amount(document, "max_elements")
        return Profile(
            tuple(map(as_dtype, _names(document, "unsupported_dtypes"))),
            tuple(find_op(name).name for name in _names(document, "unsupported_ops")),
            tuple(map(find_stablehlo_op, _names(document, "unsupported_stablehlo_ops"))),
            math.inf if limit is None else limit,
            _entries(document, "budget", _budgets),
            _entries(document, "promise", _promises),
            _entries(document, "arithmetic", _arithmetic),
        )
    except (OSError, ValueError) as cause:
        raise Error(f"cannot read the profile {path}: {cause}") from None


@functools.cache
def shipped_profile(name: str) -> Profile:
    return load_profile(importlib.resources.files(__package__) / f"{name}.toml")


def _names(document: toml.Table, key: str) -> list[str]:
    names = document.get(key, [])
    require(isinstance(names, list) and all(isinstance(n, str) for n in names), f"`{key}` must be a list of strings")
    return [name.strip() for name in names]


def _entries(
    document: toml.Table, key: str, read: Callable[[toml.Table], list[_Entry]]
) -> tuple[tuple[Scope, _Entry], ...]:
    entries: list[tuple[Scope, _Entry]] = []
    for number, table in enumerate(toml.tables(document, key, key), 1):
        try:
            entries += [(Scope.of(table), entry) for entry in read(table)]
        except ValueError as cause:
            raise Error(f"{key} {number}: {cause}") from None
    return tuple(entries)


def _budgets(table: toml.Table) -> list[Budget]:
    toml.require_known_keys(table, ("ops", "dtypes", *_AMOUNTS, "results", "reason", *Scope.KEYS))
    ops = [find_op(name.strip()).name for name in toml.one_or_more(table, "ops")]
    dtypes = [as_dtype(name.strip()) for name in toml.one_or_more(table, "dtypes")]
    require(ops and dtypes, "it needs `ops` and `dtypes`")
    require(not any(map(is_integral, dtypes)), "integers and bools are exact, and have no budget")
    ulps, relative, absolute = amounts = [toml.amount(table, key) for key in _AMOUNTS]
    require(amounts != [None] * 3, "it needs `ulps`, `relative` or `absolute`")
    require(math.inf not in amounts, "a budget must be finite")
    require(ulps is None or ulps >= 0.5, "`ulps` cannot be below 0.5, which is correct rounding")
    results = toml.ends(table, "results") or (0.0, math.inf)
    require(results[0] >= 0, "`results` are magnitudes, so none is negative")
    return [Budget(op, dtype, ulps, relative or 0.0, absolute or 0.0, results) for op in ops for dtype in dtypes]


def _promises(table: toml.Table) -> list[Promise]:
    toml.require_known_keys(table, ("name", "reason", *Scope.KEYS))
    name = toml.text(table, "name")
    require(name, f"it needs a `name`: one of {', '.join(Promise)}")
    require_known(name, list(map(str, Promise)), f"there is no promise {name!r}")
    return [Promise(name)]


def _arithmetic(table: toml.Table) -> list[tuple[str, Any]]:
    readers = {
        "default_precision": _operand_format,
        "high_precision": _operand_format,
        "float8_sum_bits": _bits,
        "divide_ulps": _ulps,
        "sqrt_ulps": _ulps,
        **dict.fromkeys(("splits_sums", "transforms_convolutions", "unordered_updates"), _switch),
    }
    toml.require_known_keys(table, (*readers, "reason", *Scope.KEYS))
    stated = [(key, read(table, key)) for key, read in readers.items() if key in table]
    require(stated, f"it needs one of {', '.join(f'`{key}`' for key in readers)}")
    return stated


def _operand_format(table: toml.Table, key: str) -> str:
    name = toml.text(table, key).strip()
    require(name in MANTISSA_BITS, f"`{key}` must be one of {', '.join(MANTISSA_BITS)}, not {name!r}")
    return name


def _bits(table: toml.Table, key: str) -> int:
    least, most = MANTISSA_BITS["bfloat16"], MANTISSA_BITS["float32"]
    require(table[key] in range(least, most + 1), f"`{key}` must be a whole number from {least} to {most}")
    return int(table[key])


def _switch(table: toml.Table, key: str) -> bool:
    require(isinstance(table[key], bool), f"`{key}` must be true or false")
    return bool(table[key])


def _ulps(table: toml.Table, key: str) -> float:
    ulps = toml.amount(table, key) or 0
    require(0.5 <= ulps < math.inf, f"`{key}` must be finite, and cannot be below 0.5, which is correct rounding")
    return ulps
