"""Matrix products.

They are carried out in full precision, never in TF32. 16-bit floats accumulate in float32, and integers wrap.
An inner size of 0 gives zeros.
"""

import functools
import math

from cinn_like.ir import FusionClass, Shape, TensorType, Variable, require
from cinn_like.ir.dtypes import COMPLEX, FLOATS, NUMBERS, is_float
from ._axes import broadcast_shape
from ._builder import Builder, op
from ._definition import Arguments, OnGpu
from ._domains import terms
from ._draw import Draw

_product = functools.partial(op, FusionClass.OutFusible, on_gpu=OnGpu.LIBRARY_CALL)


def _swapped(shape: Shape, transpose: bool) -> Shape:
    return (*shape[:-2], *shape[-2:][::-1]) if transpose else shape


def _require_inner_sizes(x: int, y: int, y_name: str = "y") -> None:
    require(x == y, f"the inner sizes must be equal, but x has {x} and {y_name} has {y}")


def _draw_matmul(d: Draw) -> Arguments:
    x, transpose_x, transpose_y = d.tensor(min_rank=1), d.flip(), d.flip()
    inner = _swapped(x.shape, transpose_x)[-1:]
    batch = d.broadcastable((*d.shape(max_rank=1), *(d.size() if size == 1 else size for size in x.shape[:-2])))
    y = inner if d.flip(0.2) else _swapped((*batch, *inner, d.size()), transpose_y)
    alpha = 1.0 if d.flip() else d.choice([1.0, 0, -1, 3.0, *([0.3, -2.5] if is_float(d.dtype) else [1000])])
    if d.flip(0.4):  # the transposed product, in which the main shape is y's
        return dict(x=d.shaped(y), y=x, transpose_x=not transpose_y, transpose_y=not transpose_x, alpha=alpha)
    return dict(x=x, y=d.shaped(y), transpose_x=transpose_x, transpose_y=transpose_y, alpha=alpha)


def _draw_mul(d: Draw) -> Arguments:
    x, is_infer = d.tensor(min_rank=2), d.flip()
    split = d.integer(1, x.rank - 1)
    inner = x.shape[split:][::-1] if d.flip() else (math.prod(x.shape[split:]),)
    outer = d.shape(min_rank=1, max_rank=2)
    rows, columns = (outer, inner) if is_infer else (inner, outer)
    return dict(x=x, y=d.shaped(rows + columns), x_num_col_dims=split, y_num_col_dims=len(rows), is_infer=is_infer)


def _draw_linear(d: Draw) -> Arguments:
    x, out = d.tensor(min_rank=1), d.size()
    return dict(x=x, weight=d.shaped((*x.shape[-1:], out)), bias=d.shaped((out,)) if d.flip(0.7) else None)


class MatmulOps(Builder):
    @_product(dtypes=NUMBERS + COMPLEX, draw=_draw_matmul, domains={"x": terms, "y": terms}, regroups=True)
    def matmul(
        self, x: Variable, y: Variable, transpose_x: bool = False, transpose_y: bool = False, alpha: float = 1.0
    ) -> TensorType:
        """alpha * (x @ y), as in NumPy: batch axes broadcast, and the axis of a 1-D operand is dropped.

        A flag swaps the last two axes of its operand, and is ignored for a 1-D one. Integers need a whole `alpha`,
        and complex numbers 1.
        """
        require(x.rank and y.rank, "x and y must have rank 1 or more")
        require(is_float(x.dtype) or alpha % 1 == 0, "alpha must be whole for integer operands")
        require(x.dtype not in COMPLEX or alpha == 1, "alpha must be 1 for complex operands")
        left, right = _swapped(x.shape, transpose_x), _swapped(y.shape, transpose_y)
        inner, *columns = right[-2:]
        _require_inner_sizes(left[-1], inner)
        return TensorType(x.dtype, (*broadcast_shape(left[:-2], right[:-2]), *left[-2:-1], *columns))

    @_product(dtypes=NUMBERS, draw=_draw_mul, domains={"x": terms, "y": terms})
    def mul(
        self, x: Variable, y: Variable, x_num_col_dims: int = 1, y_num_col_dims: int = 1, is_infer: bool = False
    ) -> TensorType:
        """A matrix product, not `multiply`, of x and y flattened to 2-D.

        An operand's first `*_num_col_dims` axes (1 to rank - 1) make its rows, and `is_infer` transposes the
        flattened y. The result has the axes that are not summed over, unflattened: those of x, then those of y.
        """
        require(0 < x_num_col_dims < x.rank, "x_num_col_dims must be from 1 to the rank of x less 1")
        require(0 < y_num_col_dims < y.rank, "y_num_col_dims must be from 1 to the rank of y less 1")
        rows, columns = y.shape[:y_num_col_dims], y.shape[y_num_col_dims:]
        inner, outer = (columns, rows) if is_infer else (rows, columns)
        _require_inner_sizes(math.prod(x.shape[x_num_col_dims:]), math.prod(inner))
        return TensorType(x.dtype, x.shape[:x_num_col_dims] + outer)

    @_product(dtypes=FLOATS, draw=_draw_linear, domains={"x": terms, "weight": terms}, regroups=True)
    def linear(self, x: Variable, weight: Variable, bias: Variable | None = None) -> TensorType:
        """x @ weight + bias, where x is (..., in), `weight` is (in, out) and `bias` is (out,).

        With in = 0 the result is the bias, or zeros without one.
        """
        require(x.rank, "x must have rank 1 or more")
        require(weight.rank == 2, "weight must have rank 2: (in, out)")
        inner, out = weight.shape
        _require_inner_sizes(x.shape[-1], inner, "weight")
        require(bias is None or bias.shape == (out,), f"bias must have the shape [{out}]")
        return TensorType(x.dtype, (*x.shape[:-1], out))
