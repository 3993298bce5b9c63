"""Reads the TOML file of known faults. docs/formats.md describes it."""

import enum
import importlib.resources
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from cinn_like.checking import FAILING, Symptom
from cinn_like.ir import Error, read_text, require, require_known
from cinn_like.xla import Stage
from ._known_faults import Fault, KnownFaults, Limits, Signature
from ._patterns import compile_pattern

KNOWN_FAULTS_VERSION = 2

_Choice = TypeVar("_Choice", bound=enum.StrEnum)

_REQUIRED = ("name", "cases", "backend", "jaxlib", "verdict", "reason")
_LIMITS = ("symptom", "stage", "gradient", "max_ulps", "max_differing", "got", "expected", "message")
_TEXTS = ("name", "jaxlib", "reason", "reproducer")


def load_faults(path: str | Path | None = None) -> KnownFaults:
    """The entries of that file, or of the suite's own."""
    file = importlib.resources.files("op_tests") / "known_faults.toml" if path is None else Path(path)
    try:
        document = tomllib.loads(read_text(file))
        _require_known_keys(document, ("version", "measured_up_to", "fault"))
        require("version" in document, f"the line `version = {KNOWN_FAULTS_VERSION}` is missing")
        version = document["version"]
        require(
            version in (1, KNOWN_FAULTS_VERSION),
            f"it has version {version!r}, and this release reads up to {KNOWN_FAULTS_VERSION}",
        )
        entries = document.get("fault", [])
        require(isinstance(entries, list), "each entry must begin with [[fault]]")
        faults = [_fault(number, entry, version) for number, entry in enumerate(entries, 1)]
        newest = _text(document, "measured_up_to")
        return KnownFaults(faults, Version(newest) if newest else load_faults().measured_up_to, version)
    except (OSError, ValueError) as cause:
        raise Error(f"cannot read the known faults in {file}: {cause}") from None


def _fault(number: int, entry: Any, version: int) -> Fault:
    require(isinstance(entry, dict), f"entry {number} must begin with [[fault]]")
    try:
        _require_known_keys(entry, (*_REQUIRED, *_LIMITS, *_TEXTS, "depends_on", "finding"))
        for key in _REQUIRED:
            require(entry.get(key), f"`{key}` is missing or empty")
        name, jaxlib, reason, reproducer = (_text(entry, key) for key in _TEXTS)
        cases = entry["cases"]
        require(isinstance(cases, list) and all(isinstance(c, str) for c in cases), "`cases` must be a list of strings")
        backends = _one_or_more(entry, "backend")
        are_platforms = all(re.fullmatch(r"[\w-]+", each, re.ASCII) and each.islower() for each in backends)
        require(are_platforms, "`backend` must be a platform's name in lower case, such as cpu or cuda")
        tables = entry.get("finding", [])
        are_tables = isinstance(tables, list) and all(isinstance(table, dict) for table in tables)
        require(are_tables, "each finding must begin with [[fault.finding]]")
        return Fault(
            name,
            [compile_pattern(item.strip()) for item in cases],
            backends,
            SpecifierSet(jaxlib),
            _choices(entry, "verdict", FAILING),
            reason,
            _limits(entry, version),
            reproducer,
            _depends_on(entry, backends),
            [_signature(table, version) for table in tables],
            as_written=entry,
        )
    except (ValueError, re.error) as cause:
        raise Error(f"entry {number} ({entry.get('name', 'without a name')}): {cause}") from None


def _depends_on(entry: dict[str, Any], backends: list[str]) -> dict[str, str]:
    """A text holds for all of the entry's backends, and a table has one for each of some."""
    given = entry.get("depends_on", "")
    if not isinstance(given, dict):
        given = dict.fromkeys(backends, _text(entry, "depends_on"))
    for backend in given:
        require(backend in backends, f"`depends_on` names {backend}, which is not among the entry's backends")
    return {backend: text for backend in given if (text := _text(given, backend))}


def _signature(table: dict[str, Any], version: int) -> Signature:
    _require_known_keys(table, ("nodes", "data", "guilty_pass", *_LIMITS))
    nodes = table.get("nodes", [])
    is_list = nodes and isinstance(nodes, list) and all(node and isinstance(node, str) for node in nodes)
    require(is_list, "a finding's `nodes` must be a list of regular expressions, none empty")
    patterns = [re.compile(node) for node in nodes]
    return Signature(patterns, _limits(table, version), _pattern(table, "data"), _text(table, "guilty_pass") or None)


def _limits(table: dict[str, Any], version: int) -> Limits:
    require(isinstance(table.get("gradient", False), bool), "`gradient` must be true or false")
    for key in ("max_ulps", "max_differing"):
        require(_is_number(table.get(key, 0)) and table.get(key, 0) >= 0, f"`{key}` must be a number, 0 or more")
    return Limits(
        _choices(table, "symptom", list(Symptom)),
        _choices(table, "stage", list(Stage))[0] if _text(table, "stage") else None,
        table.get("gradient"),
        table.get("max_ulps"),
        table.get("max_differing"),
        _ends(table, "got"),
        _ends(table, "expected"),
        _pattern(table, "message"),
        message_once=version == 1,
    )


def _text(table: dict[str, Any], key: str) -> str:
    require(isinstance(text := table.get(key, ""), str), f"`{key}` must be a string")
    return str(text)


def _pattern(table: dict[str, Any], key: str) -> re.Pattern[str] | None:
    return re.compile(text) if (text := _text(table, key)) else None


def _one_or_more(table: dict[str, Any], key: str) -> list[str]:
    if key not in table:
        return []
    items = table[key] if isinstance(table[key], list) else [table[key]]
    require(items and all(isinstance(item, str) for item in items), f"`{key}` must be a string, or a list of some")
    return list(items)


def _choices(table: dict[str, Any], key: str, options: Sequence[_Choice]) -> list[_Choice]:
    items = _one_or_more(table, key)
    for item in items:
        require(item in options, f"`{key}` must be one of {', '.join(options)}, and not {item!r}")
    return [option for option in options if option in items]


def _ends(table: dict[str, Any], key: str) -> tuple[float, float] | None:
    if key not in table:
        return None
    ends = table[key] if isinstance(table[key], list) else [table[key]] * 2
    is_range = len(ends) == 2 and all(map(_is_number, ends)) and ends[0] <= ends[1]
    require(is_range, f"`{key}` must be a number or [least, most]; `symptom` describes a NaN")
    return float(ends[0]), float(ends[1])


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _require_known_keys(table: dict[str, Any], known: Sequence[str]) -> None:
    for key in table:
        require_known(key, known, f"unknown key `{key}`")
