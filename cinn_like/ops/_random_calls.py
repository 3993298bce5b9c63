"""Draws a legal one-op program."""

from typing import Any

import numpy as np

from cinn_like.ir import Error, Program, Shape, TensorType
from cinn_like.ir.dtypes import DType
from ._definition import Op
from ._draw import Draw
from ._graph_builder import GraphBuilder
from ._net_builder import region_of

_ATTEMPTS = 60


def draw_program(op: Op, rng: np.random.Generator, dtype: DType | None = None, offer: Shape | None = None) -> Program:
    """A random call of `op`, around the shape `offer` if given. `Error` if the rule refuses every attempt."""
    for _ in range(_ATTEMPTS):
        chosen = op.dtypes[rng.integers(len(op.dtypes))] if dtype is None else dtype
        try:
            return draw_once(op, Draw(rng, chosen, offer))
        except Error as error:
            refusal = error
    raise refusal


def draw_once(op: Op, draw: Draw, **fixed: Any) -> Program:
    """One attempt. `fixed` holds attributes that replace the drawn ones."""
    graph = GraphBuilder()

    def declared(name: str, value: Any) -> Any:
        if isinstance(value, TensorType):
            return graph.input(name, value)
        if isinstance(value, list | tuple):
            return [declared(f"{name}{position}", item) for position, item in enumerate(value)]
        return value

    arguments = {name: draw.choice(kind.choices) for name, kind in op.kinds.items() if kind.choices}
    arguments |= {name: declared(name, value) for name, value in op.draw(draw).items()}
    return graph.build(op.name, graph.call(op, op.bind((), arguments | fixed, region_of)))
