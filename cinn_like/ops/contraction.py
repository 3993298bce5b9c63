"""StableHLO's dot_general and convolution. Nothing is widened, so a sum may be carried in the result's dtype.

`result_dtype` is by default that of x. It must hold every value of both operands, and be of their kind: float, integer
or complex. Below the `precision` "highest", a backend may cut float32 operands to the format that its profile names:
TF32 on a GPU, and on a TPU bfloat16 for "default".
"""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from cinn_like.ir import Error, FusionClass, Node, TensorType, Variable, require
from cinn_like.ir.dtypes import COMPLEX, FLOATS, NUMBERS, SMALL_NUMBERS, DType, DTypeLike, as_dtype, holds
from ._algorithms import ALGORITHMS
from ._arguments import Axes, Role, kind_of
from ._axes import checked_axes
from ._builder import Builder, op
from ._definition import Arguments, Domains, OnGpu
from ._domains import summands, terms
from ._draw import Draw
from .pool import Window, windows_of

Precision = Annotated[Literal["highest", "high", "default"], Role.PRECISION]

# An algorithm is legal, but no choice for the fuzzer or the checklist: each target has only a few of them.
_NAMED = kind_of(Literal[(*kind_of(Precision).choices, *ALGORITHMS)])
DotPrecision = Annotated[str, replace(_NAMED, choices=kind_of(Precision).choices, role=Role.PRECISION)]

_contraction = functools.partial(op, FusionClass.OutFusible, regroups=True, on_gpu=OnGpu.LIBRARY_CALL)


def _result_dtype(x: Variable, y: Variable, asked: DTypeLike | None) -> DType:
    dtype = x.dtype if asked is None else as_dtype(asked)
    require(dtype in NUMBERS + COMPLEX, f"the result cannot be {dtype}; give another result_dtype")
    require(holds(dtype, x.dtype) and holds(dtype, y.dtype), f"the result's dtype, {dtype}, must hold both operands'")
    return dtype


def _draw_result_dtype(d: Draw) -> DType | None:
    wider = [dtype for dtype in NUMBERS + COMPLEX if holds(dtype, d.dtype)]
    return None if d.dtype in wider and d.flip(0.6) else d.choice(wider)


def _terms_of_products(node: Node, count: int) -> Domains:
    """Data for a sum of `count` products. The sum is carried in the result's dtype, which may be the wider."""
    return dict.fromkeys(node.operands, summands(count, factors=2) if node.outputs[0].dtype.itemsize <= 2 else terms)


def _draw_dot(d: Draw) -> Arguments:
    x = d.tensor()
    axes = d.rng.permutation(x.rank).tolist()
    batch = axes[: d.integer(0, max(x.rank - 1, 0)) * d.flip()]
    contracting = axes[len(batch) :][: d.choice((1, 1, 2, 0))]
    shared = [x.shape[axis] for axis in batch + contracting]
    sizes = shared + [d.size() for _ in range(d.choice((1, 0, 2)))]
    places = d.rng.permutation(len(sizes)).tolist()
    return dict(
        x=x,
        y=d.shaped([sizes[places.index(axis)] for axis in range(len(sizes))]),
        x_contracting=contracting,
        y_contracting=places[len(batch) : len(shared)],
        x_batch=batch,
        y_batch=places[: len(batch)],
        result_dtype=_draw_result_dtype(d),
    )


def _dot_domains(node: Node) -> Domains:
    return _terms_of_products(node, math.prod(node.inputs[0].shape[axis] for axis in node.attrs["x_contracting"]))


@dataclass(frozen=True)
class Layouts:
    """The axes of a convolution's three tensors: batch or output feature, feature, and then the spatial ones."""

    x: list[int]
    w: list[int]
    result: list[int]

    @classmethod
    def of(cls, dimension_numbers: str, rank: int) -> "Layouts":
        spatial = "0123456789"[: max(rank - 2, 0)]
        canonical = [f"bf{spatial}", f"oi{spatial}", f"bf{spatial}"]
        match = re.fullmatch(r"(\w+)_(\w+)->(\w+)", dimension_numbers or "{}_{}->{}".format(*canonical))
        if not match or len(canonical[0]) != rank or list(map(sorted, match.groups())) != list(map(sorted, canonical)):
            raise Error("dimension_numbers must be like {}_{}->{}, in any order within each part".format(*canonical))
        return cls(*([given.index(c) for c in axes] for given, axes in zip(match.groups(), canonical, strict=True)))


def convolution_windows(kernel: Sequence[int], **attrs: Any) -> list[Window]:
    """`kernel` has the sizes of the spatial axes."""
    dilations = attrs["x_dilations"], attrs["w_dilations"]
    try:
        return windows_of(len(kernel), kernel, attrs["strides"], attrs["paddings"], *dilations)
    except Error:
        rule = "each spatial axis needs a kernel, a stride and dilations of at least 1, and a [low, high] of paddings"
        raise Error(rule) from None


