"""Draws a legal one-op program."""

from typing import Any

import numpy as np

from cinn_like.ir import DType, Error, Program, Shape, TensorType
from cinn_like.ops._builder import Builder
from cinn_like.ops._definition import Op
from cinn_like.ops._dice import Dice

_ATTEMPTS = 60


def draw_program(op: Op, rng: np.random.Generator, dtype: DType | None = None, offer: Shape | None = None) -> Program:
    """A random call of `op`, around the shape `offer` if given. `Error` if the rule refuses every attempt."""
    for _ in range(_ATTEMPTS):
        chosen = op.dtypes[rng.integers(len(op.dtypes))] if dtype is None else dtype
        try:
            return draw_once(op, Dice(rng, chosen, offer))
        except Error as error:
            refusal = error
    raise refusal


def draw_once(op: Op, dice: Dice, **fixed: Any) -> Program:
    """One attempt. `fixed` holds attributes that replace the drawn ones."""
    builder = Builder(op.name)

    def declared(name: str, value: Any) -> Any:
        if isinstance(value, TensorType):
            return builder.create_input(value.dtype, value.shape, name)
        if isinstance(value, list | tuple):
            return [declared(f"{name}{position}", item) for position, item in enumerate(value)]
        return value

    arguments = {name: dice.choice(kind.choices) for name, kind in op.kinds.items() if kind.choices}
    arguments |= {name: declared(name, value) for name, value in op.draw(dice).items()}
    results = builder._add(op, op.bind((), arguments | fixed))
    return builder.build(*results) if isinstance(results, list) else builder.build(results)
