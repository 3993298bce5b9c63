"""Applies what a backend's profile says of its accuracy to the ranges of each op."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from cinn_like.ir import Node
from cinn_like.ops import Context, OpTable
from cinn_like.profiles import Accuracy, Budget, Promise
from ._bounded import Bounded, joined, rounded, setting, values_only
from ._budgets import accuracy, own_ulps
from ._floats import ulp


def allowing(of_backend: Accuracy) -> contextlib.AbstractContextManager[None]:
    return setting(accuracy, of_backend)


def promising(promise: Promise) -> contextlib.AbstractContextManager[None]:
    current = accuracy.get()
    return allowing(dataclasses.replace(current, promises=current.promises | {promise}))


def is_promised(promise: Promise) -> bool:
    return promise in accuracy.get().promises


class BudgetedTable(OpTable[Bounded]):
    def call(self, node: Node, context: Context, operands: dict[str, Any]) -> list[Bounded]:
        results, budgets = super().call(node, context, operands), accuracy.get().budgets
        if not budgets or values_only.get():
            return results
        return [_widened(x, budgets[key]) if (key := (node.op, x.dtype)) in budgets else x for x in results]


def _widened(x: Bounded, budgets: Sequence[Budget]) -> Bounded:
    """A complex number's budget goes by its modulus."""
    size = abs(x.wide)
    slack = functools.reduce(np.maximum, (_slack(budget, size, x.split) for budget in budgets))
    return joined(_with_slack(x.split, slack[..., None])) if x.is_complex else _with_slack(x, slack)


def _slack(budget: Budget, size: Any, real: Bounded) -> Any:
    further_ulps = max(0, (budget.ulps or 0) - own_ulps(budget.op, budget.dtype))
    slack = further_ulps * ulp(size, real.dtype) + budget.relative * size + budget.absolute
    return np.where((budget.results[0] <= size) & (size <= budget.results[1]), slack, 0)


def _with_slack(x: Bounded, slack: Any) -> Bounded:
    """NaNs, infinities and zeros that are demanded exactly stay so."""
    if x.own_test is not None:
        return x
    wider = rounded(x.dtype, x.wide, x.low, x.high, x.left_out, slack=slack)
    stays = (slack == 0) | ~np.isfinite(x.wide) | ((x.low == 0) & (x.high == 0))
    low, high = np.where(stays, x.low, wider.low), np.where(stays, x.high, wider.high)
    return dataclasses.replace(x, low=low, high=high, left_out=np.where(stays, x.left_out, wider.left_out))
