"""The builder with every family's ops."""

from cinn_like.ops._definition import OPS
from cinn_like.ops.batchnorm import BatchnormOps
from cinn_like.ops.binary import BinaryOps
from cinn_like.ops.broadcast import BroadcastOps
from cinn_like.ops.cast import CastOps
from cinn_like.ops.conv import ConvOps
from cinn_like.ops.creation import CreationOps
from cinn_like.ops.elementwise import ElementwiseOps
from cinn_like.ops.image import ImageOps
from cinn_like.ops.indexing import IndexingOps
from cinn_like.ops.layout import LayoutOps
from cinn_like.ops.linalg import LinalgOps
from cinn_like.ops.matmul import MatmulOps
from cinn_like.ops.pool import PoolOps
from cinn_like.ops.random import RandomOps
from cinn_like.ops.reduce import ReduceOps
from cinn_like.ops.slicing import SlicingOps
from cinn_like.ops.sort import SortOps
from cinn_like.ops.unary import UnaryOps


class NetBuilder(
    BatchnormOps,
    BinaryOps,
    BroadcastOps,
    CastOps,
    ConvOps,
    CreationOps,
    ElementwiseOps,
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
    UnaryOps,
):
    """Builds a `Program`, one method an op. A wrong shape, dtype or attribute raises `Error` at once."""


FAMILIES = tuple(sorted({op.family for op in OPS.values()}))
