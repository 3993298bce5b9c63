"""How many kernels a CUDA compiler may use for a program, and what to say when it uses more."""

from collections.abc import Iterator

from cinn_like.ir import Program
from ._counting import kernels_in
from ._planning import FusionPlan, fusion_groups
from ._table import DEPARTURES


def kernel_limit(program: Program) -> int | None:
    """One for each group, and what the table's departures add. None if one of them sets no limit."""
    plan = fusion_groups(program)
    # An output that no node makes, or that is returned twice, is a copy.
    limit = len(plan) + len(program.outputs) - len(set(program.outputs) - set(program.inputs))
    for _, extra in _allowances(plan):
        if extra is None:
            return None
        limit += extra
    return limit


def fusion_complaint(program: Program, optimized_hlo: str, limit: int) -> str | None:
    kernels = kernels_in(optimized_hlo)
    if len(kernels) <= limit:
        return None
    plan = fusion_groups(program)
    lines = [
        f"{len(kernels)} kernels, expected at most {limit}: {', '.join(kernels)}",
        f"planned: {' | '.join(', '.join(node.op for node in group) for group in plan)}",
        *(f"{extra:d} more allowed: {reason}" for reason, extra in _allowances(plan) if extra),
    ]
    return "\n".join(lines)


def _allowances(plan: FusionPlan) -> Iterator[tuple[str, int | None]]:
    for group in plan:
        wanted = {x for node in plan.program.nodes if node not in group for x in node.inputs}
        results = [x for node in group for x in node.outputs if x in wanted or x in plan.program.outputs]
        yield from ((departure.reason, departure.extra(group, results)) for departure in DEPARTURES)
