"""A compiler that takes StableHLO text, through the small class that docs/compilers.md describes."""

import os
import pkgutil
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax
from packaging.version import InvalidVersion, Version

from cinn_like.ir import Error, require
from cinn_like.ir.dtypes import Array
from cinn_like.profiles import is_backend_name
from ._backend import BUILT_IN, JAX_PLATFORMS, Backend, Environment
from ._versions import versions


class ClassCompiler:
    def __init__(self, backend: Backend) -> None:
        jax.config.update("jax_platforms", "cpu")  # tracing makes a few arrays
        self._backend, self._choice = backend, str(backend.name)
        self._compiler = self._instance()
        self.name, self.version = (getattr(self._compiler, key, None) for key in ("name", "version"))
        self.expand_chlo = bool(getattr(self._compiler, "expand_chlo", False))
        self.stablehlo_version: str | None = getattr(self._compiler, "stablehlo_version", None)
        self._validate()

    def _instance(self) -> Any:
        sys.path.append(os.getcwd())  # a console script does not look there by itself
        try:
            return pkgutil.resolve_name(BUILT_IN.get(self._choice, self._choice))()
        except Exception as cause:
            is_iree = isinstance(cause, ModuleNotFoundError) and (cause.name or "").startswith("iree")
            advice = " (the extra `iree` installs it)" * is_iree
            raise Error(f"cannot make the backend {self._choice}: {type(cause).__name__}: {cause}{advice}") from None

    def _validate(self) -> None:
        needs = f"the backend {self._choice} needs"
        require(is_backend_name(self.name), f"{needs} a `name` in lower case, such as 'mine', not {self.name!r}")
        is_taken = self.name in (*JAX_PLATFORMS, "gpu", "numpy", *versions())
        require(not is_taken, f"{needs} a `name` of its own, not {self.name!r}")
        try:
            Version(self.version if isinstance(self.version, str) else "")
        except InvalidVersion:
            raise Error(f"{needs} a `version` such as '1.2' or '0+3f2a9c1', not {self.version!r}") from None
        target = self.stablehlo_version
        is_target = target is None or (isinstance(target, str) and re.fullmatch(r"\d+\.\d+\.\d+", target))
        require(is_target, f"{needs} a `stablehlo_version` such as '1.9.0', not {target!r}")
        can_compile = callable(getattr(self._compiler, "compile", None))
        require(can_compile or self._backend.only_lowers, f"{needs} a method `compile`")

    def describe(self) -> Environment:
        ignored = (f"--cache has no effect on {self.name}",) if self._backend.cache else ()
        return Environment(
            str(self.name),
            str(getattr(self._compiler, "device", "its own device")),
            {str(self.name): str(self.version), **versions()},
            warnings=ignored,
            class_path=self._choice,
        )

    def compile(self, module: str) -> Callable[[Sequence[Array]], Sequence[Any]]:
        run: Callable[[Sequence[Array]], Sequence[Any]] = self._compiler.compile(module)
        require(callable(run), f"`compile` of {self._choice} must return a function, not a {type(run).__name__}")
        return run
