"""The files that list the suite's rewrite cases, and the digests that tie each name to its program and data.

A line has the op that ends the cases' programs, a pattern, and `dtype+miss:digest` for each case.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cinn_like.ir import Error, Job
from cinn_like.ir.dtypes import FLOAT64, bits_of, short_name, split_parts
from ._holes import DTYPE_NAMES
from ._pattern import patterns
from ._variant import Variant

#: The last bits of float64 data come from `np.exp2`, and differ between processors. A digest rounds so many away.
_IGNORED_BITS = 20


class Listed(NamedTuple):
    op: str
    variant: Variant
    digest: str

    def job(self) -> Job:
        """`Error` unless it is the job that was listed: known faults and users' baselines rely on that."""
        try:
            job = self.variant.alone()[0]
            if digest_of(job) == self.digest:
                return job
            symptom = "its program or its data differs"
        except Error as refusal:
            symptom = f"it cannot be built ({refusal})"
        raise Error(
            f"this is not the case that was released under this name: {symptom}. This is no fault of the backend.\n"
            f"A new NumPy may draw other random numbers: you have {np.__version__}, and 2.1 to 2.6 are known to agree. "
            "If you have edited cinn_like, see docs/rewrites.md#a-name-keeps-its-program"
        )


def digest_of(job: Job) -> str:
    graph = {key: value for key, value in json.loads(job.program.to_json()).items() if key != "version"}
    digest = hashlib.sha256(json.dumps([graph, sorted(job.constants)], sort_keys=True).encode())
    for x in job.program.inputs:
        data = split_parts(job.feeds[x.name])
        if data.dtype == FLOAT64:
            data = (bits_of(data) + 2 ** (_IGNORED_BITS - 1)) >> _IGNORED_BITS
        digest.update(data.tobytes())
    return digest.hexdigest()[:8]


def read_list(file: Path) -> Iterator[Listed]:
    for line in file.read_text(encoding="utf-8").splitlines():
        op, pattern, *entries = line.split()
        for name, _, digest in (entry.partition(":") for entry in entries):
            dtype, *misses = name.split("+")
            yield Listed(op, Variant(patterns()[pattern], DTYPE_NAMES[dtype], tuple(misses)), digest)


def write_list(file: Path, cases: Sequence[Listed]) -> None:
    lines: dict[str, str] = {}
    for op, variant, digest in cases:
        start, name = f"{op} {variant.pattern.name}", "+".join([short_name(variant.dtype), *variant.misses])
        lines[start] = f"{lines.get(start, start)} {name}:{digest}"
    file.write_text("".join(f"{line}\n" for line in lines.values()), encoding="utf-8")
