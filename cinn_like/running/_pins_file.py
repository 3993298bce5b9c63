"""Reads the pins of known faults from TOML. docs/formats.md describes them."""

import functools
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, structs

from cinn_like.checking import Pin, Symptom
from cinn_like.ir import FatalError, prefix_errors, read_text, require, schema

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


def pins_reader(folder: Path) -> Callable[[str, str], Pins]:
    """Gives the pins of an entry on a backend. The folder has a file for each backend, with a table for each entry."""
    require(folder.is_dir(), f"`pins` names the folder {folder}, which is missing")

    @functools.cache
    def tables_in(file: Path) -> dict[str, Any]:
        return tomllib.loads(read_text(file)) if file.exists() else {}

    @functools.cache
    def pins_of(fault: str, backend: str) -> Pins:
        file = folder / f"{backend}.toml"
        with prefix_errors(f"cannot read the pins in {file}", FatalError):
            return pins_in(tables_in(file).get(fault, {}))

    return pins_of


def pins_in(table: Any) -> Pins:
    require(isinstance(table, dict), "the pins must be a table, with a list for each case")
    pins = {}
    for case, items in table.items():
        with prefix_errors(f"the pins of {case}"):
            pins[case] = [item.pin() for item in schema.convert(items, list[_PinTable])]
    return pins
