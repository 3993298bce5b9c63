"""Cases that are variants of the rewrite patterns. docs/rewrites.md describes the file that lists them."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cinn_like.generate.rewrites import Listed, read_list
from cinn_like.ir import DEFAULT_MAX_ELEMENTS, Error, Job, Program, require_size
from ._case import Case
from ._grid import Grid
from ._operands import Input


@dataclass(frozen=True, repr=False)
class _RewriteCase(Case):
    listed: Listed = field(kw_only=True)

    is_of_a_pattern = True

    def inputs(self) -> Iterator[tuple[str, Input]]:
        with contextlib.suppress(Error):  # the record of a changed case lists no inputs
            job = _job_of(self.listed)
            for x in job.program.inputs:
                yield x.name, Input(x.dtype, x.shape, is_constant=x.name in job.constants)

    def program(self, test: object = None) -> Program:
        return _job_of(self.listed).program

    def job(self, seed: int, test: object = None, max_elements: int = DEFAULT_MAX_ELEMENTS) -> Job:
        """The data is part of the near miss, so the seed does not change it."""
        require_size(self.program(), max_elements, "--max-elements")
        return _job_of(self.listed)


_job_of = functools.lru_cache(1)(Listed.job)


@dataclass(frozen=True)
class rewrite_cases(Grid):
    file: Path

    def expand(self, group: str, full: bool) -> Iterator[Case]:
        for listed in read_list(self.file):
            op, variant, _ = listed
            yield _RewriteCase(group, f"test_{op}__{variant.name}", op, variant.dtype, {}, None, listed=listed)
