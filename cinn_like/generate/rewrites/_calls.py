"""Turns a call in a pattern into a node: which op its name stands for, and how the arguments are filled in."""

import ast
import functools
from collections.abc import Callable
from typing import Any

from cinn_like.ir import Error, Node, Variable, require, variables_of
from cinn_like.ir.dtypes import BOOL
from cinn_like.ops import OPS, Op, Role, draw_once
from ..growing import BiasedDraw
from . import _combining, _indexing, _movement
from ._misses import Kind
from ._names import COMPARISONS, REDUCTIONS, is_pointwise
from ._site import Freedom, Site, Term

_GIVES_ANOTHER_DTYPE = (*COMPARISONS, "is_nan", "is_inf", "is_finite", "real", "imag", "complex")


def _cast(op: str, site: Site, x: Term, dtype: Term | None = None) -> Variable:
    """Without `dtype`, it casts from some other dtype to the one that is wanted."""
    if dtype is not None:
        return site.call(op, x=x.tensor(site.want.shape, room=site.want.room), dtype=dtype.value())
    is_mask = isinstance(x.node, ast.Name) and x.node.id[0] in "pqPQ"
    source = None if is_mask else site.filling.hole("U" if op == "cast" else "same_width")
    return site.call(op, x=x.tensor(site.want.shape, source), dtype=site.want.dtype or site.d.dtype)


def _typed(site: Site, x: Term, dtype: Term) -> Variable:
    return x.tensor(site.want.shape, dtype.value(), room=site.want.room)


_FORMS: dict[str, Callable[..., Variable]] = {
    "transpose": _movement.transpose,
    "reshape": _movement.reshape,
    "broadcast": _movement.broadcast,
    "reverse": _movement.reverse,
    "slice": _movement.slice_,
    "pad": _movement.pad,
    "concat": _movement.concat,
    "iota": _movement.iota,
    "dynamic_slice": _indexing.dynamic_slice,
    "update": _indexing.update,
    "take": _indexing.take,
    "put": _indexing.put,
    "dot": _combining.dot,
    "window": _combining.window,
    "conv": _combining.conv,
    "cast": functools.partial(_cast, "cast"),
    "bitcast": functools.partial(_cast, "bitcast_convert"),
    "typed": _typed,
    **{name: functools.partial(_combining.reduction, op) for name, op in REDUCTIONS.items()},
}


def build(name: str, site: Site, args: list[Term], keywords: dict[str, Term]) -> Variable | list[Variable]:
    if name in _FORMS:
        return _FORMS[name](site, *args, **keywords)
    op = OPS[name]
    if len(args) == 2 and is_pointwise(name) and site.misses("swapped", Kind.OP):
        args = args[::-1]
    terms = op.signature.bind_partial(*args, **keywords).arguments
    is_complete = all(each.name in terms or each.default is not each.empty for each in op.signature.parameters.values())
    (_pointwise if is_pointwise(name) else _as_given if is_complete else _drawn)(op, site, terms)
    results = site.filling.last_results
    return results if op.returns_list else results[0]


def _pointwise(op: Op, site: Site, terms: dict[str, Term]) -> None:
    """The most constrained operand sets the others' shape and dtype. A scalar is broadcast."""
    shape, dtype = site.want.shape, None if op.name in _GIVES_ANOTHER_DTYPE else site.want.dtype
    operands: dict[str, Variable] = {}
    for role in sorted((role for role in terms if op.kinds[role].is_operand), key=lambda role: terms[role].freedom):
        is_scalar = terms[role].freedom == Freedom.NUMBER and operands and not any(x.rank for x in operands.values())
        wanted = BOOL if role in op.own_dtypes else dtype
        operands[role] = x = terms[role].tensor(() if is_scalar else shape, wanted, room=site.want.room)
        shape = x.shape if x.rank and sum(each.rank > 0 for each in operands.values()) == 1 else shape
        dtype = dtype if role in op.own_dtypes else x.dtype
    if op.family != "binary" and any(x.rank for x in operands.values()):
        operands = {role: site.filling.spread(x, shape or ()) for role, x in operands.items()}
    site.call(op.name, **operands, **{role: term.value(dtype) for role, term in terms.items() if role not in operands})


