"""CHLO's `ragged_dot`: a product in which each run of rows, or of terms, belongs to a group of its own."""

import re

from cinn_like.ir import Variable, require
from cinn_like.ir.dtypes import INT32
from ._call import Call, reads
from .contraction import precision_of

_FIELDS = "lhs_contracting rhs_contracting lhs_batching rhs_batching lhs_ragged rhs_group"


@reads("chlo.ragged_dot", knows="ragged_dot_dimension_numbers precision_config")
def _ragged_dot(call: Call) -> Variable:
    b, (x, y, _), text = call.b, call.operands, str(call.attributes["ragged_dot_dimension_numbers"])
    listed = dict(re.findall(r"(\w+)_dimensions = \[([^\]]*)\]", text))
    x_contracting, y_contracting, x_batch, y_batch, (ragged,), group = (
        list(map(int, re.findall(r"\d+", listed.get(name, "")))) for name in _FIELDS.split()
    )

    def product(x: Variable, x_contracting: list[int], y_contracting: list[int]) -> Variable:
        return b.dot_general(x, y, x_contracting, y_contracting, x_batch, y_batch, call.out.dtype, precision_of(call))

    if ragged in x_batch:  # each batch has its own operands anyway
        return product(x, x_contracting, y_contracting)
    free = [axis for axis in range(x.rank) if axis not in x_batch + x_contracting]
    alike = free if ragged in free else x_contracting
    axes = [*x_batch, *alike[: alike.index(ragged)], ragged]
    is_member = _membership(call, [x.shape[axis] for axis in axes])
    # A last axis has a copy of x for each group, with zeros for what belongs to the others.
    shape = [*x.shape, is_member.shape[-1]]
    copies = b.broadcast_in_dim(x, shape, range(x.rank))
    copies = b.select(b.broadcast_in_dim(is_member, shape, [*axes, x.rank]), copies, call.filled(copies, 0))
    if ragged in x_contracting:
        by_group, place = product(copies, x_contracting, y_contracting), len(x_batch) + len(free)
        return b.transpose(by_group, [place, *(axis for axis in range(by_group.rank) if axis != place)])
    result = product(copies, [*x_contracting, x.rank], y_contracting + group)
    has_group = b.broadcast_in_dim(b.reduce_any(is_member, [-1]), result.shape, range(len(axes)))
    return b.select(has_group, result, call.unspecified(result))


def _membership(call: Call, sizes: list[int]) -> Variable:
    """For each position along axes of these sizes, of which the ragged is the last: whether it is in each group."""
    b, counts = call.b, call.converted(call.operands[2], INT32)
    require(counts.rank in (1, len(sizes)), "its group sizes do not fit its operand")
    shape, ends = [*sizes, counts.shape[-1]], b.cumsum(counts, -1)
    starts, ends = (
        b.broadcast_in_dim(each, shape, [*range(counts.rank - 1), len(sizes)])
        for each in (b.subtract(ends, counts), ends)
    )
    positions = b.iota(shape, len(sizes) - 1, INT32)
    return b.logical_and(b.less_equal(starts, positions), b.less_than(positions, ends))
