"""Programs that are kept as files and run as cases. docs/findings.md describes the format."""

import json
import math
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cinn_like.ir import BOOL, FLOATS, Array, Error, Program, Variable, did_you_mean, require
from cinn_like.ops import OPS, verify
from cinn_like.report._repro_data import Pattern, packed, pattern_of, spelled, unpacked
from cinn_like.testing._case import Case
from cinn_like.testing._grid import Grid
from cinn_like.testing._operands import Input
from cinn_like.xla import Job

_KEYS = ("version", "name", "inputs", "nodes", "outputs", "data", "constants", "cotangents")


def saved_text(job: Job) -> str:
    """The program's own JSON, with the job's data in further fields. A line for each node and each array."""
    document = json.loads(job.program.to_json())
    document["data"] = {name: _stored(feed) for name, feed in job.feeds.items()}
    document["constants"] = sorted(job.constants)
    document["cotangents"] = {str(position): _stored(array) for position, array in job.cotangents.items()}

    def text(key: str, value: Any) -> str:
        if value and key in ("inputs", "nodes"):
            return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
        if value and isinstance(value, dict):
            return "{\n    " + ",\n    ".join(json.dumps({k: v})[1:-1] for k, v in value.items()) + "\n  }"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'  "{key}": {text(key, value)}' for key, value in document.items()) + "\n}\n"


def _stored(array: Array) -> dict[str, Any]:
    def strict(number: Any) -> Any:
        return number if math.isfinite(number) else spelled(number)

    if (pattern := pattern_of(array)) is None:
        return {"packed": packed(array)}
    but = {str(position): strict(number) for position, number in pattern.but.items()}
    return {"values": list(map(strict, pattern.values))} | ({"but": but} if but else {})


def load_saved(path: Path) -> Job:
    """Its feeds are only those that the file gives."""
    try:
        text = path.read_bytes()
        program, document = Program.from_json(text), json.loads(text)
        verify(program)
        require(program.nodes, "it has no node")
        for key in document:
            require(key in _KEYS, f"unknown field {key!r}{did_you_mean(key, _KEYS)}")
        inputs = {x.name: x for x in program.inputs}
        outputs = {str(position): x for position, x in enumerate(program.outputs) if x.dtype in FLOATS}
        constants = document.get("constants", [])
        is_list = isinstance(constants, list) and all(name in inputs for name in constants)
        require(is_list, "`constants` must list names of inputs")
        cotangents = {int(key): x for key, x in _arrays(document, "cotangents", outputs).items()}
        return Job(program, _arrays(document, "data", inputs), frozenset(constants), cotangents)
    except (OSError, ValueError, TypeError) as cause:
        raise Error(f"cannot use the saved program {path}: {cause}") from None


def _arrays(document: Mapping[str, Any], key: str, variables: Mapping[str, Variable]) -> dict[str, Array]:
    entries = document.get(key, {})
    require(isinstance(entries, dict), f"`{key}` must be an object")
    arrays = {}
    for name, entry in entries.items():
        require(name in variables, f"`{key}` has {name!r}, which is not one of {', '.join(variables)}")
        try:
            arrays[name] = _array(entry, variables[name])
        except (ValueError, TypeError, AttributeError, IndexError, OverflowError, zlib.error) as cause:
            raise Error(f"`{key}` of {variables[name]}: {cause}") from None
    return arrays


def _array(entry: Any, x: Variable) -> Array:
    def number(value: Any) -> Any:
        if x.dtype in FLOATS:
            return float(value)
        require(isinstance(value, int) and (x.dtype != BOOL or value in (0, 1)), f"{value!r} is no {x.dtype}")
        return value

    is_known = isinstance(entry, dict) and set(entry) in ({"packed"}, {"values"}, {"values", "but"})
    require(is_known, "it must be an object with `values` and perhaps `but`, or with `packed`")
    if "packed" in entry:
        return unpacked(entry["packed"], x.dtype, x.shape)
    values = entry["values"]
    require(isinstance(values, list) and min(x.size, 1) <= len(values) <= x.size, f"give from 1 to {x.size} values")
    but = {int(position): number(value) for position, value in entry.get("but", {}).items()}
    return Pattern(list(map(number, values)), but).filled(x.dtype, x.shape)


@dataclass(frozen=True, repr=False)
class _SavedCase(Case):
    saved: Job = field(kw_only=True)

    def inputs(self) -> Iterator[tuple[str, Input]]:
        for x in self.saved.program.inputs:
            yield x.name, Input(x.dtype, x.shape, is_constant=x.name in self.saved.constants)

    def program(self, test: object = None) -> Program:
        return self.saved.program

    def job(self, seed: int, test: object = None) -> Job:
        """Inputs without saved data get seeded data, as in any case."""
        drawn = super().job(seed, test)
        feeds = {name: self.saved.feeds.get(name, feed) for name, feed in drawn.feeds.items()}
        return replace(drawn, feeds=feeds, cotangents=self.saved.cotangents)


@dataclass(frozen=True)
class _SavedGrid(Grid):
    folder: Path = field(kw_only=True)

    def expand(self, group: str, full: bool) -> Iterator[Case]:
        names: dict[str, Path] = {}
        for path in sorted(self.folder.glob("*.json")):
            job = load_saved(path)
            last = job.program.nodes[-1]
            name = f"test_{last.op}__{re.sub('[^A-Za-z0-9]+', '_', path.stem)}"
            require(names.setdefault(name, path) == path, f"{names[name]} and {path} would both be named {name}")
            yield _SavedCase(group, name, last.op, OPS[last.op].dtype_of(last), {}, None, saved=job)


def saved_programs(folder: Path) -> Grid:
    """A case for each `.json` file in the folder, named for its last op and the file."""
    require(folder.is_dir(), f"there is no folder {folder}")
    return _SavedGrid((), None, (), folder=folder)
