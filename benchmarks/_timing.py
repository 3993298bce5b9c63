"""Times a Python command from its start to its end."""

import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Timed(NamedTuple):
    seconds: float
    printed: str


@functools.cache
def _bytecode_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def timed(*arguments: str | Path) -> Timed:
    """Bytecode is cached as it is for an installed package, even where the environment forbids that."""
    environment = dict(os.environ)
    if environment.pop("PYTHONDONTWRITEBYTECODE", None):
        environment.setdefault("PYTHONPYCACHEPREFIX", _bytecode_folder().name)
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}python {' '.join(map(str, arguments))} exited with status {done.returncode}")
    return Timed(time.perf_counter() - started, done.stdout)
