"""Reads and writes the pins of known faults as TOML. docs/formats.md describes them."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cinn_like.checking import Pin
from cinn_like.ir import Error, FatalError, read_text, require

#: By case.
Pins = Mapping[str, Sequence[Pin]]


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
        try:
            if backend not in self._tables:
                self._tables[backend] = tomllib.loads(read_text(file)) if file.exists() else {}
            if (fault, backend) not in self._pins:
                self._pins[fault, backend] = pins_in(self._tables[backend].get(fault, {}))
        except (OSError, ValueError) as cause:
            raise FatalError(f"cannot read the pins in {file}: {cause}") from None
        return self._pins[fault, backend]


def pins_in(table: Any) -> Pins:
    require(isinstance(table, dict), "the pins must be a table, with a list for each case")
    pins = {}
    for case, items in table.items():
        try:
            require(isinstance(items, list), "they must be a list")
            pins[case] = list(map(Pin.from_table, items))
        except ValueError as cause:
            raise Error(f"the pins of {case}: {cause}") from None
    return pins


def pins_text(header: str, pins: Pins) -> str:
    """One table, with a line for each pin. tomli-w would give a long pin a table of its own, under its case's name."""
    import tomli_w  # late, since only drafting needs it

    lines = [f"[{header}]"]
    for case, own in sorted(pins.items()):
        tables = [", ".join(f"{key} = {json.dumps(value)}" for key, value in pin.as_table().items()) for pin in own]
        key = tomli_w.dumps({case: 0}).removesuffix(" = 0\n")
        if len(tables) == 1:
            lines.append(f"{key} = [{{ {tables[0]} }}]")
        else:
            lines += [f"{key} = [", *(f"    {{ {table} }}," for table in tables), "]"]
    return "\n".join(lines) + "\n"
