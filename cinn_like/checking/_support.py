"""Whether a backend admits a program. Only the worker can tell whether it admits the lowered module too."""

from cinn_like.drivers import Environment
from cinn_like.ir import Job, ModuleJob, nodes_in, variables_in
from cinn_like.ops import devices_for
from ._32_bits import positions_in

#: The platforms that have a custom call, by how its target begins.
_PLATFORMS_OF_CALLS = {
    ("lapack_", "cpu_"): ("cpu",),
    ("cusolver_", "cu_", "__cublas$", "__cudnn$", "__gpu$", "xla.gpu."): ("cuda",),
    ("hip_",): ("rocm",),
}


def largest_size(job: Job) -> int:
    return max((x.size for x in variables_in(job.program)), default=0)


def _can_reuse_a_donation(job: Job) -> bool:
    sizes = {x.size * x.dtype.itemsize for x in job.result_types}
    return any(feed.nbytes in sizes for name, feed in job.feeds.items() if name in job.donated)


def _foreign_call(module: ModuleJob, platform: str) -> str | None:
    """A module that was lowered for another platform runs anywhere, unless it calls a library of that platform."""
    for target in module.custom_calls:
        for prefixes, platforms in _PLATFORMS_OF_CALLS.items():
            if target.startswith(prefixes) and platform not in platforms:
                return f"the module was lowered for {' or '.join(platforms)}: {platform} has no custom_call @{target}"
    return None


def lack_for(job: Job, environment: Environment) -> str | None:
    profile = environment.profile
    if (devices := devices_for(job)) > environment.most_devices:
        return f"it needs {devices} devices, and the backend has {environment.most_devices}"
    if (size := largest_size(job)) > profile.max_elements:
        return f"the backend takes no tensor of {size} elements"
    if job.compiler_options and environment.class_path:
        return f"the backend takes no XLA options, and the function has {', '.join(job.compiler_options)}"
    if isinstance(job, ModuleJob):  # the graph that was read from a module has further ops and dtypes
        return _foreign_call(job, environment.platform)
    if job.donated and environment.class_path:
        return "a backend's class is given no buffers to reuse"
    if job.donated and not _can_reuse_a_donation(job):
        return "none of the donated inputs has the size of a result"
    inside = positions_in(job.program) - set(job.program.outputs) if profile.is_32_bit else set()
    dtypes, ops = (
        {x.dtype for x in variables_in(job.program) if x not in inside},
        {node.op for node in nodes_in(job.program)},
    )
    lacking = [dtype.name for dtype in profile.lacking_dtypes if dtype in dtypes]
    lacking += [op for op in dict.fromkeys(profile.unsupported_ops) if op in ops]
    return f"the backend lacks {', '.join(lacking)}" if lacking else None
