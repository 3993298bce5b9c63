"""The file that lists what a backend really gets wrong. docs/formats.md describes it."""

import dataclasses
import importlib.resources
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from cinn_like.checking import Result, Verdict
from cinn_like.ir import Error, did_you_mean, require
from cinn_like.running._patterns import compile_pattern
from cinn_like.xla import Environment

VERSION = 1

_FAILURES = (Verdict.WRONG, Verdict.ERROR, Verdict.CRASH, Verdict.TIMEOUT, Verdict.UNFUSED)
_REQUIRED = ("name", "cases", "backend", "jaxlib", "verdict", "reason")
_OPTIONAL = ("message", "reproducer", "depends_on", "finding")


@dataclass(frozen=True)
class Signature:
    """What a fault looks like once the fuzzer has shrunk a program that meets it."""

    #: Each must match the start of one line of the program's sketch, and there may be no further line.
    nodes: Sequence[re.Pattern[str]]
    message: re.Pattern[str]
    #: Disabling it must cure the program.
    guilty_pass: str | None = None

    def fits(self, sketch: Sequence[str], result: Result) -> bool:
        is_program = len(sketch) == len(self.nodes) and all(map(re.match, self.nodes, sketch))
        return is_program and self.message.search(result.message) is not None


@dataclass(frozen=True)
class Fault:
    name: str
    cases: Sequence[re.Pattern[str]]
    backend: str
    jaxlib: SpecifierSet
    verdict: Verdict
    reason: str
    #: Must be found in the failure's message.
    message: re.Pattern[str]
    #: Plain JAX code that fails where the fault is present.
    reproducer: str = ""
    #: What else decides whether it shows, such as the C library. A case of such a fault may pass.
    depends_on: str = ""
    findings: Sequence[Signature] = ()
    #: The entry in the file.
    as_written: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def is_in(self, environment: Environment) -> bool:
        version = environment.versions["jaxlib"]
        return self.backend == environment.backend and self.jaxlib.contains(version, prereleases=True)

    def lists(self, case_id: str) -> bool:
        return any(pattern.match(case_id) for pattern in self.cases)

    def explains(self, result: Result) -> bool:
        return result.verdict == self.verdict and self.message.search(result.message) is not None


def reconcile(result: Result, faults: Sequence[Fault]) -> Result:
    """The result of a case that `faults` list: `known`, `fixed`, or a failure of another kind."""
    if not faults or (result.ok and all(fault.depends_on for fault in faults)):
        return result
    for fault in faults:
        if fault.explains(result):
            message = f"{fault.name}: {fault.reason}\n{result.message}"
            return dataclasses.replace(result, verdict=Verdict.KNOWN, message=message, fault=fault.name)
    listed = f"listed as the known fault {faults[0].name!r}"
    if result.ok:
        message = f"{listed}, but it passed: narrow that entry"
        return dataclasses.replace(result, verdict=Verdict.FIXED, message=message, fault=faults[0].name)
    return dataclasses.replace(result, message=f"{result.message}\n{listed}, which fails in another way")


def load_faults(path: str | None = None) -> list[Fault]:
    """The entries of that file, or of the suite's own."""
    file = importlib.resources.files("op_tests") / "known_faults.toml" if path is None else Path(path)
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        _require_known_keys(document, ("version", "fault"))
        require("version" in document, f"the line `version = {VERSION}` is missing")
        version = document["version"]
        require(version == VERSION, f"it has version {version!r}, and this release reads version {VERSION}")
        entries = document.get("fault", [])
        require(isinstance(entries, list), "each entry must begin with [[fault]]")
        return [_fault(number, entry) for number, entry in enumerate(entries, 1)]
    except (OSError, ValueError) as cause:
        raise Error(f"cannot read the known faults in {file}: {cause}") from None


def _fault(number: int, entry: Any) -> Fault:
    require(isinstance(entry, dict), f"entry {number} must begin with [[fault]]")
    try:
        _require_known_keys(entry, _REQUIRED + _OPTIONAL)
        for key in _REQUIRED:
            require(entry.get(key), f"`{key}` is missing or empty")
        for key, value in entry.items():
            require(key in ("cases", "finding") or isinstance(value, str), f"`{key}` must be a string")
        cases = entry["cases"]
        require(
            isinstance(cases, list) and all(isinstance(c, str) for c in cases),
            "`cases` must be a list of strings",
        )
        is_platform = re.fullmatch(r"[\w-]+", entry["backend"], re.ASCII) and entry["backend"].islower()
        require(is_platform, "`backend` must be a platform's name in lower case, such as cpu or cuda")
        require(entry["verdict"] in _FAILURES, f"`verdict` must be one of {', '.join(_FAILURES)}")
        parsed = dict(
            cases=[compile_pattern(item.strip()) for item in cases],
            jaxlib=SpecifierSet(entry["jaxlib"]),
            verdict=Verdict(entry["verdict"]),
            message=re.compile(entry.get("message", "")),
            findings=_signatures(entry.get("finding", [])),
            as_written=entry,
        )
        return Fault(**{key: value for key, value in entry.items() if key != "finding"} | parsed)
    except (ValueError, re.error) as cause:
        raise Error(f"entry {number} ({entry.get('name', 'without a name')}): {cause}") from None


def _signatures(tables: Any) -> list[Signature]:
    are_tables = isinstance(tables, list) and all(isinstance(table, dict) for table in tables)
    require(are_tables, "each finding must begin with [[fault.finding]]")
    signatures = []
    for table in tables:
        _require_known_keys(table, ("nodes", "message", "guilty_pass"))
        nodes, message, guilty_pass = table.get("nodes"), table.get("message", ""), table.get("guilty_pass")
        is_list = nodes and isinstance(nodes, list) and all(node and isinstance(node, str) for node in nodes)
        require(is_list, "a finding's `nodes` must be a list of regular expressions, none empty")
        are_text = isinstance(message, str) and isinstance(guilty_pass, str | None)
        require(are_text, "a finding's `message` and `guilty_pass` must be strings")
        signatures.append(Signature([re.compile(node) for node in nodes], re.compile(message), guilty_pass))
    return signatures


def _require_known_keys(table: dict[str, Any], known: Sequence[str]) -> None:
    for key in table:
        require(key in known, f"unknown key `{key}`{did_you_mean(key, known)}")
