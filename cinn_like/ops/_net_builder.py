"""The builder with every family's ops."""

from ._definition import OPS
from .batchnorm import BatchnormOps
from .binary import BinaryOps
from .broadcast import BroadcastOps
from .cast import CastOps
from .conv import ConvOps
from .creation import CreationOps
from .elementwise import ElementwiseOps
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
from .unary import UnaryOps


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
