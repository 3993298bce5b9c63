"""Complex numbers put together, and taken apart."""

from cinn_like.ir import Variable
from cinn_like.ir.dtypes import is_complex
from cinn_like.ops import broadcast_shape
from .._graph import Graph
from .._mapper import maps, maps_to_op

maps_to_op("real")
maps_to_op("imag")


@maps("complex")
def complex_(g: Graph, real: Variable, imag: Variable) -> Variable:
    shape = broadcast_shape(real.shape, imag.shape)
    return g.complex(g.broadcast(real, shape), g.broadcast(imag, shape))


@maps("conj")
def conj(g: Graph, x: Variable) -> Variable:
    return g.conj(x) if is_complex(x.dtype) else g.identity(x)
