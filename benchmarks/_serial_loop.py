"""The baseline of `benchmarks.speed`: `jax.jit` and NumPy on each case that a file names. It compares nothing."""

import gc
import sys
import time
from pathlib import Path

import jax
import numpy as np
from jax.extend.backend import clear_backends
from jax.sharding import Mesh

from cinn_like.frontend._meshes import lowering_for_devices
from cinn_like.frontend.functions import as_function
from cinn_like.ir import Job
from cinn_like.ops import devices_for
from cinn_like.reference import expect
from cinn_like.testing.suite import cases_by_id


def run(job: Job) -> float:
    """Returns the seconds that JAX took to trace and lower."""
    expect(job.program, job.feeds)
    arguments = dict(job.feeds), dict(job.cotangents)
    if (count := devices_for(job)) > 1:  # the program's meshes are abstract, and take their devices from an argument
        arguments[0]["unused"] = np.zeros(())
        arguments = jax.device_put(arguments, jax.NamedSharding(Mesh(jax.devices()[:count], "all"), jax.P()))
    started = time.perf_counter()
    with lowering_for_devices(count):
        lowered = jax.jit(as_function(job), keep_unused=count > 1).trace(*arguments).lower()
    seconds = time.perf_counter() - started
    for output in lowered.compile()(*arguments):
        np.asarray(output)
    return seconds


def main(names: Path) -> None:
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    cases, seconds, for_several = cases_by_id(full=False), 0.0, []
    gc.freeze()  # as the suite does, or every full collection walks all the cases
    for group, case in map(cases.__getitem__, names.read_text().split()):
        if devices_for(job := case.job(0, group())) == 1:
            seconds += run(job)
        else:
            for_several.append(job)
    if for_several:  # last, so that the threads of further devices slow no other case
        clear_backends()
        jax.config.update("jax_num_cpu_devices", max(map(devices_for, for_several)))
        seconds += sum(map(run, for_several))
    print(seconds)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
