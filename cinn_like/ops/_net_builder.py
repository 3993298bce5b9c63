"""The builder with every family's ops."""

from ._definition import OPS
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


FAMILIES = tuple(sorted({op.family for op in OPS.values()}))
