"""Config lines as they come from files, and the names that their results go by."""

import functools
import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TextIO

from cinn_like.ir import Error
from cinn_like.ir.dtypes import EVERY, short_name
from ._syntax import MAX_LENGTH, STRING

_UP_TO_COMMENT = re.compile(rf"""(?:[^#"']++|{STRING})*+""")
#: Spaces, unless they part two words, and trailing commas.
_LAYOUT = re.compile(rf"({STRING}|(?<=[\w.])\s++(?=[\w.]))|\s++|(?<=[^\s,(\[]),(?=\s*+[)\]])")
_API = re.compile(r"[\w.]*", re.ASCII)
_SHORT_NAMES = {dtype.name: short_name(dtype) for dtype in EVERY}
_DTYPE = re.compile(rf"\b({'|'.join(_SHORT_NAMES)})\b")


@dataclass(frozen=True)
class Line:
    text: str
    #: Such as `calls.txt:3`.
    origin: str

    @classmethod
    def of(cls, raw: str, origin: str = "--config") -> "Line":
        """Without a comment or the space around it. A line that is too long is cut, but stays too long."""
        raw = raw.encode(errors="surrogatepass").decode(errors="replace").lstrip("\ufeff")
        code = _UP_TO_COMMENT.findall(raw[: MAX_LENGTH + 1])[0]
        return cls(code if len(code) > MAX_LENGTH else code.strip(), origin)

    @property
    def api(self) -> str:
        return str(_API.findall(self.text[:100])[0])

    @property
    def dtype(self) -> str:
        """The first that the line names."""
        return found[0] if (found := _DTYPE.search(self.text)) else ""

    @functools.cached_property
    def digest(self) -> bytes:
        return hashlib.blake2b(_LAYOUT.sub(r"\1", self.text).encode(), digest_size=7).digest()

    @property
    def id(self) -> str:
        """Such as `Replay.atanh__f64__5d0c9e2b41f7a3`, so that a known fault can name an API and a dtype."""
        name = self.api.rpartition(".")[2].strip("_") or "line"
        return "__".join(filter(None, [f"Replay.{name}", _SHORT_NAMES.get(self.dtype), self.digest.hex()]))


def read_lines(path: str) -> Iterator[Line]:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            for number, raw in enumerate(_beginnings(file), 1):
                if (line := Line.of(raw, f"{path}:{number}")).text:
                    yield line
    except OSError as cause:
        raise Error(f"cannot read {path}: {cause.strerror}") from None


def _beginnings(file: TextIO) -> Iterator[str]:
    """Each line, but no more of it than shows that it is too long."""
    while beginning := file.readline(MAX_LENGTH + 1):
        rest = beginning
        while rest and not rest.endswith("\n"):
            rest = file.readline(MAX_LENGTH)
        yield beginning.removesuffix("\n")


def distinct(lines: Iterable[Line]) -> Iterator[Line]:
    seen: set[bytes] = set()
    for line in lines:
        if line.digest not in seen:
            seen.add(line.digest)
            yield line
