"""What a rewrite is: a rule, the precondition that it forgets, and a witness."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from benchmarks.rewrites._values import Value
from cinn_like.ir import Job, Variable
from cinn_like.ir.dtypes import Array, as_dtype
from cinn_like.ops import NetBuilder

#: A rule yields what takes the place of a value, or nothing if it does not match.
Found: TypeAlias = Iterator[Value]
Rule: TypeAlias = Callable[[Value], Found]


class WitnessBuilder(NetBuilder):
    def like(self, x: Variable, number: float) -> Variable:
        return self.fill_constant(x.shape, number, dtype=x.dtype)


@dataclass(frozen=True)
class Rewrite:
    name: str
    rule: Rule
    #: A function of a builder and some arguments, of which each array becomes an input.
    witness: Callable[..., Variable]
    #: Arguments with which the rule matches and its precondition holds; and with which it matches and is wrong.
    right: Sequence[Any]
    wrong: Sequence[Any]

    def job(self, arguments: Sequence[Any]) -> Job:
        b = WitnessBuilder("witness")
        feeds = {f"x{i}": x for i, x in enumerate(arguments) if isinstance(x, np.ndarray)}
        inputs = {name: b.create_input(x.dtype, x.shape, name) for name, x in feeds.items()}
        return Job(b.build(self.witness(b, *(inputs.get(f"x{i}", x) for i, x in enumerate(arguments)))), feeds)


#: By name. Importing `_catalogue` fills it.
CATALOGUE: dict[str, Rewrite] = {}


def rewrite(
    claim: str, forgets: str, witness: Callable[..., Variable], right: Sequence[Any], wrong: Sequence[Any]
) -> Callable[[Rule], None]:
    def register(rule: Rule) -> None:
        name = f"{claim}; forgets {forgets}"
        CATALOGUE[name] = Rewrite(name, rule, witness, right, wrong)

    return register


def _arrays_of(dtype: str) -> Callable[[Any], Array]:
    return lambda numbers: np.array(numbers, as_dtype(dtype))


pred, i8, u8, i32, u32, f32 = map(_arrays_of, ("bool", "int8", "uint8", "int32", "uint32", "float32"))


def ramp(*shape: int) -> Array:
    """No two elements are equal, so any that is misplaced shows."""
    return f32(np.arange(np.prod(shape)).reshape(shape) + 1)
