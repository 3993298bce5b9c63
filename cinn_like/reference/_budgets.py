"""How many ULP each approximated function may be off. docs/numerics.md gives the grounds."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from cinn_like.ir.dtypes import HALVES, Array, DType, is_complex
from cinn_like.profiles import Accuracy
from ._bounded import Bounded
from ._pointwise import pointwise

#: Functions: the budget for 16-bit floats, and for float32 and float64.
_TABLE = {
    ("sin", "cos", "tan", "pow", "atan2", "log"): (1, 4),
    ("rsqrt", "cbrt", "sinh", "cosh"): (1, 8),
    ("exp", "erf", "tanh"): (1, 12),
    ("log2", "log10", "asin", "acos", "atan", "asinh", "acosh", "atanh", "sigmoid", "logistic"): (3, 8),
    ("log1p", "expm1", "erfc", "erf_inv", "lgamma", "digamma"): (1, 12),
}
_BUDGETS = {name: budgets for names, budgets in _TABLE.items() for name in names}

#: The accuracy of the backend whose results are being worked out.
accuracy = ContextVar("accuracy", default=Accuracy())  # noqa: B039 - it is frozen


def budget(function: str, dtype: DType) -> float:
    """A profile's budget replaces the table's, also where the function is part of an op such as `softmax`."""
    budgets = accuracy.get().budgets.get((function, dtype), ())
    given = (each.ulps for each in budgets if each.ulps and each.is_for_all_results)
    return next(given, _BUDGETS[function][dtype not in HALVES])


def own_ulps(op: str, dtype: DType) -> float:
    """How much of a profile's budget the op's own range holds already."""
    return budget(op, dtype) if op in _BUDGETS and not is_complex(dtype) else 0


def approximated(name: str, function: Callable[[Array], Any], x: Bounded, slack: Any = None) -> Bounded:
    return pointwise(function, x, ulps=budget(name, x.dtype), slack=slack, signed_zero=True)
