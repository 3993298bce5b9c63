"""The memory of the workers through a run: python -m benchmarks.memory --full [flags of the suite]"""

import contextlib
import subprocess
import sys
import time

import numpy as np
import psutil

_PARTS = 5


def largest_workers(top: psutil.Process) -> tuple[int, int]:
    """Resident bytes of the largest process that runs the backend, and of the largest that checks it."""
    backend, checking = [0], [0]
    with contextlib.suppress(psutil.Error):
        for each in [top, *top.children(recursive=True)]:  # with --jobs=1, the top process checks
            (backend if "cinn_like.worker._serve" in each.cmdline() else checking).append(each.memory_info().rss)
    return max(backend), max(checking)


def main() -> int:
    samples = []
    with subprocess.Popen([sys.executable, "-m", "op_tests", *sys.argv[1:]]) as run:
        top = psutil.Process(run.pid)
        while run.poll() is None:
            samples.append(largest_workers(top))
            time.sleep(1)
    peaks = np.array([part.max(0, initial=0) for part in np.array_split(np.array(samples), _PARTS)]) / 1e6
    print(f"Peak MB of one process, in each of {_PARTS} equal parts of the run")
    for name, row in zip(("backend", "checking"), peaks.T, strict=True):
        print(f"{name:10}", *(f"{peak:6.0f}" for peak in row))
    return run.returncode


if __name__ == "__main__":
    sys.exit(main())
