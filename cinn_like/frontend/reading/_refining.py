"""Makes a module's dynamic shapes static, from those of its inputs."""

import io
import re
from collections.abc import Sequence

from jax.extend import mlir
from jax.extend.mlir import ir

from cinn_like.frontend.porting import apply_passes
from cinn_like.ir import Error, require
from cinn_like.worker import Unchecked
from ._parsing import in_one_line
from ._shape_arithmetic import lower_shape_arithmetic
from ._values import MlirOp, all_ops, main_of

#: These take a shape as an operand. With a constant one, each becomes the op without `dynamic` in its name.
_TAKES_A_SHAPE = re.compile(r"stablehlo\.(dynamic_(broadcast_in_dim|conv|gather|iota|pad|reshape)|real_dynamic_slice)")
_OF_A_SYMBOLIC_EXPORT = "jax.uses_shape_polymorphism"


def refined(module: ir.Module, shapes: Sequence[Sequence[int]] | None) -> ir.Module:
    """`module` itself if it is static. Otherwise it is spoiled, and a new one is returned."""
    arguments = list(main_of(module).attributes["function_type"].value.inputs)
    is_generic = any(map(_is_dynamic, arguments))
    if not (is_generic or _is_symbolic(module) or any(map(_has_dynamic_shapes, all_ops(module)))):
        return module
    lower_shape_arithmetic(module)
    if is_generic:
        types = ",".join(_static_types(arguments, shapes))
        apply_passes(f"stablehlo-refine-arguments{{types='{types}'}}", module, Error("its arguments cannot be refined"))
    module.operation.write_bytecode(bytecode := io.BytesIO())
    try:
        data = mlir.refine_polymorphic_shapes(bytecode.getvalue(), validate_static_shapes=False, enable_shardy=True)
    except RuntimeError as cause:
        complaint = in_one_line(cause).removeprefix("INVALID_ARGUMENT: ").partition(" note: ")[0]
        if is_generic and any(words in complaint for words in ("shape_assertion", "Input shapes", "compatible")):
            raise Error(f"the module does not take inputs of these shapes: {complaint}") from None
        raise Unchecked(f"dynamic shapes that jaxlib cannot refine: {complaint}") from None
    return ir.Module.parse(data, module.context)


def _is_symbolic(module: ir.Module) -> bool:
    attributes = module.operation.attributes
    return _OF_A_SYMBOLIC_EXPORT in attributes and bool(attributes[_OF_A_SYMBOLIC_EXPORT])


def _has_dynamic_shapes(op: MlirOp) -> bool:
    return bool(_TAKES_A_SHAPE.fullmatch(op.name)) or any(_is_dynamic(result.type) for result in op.results)


def _is_dynamic(kind: ir.Type) -> bool:
    return isinstance(kind, ir.ShapedType) and not kind.has_static_shape


def _static_types(arguments: Sequence[ir.Type], shapes: Sequence[Sequence[int]] | None) -> list[str]:
    if shapes is None:
        position, kind = next((position, kind) for position, kind in enumerate(arguments) if _is_dynamic(kind))
        raise Error(f"argument {position} of @main has a dynamic shape, {kind}. Give inputs, whose shapes then hold")
    tensors = [kind for kind in arguments if isinstance(kind, ir.ShapedType)]
    if len(tensors) < len(arguments):
        raise Unchecked("dynamic shapes in a @main that takes a token")
    require(len(shapes) == len(tensors), f"there are {len(shapes)} inputs, but @main takes {len(tensors)}")
    for position, (shape, kind) in enumerate(zip(shapes, tensors, strict=True)):
        require(_fits(shape, kind), f"input {position} has the shape {list(shape)}, but @main takes {kind}")
    return [str(ir.RankedTensorType.get(list(x), kind.element_type)) for x, kind in zip(shapes, tensors, strict=True)]


def _fits(shape: Sequence[int], kind: ir.ShapedType) -> bool:
    if not kind.has_rank:
        return True
    sizes = enumerate(shape)
    return len(shape) == kind.rank and all(kind.is_dynamic_dim(i) or kind.shape[i] == size for i, size in sizes)
