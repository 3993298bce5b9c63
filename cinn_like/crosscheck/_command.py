"""`cinn-like crosscheck`."""

import tempfile
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from cinn_like.drivers import HARDWARE, Ability
from cinn_like.ir import require
from cinn_like.report import SUITE, Record, Summary, printable
from cinn_like.running import CaseRunner, run_all
from cinn_like.testing.suite import selected_cases
from ._tally import Tally
from ._task import CrosscheckFlags, OnBoth, Outcome, simulator_for


def crosscheck(flags: CrosscheckFlags, jobs: int | None) -> int:
    """Returns the exit status. Known faults play no part: the simulator should show each of them too."""
    runner = CaseRunner(replace(flags, backend=flags.backend or HARDWARE, gpu_target=None, no_known_faults=True))
    runner.worker.launch()
    cases = [case.id for case in selected_cases(flags) if case.broken_rule is None]
    real = runner.environment
    require(real.can(Ability.RUN), f"the backend {real.backend} runs nothing, so there is nothing to compare")
    require(cases, "nothing was compared: none of these cases reaches a backend")
    summary, tally = Summary(SUITE), Tally()

    def keep(task: OnBoth, record: Record, outcome: Outcome) -> None:
        summary.add(record)
        tally.add(task.id, outcome.kind, outcome.comparisons)
        if record.fails:
            tqdm.write(f"{outcome.kind}{record.describe().removeprefix(record.verdict)}")
            print(end="", flush=True)  # a run that is killed at a time limit has then listed what it found

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(flags.dump or scratch)
        simulated = simulator_for(runner, flags, folder).ready()
        sides = f"{real.backend} ({real.device}) against {simulated.backend} ({simulated.device})"
        print(", ".join([sides, f"{real.package} {real.version}", f"seed {flags.seed}", *real.assignments]), flush=True)
        try:
            run_all((OnBoth(case, flags, folder) for case in cases), len(cases), runner, jobs, keep=keep)
        finally:
            lines = [*tally.lines()]
            if tally.total < len(cases):
                lines.append(f"unfinished: stopped after {tally.total} of {len(cases)} cases")
            if summary.objection:
                lines.append(f"error: {summary.objection if summary.has_judged else 'nothing was compared'}")
            stand_in = "" if real.backend == HARDWARE else f"note: {real.backend} stood in for the GPU\n"
            print(printable("\n".join([*lines, f"{stand_in}{tally.counts}"])))
    return summary.exit_status
