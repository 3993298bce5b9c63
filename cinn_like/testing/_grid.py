"""Grids: the short way to write many cases."""

import abc
import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cinn_like.ir.dtypes import ALL, FLOAT32, INT32, DType, DTypeLike, DTypes, as_dtype
from cinn_like.ops import Op, find_op
from ._case import Body, Case, case_name, is_operand
from ._names import label
from ._operands import DTYPE, Input

Row = dict[str, Any]
DTypeChoice = Sequence[DTypeLike] | Callable[[Op], DTypes] | None


class one_of(list[Any]):
    """Alternatives of which `--full` takes all, and the default run one, varying with the op and the rest."""


def declared(among: Sequence[DTypeLike] = ALL) -> Callable[[Op], DTypes]:
    """For `dtypes=`: those of `among` that each op declares."""
    return lambda op: tuple(dtype for dtype in map(as_dtype, among) if dtype in op.dtypes)


def undeclared(op: Op) -> DTypes:
    """For `dtypes=`: those that each op does not declare."""
    return tuple(dtype for dtype in ALL if dtype not in op.dtypes)


class Grid(abc.ABC):
    """An attribute of an `OpTest` that stands for many cases."""

    @abc.abstractmethod
    def expand(self, group: str, full: bool) -> Iterator[Case]: ...


@dataclass(frozen=True)
class Calls(Grid):
    ops: Sequence[str]
    dtypes: DTypeChoice
    axes: Sequence[list[Row]]
    full_only: bool = False
    grad: bool = False
    count_kernels: bool = False
    broken_rule: str | None = None
    body: Body | None = None
    #: Grids stacked on the same body.
    others: tuple["Calls", ...] = ()

    def __call__(self, below: "Body | Calls") -> "Calls":
        """As a decorator: build each case's program with this method, and not by one call of the op."""
        if isinstance(below, Calls):
            return dataclasses.replace(self, body=below.body, others=(below,))
        return dataclasses.replace(self, body=below)

    def expand(self, group: str, full: bool) -> Iterator[Case]:
        tag = self.body.__name__.removeprefix("test").strip("_") if self.body else ""
        for op in map(find_op, self.ops if full or not self.full_only else ()):
            for dtype in self._dtypes_for(op, full):
                for row in self._rows(f"{op.name} {dtype}", full):
                    parameters = {name: _with_dtype(value, dtype) for name, value in row.items()}
                    name, used = case_name(op.name, tag, parameters), _dtype_used(op, parameters, dtype)
                    demands = self.grad, self.broken_rule, self.count_kernels
                    yield Case(group, name, op.name, used, parameters, self.body, *demands)
        for other in self.others:
            yield from other.expand(group, full)

    def _dtypes_for(self, op: Op, full: bool) -> Iterable[DType]:
        if callable(self.dtypes):
            return self.dtypes(op)
        if self.dtypes is not None:
            return map(as_dtype, self.dtypes)
        if full and self.broken_rule is None:
            return declared()(op) or op.dtypes  # the further dtypes have grids of their own
        return [next(dtype for dtype in (FLOAT32, INT32, *op.dtypes) if dtype in op.dtypes)]

    def _rows(self, salt: str, full: bool) -> Iterator[Row]:
        sampled = [i for i, axis in enumerate(self.axes) if isinstance(axis, one_of) and not full]
        for crossed in itertools.product(*([{}] if i in sampled else axis for i, axis in enumerate(self.axes))):
            parts = list(crossed)
            # Keyed on what the row holds and not on its position, so that a grid can grow without renaming a case.
            key = f"{salt} {label([value for part in parts for value in part.values()])}" if sampled else ""
            for i in sampled:
                parts[i] = max(self.axes[i], key=functools.partial(_draw_lot, key))
            yield {name: value for part in parts for name, value in part.items()}


def _draw_lot(key: str, option: Row) -> bytes:
    return hashlib.blake2s(f"{key} {label([*option.values()])}".encode()).digest()


def _with_dtype(value: Any, dtype: DType) -> Any:
    if isinstance(value, Input):
        return value if value.dtype is not None else Input(dtype, value.shape, value.data, value.is_constant)
    if is_operand(value):
        return [_with_dtype(x, dtype) for x in value]
    return dtype if value is DTYPE else value


def _dtype_used(op: Op, parameters: Row, dtype: DType) -> DType:
    """An operand may have a dtype of its own, and not the grid's."""
    operand = parameters.get(op.data_operands[0]) if op.data_operands else None
    first = operand[0] if isinstance(operand, list) and operand else operand
    return first.dtype if isinstance(first, Input) and first.dtype is not None else dtype


def cases(
    *rows: list[Row],
    ops: str | Sequence[str],
    dtypes: DTypeChoice = None,
    full_only: bool = False,
    grad: bool = False,
    count_kernels: bool = False,
    **parameters: Any,
) -> Calls:
    """A case for each op, each dtype, and each combination of the rest.

    Args:
        rows: Each is a list of dicts, for parameters that vary together.
        ops: Names of ops.
        dtypes: What `tensor(...)` and `DTYPE` stand for. By default float32, or int32 for an op without it,
            and under `--full` each of the op's that is in `ALL`.
        full_only: Leave the grid out of the default run.
        grad: Check the gradient of each float input too.
        count_kernels: Hold a CUDA compiler to the program's fusion plan.
        parameters: The op's arguments. A list holds alternatives, so a list-valued argument goes in a list
            or is written as a tuple.
    """
    axes = list(rows)
    for name, value in parameters.items():
        alternatives = value if isinstance(value, list) else [value]
        axes.append(type(alternatives)({name: alternative} for alternative in alternatives))
    return Calls(ops.split() if isinstance(ops, str) else ops, dtypes, axes, full_only, grad, count_kernels)


def refusals(rule: str, *rows: list[Row], **grid: Any) -> Calls:
    """Like `cases`, for calls that the builder must refuse with a message that holds the words `rule`."""
    return dataclasses.replace(cases(*rows, **grid), broken_rule=rule)
