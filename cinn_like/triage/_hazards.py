"""What to tell someone who looks on a real GPU for a fault that the simulator's sanitizer has seen."""

from cinn_like.checking import HAZARDS, Result, Symptom

#: Without this, XLA cuts all its allocations from a few large ones, within which any access is in bounds.
_OWN_ALLOCATIONS = "XLA_PYTHON_CLIENT_ALLOCATOR=platform "

#: For each hazard: what it is called, the command that may find it, and what that command cannot see.
_TOOLS = {
    Symptom.RACE: ("a race", "compute-sanitizer --tool racecheck", "It sees only races in shared memory"),
    Symptom.OUT_OF_BOUNDS: (
        "an access out of bounds",
        f"{_OWN_ALLOCATIONS}compute-sanitizer --tool memcheck",
        "It does not see an access that stays within one of XLA's allocations, which may hold many buffers",
    ),
    Symptom.UNINITIALIZED: (
        "a read of unset memory",
        f"{_OWN_ALLOCATIONS}compute-sanitizer --tool initcheck",
        "It looks at global memory, and takes what an earlier buffer has left there for set",
    ),
}


def advice_on_hazards(result: Result) -> str:
    """Empty for a failure that shows in the values alone."""
    seen = dict.fromkeys(failure.symptom for failure in result.failures if failure.symptom in HAZARDS)
    return "\n".join(
        f"The script compares only values, which {name} may leave right. "
        f"To look for that on a GPU, run it as `{command} python repro.py`. {limit}."
        for name, command, limit in map(_TOOLS.__getitem__, seen)
    )
