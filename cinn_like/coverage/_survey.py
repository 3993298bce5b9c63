"""Lowers cases in workers, and compiles none, to see what their modules hold."""

import queue
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from tqdm import tqdm

from cinn_like.checking import DEFAULT_TIMEOUT
from cinn_like.drivers import CONTENTS, Backend, BackendWorker
from cinn_like.ir import Error, FatalError
from cinn_like.report import Conformance, Outcome
from cinn_like.testing.suite import Case
from cinn_like.worker import BackendError, Contents

#: A worker takes as long to start as so many cases take to lower.
_CASES_A_WORKER = 300


def survey(cases: Sequence[Case], backend: str, jobs: int) -> tuple[Conformance, dict[str, str]]:
    """What the modules hold; and for each case that has none, by its id, why."""
    workers = [BackendWorker(Backend(backend, slot=n)) for n in range(min(jobs, 1 + len(cases) // _CASES_A_WORKER))]
    idle: queue.SimpleQueue[BackendWorker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def lower(case: Case) -> Contents | str:
        worker = idle.get()
        try:
            contents: Contents = worker.call(CONTENTS, case.job(seed=0), timeout=DEFAULT_TIMEOUT)
            return contents
        except FatalError:
            raise
        except (BackendError, Error) as cause:
            return str(cause).partition("\n")[0]
        finally:
            idle.put(worker)

    found, failures = Conformance(), {}
    # Threads are enough, since each only waits for a worker.
    pool = ThreadPoolExecutor(len(workers))
    try:
        workers[0].ready()  # a backend that cannot start is then reported at once
        answers = zip(cases, pool.map(lower, cases), strict=True)
        for case, answer in tqdm(answers, "lowering", len(cases), unit=" cases", leave=False, disable=None):
            if isinstance(answer, Contents):
                found.add(answer.types_by_op, Outcome.NOT_RUN)
            else:
                failures[case.id] = answer
    finally:
        pool.shutdown(cancel_futures=True)
        for worker in workers:
            worker.stop()
    return found, failures
