"""The dtypes that only some ops take. Paddle may take more, so a refusal gives `unsupported`, and not `illegal`."""

import functools
from collections.abc import Callable
from typing import Any

from cinn_like.ir import Error, variables_of
from cinn_like.ir.dtypes import COMPLEX, FLOAT8S, FLOAT32, DType, is_complex
from cinn_like.ops import NetBuilder, Op, region_of
from ._refusals import Unmapped

PARTIAL = COMPLEX + FLOAT8S


class MissingDType(Unmapped):
    """A mapper does not know the name that it was called by, so `translate` adds it."""

    def __init__(self, dtype: DType, reason: str) -> None:
        super().__init__(f"on {dtype} is not mapped: {reason}")


def naming_gaps(op: Op, method: Callable[..., Any]) -> Callable[..., Any]:
    """Makes the op's method raise `MissingDType` for a dtype of `PARTIAL` that the op does not take."""

    @functools.wraps(method)
    def guarded(self: NetBuilder, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        except Error:
            _require_no_gap(op, op.bind(args, kwargs, region_of))
            raise

    return guarded


def _require_no_gap(op: Op, arguments: dict[str, Any]) -> None:
    data = [x.dtype for name in op.data_operands for x in variables_of(arguments[name])]
    result = [dtype for dtype in PARTIAL if dtype.name == str(arguments.get("dtype"))]
    refused = [dtype for dtype in data or result if dtype not in op.dtypes]
    for name, allowed in op.own_dtypes.items():
        if FLOAT32 in allowed:  # an index or a condition of such a dtype is the call's fault
            refused += [x.dtype for x in variables_of(arguments[name]) if x.dtype not in allowed]
    for dtype in refused:
        if dtype in PARTIAL:
            raise MissingDType(dtype, f"the op {op.name} does not take it") from None
    for dtype in filter(is_complex, data):
        if len(set(data)) > 1:  # many of Paddle's kernels convert a real operand beside a complex one
            raise MissingDType(dtype, f"the op {op.name} does not mix it with another dtype") from None
