"""Which of XLA's passes a compile went through, as the names of its dumps tell. The parent reads them."""

import re
from pathlib import Path
from typing import NamedTuple

_NAME = re.compile(r"module_\d+\..*\.\d{4,}\..*\.after_(?P<after>.+)\.before_(?P<before>.+)\.txt")

#: What stands in a dump's name where there is no pass.
NO_PASS = ("pipeline-start", "pipeline-end")


class Dump(NamedTuple):
    after: str
    before: str
    file: Path


def dump_options(folder: Path, only_changes: bool = False) -> dict[str, str]:
    """XLA treats the expression `.*` specially: it then dumps only after a pass that reports a change."""
    return dict(xla_dump_to=str(folder), xla_dump_hlo_pass_re=".*" if only_changes else ".+")


def dumps_in(folder: Path) -> list[Dump]:
    """In the order of the passes. A compile for the simulator that crashes leaves them in a subfolder."""
    files = sorted(folder.rglob("*"), key=lambda file: file.name)
    named = ((_NAME.fullmatch(file.name), file) for file in files)
    return [Dump(name["after"], name["before"], file) for name, file in named if name]