def _as_given(op: Op, site: Site, terms: dict[str, Term]) -> None:
    """For a call with every required argument. The tensors that its lambdas capture become further operands."""
    arguments: dict[str, Any] = {}
    functions = [item.node for role in op.parameters_with(Role.REGION) for item in terms[role].items]
    for role, term in terms.items():
        if op.kinds[role].is_operand:
            operands: list[Variable] = []
            for item in term.items:
                is_counter = op.passes_operands and item.freedom == Freedom.NUMBER
                own = op.own_dtypes.get(role, ())
                dtype = site.holes.index_dtype if is_counter or len(own) > 1 else next(iter(own), None)
                shape = () if is_counter else operands[0].shape if operands and not op.passes_operands else None
                operands.append(item.tensor(shape, dtype))
            arguments[role] = operands if isinstance(term.node, ast.List | ast.Tuple) else operands[0]
    captured = site.filling.captured_by(functions) if op.passes_operands else {}
    if captured:
        arguments["operands"] = [*arguments.get("operands", ()), *captured.values()]
    for role, term in terms.items():
        if op.kinds[role].role & Role.REGION and isinstance(term.items[0].node, ast.Lambda):
            regions = [site.filling.function(item.node, list(captured), op.passes_operands) for item in term.items]
            arguments[role] = regions if isinstance(term.node, ast.List) else regions[0]
        elif role not in arguments:
            arguments[role] = term.value()
    site.call(op.name, **arguments | _flipped_flags(op, site, arguments))


def _flipped_flags(op: Op, site: Site, arguments: dict[str, Any]) -> dict[str, bool]:
    """The near misses that flip a flag. One that makes a promise, such as `unique_indices`, is never flipped."""
    flags = [name for name, kind in op.kinds.items() if kind.choices == (False, True) and "indices" not in name]
    return {name: not arguments.get(name, op.signature.parameters[name].default) for name in flags if site.misses(name)}


def _drawn(op: Op, site: Site, terms: dict[str, Term]) -> None:
    """For a call that lacks required arguments. The op's `draw` supplies them, to fit the first given operand."""
    lead = next((role for role in op.data_operands if role in terms), None)
    subject = None if lead is None else site.operand(terms[lead], site.want.shape)
    fixed = {role: term.value() for role, term in terms.items() if not op.kinds[role].is_operand}
    node = _drawn_around(op, site, lead, subject, fixed)
    built = {}
    for role, operand in node.operands.items():
        for x in variables_of(operand):
            domain = op.domains_of(node).get(role)
            if role in terms:
                built[x] = subject if role == lead else terms[role].tensor(x.shape, x.dtype, domain=domain)
            else:
                built[x] = site.filling.input(x.type, domain)
    attrs = node.attrs
    site.call(op.name, **node.map_operands(built.__getitem__), **{**attrs, **_flipped_flags(op, site, dict(attrs))})


def _drawn_around(op: Op, site: Site, lead: str | None, subject: Variable | None, fixed: dict[str, Any]) -> Node:
    dtype, offer = (site.want.dtype or site.d.dtype, None) if subject is None else (subject.dtype, subject.shape)
    require(dtype in op.dtypes, f"{op.name} does not take {dtype}")
    for _ in range(10):
        try:
            draw = BiasedDraw(site.d.rng, dtype, offer, site.holes.shape, site.holes.index_dtype)
            node = draw_once(op, draw, **fixed).nodes[0]
        except Error:
            continue
        if lead is None or subject is None or [x.type for x in variables_of(node.operands[lead])] == [subject.type]:
            return node
    raise Error(f"no call of {op.name} fits")
