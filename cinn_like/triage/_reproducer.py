"""Writes a job as a script that needs only NumPy, and jax or the compiler under test. docs/reports.md describes it."""

import enum
import importlib.util
import inspect
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cinn_like.checking import (
    FAILING,
    Result,
    Verdict,
    expectation_of,
    must_replicas_agree,
    plan_reseeding,
    wrong_elements,
)
from cinn_like.drivers import BUILT_IN, NO_KERNEL_RAN, STANDALONE, BackendWorker, as_result, typed
from cinn_like.fusion import kernels_in
from cinn_like.ir import Error, Job, packed, pattern_of, spelled
from cinn_like.ir.dtypes import Array, split_parts
from cinn_like.ops import devices_for
from cinn_like.reference import Law
from cinn_like.reference.random import law_of
from cinn_like.worker import BackendError
from ._expectations import demands

#: Added to a run's timeout, for lowering and for a script's importing jax and opening its backend.
_SPARE_SECONDS = 300

#: The script prints this once it is sure that it can run, and before it hands its program to XLA.
_READY = "checking the program"


class ScriptOutcome(enum.Enum):
    """Of a script, by its exit status. The values are how a sentence about it goes on."""

    PASSES = "does not fail"
    FAILS = "fails"
    BROKEN = "cannot tell"


@dataclass(frozen=True)
class Reproducer:
    script: str
    stablehlo: str
    #: Whether it runs the program on a GPU, although the backend only judged its HLO.
    needs_gpu: bool


def reproducer(job: Job, result: Result, worker: BackendWorker, timeout: float, story: str) -> Reproducer:
    """The script for `worker`'s backend and XLA options, which gave `result`. `story` heads it, as a comment.

    It fails wherever `judge` would, and allows the backend `timeout` seconds. `Error` if JAX cannot lower the job.
    """
    environment = worker.ready()
    module, options = _compiler_input(job, worker)
    # A fault that stops the compiler shows with no GPU.
    needs_gpu = environment.judges_hlo and (result.verdict == Verdict.WRONG or result.verdict not in FAILING)
    if needs_gpu:
        story += f"\nThat is for this GPU: {environment.device}. {NO_KERNEL_RAN}"
    arrays = _Arrays()
    parameters = {f"%{name}": job.feeds[name] for name in job.parameters}
    parameters |= {f"cotangent of output {position}": job.cotangents[position] for position in sorted(job.cotangents)}
    fields: dict[str, Any] = dict(
        story=story,
        program=str(job) if job.is_lowered else "",
        platform=environment.platform,
        options=options | typed(result.xla_options),
        target=None if needs_gpu else environment.target,
        variables=dict(environment.variables),
        timeout=min(timeout, 1e6),
        module=module,
        ready=_READY,
        packed=arrays.packed,
    )
    if devices_for(job) > 1 or job.donated:
        fields["devices"] = dict(
            count=devices_for(job),
            donated=job.donated_positions,
            must_agree=must_replicas_agree(job, environment.accuracy),
            source=_file_of("cinn_like.drivers.devices"),
        )
    if job.kernels is not None and environment.platform == "cuda" and not result.xla_options:
        fields["kernels"] = dict(allowed=job.kernels, source=_source_of(kernels_in))
    if environment.runs or needs_gpu:
        results = expectation_of(job, environment.accuracy).results
        expected = zip(job.result_names, results, strict=True)
        fields |= dict(
            arguments=[(name, arrays.source(array)) for name, array in parameters.items()],
            expected=[(name or "output", arrays.sources(demands(x))) for name, x in expected],
            checker=_source_of(wrong_elements),
            random=_random_fields(job, worker, arrays),
        )
    if environment.class_path is None:
        return Reproducer(_render("xla.py.jinja", fields), module, needs_gpu)
    fields |= _class_fields(environment.class_path) | dict(types=_types_of(job), as_result=_source_of(as_result))
    return Reproducer(_render("class.py.jinja", fields), module, needs_gpu)


