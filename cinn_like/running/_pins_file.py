"""Reads the pins of known faults from TOML. docs/formats.md describes them."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, structs

from cinn_like.checking import Pin, Symptom
from cinn_like.ir import FatalError, prefixing_errors, read_text, require, schema

#: By case.
Pins = Mapping[str, Sequence[Pin]]
_Count = Annotated[int, Meta(ge=0)]


class _PinTable(schema.Table):
    data: str = ""
    output: _Count = 0
    at: str = ""
    count: _Count | None = None
    each: str = ""
    got: str = ""
    checksums: Annotated[tuple[float, ...], Meta(description="three numbers")] = ()
    ulps: schema.Amount | None = None
    symptom: Symptom | None = None
    program: str = ""

    def pin(self) -> Pin:
        fields = structs.asdict(self)
        fields.update({key: tuple(fields[key].split()) for key in ("data", "each", "got")}, at=self.at or None)
        pin = Pin(**fields)
        require(pin.data or pin.program, "a pin needs `data`")
        require(len(pin.each) in (0, pin.size), "`each` must have one value for each element of `at`")
        require(len(pin.checksums) in (0, 3), "`checksums` must be three numbers")
        for value in (*pin.each, *pin.got):
            float(value)  # raises if it is no number
        return pin


class PinsFolder:
    """Holds a file for each backend, with a table for each entry."""

    def __init__(self, path: Path) -> None:
        require(path.is_dir(), f"`pins` names the folder {path}, which is missing")
        self._path = path
        self._tables: dict[str, dict[str, Any]] = {}
        self._pins: dict[tuple[str, str], Pins] = {}

    def file_of(self, backend: str) -> Path:
        return self._path / f"{backend}.toml"

    def pins_of(self, fault: str, backend: str) -> Pins:
        file = self.file_of(backend)
        with prefixing_errors(f"cannot read the pins in {file}", FatalError):
            if backend not in self._tables:
                self._tables[backend] = tomllib.loads(read_text(file)) if file.exists() else {}
            if (fault, backend) not in self._pins:
                self._pins[fault, backend] = pins_in(self._tables[backend].get(fault, {}))
        return self._pins[fault, backend]


def pins_in(table: Any) -> Pins:
    require(isinstance(table, dict), "the pins must be a table, with a list for each case")
    pins = {}
    for case, items in table.items():
        with prefixing_errors(f"the pins of {case}"):
            pins[case] = [item.pin() for item in schema.convert(items, list[_PinTable])]
    return pins
