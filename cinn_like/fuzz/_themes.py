"""Each program keeps to one theme: ops that the same part of a compiler rewrites, fuses or hands to a library.

A fault needs certain ops next to each other, and among a dozen ops they meet far more often than among all.
"""

import functools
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

_MOSTLY_32_BITS = (*ALL, *(FLOAT32, INT32) * 6)
_MOSTLY_FLOATS = (*NUMBERS, *FLOATS * 2, *(FLOAT32,) * 16, FLOAT64, INT32, *(as_dtype("int8"),) * 2)
_MOSTLY_SMALL = (small,) * 12 + (deep, middling, middling, long)
_MOSTLY_LARGE = (small, small, deep, middling, middling, long, long)
_POINTWISE_TOPICS = ("folding", "arithmetic", "comparisons", "selects", "casts")


@dataclass(frozen=True, eq=False)
class Theme:
    name: str
    #: Its weight among the themes.
    share: int
    #: Its ops, with spaces between, by how often they are drawn.
    often: str = ""
    sometimes: str = ""
    seldom: str = ""
    #: The dtypes of the first tensor. One that is listed twice is drawn twice as often.
    dtypes: DTypes = _MOSTLY_32_BITS
    shape_samplers: tuple[ShapeSampler, ...] = _MOSTLY_SMALL
    #: How much more often than usual an operand comes from a tensor that the program has already.
    reuse: float = 1
    #: The files around whose patterns its ops grow. A file that no theme lists uses any theme.
    topics: tuple[str, ...] = ()

    @functools.cached_property
    def ops(self) -> dict[str, float]:
        """The weight of each op."""
        tiers = {self.often: 6, self.sometimes: 2, self.seldom: 0.5}
        return {find_op(name).name: weight for names, weight in tiers.items() for name in names.split()}


ANYTHING = Theme("anything", share=10, sometimes=" ".join(OPS), dtypes=(*ALL, *FLOATS * 3))

THEMES = (
    ANYTHING,
    Theme(
        "movement",
        share=15,
        often="transpose reshape slice pad concat reverse broadcast_to dynamic_slice",
        sometimes="dynamic_update_slice expand_dims gather bitcast_convert cast add reduce_sum",
        seldom="squeeze repeat split gather_nd slice_assign negative select reduce_max arange multiply less_than",
        shape_samplers=(*_MOSTLY_SMALL, deep, deep),
        topics=("movement",),
    ),
    Theme(
        "updates",
        share=10,
        often="dynamic_update_slice slice_assign",
        sometimes="dynamic_slice slice transpose reverse add scatter_add scatter_assign concat pad multiply",
        seldom="scatter scatter_nd reshape select sort cast gather negative broadcast_to reduce_sum bitcast_convert",
        reuse=3,
        topics=("indexing",),
    ),
    Theme(
        "indices",
        share=7,
        often="gather gather_nd scatter_add scatter_nd dynamic_slice",
        sometimes="scatter_assign scatter pad transpose reshape broadcast_to add dynamic_update_slice",
        seldom="lookup_table one_hot concat slice reverse cast arange matmul reduce_sum clip select expand_dims",
        topics=("indexing",),
    ),
    Theme(
        "products",
        share=13,
        often="matmul transpose multiply reduce_sum",
        sometimes="reshape broadcast_to add concat cast slice mul",
        seldom="linear pad reverse subtract dynamic_slice expand_dims scale relu reduce_max negative gather divide",
        dtypes=_MOSTLY_FLOATS,
        shape_samplers=(*_MOSTLY_LARGE, small, long),
        reuse=2,
        topics=("products", "library_products"),
    ),
    Theme(
        "reductions",
        share=12,
        often="reduce_sum reduce_max",
        sometimes="reduce_min transpose reshape broadcast_to concat pad slice cast add multiply subtract reduce_window",
        seldom="reduce_prod reduce_all reduce_any argmax argmin softmax norm expand_dims reverse max min divide abs "
        "exp negative select less_than sqrt tanh round floor clip relu log erf sigmoid rsqrt bitcast_convert repeat",
        dtypes=_MOSTLY_FLOATS,
        shape_samplers=_MOSTLY_LARGE,
        topics=("reductions", "library_reductions"),
    ),
    Theme(
        "windows",
        share=11,
        often="reduce_window pad conv",
        sometimes="conv2d depthwise_conv2d pool2d pool2d_grad reverse transpose slice broadcast_to",
        seldom="reshape add multiply cast reduce_sum reduce_max concat relu batchnorm",
        dtypes=_MOSTLY_FLOATS,
        shape_samplers=(*_MOSTLY_SMALL, middling, middling),
        topics=("windows",),
    ),
    Theme(
        "integers",
        share=12,
        often="cast",
        sometimes="add subtract multiply divide mod min max clip select negative abs less_than greater_equal equal "
        "bitwise_and bitwise_or bitwise_xor bitwise_not left_shift right_shift logical_right_shift",
        seldom="floor_divide pow sign relu clz popc not_equal less_equal greater_than logical_and logical_or "
        "logical_not logical_xor scale bitcast_convert arange broadcast_to reduce_sum reduce_max reduce_any "
        "reduce_all one_hot",
        dtypes=(*BITS, *SIGNED),
        shape_samplers=(*_MOSTLY_SMALL, *(small,) * 12),
        reuse=1.5,
        topics=(*_POINTWISE_TOPICS, "bits"),
    ),
    Theme(
        "floats",
        share=7,
        often="cast multiply divide",
        sometimes="add subtract pow exp log sqrt rsqrt abs negative min max select less_than greater_equal equal clip",
        seldom="reciprocal scale relu floor ceil round trunc sign mod not_equal greater_than less_equal is_nan "
        "is_finite tanh sigmoid sin atan2 cbrt bitcast_convert broadcast_to arange reduce_sum reduce_prod logical_not",
        dtypes=(*FLOATS, FLOAT32),
        reuse=1.5,
        topics=_POINTWISE_TOPICS,
    ),
    Theme(
        "order",
        share=3,
        often="sort argsort top_k",
        sometimes="argmax argmin slice reverse transpose negative cast",
        seldom="reshape concat broadcast_to gather reduce_max arange pad abs",
        shape_samplers=(*_MOSTLY_SMALL, middling, long),
    ),
    Theme(
        "primitives",
        share=10,
        often="dot_general convolution gather_general scatter_general reduce reduce_window_general broadcast_in_dim",
        sometimes="select_and_scatter sort_general transpose reshape pad slice reverse concat iota clamp cumsum",
        seldom="add multiply cast cummax cumprod while_loop scan case optimization_barrier reduce_precision",
        shape_samplers=(*_MOSTLY_SMALL, middling),
    ),
    Theme(
        "small_types",
        share=4,
        often="cast bitcast_convert",
        sometimes="transpose reshape slice pad concat reverse broadcast_in_dim dynamic_slice "
        "dynamic_update_slice select",
        seldom="add multiply negative abs max less_than equal dot_general gather_general iota scan",
        dtypes=(*SMALL_FLOATS, *SMALL_INTEGERS * 4),
    ),
    Theme(
        "complex",
        share=3,
        often="multiply add real imag conj complex",
        sometimes="divide negative abs cast dot_general transpose fft select equal",
        seldom="exp log sqrt pow reduce_sum reshape pad reverse slice concat cumsum",
        dtypes=COMPLEX,
    ),
)
