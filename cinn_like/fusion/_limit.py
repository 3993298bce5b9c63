"""How many kernels a CUDA compiler may use for a program, and what to say when it uses more."""

from collections.abc import Iterator

from cinn_like.ir import Program
from ._counting import kernels_in
from ._planning import FusionPlan, fusion_groups
from ._table import DEPARTURES, sets_no_limit


def kernel_limit(program: Program) -> int | None:
    """One for each group, and what the table's departures add. None if a node sets no limit."""
    plan = fusion_groups(program)
    if any(map(sets_no_limit, program.nodes)):
        return None
    # An output that no node makes, or that is returned twice, is a copy.
    copies = len(program.outputs) - len(set(program.outputs) - set(program.inputs))
    return len(plan) + copies + sum(extra for _, extra in _allowances(plan))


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


def _allowances(plan: FusionPlan) -> Iterator[tuple[str, int]]:
    for group in plan:
        wanted = {x for node in plan.program.nodes if node not in group for x in node.inputs}
        results = [x for node in group for x in node.outputs if x in wanted or x in plan.program.outputs]
        yield from ((reason, extra(group, results)) for reason, extra in DEPARTURES.items())