def _class_fields(choice: str) -> dict[str, str]:
    """A built-in class is copied into the script."""
    if choice not in BUILT_IN:
        return dict(class_path=choice)
    return dict(class_path=BUILT_IN[choice], class_source=_file_of(BUILT_IN[choice].partition(":")[0]))


def _file_of(module: str) -> str:
    """The source of a module that this process must not import, since that would load a compiler."""
    spec = importlib.util.find_spec(module)
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).read_text(encoding="utf-8")


def _types_of(job: Job) -> list[tuple[str, list[int]]]:
    return [(x.dtype.name, list(x.shape)) for x in job.result_types]


def run_script(script: Path, timeout: float) -> tuple[ScriptOutcome, str]:
    """Whether the script shows its fault, in a process of its own, and what it printed."""
    try:
        ended = subprocess.run(
            [sys.executable, "-P", script.absolute()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=min(timeout, 1e6) + _SPARE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return ScriptOutcome.BROKEN, "it did not end"  # the script times XLA itself, so this hang is elsewhere
    output = ended.stdout.strip()
    if ended.returncode == 2 or _READY not in output:
        return ScriptOutcome.BROKEN, output
    return ScriptOutcome.FAILS if ended.returncode else ScriptOutcome.PASSES, output


def _compiler_input(job: Job, worker: BackendWorker) -> Any:
    try:
        return worker.call(STANDALONE, job, timeout=_SPARE_SECONDS)
    except BackendError as failure:
        raise Error(f"JAX fails before it has any StableHLO, so there is none for a script: {failure}") from None


def _random_fields(job: Job, worker: BackendWorker, arrays: "_Arrays") -> dict[str, Any] | None:
    if not (plan := plan_reseeding(job.program)).nodes:
        return None
    laws = {position: law_of(node) for position, node in plan.nodes.items()}
    return dict(
        plan=plan,
        types=plan.other_seeds and _types_of(plan.job),
        laws={position: (law, arrays.source(drawn)) for position, (law, drawn) in laws.items() if law.tie_chance < 1},
        statistics=_source_of(Law),
        module=plan.other_seeds and _compiler_input(plan.job, worker)[0],
    )


def _source_of(member: Any) -> str:
    """The whole module that defines `member`. It must import nothing of this package."""
    return inspect.getsource(sys.modules[member.__module__])


class _Arrays:
    """Gives the expression for each array, and collects what is too long to stand in one."""

    def __init__(self) -> None:
        self.packed: list[str] = []

    def sources(self, arrays: dict[str, Array]) -> dict[str, str]:
        return {name: self.source(array) for name, array in arrays.items()}

    def source(self, array: Array) -> str:
        if array.dtype.kind == "c":
            return f'{self.source(split_parts(array))}.view("{array.dtype}")[..., 0]'
        kind = f'"{array.dtype}", {list(array.shape)}'
        if (pattern := pattern_of(array)) is None:
            self.packed.append(packed(array))
            return f"unpack({kind}, PACKED[{len(self.packed) - 1}])"
        but = ", ".join(f"{position}: {spelled(value)}" for position, value in pattern.but.items())
        call = f"tensor({kind}, [{', '.join(map(spelled, pattern.values))}]{f', but={{{but}}}' if but else ''})"
        return "\n".join(textwrap.wrap(call, 100, subsequent_indent=" " * 16, break_on_hyphens=False))


def _render(template: str, fields: dict[str, Any]) -> str:
    import jinja2  # late, for a quick start of the commands that write no script

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cinn_like.triage"),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= dict(comment=_comment, block=_block, repr=repr, lines=_lines)
    return environment.get_template(template).render(fields)


def _comment(text: str) -> str:
    lines = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in text.splitlines())
    return "\n".join(f"# {line}".rstrip() for line in lines)


def _block(text: str) -> str:
    """A string literal that keeps its lines."""
    escaped = text.strip().encode("unicode_escape").decode()
    lines = "\\\\".join(part.replace("\\n", "\n") for part in escaped.split("\\\\"))
    return '"""\n' + lines.replace('"""', '\\"\\"\\"') + '\n"""'


def _lines(text: str) -> str:
    return "\n".join(text[start : start + 120] for start in range(0, len(text), 120))
