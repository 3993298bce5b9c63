import os
import subprocess
import sys
from pathlib import Path

import pytest

import cinn_like as cl

ROOT = Path(__file__).parents[1]


@pytest.fixture
def program_of():
    """Builds a program from `body(builder, *inputs)`, with an input for each feed."""

    def build(body, **feeds):
        b = cl.NetBuilder("test")
        outputs = body(b, *(b.create_input(feed.dtype, feed.shape, name) for name, feed in feeds.items()))
        return b.build(*outputs) if isinstance(outputs, list) else b.build(outputs)

    return build


@pytest.fixture
def python():
    """Runs a new interpreter as a user would, with `path` ahead of the checkout on its module path."""

    def run(*arguments, path=None, cwd=ROOT):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        environment["PYTHONPATH"] = os.pathsep.join(str(entry) for entry in (path, ROOT) if entry)
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)

    return run
