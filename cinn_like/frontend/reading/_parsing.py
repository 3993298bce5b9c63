"""Parses the forms in which a module is stored."""

import re

import jax
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from cinn_like.ir import NOT_UTF_8, Error

_BYTECODE = b"ML\xefR"
#: Bytecode begins with a version and its producer's name. This producer writes VHLO, the versioned dialect.
_PORTABLE = re.compile(rb"ML\xefR.StableHLO_v", re.DOTALL)

_LONGEST_COMPLAINT = 400


def parsed(source: str | bytes) -> ir.Module:
    """Parses text, MLIR bytecode, a portable artifact, or what `jax.export` serializes."""
    context = mlir.make_ir_context()
    try:
        # `jax.export` writes a flatbuffer, which has no signature of its own but holds a portable artifact.
        if isinstance(source, bytes) and not source.startswith(_BYTECODE) and _PORTABLE.search(source):
            source = _exported_module(source)
        if isinstance(source, bytes) and _PORTABLE.match(source):
            module: ir.Module = stablehlo.deserialize_portable_artifact(context, source)
            return module
        if isinstance(source, bytes) and not source.startswith(_BYTECODE):
            source = source.decode("utf-8")
        return ir.Module.parse(source.removeprefix("\ufeff") if isinstance(source, str) else source, context)
    except UnicodeError:
        raise Error(f"it is no MLIR bytecode, and {NOT_UTF_8}") from None
    except Error:
        raise
    except (ir.MLIRError, ValueError, TypeError) as cause:
        complaint = " ".join(str(cause).split()).removeprefix("Unable to parse module assembly: ")
        raise Error(
            f"jaxlib {jax.__version__} cannot parse it as StableHLO: {complaint:.{_LONGEST_COMPLAINT}}"
        ) from None


def _exported_module(data: bytes) -> bytes:
    try:
        exported = jax.export.deserialize(bytearray(data))
    except Exception as cause:
        raise Error(f"jax.export cannot read it: {cause}") from None
    return exported.mlir_module_serialized
