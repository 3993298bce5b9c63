"""One case of the suite, on the GPU and on its simulator."""

import shlex
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cinn_like.checking import SharedExpectation, is_left_out, judge_one_path, lack_for, may_have_damaged
from cinn_like.drivers import WITHOUT_AUTOTUNING, Ability, BackendWorker, Controls, simulator_of
from cinn_like.ir import Job
from cinn_like.ops import devices_for
from cinn_like.report import writing_to
from cinn_like.running import CaseRunner, Task, TaskOutcome, flag
from cinn_like.testing.suite import Flags, cases_by_id
from ._comparison import Comparison, Kind, Side, compare
from ._kernels import Kernels

#: This works in a checkout too, where nothing is installed.
_COMMAND = ("python", "-m", "cinn_like.cli", "crosscheck")


@dataclass(frozen=True)
class CrosscheckFlags(Flags):
    backend: str | None = flag(None, "hold this against the simulator, in place of the GPU")
    gpu_target: str | None = flag(None, "simulate this, and not the GPU that is here: as for the suite", metavar="GPU")


@dataclass(frozen=True)
class Outcome(TaskOutcome):
    #: One for each path through the compiler. There is none if the case is broken.
    comparisons: tuple[Comparison, ...] = ()

    @property
    def kind(self) -> Kind:
        return _gravest(self.comparisons).kind if self.comparisons else Kind.BROKEN


def _gravest(comparisons: tuple[Comparison, ...]) -> Comparison:
    return max(comparisons, key=lambda each: each.gravity)


def simulator_for(runner: CaseRunner, flags: CrosscheckFlags, folder: Path) -> BackendWorker:
    """Each process has its own, for the GPU that its runner uses."""
    return simulator_of(runner.worker, flags.gpu_target, flags.seed, folder, flags.case_timeout)


@dataclass(frozen=True)
class OnBoth(Task[Outcome]):
    flags: CrosscheckFlags
    #: For the GPU's description.
    folder: Path

    blank = Outcome()

    def prepare(self, runner: CaseRunner) -> Outcome:
        group, case = cases_by_id(self.flags.full)[self.id]
        return Outcome(case.job(self.flags.seed, group(), self.flags.max_elements))

    def examine(self, job: Job, so_far: Outcome, runner: CaseRunner, controls: Controls) -> Outcome:
        workers = runner.worker, simulator_for(runner, self.flags, self.folder)
        if lack := lack_for(job, workers[0].ready()) or lack_for(job, workers[1].ready()):
            comparisons: tuple[Comparison, ...] = (Comparison(Kind.UNSUPPORTED, lack),)
        else:
            with tempfile.TemporaryDirectory() as scratch:
                comparisons = tuple(self._on_each_path(job, *workers, controls.dump or Path(scratch)))
        return Outcome(job, _gravest(comparisons).result, comparisons=comparisons)

    def _on_each_path(self, job: Job, gpu: BackendWorker, simulator: BackendWorker, dump: Path) -> Iterator[Comparison]:
        """Both sides are judged by the same ranges, so that a verdict can differ only for what they do."""
        timeout, accuracy = self.flags.case_timeout, simulator.ready().accuracy
        deadline = time.monotonic() + timeout
        expected = SharedExpectation(job, accuracy, deadline)
        untuned = {name: value for name, value in WITHOUT_AUTOTUNING.items() if name not in dict(gpu.backend.options)}

        def run(worker: BackendWorker, job: Job, options: dict[str, str], folder: Path) -> Side:
            name = "real" if worker is gpu else "simulated"
            return _run(job, worker, timeout, Controls(untuned | options, folder / name, as_text=True), expected)

        def beside(simulated: Side, job: Job, options: dict[str, str], folder: Path) -> Comparison:
            real = run(gpu, job, options, folder)
            return compare(real, simulated, expected() if real.reading and simulated.reading else None)

        default = run(simulator, job, {}, dump)
        yield beside(default, job, {}, dump)
        ops = {op for path in simulator.ready().further_paths for op in path.ops}
        if ops.isdisjoint(default.result.stablehlo_ops or ()) or not gpu.ready().can(Ability.KERNELS):
            return
        job = replace(job, kernels=None)  # they are counted on the compiler's default path
        # Only a compile that leaves the autotuner on tells which paths it has.
        _, tuned = judge_one_path(simulator, timeout, expected, job, Controls())
        for path in tuned.choices.paths if tuned and tuned.choices else ():
            simulated = run(simulator, job, path.options, dump / path.name)
            if not is_left_out(path, simulated.result):
                yield replace(beside(simulated, job, path.options, dump / path.name), path=path.words)

    def fields(self, job: Job | None) -> dict[str, Any]:
        alone = replace(self.flags.for_rerun(), case=[self.id], op=None, smoke=False)
        return dict(op="", dtype="", rerun=shlex.join([*_COMMAND, *alone.as_arguments()]))


def _run(job: Job, worker: BackendWorker, timeout: float, controls: Controls, expected: SharedExpectation) -> Side:
    assert controls.dump is not None
    with writing_to(controls.dump):
        controls.dump.mkdir(parents=True, exist_ok=True)
        for stale in controls.dump.iterdir():
            stale.unlink()
    worker.provide(devices_for(job))
    environment = worker.ready()
    result, execution = judge_one_path(worker, timeout, expected, job, controls)
    if may_have_damaged(worker, job, result):
        worker.stop()
    kernels = Kernels.dumped_in(controls.dump) if environment.can(Ability.PTX) else None
    return Side(environment.backend, result, execution.reading if execution else None, kernels)
