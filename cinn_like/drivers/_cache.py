"""What `--cache` keeps of a compile for the simulator. JAX's own cache has no PTX."""

import contextlib
import functools
import hashlib
import os
import tempfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from cinn_like.ir import FatalError
from .cuda import Candidates


@dataclass(frozen=True)
class Compiled:
    serialized: bytes
    ptx: list[str]
    #: The path of the compiler's library.
    plugin: str
    hlo: str | None
    candidates: Candidates
    #: In a file: the entry that it was stored as.
    origin: str = ""


class Entry:
    def __init__(self, folder: str, key: str, plugin: str) -> None:
        self._file, self._plugin = Path(folder, f"simulated-{hashlib.sha256(key.encode()).hexdigest()}"), plugin
        self._origin = f"{self._file.name} {_build_of(plugin)}"

    def load(self) -> Compiled | None:
        """None if the file is missing or damaged, or was made for another program or by another build."""
        with contextlib.suppress(OSError, zlib.error, msgspec.DecodeError):
            compiled = msgspec.msgpack.decode(zlib.decompress(self._file.read_bytes()), type=Compiled)
            if compiled.origin == self._origin:
                return replace(compiled, plugin=self._plugin)
        return None

    def store(self, compiled: Compiled) -> None:
        try:
            with tempfile.NamedTemporaryFile(dir=self._file.parent, delete=False) as draft:
                draft.write(zlib.compress(msgspec.msgpack.encode(replace(compiled, origin=self._origin)), 1))
            os.replace(draft.name, self._file)  # another worker may be reading it
        except OSError as cause:
            raise FatalError(f"cannot write to the cache {self._file.parent}: {cause.strerror}") from None


@functools.cache
def _build_of(plugin: str) -> str:
    """Someone who works on XLA has many builds of one version.

    The start of a library holds the sizes of its segments, and the linker's build id if it has one.
    """
    with contextlib.suppress(OSError), open(plugin, "rb") as library:
        return hashlib.sha256(library.read(1 << 16)).hexdigest()
    return "unknown"
