"""The file that lists what a backend lacks. docs/formats.md describes it."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cinn_like.ir import Error, Program, nodes_in, read_text, require, require_known, variables_in
from cinn_like.ir.dtypes import DTypes, as_dtype
from cinn_like.ir.stablehlo import find_stablehlo_op
from cinn_like.ops import find_op

VERSION = 2

_KEYS = ("version", "unsupported_dtypes", "unsupported_ops", "unsupported_stablehlo_ops")


@dataclass(frozen=True)
class Profile:
    unsupported_dtypes: DTypes = ()
    unsupported_ops: tuple[str, ...] = ()
    #: Only the worker can tell whether a program needs one of these.
    unsupported_stablehlo_ops: tuple[str, ...] = ()

    def lacking(self, program: Program) -> list[str]:
        """What the program uses and the backend does not have."""
        dtypes, ops = {x.dtype for x in variables_in(program)}, {node.op for node in nodes_in(program)}
        return [d.name for d in self.unsupported_dtypes if d in dtypes] + [o for o in self.unsupported_ops if o in ops]


def load_profile(path: str) -> Profile:
    try:
        document = tomllib.loads(read_text(Path(path)))
        for key in document:
            require_known(key, _KEYS, f"unknown key `{key}`")
        require("version" in document, f"the line `version = {VERSION}` is missing")
        version = document["version"]
        require(not isinstance(version, str), "`version` must be a number, without quotes")
        require(version in (1, VERSION), f"it has version {version!r}, and this release reads up to {VERSION}")
        is_too_old = version == 1 and "unsupported_stablehlo_ops" in document
        require(not is_too_old, "`unsupported_stablehlo_ops` needs `version = 2`")
        return Profile(
            tuple(map(as_dtype, _names(document, "unsupported_dtypes"))),
            tuple(find_op(name).name for name in _names(document, "unsupported_ops")),
            tuple(map(find_stablehlo_op, _names(document, "unsupported_stablehlo_ops"))),
        )
    except (OSError, ValueError) as cause:
        raise Error(f"cannot read the profile {path}: {cause}") from None


def _names(document: dict[str, Any], key: str) -> list[str]:
    names = document.get(key, [])
    require(isinstance(names, list) and all(isinstance(n, str) for n in names), f"`{key}` must be a list of strings")
    return [name.strip() for name in names]
