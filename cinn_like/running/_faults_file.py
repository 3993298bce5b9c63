"""Reads the TOML file of known faults. docs/formats.md describes it."""

import dataclasses
import enum
import functools
import importlib.resources
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from packaging.version import Version

from cinn_like.checking import FAILING, Pin, Symptom, Verdict
from cinn_like.drivers import BUILT_IN, is_class
from cinn_like.ir import Error, read_text, require, toml
from cinn_like.profiles import Scope
from cinn_like.worker import Stage
from ._known_faults import Fault, KnownFaults, Limits, Signature
from ._patterns import compile_pattern
from ._pins_file import PinsFolder, pins_in

KNOWN_FAULTS_VERSION = 3

_Choice = TypeVar("_Choice", bound=enum.StrEnum)

_REQUIRED = ("name", "cases", "backend", "verdict", "reason")
_LIMITS = ("symptom", "stage", "gradient", "max_ulps", "max_differing", "got", "expected", "message")
_TEXTS = ("name", "reason", "reproducer")
_FURTHER = ("depends_on", "finding", "varies_within", "stray_memory", "pins")


def load_faults(path: str | Path | None = None, backend: str | None = None) -> KnownFaults:
    """The entries of that file, or of the suite's own for that backend."""
    if path is None and is_class(backend) and backend not in BUILT_IN:
        return KnownFaults()
    own = f"known_faults_{backend}.toml" if backend in BUILT_IN else "known_faults.toml"
    file = Path(str(importlib.resources.files("op_tests") / own) if path is None else path)
    try:
        document = tomllib.loads(read_text(file))
        toml.require_known_keys(document, ("version", "measured_from", "measured_up_to", "pins", "fault"))
        version = toml.format_version(document, KNOWN_FAULTS_VERSION)
        entries = document.get("fault", [])
        require(isinstance(entries, list), "each entry must begin with [[fault]]")
        folder = PinsFolder(file.parent / name) if (name := toml.text(document, "pins")) else None
        faults = [_fault(number, entry, version, folder) for number, entry in enumerate(entries, 1)]
        oldest, newest = toml.text(document, "measured_from"), toml.text(document, "measured_up_to")
        up_to = Version(newest) if newest else load_faults(None, backend).measured_up_to
        return KnownFaults(faults, Version(oldest) if oldest else None, up_to, version)
    except (OSError, ValueError) as cause:
        raise Error(f"cannot read the known faults in {file}: {cause}") from None


def _fault(number: int, entry: Any, version: int, folder: PinsFolder | None) -> Fault:
    require(isinstance(entry, dict), f"entry {number} must begin with [[fault]]")
    try:
        toml.require_known_keys(entry, (*_REQUIRED, *_LIMITS, *_TEXTS, *Scope.KEYS, *_FURTHER))
        for key in _REQUIRED:
            require(entry.get(key), f"`{key}` is missing or empty")
        has_versions = entry.get("jaxlib") or entry.get("version")
        require(has_versions, "`jaxlib` is missing or empty, or `version` for a compiler other than XLA")
        name, reason, reproducer = (toml.text(entry, key) for key in _TEXTS)
        cases = entry["cases"]
        require(isinstance(cases, list) and all(isinstance(c, str) for c in cases), "`cases` must be a list of strings")
        scope = Scope.of(entry)
        tables = toml.tables(entry, "finding", "fault.finding")
        verdicts, is_stray = _choices(entry, "verdict", FAILING), _switch(entry, "stray_memory")
        limits = dataclasses.replace(
            _limits(entry, version),
            spares_wrong_results=version >= 3 and Verdict.WRONG in verdicts and len(verdicts) > 1,
        )
        return Fault(
            name,
            [compile_pattern(item.strip()) for item in cases],
            scope,
            verdicts,
            reason,
            limits,
            reproducer,
            _depends_on(entry, scope.backends),
            [_signature(table, version) for table in tables],
            is_stray,
            toml.ends(entry, "varies_within"),
            _pins(entry, folder),
            as_written=entry,
        )
    except (ValueError, re.error) as cause:
        raise Error(f"entry {number} ({entry.get('name', 'without a name')}): {cause}") from None


def _pins(entry: toml.Table, folder: PinsFolder | None) -> Callable[[str], Mapping[str, Sequence[Pin]]]:
    """An entry's own pins hold on all its backends."""
    if "pins" not in entry and folder is not None:
        return functools.partial(folder.pins_of, entry["name"])
    own = pins_in(entry.get("pins", {}))
    return lambda backend: own


def _switch(table: toml.Table, key: str) -> bool:
    require(isinstance(table.get(key, False), bool), f"`{key}` must be true or false")
    return bool(table.get(key))


def _depends_on(entry: toml.Table, backends: Sequence[str]) -> dict[str, str]:
    """A text holds for all of the entry's backends, and a table has one for each of some."""
    given = entry.get("depends_on", "")
    if not isinstance(given, dict):
        given = dict.fromkeys(backends, toml.text(entry, "depends_on"))
    for backend in given:
        require(backend in backends, f"`depends_on` names {backend}, which is not among the entry's backends")
    return {backend: text for backend in given if (text := toml.text(given, backend))}


def _signature(table: toml.Table, version: int) -> Signature:
    toml.require_known_keys(table, ("nodes", "data", "guilty_pass", "further", "misplaces", *_LIMITS))
    nodes = table.get("nodes", [])
    is_list = nodes and isinstance(nodes, list) and all(node and isinstance(node, str) for node in nodes)
    require(is_list, "a finding's `nodes` must be a list of regular expressions, none empty")
    patterns = [re.compile(node) for node in nodes]
    guilty_pass, further = toml.text(table, "guilty_pass") or None, toml.amount(table, "further") or 0
    limits = dataclasses.replace(_limits(table, version), every_element=version >= 3)
    return Signature(patterns, limits, _pattern(table, "data"), guilty_pass, further, _switch(table, "misplaces"))


def _limits(table: toml.Table, version: int) -> Limits:
    nan = "; `symptom` describes a NaN"
    return Limits(
        _choices(table, "symptom", list(Symptom)),
        _choices(table, "stage", list(Stage))[0] if toml.text(table, "stage") else None,
        _switch(table, "gradient") if "gradient" in table else None,
        toml.amount(table, "max_ulps"),
        toml.amount(table, "max_differing"),
        toml.ends(table, "got", nan),
        toml.ends(table, "expected", nan),
        _pattern(table, "message"),
        message_once=version == 1,
    )


def _pattern(table: toml.Table, key: str) -> re.Pattern[str] | None:
    return re.compile(text) if (text := toml.text(table, key)) else None


def _choices(table: toml.Table, key: str, options: Sequence[_Choice]) -> list[_Choice]:
    items = toml.one_or_more(table, key)
    for item in items:
        require(item in options, f"`{key}` must be one of {', '.join(options)}, and not {item!r}")
    return [option for option in options if option in items]
