"""What each op takes and returns. A module without a leading underscore is a family of ops."""

from cinn_like.ops._axes import aligned_shapes, broadcast_shape, checked_axes, checked_axis
from cinn_like.ops._builder import verify
from cinn_like.ops._definition import OPS, Op, find_op
from cinn_like.ops._dice import Dice
from cinn_like.ops._domains import Domain, between, ordinary, terms, with_ties
from cinn_like.ops._drawing import draw_once, draw_program
from cinn_like.ops._net_builder import FAMILIES, NetBuilder
from cinn_like.ops._table import OpTable

__all__ = [
    "FAMILIES",
    "OPS",
    "Dice",
    "Domain",
    "NetBuilder",
    "Op",
    "OpTable",
    "aligned_shapes",
    "between",
    "broadcast_shape",
    "checked_axes",
    "checked_axis",
    "draw_once",
    "draw_program",
    "find_op",
    "ordinary",
    "terms",
    "verify",
    "with_ties",
]
