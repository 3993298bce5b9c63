"""The files that list variants. A line has the op that ends their programs, a pattern, and `dtype+miss` for each."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cinn_like.ir.dtypes import short_name
from ._holes import DTYPE_NAMES
from ._pattern import patterns
from ._variant import Variant


def listed_variants(file: Path) -> Iterator[tuple[str, Variant]]:
    for line in file.read_text(encoding="utf-8").splitlines():
        op, pattern, *entries = line.split()
        for dtype, *misses in (entry.split("+") for entry in entries):
            yield op, Variant(patterns()[pattern], DTYPE_NAMES[dtype], tuple(misses))


def line_of(op: str, variants: Sequence[Variant]) -> str:
    """They must all be of one pattern."""
    return " ".join([op, variants[0].pattern.name, *("+".join([short_name(x.dtype), *x.misses]) for x in variants)])
