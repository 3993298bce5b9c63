"""What XLA's passes add to a module: fusions, copies, tuples, and reshapes that rely on a layout."""

import numpy as np

from cinn_like.ir import Variable
from cinn_like.ir.dtypes import bit_width
from ._call import Call, reads
from ._scope import Value

reads("mhlo.copy", knows="cross_program_prefetch_index")(lambda call: call.values[0])
reads("mhlo.add_dependency")(lambda call: call.values[0])
reads("tuple")(lambda call: call.values)


@reads("mhlo.fusion", knows="fusion_kind output_operand_aliasing output_operand_aliases")
def _fusion(call: Call) -> list[Value]:
    return call.read_region(call.op.regions[0], call.scope, call.values)


@reads("mhlo.bitcast", knows="source_layout result_layout")
def _bitcast(call: Call) -> Variable | Value:
    """The same bytes under another shape and layout. A layout lists the axes from the fastest to the slowest."""
    b, x, out = call.b, call.x, call.out
    source, result = (call.array(name)[::-1] for name in ("source_layout", "result_layout"))
    if source != sorted(source):
        x = b.transpose(x, source)
    if x.dtype != out.dtype:
        parts = bit_width(out.dtype) // bit_width(x.dtype)
        x = b.bitcast_convert(b.reshape(x, [out.size, parts]) if parts > 1 else x, out.dtype)
    if (stored := tuple(out.shape[axis] for axis in result)) != x.shape:
        x = b.reshape(x, stored)
    return x if result == sorted(result) else b.transpose(x, np.argsort(result).tolist())
