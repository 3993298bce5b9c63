"""What simulating costs beside compiling: python -m benchmarks.simulator [--shard=0/20]

Each case is compiled and simulated on its default path. Times are of the processor, ptxas included.
"""

import argparse
import contextlib
import resource
import time

import numpy as np

from cinn_like.checking import lack_for
from cinn_like.drivers import Backend, _executing, worker_for
from cinn_like.drivers._handing import handed
from cinn_like.ir import Job
from cinn_like.ops import devices_for
from cinn_like.running import compile_pattern
from cinn_like.testing.suite import Flags, cases_of, suite_groups
from cinn_like.worker import BackendError, Stage, stage

_TIMEOUT = 300


def _processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(job: Job) -> tuple[float, float]:
    """The seconds for compiling, and for simulating with all checks. The worker calls this."""
    module, started = handed(_executing._opened, job), _processor_seconds()
    with stage(Stage.COMPILING):
        executable = module.compile({})
    compiled = _processor_seconds()
    _executing._run(executable, module)
    return compiled - started, _processor_seconds() - compiled


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shard", default="0/20", metavar="I/N")
    parser.add_argument("--case", type=compile_pattern, default="*", metavar="PATTERN")
    parser.add_argument("--gpu-target", metavar="GPU")
    options = parser.parse_args()
    flags, worker = Flags(shard=options.shard), worker_for(Backend("cuda-sim", target=options.gpu_target))
    cases = [case for group in suite_groups() for case in cases_of(group) if not case.broken_rule]

    rows = []
    for case in cases:
        if flags.in_shard(case.id) and options.case.match(case.id) and not lack_for(job := case.job(0), worker.ready()):
            worker.provide(devices_for(job))
            with contextlib.suppress(BackendError):
                rows.append(worker.call("benchmarks.simulator:timed", job, timeout=_TIMEOUT))

    compiling, simulating = np.array(rows).T
    print(f"{len(rows)} programs on {worker.ready()}")
    for name, seconds in dict(compiling=compiling, simulating=simulating).items():
        print(f"{name:11} mean {seconds.mean():.3f} s, median {np.median(seconds):.3f} s, most {seconds.max():.2f} s")
    print(f"simulating takes {simulating.sum() / compiling.sum():.2f} times as long as compiling")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
