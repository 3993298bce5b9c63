"""Rewrites a module into the dialects and the version of StableHLO that a compiler asks for."""

import functools
from typing import Any

from jax.extend.mlir import ir, passmanager
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters.mlir import make_ir_context

from ._calls import PortableModule
from ._contents import contents_of
from ._errors import Unsupported

_EXPAND_CHLO = "func.func(chlo-legalize-to-stablehlo,shape-legalize-to-stablehlo)"


def ported(source: str, expand_chlo: bool, version: str | None) -> PortableModule:
    """The text is printed afresh, so it has no locations, and each function's signature is on one line."""
    context = make_ir_context()
    module, artifact = ir.Module.parse(source, context), None
    if expand_chlo and "chlo." in source:
        _apply(_EXPAND_CHLO, module, "StableHLO cannot expand its CHLO")
    if version is not None:
        version = stablehlo.get_smaller_version(version, stablehlo.get_current_version())
        lack = f"StableHLO {version} cannot express it"
        _apply(f"stablehlo-compatibility-expander{{target={version}}}", module, lack)
        _apply(f"stablehlo-legalize-to-vhlo{{allow-other-dialects}},vhlo-to-version{{target={version}}}", module, lack)
        _apply("vhlo-to-version{target=current},vhlo-legalize-to-stablehlo", module, lack)
        artifact = stablehlo.serialize_portable_artifact(ir.Module.parse(str(module), context), version, True)
    return PortableModule(str(module), contents_of(module), artifact)


def _apply(passes: str, module: Any, lack: str) -> None:
    _register_passes()
    try:
        passmanager.PassManager.parse(f"builtin.module({passes})", module.context).run(module.operation)
    except ir.MLIRError as error:
        reasons = [each.message for each in error.error_diagnostics]
        raise Unsupported(": ".join([lack, *reasons[:1]])) from None


_register_passes = functools.cache(stablehlo.register_stablehlo_passes)
