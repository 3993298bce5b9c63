"""The builder with every family's ops."""

import inspect
from collections.abc import Sequence
from typing import Any

from cinn_like.ir import Error, Region, TensorType
from ._definition import OPS
from ._regions import fitted_region
from .batchnorm import BatchnormOps
from .binary import BinaryOps
from .broadcast import BroadcastOps
from .cast import CastOps
from .collective import CollectiveOps
from .complex import ComplexOps
from .contraction import ContractionOps
from .control import ControlOps
from .conv import ConvOps
from .creation import CreationOps
from .elementwise import ElementwiseOps
from .fold import FoldOps
from .gather import GatherOps
from .image import ImageOps
from .indexing import IndexingOps
from .layout import LayoutOps
from .linalg import LinalgOps
from .matmul import MatmulOps
from .pool import PoolOps
from .random import RandomOps
from .reduce import ReduceOps
from .slicing import SlicingOps
from .sort import SortOps
from .special import SpecialOps
from .unary import UnaryOps


def region_of(given: Any, types: Sequence[TensorType]) -> Region:
    """`given` is a graph, or a function, which is traced with a new builder."""
    if not callable(given):
        return fitted_region(given, types)
    builder = NetBuilder()
    inputs = [builder.create_input(x.dtype, x.shape, f"a{position}") for position, x in enumerate(types)]
    try:
        inspect.signature(given).bind(builder, *inputs)
    except TypeError as cause:
        raise Error(f"it cannot be called with a builder and ({', '.join(map(str, types))}): {cause}") from None
    results = given(builder, *inputs)
    return region_of(builder.build(*results) if isinstance(results, list | tuple) else builder.build(results), types)


class NetBuilder(
    BatchnormOps,
    BinaryOps,
    BroadcastOps,
    CastOps,
    CollectiveOps,
    ComplexOps,
    ContractionOps,
    ControlOps,
    ConvOps,
    CreationOps,
    ElementwiseOps,
    FoldOps,
    GatherOps,
    ImageOps,
    IndexingOps,
    LayoutOps,
    LinalgOps,
    MatmulOps,
    PoolOps,
    RandomOps,
    ReduceOps,
    SlicingOps,
    SortOps,
    SpecialOps,
    UnaryOps,
):
    """Builds a `Program`, one method an op. A wrong shape, dtype or attribute raises `Error` at once."""

    _region_of = staticmethod(region_of)


FAMILIES = tuple(sorted({op.family for op in OPS.values()}))
