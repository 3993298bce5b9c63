"""Puts a fault into JAX's table of MLIR lowering rules, and takes it out. Runs in the worker."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax._src.interpreters import mlir
from jax.extend.core.primitives import custom_jvp_call_p
from jaxlib.mlir import ir

from benchmarks.power._catalogue import CATALOGUE
from benchmarks.power._fault import Fault, Site
from cinn_like.drivers._executing import stablehlo
from cinn_like.frontend.lowering._stablehlo import _primitive
from cinn_like.ir import Job
from cinn_like.worker import BackendError


class _Planting:
    def __init__(self, fault: Fault) -> None:
        self._fault = fault
        self._is_mutating = False
        self.was_reached = False
        self.removal = contextlib.ExitStack()
        if fault.primitive.startswith("stablehlo."):  # the suite's own, which have no rule until they are first used
            _primitive(fault.primitive.removeprefix("stablehlo."))
            self._lower_in_place(custom_jvp_call_p)  # it wraps those that have a gradient
        tables = [mlir._lowerings, *mlir._platform_specific_lowerings.values()]
        entries = [(table, p, entry) for table in tables for p, entry in table.items() if p.name == fault.primitive]
        if not entries:
            raise LookupError(f"jax has no lowering rule for {fault.primitive!r}")
        for table, primitive, entry in entries:
            table[primitive] = dataclasses.replace(entry, rule=functools.partial(self._lower, primitive, entry.rule))
            self.removal.callback(table.__setitem__, primitive, entry)
            self._lower_in_place(primitive)

    def _lower_in_place(self, primitive: Any) -> None:
        """A cached rule is lowered as a function of its own, and so cannot see which operands are constants."""
        if primitive not in mlir._uncacheable_primitives:
            mlir._uncacheable_primitives.add(primitive)
            self.removal.callback(mlir._uncacheable_primitives.remove, primitive)

    def _lower(self, primitive: Any, sound_rule: Callable[..., Any], ctx: Any, /, *values: Any, **params: Any) -> Any:
        if self._is_mutating or not ctx.avals_out[0].size:
            return sound_rule(ctx, *values, **params)
        constants = [_is_constant(value) for value in values]
        site = Site(primitive, ctx.avals_in, params, ctx.avals_out[0], constants, "transpose(" in str(ctx.name_stack))
        if not self._fault.trigger.applies(site):
            return sound_rule(ctx, *values, **params)

        def faulty(*operands: Any) -> list[Any]:
            return self._results(dataclasses.replace(site, operands=operands))

        self.was_reached = self._is_mutating = True
        try:
            return mlir.lower_fun(faulty)(ctx, *values)
        finally:
            self._is_mutating = False

    def _results(self, site: Site) -> list[Any]:
        results = []
        mutated = jax.tree.leaves(self._fault.mutation.apply(site))
        for right, wrong in zip(jax.tree.leaves(site.clean()), mutated, strict=True):
            wrong = jnp.broadcast_to(wrong.astype(right.dtype), right.shape)
            for mask in self._fault.trigger.masks:
                wrong = jnp.where(mask(site), wrong, right)
            results.append(wrong)
        return results


def _is_constant(value: Any) -> bool:
    """Whether no parameter of the function feeds the value."""
    pending, seen = [value], set()
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            if isinstance(value.owner, ir.Block):
                return False
            pending += value.owner.operands
    return True


_planting: _Planting | None = None


def plant(name: str | None) -> None:
    """Make this the backend's only planted fault, or leave it with none."""
    global _planting
    if _planting is not None:
        _planting.removal.close()
        _planting = None
    if name is not None:
        _planting = _Planting(next(fault for fault in CATALOGUE if fault.name == name))
    jax.clear_caches()


def is_reached_by(job: Job) -> bool:
    """Whether the planted fault changes what the job is lowered to. Nothing is compiled."""
    assert _planting is not None
    _planting.was_reached = False
    with contextlib.suppress(BackendError):
        stablehlo(job)
    return _planting.was_reached
