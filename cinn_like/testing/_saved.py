"""Programs that are kept as files and run as cases. docs/formats.md describes the format."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from cinn_like.ir import DEFAULT_MAX_ELEMENTS, Error, Job, Program, TooLarge, job_from_json, require, require_size
from cinn_like.ops import OPS, verify
from ._case import Case
from ._grid import Grid
from ._operands import Input


def load_saved(path: Path, max_elements: int = DEFAULT_MAX_ELEMENTS) -> Job:
    """Its feeds are only those that the file gives."""
    program = _program_in(path)
    with _reading(path):
        require_size(program, max_elements, "--max-elements")
        return job_from_json(path.read_bytes())


def _program_in(path: Path) -> Program:
    with _reading(path):
        program = Program.from_json(path.read_bytes())
        verify(program)
        require(program.nodes, "it has no node")
        return program


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError) as cause:
        kind = TooLarge if isinstance(cause, TooLarge) else Error
        raise kind(f"cannot use the saved program {path}: {cause}") from None


@dataclass(frozen=True, repr=False)
class _SavedCase(Case):
    path: Path = field(kw_only=True)
    #: Without its data.
    saved: Job = field(kw_only=True)

    def inputs(self) -> Iterator[tuple[str, Input]]:
        for x in self.saved.program.inputs:
            yield x.name, Input(x.dtype, x.shape, is_constant=x.name in self.saved.constants)

    def program(self, test: object = None) -> Program:
        return self.saved.program

    def job(self, seed: int, test: object = None, max_elements: int = DEFAULT_MAX_ELEMENTS) -> Job:
        """Inputs without saved data get seeded data, as in any case."""
        saved = load_saved(self.path, max_elements)
        drawn = super().job(seed, test, max_elements)
        return replace(saved, feeds={**drawn.feeds, **saved.feeds})


@dataclass(frozen=True)
class saved_programs(Grid):
    """A case for each `.json` file in the folder, named for its last op and the file."""

    folder: Path

    def expand(self, group: str, full: bool) -> Iterator[Case]:
        require(self.folder.is_dir(), f"there is no folder {self.folder}")
        names: dict[str, Path] = {}
        for path in sorted(self.folder.glob("*.json")):
            try:
                job = Job((whole := load_saved(path)).program, {}, whole.constants)
            except TooLarge:  # the flags are not known yet, and may raise the limit
                job = Job(_program_in(path), {})
            last = job.program.nodes[-1]
            name = f"test_{last.op}__{re.sub('[^A-Za-z0-9]+', '_', path.stem)}"
            require(names.setdefault(name, path) == path, f"{names[name]} and {path} would both be named {name}")
            yield _SavedCase(group, name, last.op, OPS[last.op].dtype_of(last), {}, None, path=path, saved=job)
