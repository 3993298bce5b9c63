"""IREE's CPU target, through `iree-compile` and `iree-run-module`. An example to copy, which needs no cinn_like."""

import functools
import importlib.metadata
import platform
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from iree.compiler.tools.binaries import find_tool


class Iree:
    name, version = "iree", importlib.metadata.version("iree-base-compiler")
    #: A fixed instruction set, so that the known faults hold on any recent x86 machine.
    device = "x86-64-v3" if platform.machine() == "x86_64" else "host"
    flags: Sequence[str] = (
        "--iree-input-type=stablehlo",
        "--iree-input-demote-f64-to-f32=false",
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        f"--iree-llvmcpu-target-cpu={device}",
        "--mlir-disable-threading",
    )

    def compile(self, module: str) -> Callable[[Sequence[Any]], list[bytes]]:
        command = [find_tool("iree-compile"), *self.flags, "-"]
        binary = subprocess.run(command, input=module.encode(), capture_output=True, check=True).stdout
        return functools.partial(self._run, binary, *_signature(module))

    def _run(self, binary: bytes, inputs: list[str], results: list[str], arrays: Sequence[Any]) -> list[bytes]:
        command = [_runner(), "--module=module.vmfb", "--device=local-sync", "--function=main"]
        command += [f"--input={kind}=@input{i}.bin" for i, kind in enumerate(inputs)]
        command += [f"--output=@output{i}.bin" for i in range(len(results))]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "module.vmfb").write_bytes(binary)
            for i, array in enumerate(arrays):
                Path(folder, f"input{i}.bin").write_bytes(array.tobytes())
            subprocess.run(command, cwd=folder, capture_output=True, check=True)
            return [Path(folder, f"output{i}.bin").read_bytes() for i in range(len(results))]


@functools.cache
def _runner() -> str:
    """The program inside the package. The command of that name is a wrapper, which would hide a crash's signal."""
    files = importlib.metadata.files("iree-base-runtime") or []
    programs = [file for file in files if file.name == "iree-run-module" and file.parts[0] == "iree"]
    (program,) = (file for file in programs if "tracy" not in file.parent.name)  # the other is built for profiling
    return str(program.locate())


def _signature(module: str) -> list[list[str]]:
    """The types of the arguments of @main and of its results, such as `4x3xf32`."""
    header = next(line for line in module.splitlines() if re.match(r"\s*func\.func (public )?@main\(", line))
    sides = re.sub(r'"(\\.|[^"])*"', "", header).partition("->")[::2]
    spelled = (side.replace("complex<f32>", "cf64").replace("complex<f64>", "cf128") for side in sides)
    return [re.findall(r"tensor<(\w+)>", side) for side in spelled]
