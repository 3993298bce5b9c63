"""Ops with a region of scalars: reductions, scatters and sorts."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from jax.extend.mlir.dialects import stablehlo

from cinn_like.ir import Error, Node, Region, Variable, require, with_dtypes
from cinn_like.ir.dtypes import FLOATS, NUMBERS, is_complex, part_dtype
from cinn_like.ops import init_number, only_op
from ._call import Call, reads
from ._complex_folds import by_parts, product, running_product
from ._idioms import is_logaddexp, jax_arg_reduction

#: By the reducer's op: the op for its running total, and its identity.
_RUNNING = {"add": ("cumsum", 0), "multiply": ("cumprod", 1), "max": ("cummax", "lowest"), "min": ("cummin", "highest")}

#: MLIR's note of how many operands and results each group has.
_SEGMENTS = "operandSegmentSizes resultSegmentSizes"


def _promoted(call: Call, operands: list[Variable], body: Region) -> list[Variable]:
    """A reducer may work in a wider dtype than its operands have."""
    return [call.converted(x, y.dtype) for x, y in zip(operands, body.outputs, strict=True)]


def _reducer(call: Call) -> Region:
    """The op's region. One that casts between two float dtypes is read as if it worked in the narrower throughout.

    XLA writes such regions for a dtype in which the hardware cannot add or compare. The narrower dtype's ranges
    allow for rounding at any step, or at none.
    """
    (body,) = call.scalar_regions()
    casts = [n for n in body.nodes if n.op == "cast" and n.inputs[0].dtype in FLOATS and n.outputs[0].dtype in FLOATS]
    dtypes = {x.dtype for node in casts for x in (*node.inputs, *node.outputs)}
    if len(dtypes) != 2:
        return body
    narrow = min(dtypes, key=lambda dtype: dtype.itemsize)
    return with_dtypes(_without(body, casts), lambda dtype: narrow if dtype in dtypes else dtype)


def _without(body: Region, casts: list[Node]) -> Region:
    sources: dict[Variable, Variable] = {}
    for node in casts:
        sources[node.outputs[0]] = sources.get(node.inputs[0], node.inputs[0])
    kept = [node for node in body.nodes if node not in casts]
    rewired = tuple(replace(node, operands=node.map_operands(lambda x: sources.get(x, x))) for node in kept)
    return Region(body.inputs, rewired, tuple(sources.get(x, x) for x in body.outputs))


def _as_declared(reading: Callable[[Call], list[Variable]]) -> Callable[[Call], list[Variable]]:
    """Casts the results back, where `_reducer` has changed their dtypes."""
    return lambda call: [call.converted(x, y.dtype) for x, y in zip(reading(call), call.results, strict=True)]


def _reduction(call: Call) -> tuple[list[Variable], list[Any], Region]:
    count, body = len(call.results), _reducer(call)
    operands = list(map(call.scope.variable, call.values[:count]))
    return _promoted(call, operands, body), [call.init(count + k) for k in range(count)], body


@reads("reduce", knows="dimensions")
@_as_declared
def _reduce(call: Call) -> list[Variable]:
    (operands, inits, body), axes = _reduction(call), call.array("dimensions")
    if is_complex(call.out.dtype) and only_op(body) == "add" and inits == [0]:
        return [call.b.reduce_sum(operands[0], axes)] if axes else operands
    if is_complex(call.out.dtype) and only_op(body) == "multiply" and inits == [1]:
        return [product(call.b, operands[0], axes) if operands[0].size else call.filled(call.out, 1)]
    if is_complex(call.out.dtype) and len(operands) == 1:
        return [by_parts(call.b, functools.partial(call.b.reduce, axes=axes), operands[0], inits[0], body)]
    return _extremes(call, operands[0], inits, body, axes) or call.b.reduce(operands, inits, body, axes)


def _extremes(call: Call, x: Variable, inits: list[Any], body: Region, axes: list[int]) -> list[Variable] | None:
    """A maximum or a minimum, perhaps with its position. The reference of those ops is faster, and judges NaNs."""
    op = only_op(body) or jax_arg_reduction(call.op)
    if op not in ("max", "min") or not axes or not x.size or x.dtype not in NUMBERS:
        return None
    if inits != [init_number(_RUNNING[op][1], x.dtype), 0][: len(inits)]:
        return None
    extreme = getattr(call.b, f"reduce_{op}")(x, axes)
    if len(inits) == 1:
        return [extreme]
    return [extreme, call.chosen(f"arg{op}", getattr(call.b, f"arg{op}")(x, axes[0]), axes[0], op == "max")]


@reads("reduce_window", knows="window_dimensions window_strides padding base_dilations window_dilations")
@_as_declared
def _reduce_window(call: Call) -> list[Variable]:
    operands, inits, body = _reduction(call)
    if all(set(call.array(name)) <= {1} for name in ("window_dimensions", "window_strides", "base_dilations")):
        is_padded = any(map(any, call.array("padding")))
        if is_logaddexp(body) and inits == [-math.inf] and not is_padded:  # a running total of one element
            return operands
    if total := _running_total(call, operands[0], inits[0], "logaddexp" if is_logaddexp(body) else only_op(body)):
        return [total]
    names = ("window_dimensions", "window_strides", "padding", "base_dilations", "window_dilations")

    def reduce(operands: list[Variable], inits: list[Any], body: Any) -> list[Variable]:
        return call.b.reduce_window_general(operands, inits, body, *map(call.array, names))

    if is_complex(call.out.dtype) and len(operands) == 1:
        return [by_parts(call.b, reduce, operands[0], inits[0], body)]
    return reduce(operands, inits, body)


def _running_total(call: Call, x: Variable, init: Any, op: str | None) -> Variable | None:
    """Recognises a cumsum or the like, which JAX writes as a whole-axis window: too large for the reference."""
    window, paddings = call.array("window_dimensions"), call.array("padding")
    steps = [*call.array("window_strides"), *call.array("base_dilations"), *call.array("window_dilations")]
    long = [axis for axis, size in enumerate(window) if size > 1]
    totals = {**_RUNNING, "logaddexp": ("cumlogsumexp", "lowest")}
    if op not in totals or len(long) != 1 or not paddings or set(steps) - {1} or call.out.shape != x.shape:
        return None
    (axis,), (name, identity) = long, totals[op]
    is_running = window[axis] == x.shape[axis] and sorted(paddings[axis]) == [0, window[axis] - 1]
    if not is_running or sum(map(any, paddings)) > 1 or init != init_number(identity, x.dtype):
        return None
    reverse = not paddings[axis][0]
    if op == "logaddexp":
        return call.unlisted(name, [x], [x.type], axis=axis, reverse=reverse)[0]
    if op == "multiply" and is_complex(x.dtype):
        return running_product(call.b, x, axis, reverse)
    total: Variable = getattr(call.b, name)(x, axis, reverse=reverse)
    return total


@reads("chlo.scan", "mhlo.scan", knows=f"dimension is_reverse is_associative scan_dim_size {_SEGMENTS}")
@_as_declared
def _scan(call: Call) -> list[Variable]:
    """A running total that starts from an init, and then its last value."""
    b, body, axis, reverse = call.b, _reducer(call), call.integer("dimension"), call.flag("is_reverse")
    op = only_op(body) if body.outputs == body.outputs[:1] * 2 else None
    if op not in _RUNNING:
        raise Error("it is no running sum, product, maximum or minimum")
    x, init = _promoted(call, call.operands, body)
    running = getattr(b, _RUNNING[op][0])(x, axis, reverse=reverse)
    total = getattr(b, op)(running, b.expand_dims(init, [axis]))
    end = 0 if reverse else x.shape[axis] - 1
    return [total, b.reshape(b.slice(total, [axis], [end], [end + 1]), init.shape)]


@reads("select_and_scatter", knows="window_dimensions window_strides padding")
def _select_and_scatter(call: Call) -> Variable:
    (select, scatter), source = call.scalar_regions(), call.scope.variable(call.values[1])
    window = call.array("window_dimensions") or [1] * call.x.rank
    strides, paddings = call.array("window_strides"), call.array("padding")
    return call.b.select_and_scatter(call.x, source, call.init(2), select, scatter, window, strides, paddings)


@reads("scatter", knows="scatter_dimension_numbers indices_are_sorted unique_indices")
@_as_declared
def _scatter(call: Call) -> list[Variable]:
    b, count, body = call.b, len(call.results), _reducer(call)
    inputs, updates = (_promoted(call, each, body) for each in (call.operands[:count], call.operands[count + 1 :]))
    if count > 1 or not is_complex(call.out.dtype):
        return _scattered(call, inputs, updates, body)

    def part_by_part(x: Variable, body: Region) -> Variable:
        of_a_part = with_dtypes(body, part_dtype)
        return b.complex(*(_scattered(call, [part(x)], [part(updates[0])], of_a_part)[0] for part in (b.real, b.imag)))

    if only_op(body) == "multiply" and call.flag("unique_indices"):
        ones, replacing = (
            b.cast(b.fill_constant(call.out.shape, True), call.out.dtype),
            Region(body.inputs, (), body.inputs[1:]),
        )
        return [b.multiply(inputs[0], part_by_part(ones, replacing))]
    require(not body.nodes or only_op(body) == "add", "it combines complex numbers by other than a sum")
    return [part_by_part(inputs[0], body)]


def _scattered(call: Call, inputs: list[Variable], updates: list[Variable], body: Region) -> list[Variable]:
    numbers = stablehlo.ScatterDimensionNumbers(call.attributes["scatter_dimension_numbers"])
    return call.b.scatter_general(
        inputs,
        call.operands[len(inputs)],
        updates,
        body,
        numbers.update_window_dims,
        numbers.inserted_window_dims,
        numbers.scattered_dims_to_operand_dims,
        numbers.input_batching_dims,
        numbers.scatter_indices_batching_dims,
        numbers.index_vector_dim,
        call.flag("indices_are_sorted"),
        call.flag("unique_indices"),
    )
