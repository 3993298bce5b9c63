"""Parses the forms in which a module is stored."""

import io
import re

import jax
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from cinn_like.ir import NOT_UTF_8, Error
from ._importing import imported_text

_BYTECODE = b"ML\xefR"
#: Bytecode begins with a version and its producer's name. This producer writes VHLO, the versioned dialect.
_PORTABLE = re.compile(rb"ML\xefR.StableHLO_v", re.DOTALL)

#: XLA's parser does without the first line of a dump.
_OF_HLO = ("HloModule", "ENTRY")
_HLO = re.compile(rf"^[ \t]*({'|'.join(_OF_HLO)})\s", re.MULTILINE)
#: A dump leaves out a constant of more than ten elements. XLA's parser then makes up values.
_ELIDED_IN_HLO = re.compile(r'\bconstant\([^\n"]*\{\.\.\.\}')

_LONGEST_COMPLAINT = 400


def decoded(source: str | bytes) -> str | bytes:
    """Text as a str. MLIR bytecode and a portable artifact stay bytes, and the latter is taken out of an export."""
    if isinstance(source, str):
        return source.removeprefix("\ufeff")
    if source.startswith(_BYTECODE):
        return source
    # `jax.export` writes a flatbuffer, which has no signature of its own but holds a portable artifact.
    if _PORTABLE.search(source):
        return _exported_module(source)
    try:
        return io.TextIOWrapper(io.BytesIO(source), "utf-8-sig").read()
    except UnicodeError:
        raise Error(f"it is no MLIR bytecode, and {NOT_UTF_8}") from None


def is_hlo(source: str | bytes) -> bool:
    """The plain search comes first, since it is many times faster on a text that holds weights."""
    return isinstance(source, str) and any(word in source for word in _OF_HLO) and _HLO.search(source) is not None


def has_elided_hlo_constants(source: str | bytes) -> bool:
    return isinstance(source, str) and is_hlo(source) and _ELIDED_IN_HLO.search(source) is not None


def parsed(source: str | bytes) -> ir.Module:
    """Parses MLIR's text or bytecode, a portable artifact, what `jax.export` serializes, or XLA's HLO text."""
    source, context = decoded(source), mlir.make_ir_context()
    language = "HLO" if is_hlo(source) else "StableHLO"
    try:
        if language == "HLO":
            return imported_text(str(source))
        if isinstance(source, bytes) and _PORTABLE.match(source):
            module: ir.Module = stablehlo.deserialize_portable_artifact(context, source)
            return module
        return ir.Module.parse(source, context)
    except (ir.MLIRError, ValueError, TypeError, RuntimeError) as cause:
        complaint = in_one_line(cause).removeprefix("Unable to parse module assembly: ")
        raise Error(f"jaxlib {jax.__version__} cannot parse it as {language}: {complaint}") from None


def in_one_line(complaint: Exception) -> str:
    return " ".join(str(complaint).split())[:_LONGEST_COMPLAINT]


def _exported_module(data: bytes) -> bytes:
    try:
        exported = jax.export.deserialize(bytearray(data))
    except Exception as cause:
        raise Error(f"jax.export cannot read it: {cause}") from None
    return exported.mlir_module_serialized
