"""What each op takes and returns. A module without a leading underscore is a family of ops."""

from ._algorithms import ALGORITHMS
from ._arguments import Role
from ._axes import aligned_shapes, broadcast_shape, checked_axes, checked_axis
from ._builder import call_unlisted, verify
from ._definition import ALIASES, OPS, OnGpu, Op, WrongDType, find_op, reason_for
from ._domains import Domain, between, ordinary, terms, with_ties
from ._draw import Draw
from ._graph_builder import GraphBuilder
from ._net_builder import FAMILIES, NetBuilder, region_of
from ._numbers import NestedNumbers, Number, literal
from ._random_calls import draw_once, draw_program
from ._reducers import Init, closed_form, init_number, never_rounds, only_op
from ._regions import rebuilt_region
from ._table import Context, Interpreter, OpTable
from ._unlisted import CHOICE, OBSERVED, can_be_lowered
from .collective import devices_for, mesh_of
