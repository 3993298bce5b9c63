"""Gets the values at a module's sites: from a run of a copy that returns them, or else from the module's outputs."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from cinn_like.drivers import EXECUTE, Ability, BackendWorker, Controls, Execution
from cinn_like.frontend import RECORDING, WITH_ANSWERS
from cinn_like.ir import Ending, Job, ModuleJob, Observation, TensorType, Visit, nodes_in
from cinn_like.ir.dtypes import INT32, Array
from cinn_like.ops import CHOICE, OBSERVED, NetBuilder, devices_for
from cinn_like.worker import BackendError, OwnFault, Stage, Unchecked
from ._buffers import must_replicas_agree
from ._follower import Run
from ._support import lack_for

#: A module's Python callbacks, as JAX lists them.
Callbacks: TypeAlias = Sequence[Callable[..., Sequence[Any]]]

#: A site in a loop first gets room for so many visits, within so many elements. More room takes another compile.
_FIRST_ROWS, _FIRST_ELEMENTS = 128, 2**20
_MOST_ROWS, _MOST_ELEMENTS = 2**14, 2**26


def observed(
    job: Job, worker: BackendWorker, timeout: float, controls: Controls | None = None, callbacks: Callbacks = ()
) -> Job:
    """The job with its observation, and with what its callbacks have returned in place of them in its text.

    Each callback is called once for each visit, in order, on the backend's own operands. A job that was observed
    before keeps its answers.
    """
    environment = worker.ready()
    if not isinstance(job, ModuleJob) or not job.sites or lack_for(job, environment):
        return job
    if not environment.can(Ability.RUN):
        return replace(job, observation=Observation(lack="the backend runs nothing"))
    worker.provide(devices_for(job))
    recorder = _Recorder(job, worker, timeout, Controls((controls or Controls()).options, keeps_executable=True))
    try:
        observation = recorder.observation(callbacks)
    except OwnFault:
        raise
    except BackendError as error:
        if error.stage == Stage.RUNNING and not environment.can(Ability.RECOVERY):
            worker.stop()
        reason = str(error).partition("\n")[0]
        return replace(
            job, observation=Observation(lack=f"the copy of the module that shows them has failed: {reason}")
        )
    if not (answers := recorder.answers()) or observation.ending:
        return replace(job, observation=observation)
    text = worker.call(WITH_ANSWERS, job.text_as_read, job.sites, answers, timeout=timeout)
    return replace(job, text=text, observation=observation)


def run_of(
    job: Job, worker: BackendWorker, timeout: float, controls: Controls, answer: Callable[[], Execution]
) -> Run | None:
    """`answer` gives the run of the module itself. None where its choices cannot be followed."""
    environment = worker.ready()
    # Replicas that need not agree may choose differently.
    may_part = devices_for(job) > 1 and not must_replicas_agree(job, environment.accuracy)
    if may_part or not environment.can(Ability.RUN):
        return None

    def outputs() -> Sequence[Array]:
        reading = answer().reading
        assert reading is not None
        return reading.outputs

    def observation(with_choices: ModuleJob) -> Observation:
        answer()  # the worker does one thing at a time
        try:
            return observed(with_choices, worker, timeout, controls).observation or Observation()
        except Unchecked:
            return Observation()

    return Run(outputs, observation)


class _Recorder:
    def __init__(self, job: ModuleJob, worker: BackendWorker, timeout: float, controls: Controls) -> None:
        self._job, self._sites = job, job.sites
        self._worker, self._timeout, self._controls = worker, timeout, controls
        self._returned = dict(job.observation.returned if job.observation else {})
        used = sorted({node.attrs["site"] for node in nodes_in(job.program) if node.op in (OBSERVED, CHOICE)})
        self._rows = {number: self._first_rows(number) for number in used if job.sites[number].path is not None}
        self._text: str | None = None

    def _size_of_a_row(self, number: int) -> int:
        return 1 + sum(x.size for x in (*self._sites[number].recorded, *self._sites[number].returned))

    def _first_rows(self, number: int) -> int:
        return int(
            np.clip(_FIRST_ELEMENTS // self._size_of_a_row(number), 1, _FIRST_ROWS if self._sites[number].depth else 1)
        )

    def answers(self) -> dict[int, list[Array]]:
        """For each callback that has returned anything: a table for each of its results."""
        by_site: dict[int, list[Sequence[Array]]] = {}
        for visit, results in self._returned.items():
            if results:
                by_site.setdefault(visit.site, []).append(results)
        return {number: list(map(np.stack, zip(*rows, strict=True))) for number, rows in by_site.items()}

    def observation(self, callbacks: Callbacks) -> Observation:
        """A run is valid up to the first callback that has no answer yet. That one is called, and the run repeated."""
        if not self._rows:
            return Observation()
        deadline = None
        while True:
            outputs, visits = self._run()
            deadline = deadline or time.monotonic() + self._timeout
            seen = {}
            for visit, values in visits:
                seen[visit], site = values, self._sites[visit.site]
                if site.callback is None or visit in self._returned:
                    continue
                if ending := self._call(visit, values, callbacks):
                    return Observation(seen, self._returned, ending=ending)
                if site.returned:
                    break
            else:
                return Observation(seen, self._returned, outputs)
            if time.monotonic() > deadline:
                raise Unchecked(f"{len(self._returned)} callbacks, with a run for each, took over {self._timeout:g} s")

    def _call(self, visit: Visit, operands: Sequence[Array], callbacks: Callbacks) -> Ending | None:
        site = self._sites[visit.site]
        assert site.callback is not None
        if not callbacks:
            return Ending(visit, None) if site.returned else None
        tokens = [None] if site.is_ordered else []
        try:
            results = callbacks[site.callback](*tokens, *map(np.array, operands))
        except Exception as error:
            first_paragraph = str(error).strip().partition("\n\n")[0]
            return Ending(visit, f"{type(error).__name__.lstrip('_')}: {first_paragraph}")
        self._returned[visit] = [np.array(x) for x in results[len(tokens) :]]
        return None

    def _run(self) -> tuple[list[Array], list[tuple[Visit, list[Array]]]]:
        """The module's own results, and each visit with its values, in order."""
        while True:
            job = self._recording_job()
            execution: Execution = self._worker.call(EXECUTE, job, self._controls, timeout=self._timeout)
            assert execution.reading is not None
            results = execution.reading.outputs
            if [TensorType(x.dtype, x.shape) for x in results] != job.result_types:
                raise Unchecked("its results have the wrong types")
            own = len(self._job.program.outputs)
            rest = iter(results[own:])
            records = {n: [next(rest) for _ in range(2 + len(self._sites[n].recorded))] for n in self._rows}
            if not self._make_room({number: int(count) for number, (count, *_) in records.items()}):
                return results[:own], [
                    (visit, values) for _, visit, values in sorted(_visits_in(records), key=lambda x: x[0])
                ]

    def _make_room(self, counts: Mapping[int, int]) -> bool:
        """Whether any site had too little."""
        for number, count in counts.items():
            site = self._sites[number]
            most = max(1, min(_MOST_ROWS, _MOST_ELEMENTS // self._size_of_a_row(number))) if site.depth else 1
            if not 0 <= count <= most:
                raise Unchecked(f"it counts {count} visits to {site.name}, and there is room for {most}")
            if count > self._rows[number]:
                # A run that waits for an answer has not shown all of its visits yet.
                waits = any(each.returned for each in self._sites)
                self._rows[number], self._text = min(4 * count if waits else count, most), None
        return self._text is None

    def _recording_job(self) -> ModuleJob:
        """`recording` describes its further arguments and results. Its program gives only their types."""
        job, answers = self._job, self.answers()
        if self._text is None:
            self._text = self._worker.call(RECORDING, job.text_as_read, job.sites, self._rows, timeout=self._timeout)
        feeds, types = {name: job.feeds[name] for name in job.parameters}, job.result_types
        for number, rows in self._rows.items():
            site, tables = self._sites[number], answers.get(number, [])
            recorded = [TensorType(INT32, (1 + site.depth,)), *site.recorded]
            types += [TensorType(INT32, ()), *(TensorType(x.dtype, (rows, *x.shape)) for x in recorded)]
            known = min(len(tables[0]), rows) if tables else 0
            if site.returned:
                feeds[f"answered{number}"] = np.array(known, INT32)
            for position, x in enumerate(site.returned):
                table = feeds[f"answers{number}_{position}"] = np.zeros((rows, *x.shape), x.dtype)
                if known:
                    table[:known] = tables[position][:known]
        b = NetBuilder("recording")
        for name, feed in feeds.items():
            b.create_input(feed.dtype, feed.shape, name)
        program = b.build(*(b.empty(x.shape, x.dtype) for x in types))
        options = dict(donated=job.donated, compiler_options=job.compiler_options, devices=job.devices)
        return ModuleJob(program, feeds, text=self._text, names_of_results=("",) * len(types), **options)  # type: ignore[arg-type]


def _visits_in(records: Mapping[int, Sequence[Array]]) -> Iterator[tuple[int, Visit, list[Array]]]:
    """Each with its time."""
    for number, (count, places, *tables) in records.items():
        for row, (clock, *trips) in enumerate(places[: int(count)].tolist()):
            yield clock, Visit(number, tuple(trips)), [table[row, ...] for table in tables]
