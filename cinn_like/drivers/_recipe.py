"""How a driver is made: in the worker, under another interpreter, or in a reproducer."""

import importlib.util
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PJRT = "cinn_like.drivers.pjrt:Pjrt"
PJRT_ON_DEVICES = "cinn_like.drivers.devices:PjrtOnDevices"

_RELATIVE_IMPORT = re.compile(r"^from (\.[\w.]+) import .*\n", re.MULTILINE)


@dataclass(frozen=True)
class Recipe:
    #: As `module:Class`.
    path: str
    arguments: Mapping[str, Any] = field(default_factory=dict)

    @property
    def source(self) -> str | None:
        """Of a built-in driver, which then needs no cinn_like. A user's class is imported."""
        module = self.path.partition(":")[0]
        return source_of(module) if module.startswith(f"{__package__}.") else None


def source_of(module: str) -> str:
    """The module's text, after that of each sibling that it imports. Importing it might load a compiler."""
    return "\n\n".join(_RELATIVE_IMPORT.sub("", text).strip() + "\n" for text in _files_of(module).values())


def _files_of(module: str) -> dict[str, str]:
    spec = importlib.util.find_spec(module)
    assert spec is not None and spec.origin is not None
    text = Path(spec.origin).read_text(encoding="utf-8")
    files: dict[str, str] = {}
    for name in _RELATIVE_IMPORT.findall(text):
        files |= _files_of(importlib.util.resolve_name(name, spec.parent))
    return files | {module: text}
