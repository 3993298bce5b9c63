"""XLA's CUDA compiler, for a GPU that is only described. It compiles, and runs nothing."""

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
from jax.experimental import topologies
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context
from jaxlib import xla_client

from ..devices import PjrtOnDevices
from ..pjrt import Executable

#: XLA logs to stderr, which in a worker is a file.
_LOG = Path("/proc/self/fd/2")


class DescribedGpu(PjrtOnDevices):
    def __init__(self, target: str, devices: int = 1) -> None:
        """`target` is XLA's description of the GPU, as a protobuf in text."""
        super().__init__("cpu")
        if jax.__version_info__ < (0, 12, 1):  # given CUB's version, these go on to ask the driver, and fail
            target = "".join(line for line in target.splitlines(keepends=True) if "cub_version:" not in line)
        self.devices = topologies.get_topology_desc(
            platform="cuda", target_config=target, topology=f"1x1x{devices}"
        ).devices
        self.name, self.own, self.device = "cuda", self.devices[0], self.devices[0].device_kind
        self.abilities = {"options", "passes", "hlo", "kernels", "ptx", "buffers"}

    def compile(self, module: str, options: Mapping[str, Any], devices: int = 1) -> Executable:
        parsed, used = ir.Module.parse(module, make_ir_context()), tuple(self.devices[:devices])
        chosen = self.options_for(module, used, options)
        return Executable(self.own.client.compile(parsed, xla_client.DeviceList(used), chosen))


class JudgedByHlo(DescribedGpu):
    def __init__(self, target: str, devices: int = 1) -> None:
        super().__init__(target, devices)
        self.abilities.add("hlo-values")
        self.further_paths = _library_path()


class ForSimulation(DescribedGpu):
    def __init__(self, target: str, devices: int = 1) -> None:
        super().__init__(target, devices)
        self.further_paths = _library_path()

    def compile(self, module: str, options: Mapping[str, Any], devices: int = 1) -> Executable:
        """XLA gives a kernel's PTX only in a dump. A command buffer would hide the thunks that it stands for."""
        with _own_dump(options.get("xla_dump_to") or _dump_of_flags()) as folder:
            ours = dict(xla_dump_to=str(folder), xla_dump_emitter_re="ptx", xla_gpu_enable_command_buffer="")
            logged = _size_of_log()
            compiled = super().compile(module, {**options, **ours}, devices)
            ptx = [file.read_text(encoding="utf-8") for file in sorted(folder.glob("*.ptx"))]
            return ExecutableWithPtx(compiled.loaded, ptx, _log_from(logged))


class ExecutableWithPtx(Executable):
    def __init__(self, loaded: Any, ptx: list[str], log: str) -> None:
        self.loaded, self.ptx, self.log = loaded, ptx, log

    def parts(self) -> dict[str, Any]:
        """All that a simulator needs, as plain data."""
        serialized = self.loaded.serialize()
        return dict(serialized=serialized, ptx=self.ptx, plugin=_plugin_library(), hlo=self.hlo(), log=self.log)


def _dump_of_flags() -> str | None:
    found = re.findall(r"--xla_dump_to=(\S+)", os.environ.get("XLA_FLAGS", ""))
    return found[-1].strip("\"'") if found else None


@contextlib.contextmanager
def _own_dump(wanted: str | None) -> Iterator[Path]:
    """A new folder, since other runs and workers dump files of the same names. Its files then move to `wanted`.

    It lies within `wanted`, so that they are there too if the compiler crashes.
    """
    if wanted:
        os.makedirs(wanted, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=wanted) as own:
        try:
            yield Path(own)
        finally:
            if wanted:
                for file in [each for each in Path(own).rglob("*") if each.is_file()]:
                    (goal := wanted / file.relative_to(own)).parent.mkdir(parents=True, exist_ok=True)
                    file.replace(goal)


def _size_of_log() -> int:
    return _LOG.stat().st_size if _LOG.is_file() else 0


def _log_from(start: int) -> str:
    """It is read back, and not diverted, so that a compiler's last words still reach the parent."""
    if not _LOG.is_file():
        return ""
    with _LOG.open("rb") as log:
        log.seek(start)
        return log.read().decode(errors="replace")


@functools.cache
def _plugin_library() -> str:
    """The file that this process has loaded, which may be the user's own build."""
    mapped = (line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    return next((path for path in mapped if path.endswith(("xla_cuda_plugin.so", "pjrt_c_api_gpu_plugin.so"))), "")


def _library_path() -> list[dict[str, Any]]:
    """With no GPU to time them on, XLA gives products to Triton. A real GPU's autotuner may pick cuBLASLt."""
    triton = "xla_gpu_enable_triton_gemm"
    words = f"products go to cuBLASLt, as with `XLA_FLAGS=--{triton}=false`"
    library = dict(name="library", words=words, options={triton: "false"}, ops=["dot", "dot_general"])
    return [] if triton in os.environ.get("XLA_FLAGS", "") else [library]
