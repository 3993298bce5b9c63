"""How many ULP each approximated function may be off. docs/numerics.md gives the grounds."""

from collections.abc import Callable
from typing import Any

from cinn_like.ir.dtypes import HALVES, Array, DType
from ._bounded import Bounded
from ._pointwise import pointwise

#: Functions: the budget for 16-bit floats, and for float32 and float64.
_TABLE = {
    ("sin", "cos", "tan", "pow", "atan2", "log"): (1, 4),
    ("rsqrt", "cbrt", "sinh", "cosh"): (1, 8),
    ("exp", "erf", "tanh"): (1, 12),
    ("log2", "log10", "asin", "acos", "atan", "asinh", "acosh", "atanh", "sigmoid"): (3, 8),
    ("log1p", "expm1", "erfc", "erf_inv", "lgamma", "digamma"): (1, 12),
}
_BUDGETS = {name: budgets for names, budgets in _TABLE.items() for name in names}


def budget(function: str, dtype: DType) -> float:
    return _BUDGETS[function][dtype not in HALVES]


def approximated(name: str, function: Callable[[Array], Any], x: Bounded, slack: Any = None) -> Bounded:
    return pointwise(function, x, ulps=budget(name, x.dtype), slack=slack, signed_zero=True)
