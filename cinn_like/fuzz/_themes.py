"""Each program keeps to one theme: ops that the same part of a compiler rewrites, fuses or hands to a library.

A fault needs certain ops next to each other, and among a dozen ops they meet far more often than among all.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from cinn_like.ir.dtypes import (
    ALL,
    BITS,
    COMPLEX,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT32,
    NUMBERS,
    SIGNED,
    SMALL_FLOATS,
    SMALL_INTEGERS,
    DTypes,
    as_dtype,
)
from cinn_like.ops import OPS, find_op
from ._shapes import ShapeSampler, deep, long, middling, small


@dataclass(frozen=True, eq=False)
class Theme:
    name: str
    #: Its weight among the themes.
    share: int
    #: The weight of each op.
    ops: Mapping[str, float]
    #: The dtypes of the first tensor. One that is listed twice is drawn twice as often.
    dtypes: DTypes
    shape_samplers: tuple[ShapeSampler, ...]
    #: How much more often than usual an operand comes from a tensor that the program has already.
    reuse: float = 1


def _ops(often: str, sometimes: str, seldom: str) -> dict[str, float]:
    tiers = {often: 6, sometimes: 2, seldom: 0.5}
    return {find_op(name).name: weight for names, weight in tiers.items() for name in names.split()}


_MOSTLY_32_BITS = (*ALL, *(FLOAT32, INT32) * 6)
_MOSTLY_FLOATS = (*NUMBERS, *FLOATS * 2, *(FLOAT32,) * 16, FLOAT64, INT32, *(as_dtype("int8"),) * 2)
_MOSTLY_SMALL = (small,) * 12 + (deep, middling, middling, long)
_MOSTLY_LARGE = (small, small, deep, middling, middling, long, long)

ANYTHING = Theme("anything", 10, dict.fromkeys(OPS, 1), (*ALL, *FLOATS * 3), _MOSTLY_SMALL)

THEMES = (
    ANYTHING,
    Theme(
        "movement",
        15,
        _ops(
            "transpose reshape slice pad concat reverse broadcast_to dynamic_slice",
            "dynamic_update_slice expand_dims gather bitcast_convert cast add reduce_sum",
            "squeeze repeat split gather_nd slice_assign negative select reduce_max arange multiply less_than",
        ),
        _MOSTLY_32_BITS,
        (*_MOSTLY_SMALL, deep, deep),
    ),
    Theme(
        "updates",
        10,
        _ops(
            "dynamic_update_slice slice_assign",
            "dynamic_slice slice transpose reverse add scatter_add scatter_assign concat pad multiply",
            "scatter scatter_nd reshape select sort cast gather negative broadcast_to reduce_sum bitcast_convert",
        ),
        _MOSTLY_32_BITS,
        _MOSTLY_SMALL,
        reuse=3,
    ),
    Theme(
        "indices",
        7,
        _ops(
            "gather gather_nd scatter_add scatter_nd dynamic_slice",
            "scatter_assign scatter pad transpose reshape broadcast_to add dynamic_update_slice",
            "lookup_table one_hot concat slice reverse cast arange matmul reduce_sum clip select expand_dims",
        ),
        _MOSTLY_32_BITS,
        _MOSTLY_SMALL,
    ),
    Theme(
        "products",
        13,
        _ops(
            "matmul transpose multiply reduce_sum",
            "reshape broadcast_to add concat cast slice mul",
            "linear pad reverse subtract dynamic_slice expand_dims scale relu reduce_max negative gather divide",
        ),
        _MOSTLY_FLOATS,
        (*_MOSTLY_LARGE, small, long),
        reuse=2,
    ),
    Theme(
        "reductions",
        12,
        _ops(
            "reduce_sum reduce_max",
            "reduce_min transpose reshape broadcast_to concat pad slice cast add multiply subtract reduce_window",
            "reduce_prod reduce_all reduce_any argmax argmin softmax norm expand_dims reverse max min divide abs exp "
            "negative select less_than sqrt tanh round floor clip relu log erf sigmoid rsqrt bitcast_convert repeat",
        ),
        _MOSTLY_FLOATS,
        _MOSTLY_LARGE,
    ),
    Theme(
        "windows",
        11,
        _ops(
            "reduce_window pad conv",
            "conv2d depthwise_conv2d pool2d pool2d_grad reverse transpose slice broadcast_to",
            "reshape add multiply cast reduce_sum reduce_max concat relu batchnorm",
        ),
        _MOSTLY_FLOATS,
        (*_MOSTLY_SMALL, middling, middling),
    ),
    Theme(
        "integers",
        12,
        _ops(
            "cast",
            "add subtract multiply divide mod min max clip select negative abs less_than greater_equal equal "
            "bitwise_and bitwise_or bitwise_xor bitwise_not left_shift right_shift logical_right_shift",
            "floor_divide pow sign relu clz popc not_equal less_equal greater_than logical_and logical_or logical_not "
            "logical_xor scale bitcast_convert arange broadcast_to reduce_sum reduce_max reduce_any reduce_all one_hot",
        ),
        (*BITS, *SIGNED),
        (*_MOSTLY_SMALL, *(small,) * 12),
        reuse=1.5,
    ),
    Theme(
        "floats",
        7,
        _ops(
            "cast multiply divide",
            "add subtract pow exp log sqrt rsqrt abs negative min max select less_than greater_equal equal clip",
            "reciprocal scale relu floor ceil round trunc sign mod not_equal greater_than less_equal is_nan is_finite "
            "tanh sigmoid sin atan2 cbrt bitcast_convert broadcast_to arange reduce_sum reduce_prod logical_not",
        ),
        (*FLOATS, FLOAT32),
        _MOSTLY_SMALL,
        reuse=1.5,
    ),
    Theme(
        "order",
        3,
        _ops(
            "sort argsort top_k",
            "argmax argmin slice reverse transpose negative cast",
            "reshape concat broadcast_to gather reduce_max arange pad abs",
        ),
        _MOSTLY_32_BITS,
        (*_MOSTLY_SMALL, middling, long),
    ),
    Theme(
        "primitives",
        10,
        _ops(
            "dot_general convolution gather_general scatter_general reduce reduce_window_general broadcast_in_dim",
            "select_and_scatter sort_general transpose reshape pad slice reverse concat iota clamp cumsum",
            "add multiply cast cummax cumprod while_loop scan case optimization_barrier reduce_precision",
        ),
        _MOSTLY_32_BITS,
        (*_MOSTLY_SMALL, middling),
    ),
    Theme(
        "small_types",
        4,
        _ops(
            "cast bitcast_convert",
            "transpose reshape slice pad concat reverse broadcast_in_dim dynamic_slice dynamic_update_slice select",
            "add multiply negative abs max less_than equal dot_general gather_general iota scan",
        ),
        (*SMALL_FLOATS, *SMALL_INTEGERS * 4),
        _MOSTLY_SMALL,
    ),
    Theme(
        "complex",
        3,
        _ops(
            "multiply add real imag conj complex",
            "divide negative abs cast dot_general transpose fft select equal",
            "exp log sqrt pow reduce_sum reshape pad reverse slice concat cumsum",
        ),
        COMPLEX,
        _MOSTLY_SMALL,
    ),
)

#: The themes whose ops grow around the patterns of each file. A file that is not listed uses any theme.
THEMES_BY_TOPIC = dict(
    folding=("integers", "floats"),
    arithmetic=("integers", "floats"),
    bits=("integers",),
    comparisons=("integers", "floats"),
    selects=("integers", "floats"),
    casts=("integers", "floats"),
    movement=("movement",),
    indexing=("updates", "indices"),
    reductions=("reductions",),
    products=("products",),
    library_products=("products",),
    library_reductions=("reductions",),
    windows=("windows",),
)
