"""A mapper builds what one of Paddle's APIs computes. Its parameters, after the graph, are Paddle's own."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from cinn_like.ir import Error, Variable
from ._arguments import SIZES, converted, kinds_of
from ._graph import Graph

_Function = TypeVar("_Function", bound=Callable[..., Variable | Sequence[Variable]])

#: Keywords that change no result.
_INCIDENTAL = ("name", "out", "device", "requires_grad", "pin_memory")

#: Torch's keywords, which Paddle takes for its own.
_SYNONYMS = dict(
    input="x",
    tensors="x",
    other="y",
    exponent="y",
    vec2="y",
    dim="axis",
    dims="repeat_times",
    size="shape",
    start_dim="start_axis",
    end_dim="stop_axis",
    eps="epsilon",
    return_indices="return_mask",
)


class Mapper:
    def __init__(self, function: Callable[..., Variable | Sequence[Variable]], synonyms: bool) -> None:
        parameters = list(inspect.signature(function).parameters.values())[1:]
        self._function = function
        self._signature = inspect.Signature(parameters)
        self._kinds = {parameter.name: kinds_of(parameter.annotation) for parameter in parameters}
        self._positional = sum(parameter.kind != parameter.KEYWORD_ONLY for parameter in parameters)
        self._spread = next((i for i, kinds in enumerate(self._kinds.values()) if SIZES in kinds), None)
        self._synonyms = {other: own for other, own in _SYNONYMS.items() if synonyms and other not in self._kinds}

    def __call__(self, g: Graph, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Variable]:
        keywords = {self._synonyms.get(name, name): x for name, x in kwargs.items() if name not in _INCIDENTAL}
        try:
            given = self._signature.bind(*self._own(list(args)), **keywords).arguments
        except TypeError as cause:
            raise Error(str(cause)) from None
        results = self._function(g, **{name: converted(name, x, *self._kinds[name]) for name, x in given.items()})
        return [results] if isinstance(results, Variable) else list(results)

    def _own(self, args: list[Any]) -> list[Any]:
        """With sizes that were spread out in one list, and without the `name` that ends most signatures."""
        if self._spread is not None and (sizes := args[self._spread :]) and all(type(size) is int for size in sizes):
            return [*args[: self._spread], sizes]
        while len(args) > self._positional and isinstance(args[-1], str | None):
            args.pop()
        return args


MAPPERS: dict[str, Mapper] = {}


def maps(*names: str, synonyms: bool = True) -> Callable[[_Function], _Function]:
    """A bare name is both `paddle.x` and `paddle.Tensor.x`. `synonyms` says whether Torch's keywords are taken."""

    def register(function: _Function) -> _Function:
        mapper = Mapper(function, synonyms)
        MAPPERS.update({api: mapper for name in names for api in _spellings(name)})
        return function

    return register


def maps_to_op(op: str, *names: str) -> None:
    """For APIs that are just this op of one operand. Without `names`, the API has the op's own."""

    @maps(*names or [op])
    def mapper(g: Graph, x: Variable) -> Variable:
        result: Variable = getattr(g, op)(x)
        return result


def _spellings(name: str) -> Iterator[str]:
    if not name.startswith("__"):
        yield f"paddle.{name}"
    if not name.startswith("nn."):
        yield f"paddle.Tensor.{name.removeprefix('linalg.')}"
