"""Reads the TOML file of a profile. docs/formats.md describes it."""

import functools
import importlib.resources
import math
import tomllib
from collections.abc import Callable
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import TypeVar

from cinn_like.ir import Error, read_text, require, require_known, toml
from cinn_like.ir.dtypes import as_dtype, is_integral
from cinn_like.ir.stablehlo import find_stablehlo_op
from cinn_like.ops import find_op
from ._profile import Budget, Profile, Promise
from ._scope import Scope

PROFILE_VERSION = 2

_KEYS_OF_VERSION_1 = ("version", "unsupported_dtypes", "unsupported_ops")
_KEYS = (*_KEYS_OF_VERSION_1, "unsupported_stablehlo_ops", "max_elements", "budget", "promise")
_AMOUNTS = ("ulps", "relative", "absolute")

_Entry = TypeVar("_Entry")


def load_profile(path: str | Path | Traversable) -> Profile:
    try:
        document = tomllib.loads(read_text(Path(path) if isinstance(path, str) else path))
        toml.require_known_keys(document, _KEYS)
        if toml.format_version(document, PROFILE_VERSION) == 1:
            for key in document:
                require(key in _KEYS_OF_VERSION_1, f"`{key}` needs `version = 2`")
        limit = toml.amount(document, "max_elements")
        return Profile(
            tuple(map(as_dtype, _names(document, "unsupported_dtypes"))),
            tuple(find_op(name).name for name in _names(document, "unsupported_ops")),
            tuple(map(find_stablehlo_op, _names(document, "unsupported_stablehlo_ops"))),
            math.inf if limit is None else limit,
            _entries(document, "budget", _budgets),
            _entries(document, "promise", _promises),
        )
    except (OSError, ValueError) as cause:
        raise Error(f"cannot read the profile {path}: {cause}") from None


@functools.cache
def shipped_profile(name: str) -> Profile:
    return load_profile(importlib.resources.files(__package__) / "profiles" / f"{name}.toml")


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
    require_known(name, list(map(str, Promise)), f"there is no promise {name!r}")
    return [Promise(name)]