def _draw_convolution(d: Draw) -> Arguments:
    x = d.tensor(min_rank=3, max_rank=5)
    require(x.rank >= 2, "x must have a batch and a feature axis")
    spatial = "0123456789"[: x.rank - 2]
    parts = [f"bf{spatial}", f"oi{spatial}", f"bf{spatial}"]
    numbers = "{}_{}->{}".format(*("".join(d.rng.permutation(list(p))) if d.flip() else p for p in parts))
    layouts = Layouts.of(numbers, x.rank)
    batch, features, *sizes = (x.shape[axis] for axis in layouts.x)
    grouped, total = d.choice((("feature", features), ("feature", features), ("batch", batch)))
    groups = d.choice([count for count in range(1, 9) if total % count == 0])
    kernel = [groups * d.integer(1, 3), features // groups if grouped == "feature" else features]
    kernel += [d.integer(1, min(size, 3)) for size in sizes]
    lists = {name: [d.choice((1, 1, 2, 3)) for _ in sizes] for name in ("strides", "x_dilations", "w_dilations")}
    return dict(
        x=x,
        w=d.shaped([kernel[layouts.w.index(axis)] for axis in range(x.rank)]),
        dimension_numbers=numbers,
        paddings=[[d.integer(-1, 2), d.integer(0, 2)] for _ in sizes] if d.flip() else [],
        window_reversal=[d.flip() for _ in sizes] if d.flip(0.2) else [],
        result_dtype=_draw_result_dtype(d),
        **{name: values for name, values in lists.items() if d.flip(0.4)},
        **{f"{grouped}_groups": groups},
    )


def _convolution_domains(node: Node) -> Domains:
    w = node.inputs[1]
    layouts = Layouts.of(node.attrs["dimension_numbers"], w.rank)
    return _terms_of_products(node, math.prod(w.shape[axis] for axis in layouts.w[1:]))


class ContractionOps(Builder):
    @_contraction(dtypes=NUMBERS + COMPLEX + SMALL_NUMBERS, draw=_draw_dot, domains=_dot_domains, mixes_dtypes=True)
    def dot_general(
        self,
        x: Variable,
        y: Variable,
        x_contracting: Axes,
        y_contracting: Axes,
        x_batch: Axes = (),
        y_batch: Axes = (),
        result_dtype: DTypeLike | None = None,
        precision: DotPrecision = "highest",
    ) -> TensorType:
        """The sum of products along the contracting axes. The result has the batch axes, the rest of x, the rest of y.

        x and y may differ in dtype. StableHLO asks for one dtype, so JAX first converts both, unless they are float8.
        `precision` may also name a `jax.lax.DotAlgorithmPreset`, such as "BF16_BF16_F32_X3", but for the four of "any"
        float8. The result must then have the algorithm's accumulator as its dtype.
        """
        rests = []
        for name, operand, axes in (("x", x, [*x_batch, *x_contracting]), ("y", y, [*y_batch, *y_contracting])):
            named = checked_axes(axes, operand.rank, f"among {name}'s batch and contracting axes, axis")
            rests += [size for axis, size in enumerate(operand.shape) if axis not in named]
        for name, of_x, of_y in (("batch", x_batch, y_batch), ("contracting", x_contracting, y_contracting)):
            is_alike = [x.shape[axis] for axis in of_x] == [y.shape[axis] for axis in of_y]
            require(is_alike, f"the {name} axes of x and y must have the same sizes")
        dtype = _result_dtype(x, y, result_dtype)
        if algorithm := ALGORITHMS.get(precision):
            require(dtype == algorithm.accumulator, f"the result of {precision} must be {algorithm.accumulator}")
        return TensorType(dtype, (*(x.shape[axis] for axis in x_batch), *rests))

    @_contraction(dtypes=FLOATS, draw=_draw_convolution, domains=_convolution_domains)
    def convolution(
        self,
        x: Variable,
        w: Variable,
        dimension_numbers: str = "",
        strides: Sequence[int] = (),
        paddings: Sequence[Sequence[int]] = (),
        x_dilations: Sequence[int] = (),
        w_dilations: Sequence[int] = (),
        window_reversal: Sequence[bool] = (),
        feature_groups: int = 1,
        batch_groups: int = 1,
        result_dtype: DTypeLike | None = None,
        precision: Precision = "highest",
    ) -> TensorType:
        """A convolution over any number of spatial axes, with windows as in `reduce_window`.

        `dimension_numbers` names the axes of x, w and the result as HLO does, and is by default like "bf01_oi01->bf01":
        batch, feature, output and input feature, and the spatial axes by number. Each list has an entry for each
        spatial axis, or is empty. Groups split the features or the batch of x, and the output features of w.
        """
        require(2 <= x.rank == w.rank, "x and w must have one rank, of at least 2")
        layouts = Layouts.of(dimension_numbers, x.rank)
        batch, features, *sizes = (x.shape[axis] for axis in layouts.x)
        outputs, inputs, *kernel = (w.shape[axis] for axis in layouts.w)
        require(min(feature_groups, batch_groups) == 1, "one count of groups must be 1, and the other at least 1")
        require(features == inputs * feature_groups, "x must have feature_groups times the input features of w")
        is_even = batch % batch_groups == 0 and outputs % (feature_groups * batch_groups) == 0
        require(is_even, "the groups must divide the output features of w, and batch_groups the batch of x")
        require(len(window_reversal) in (0, len(sizes)), "window_reversal must have an entry for each spatial axis")
        windows = convolution_windows(
            kernel, strides=strides, paddings=paddings, x_dilations=x_dilations, w_dilations=w_dilations
        )
        shape = [batch // batch_groups, outputs, *map(Window.count, windows, sizes)]
        dtype = _result_dtype(x, w, result_dtype)
        return TensorType(dtype, tuple(shape[layouts.result.index(axis)] for axis in range(x.rank)))
