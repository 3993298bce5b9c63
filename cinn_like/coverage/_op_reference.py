"""Writes docs/ops.md from the ops' definitions."""

import inspect
import itertools
import re
from collections.abc import Iterator

from cinn_like.ir import format_value
from cinn_like.ir.dtypes import ALL, COMPLEX, EVERY, FLOAT8S, FLOATS, INTEGERS, NUMBERS, SMALL_NUMBERS, DTypes
from cinn_like.ops import ALIASES, FAMILIES, OPS, Op
from ._probe import Probe

_PREAMBLE = """\
# Op reference

<!-- Generated from cinn_like/ops/ by `cinn-like coverage --reference > docs/ops.md`. Do not edit. -->

Each op is a method of `cinn_like.NetBuilder`. `cl.run` (XLA) and `cl.evaluate` (NumPy) both give it the meaning
stated here. Names, argument order and defaults are those of CINN's Python binding, for the ops that CINN has.

## Rules for all ops

**Errors.** A wrong dtype, shape or attribute raises `cl.Error` as the op is added to the builder, before anything runs.

**Dtypes** are named by string, and this page uses these sets of them:

| Set | Members |
|---|---|
| floats | float16, bfloat16, float32, float64 |
| integers | int8, int16, int32, int64, uint8, uint16, uint32, uint64 |
| numbers | floats and integers |
| standard | numbers and bool |
| complex | complex64, complex128 |
| float8 | `float8_` and e3m4, e4m3, e4m3fn, e4m3fnuz, e4m3b11fnuz, e5m2, e5m2fnuz or e8m0fnu |
| small numbers | float8 but for float8_e8m0fnu, which has no zero and no sign; float4_e2m1fn, int4, uint4 |
| any | all of these |

An op's operands all have one dtype, and so has its result, unless its entry says otherwise. Nothing is promoted: to
add float32 to float64, or take the `sqrt` of an integer, `cast` first.

**Arithmetic.** 64-bit dtypes keep all their bits, and integers wrap on overflow. Floats follow IEEE 754, so an argument
outside a function's domain gives NaN or an infinity and no error. A backend may flush subnormals to zero. Sums and
products of float16 or bfloat16 accumulate in float32, unless the family says that nothing is widened.

**Shapes** are static. Rank 0 and sizes of 0 are legal unless the entry says otherwise. A result that has lost all its
axes has shape `()`, not `(1,)`.

**An axis** is at least `-rank` and less than `rank`, and a negative one counts from the end. A list of axes may come in
any order, but must not name one twice unless the entry allows it. A list may be given as a tuple.

**An index** into n elements is at least `-n` and less than `n`, and a negative one counts from the end. Any other
value gives an unspecified result. n need not fit the index's dtype: among 300 rows, an int8 index of -1 is row 299.

**Results.** An op returns one variable. Those marked `-> list` return a list, even if it has one member.

## Fusion classes

Each call has one class. It says how the indices of the result depend on those of the operands, which decides what
the call can share a kernel with. [Fusion](fusion.md) says how both claims are tested.

| Class | Meaning |
|---|---|
| ElementWise | Each input element makes one output element, and the order is kept |
| Broadcast | One input element feeds many output elements |
| Injective | Elements are moved or picked, never combined |
| Reduction | Many input elements feed one output element |
| OutFusible | A complex op that can still absorb one-to-one ops applied to its result |
| NonFusible | Fuses with nothing |"""

_DTYPE_SETS = {
    "any": EVERY,
    "standard": ALL,
    "numbers": NUMBERS,
    "floats": FLOATS,
    "integers": INTEGERS,
    "complex": COMPLEX,
    "float8": FLOAT8S,
    "small numbers": SMALL_NUMBERS,
}


def op_reference() -> str:
    families = {family: [op for op in OPS.values() if op.family == family] for family in FAMILIES}
    index = [f"| [{name}](#{name}-ops) | {' '.join(map(_link, ops))} |" for name, ops in families.items()]
    sections = itertools.chain.from_iterable(itertools.starmap(_section, families.items()))
    return "\n\n".join([_PREAMBLE, "## Index", "\n".join(["| Family | Ops |", "|---|---|", *index]), *sections])


def _link(op: Op) -> str:
    return f"[`{op.name}`](#{op.name})"


def _section(family: str, ops: list[Op]) -> Iterator[str]:
    yield f"## {family.capitalize()} ops"
    yield _prose(inspect.getmodule(ops[0].rule))
    for op in ops:
        yield from (f"### {op.name}", f"`{_signature(op)}`", _prose(op.rule), "\n".join(_facts(op)))


def _prose(documented: object) -> str:
    """Outside backticks, Markdown would take the stars of `a*b*c` for emphasis and `<b` for a tag."""
    parts = (inspect.getdoc(documented) or "").split("`")
    parts[::2] = [re.sub(r"(?<=\S)\*|\*(?=\S)|<(?=[A-Za-z])", r"\\\g<0>", part) for part in parts[::2]]
    return "`".join(parts)


def _signature(op: Op) -> str:
    parameters = [
        name if parameter.default is parameter.empty else f"{name}={format_value(parameter.default)}"
        for name, parameter in op.signature.parameters.items()
    ]
    return f"{op.name}({', '.join(parameters)}){' -> list' if op.returns_list else ''}"


def _facts(op: Op) -> Iterator[str]:
    own = [f"`{operand}`: {_dtypes(dtypes)}" for operand, dtypes in op.own_dtypes.items()]
    yield f"- Dtypes{'' if op.data_operands else ' of the result'}: {'; '.join([_dtypes(op.dtypes), *own])}"
    caveat = f", except for `{op.caveat.operand}` where {op.caveat.reason}" if op.caveat else ""
    yield f"- Fusion class: {' or '.join(Probe(op).fusion_classes)}{caveat}"
    for name, kind in op.kinds.items():
        if kind.choices and kind.choices != (False, True):
            yield f"- `{name}`: {', '.join(f'`{choice!r}`' for choice in kind.choices)}"
    if not op.has_gradient:
        yield "- It has no gradient"
    if op.synonyms:
        yield f"- Also accepts: {', '.join(f'`{synonym}` for `{name}`' for synonym, name in op.synonyms.items())}"
    if aliases := [f"`{alias}`" for alias, name in ALIASES.items() if name == op.name]:
        yield f"- Also named: {', '.join(aliases)}"


def _dtypes(dtypes: DTypes) -> str:
    names, rest = [], list(dtypes)
    for name, members in _DTYPE_SETS.items():
        if set(members) <= set(rest):
            names.append(name)
            rest = [dtype for dtype in rest if dtype not in members]
    return ", ".join([*names, *(dtype.name for dtype in rest)])
