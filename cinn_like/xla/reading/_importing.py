"""Turns optimized HLO into a module of StableHLO, with MHLO's ops for what only XLA has."""

import json
import re
from typing import Any

from jax.extend import mlir
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context
from jaxlib import xla_client

_CONVOLUTION_CALL = re.compile(r"(custom-call\(.*?\), )(.*?dim_labels=.*?)(, custom_call_target=.*?backend_config=\{)")


def imported(hlo: Any) -> ir.Module:
    if "dim_labels=" in hlo.to_string():
        hlo = _with_windows_in_configs(hlo)
    return ir.Module.parse(mlir.hlo_to_stablehlo(hlo.as_serialized_hlo_module_proto()), make_ir_context())


def _with_windows_in_configs(hlo: Any) -> Any:
    """XLA's importer drops the window and the axes of a call to cuDNN, but keeps its backend config."""
    options = xla_client.hlo.HloPrintOptions()
    options.print_large_constants, options.print_metadata = True, False
    text = _CONVOLUTION_CALL.sub(lambda m: f'{m[0]}"convolution":{json.dumps(m[2])},', hlo.to_string(options))
    return xla_client.hlo.hlo_module_from_text(text)
