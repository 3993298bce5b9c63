"""Serves a driver under the interpreter of `--python`, which runs this file. It needs only NumPy and Python 3.10."""

import contextlib
import importlib.metadata
import os
import pickle
import socket
import subprocess
import sys
import types
from collections.abc import Mapping
from io import BufferedIOBase
from typing import Any

import numpy as np

with contextlib.suppress(ImportError):
    import ml_dtypes  # noqa: F401 - gives NumPy the names of the small types

_STABLEHLO = "jaxlib.mlir.dialects.stablehlo"

#: What a driver may say of itself. docs/compilers.md describes them.
_MEMBERS = ("name", "version", "expand_chlo", "stablehlo_version", "abilities", "further_paths")


def about(driver: Any) -> dict[str, Any]:
    """What the driver says of itself, and what this process has loaded for it."""
    facts = {name: getattr(driver, name) for name in _MEMBERS if hasattr(driver, name)}
    facts |= dict(device=str(getattr(driver, "device", "its own device")))
    facts |= dict(can_compile=callable(getattr(driver, "compile", None)))
    if _STABLEHLO in sys.modules:
        facts |= dict(jaxlib=sys.modules["jaxlib"].__version__)
        facts |= dict(jaxlib_stablehlo=sys.modules[_STABLEHLO].get_current_version())
    plugins = importlib.metadata.entry_points(group="jax_plugins")
    return facts | dict(packages={plugin.dist.name: plugin.dist.version for plugin in plugins if plugin.dist})


def send(message: Any, file: BufferedIOBase) -> None:
    """An array goes as its bytes, since one version of NumPy may not read another's pickles."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, x: Any) -> Any:
            return (x.dtype.name, x.itemsize, x.shape, x.tobytes()) if isinstance(x, np.ndarray) else None

    Pickler(file, protocol=5).dump(message)
    file.flush()


def receive(file: BufferedIOBase) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, parts: Any) -> Any:
            name, itemsize, shape, data = parts
            return np.frombuffer(data, name if name in np.sctypeDict else f"V{itemsize}").reshape(shape).copy()

    return Unpickler(file).load()


class Host:
    """Its public methods are the calls that it answers. It keeps the driver, and the last executable."""

    def __init__(self, importing: str) -> None:
        """`importing` is the source of importing.py."""
        self._importing = _module_of("importing", importing)
        self._driver: Any = None
        self._executable: Any = None

    def open(self, path: str, source: str | None, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """`source` is that of a built-in driver."""
        self._importing.provide_unsupported()
        made = getattr(_module_of("driver", source), path.partition(":")[2]) if source else None
        self._driver = (made or self._importing.driver_class(path))(**arguments)
        facts = about(self._driver)
        facts["packages"] |= {"driver's python": sys.version.split()[0], "driver's numpy": np.__version__}
        return facts

    def count_devices(self) -> int:
        return len(self._driver.devices)

    def text_of(self, artifact: bytes) -> str:
        """In the syntax of this interpreter's jaxlib, which may not parse a newer one's text."""
        from jax.interpreters.mlir import make_ir_context

        return str(sys.modules[_STABLEHLO].deserialize_portable_artifact(make_ir_context(), artifact))

    def compile(self, module: str, arguments: Mapping[str, Any]) -> None:
        self._executable = self._driver.compile(module, **arguments)

    def run(self, arrays: Any) -> Any:
        answers = self._executable(arrays)
        return list(map(_plain, answers)) if isinstance(answers, list | tuple) else _plain(answers)

    def ask_executable(self, method: str, *arguments: Any) -> Any:
        return getattr(self._executable, method)(*arguments)

    def answer(self, method: str, *arguments: Any) -> tuple[str, Any]:
        """An exception goes as text, since the other side may lack its class."""
        try:
            return "returned", getattr(self, method)(*arguments)
        except subprocess.CalledProcessError as error:
            return "tool failed", (error.returncode, "a tool", error.stdout, error.stderr)
        except Exception as error:
            if isinstance(error, sys.modules["cinn_like"].Unsupported):
                return "refused", str(error)
            is_its_own = isinstance(error, getattr(self._driver, "compiler_errors", Exception))
            return "raised" if is_its_own else "unfit", (type(error).__name__, str(error))


def _plain(answer: Any) -> Any:
    """Bytes, or an array whose dtype has a name."""
    if isinstance(answer, bytes | bytearray | memoryview):
        return bytes(answer)
    array = np.asarray(answer)
    return array.tobytes() if array.dtype.type is np.void else array


def _module_of(name: str, source: str) -> Any:
    module = sys.modules[f"cinn_like_{name}"] = types.ModuleType(f"cinn_like_{name}")
    exec(compile(source, f"<{name}>", "exec"), vars(module))
    return module


def main() -> None:
    # Python puts this folder on the path, where iree.py would hide the package of that name.
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(os.path.realpath(__file__))]
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    with connection.makefile("rwb") as file, contextlib.suppress(EOFError):
        host = Host(receive(file))
        while True:
            send(host.answer(*receive(file)), file)


if __name__ == "__main__":
    main()
