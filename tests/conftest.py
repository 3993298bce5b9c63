import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import cinn_like as cl
from cinn_like.cli import main

ROOT = Path(__file__).parents[1]


def pytest_addoption(parser):
    parser.addoption("--list-skipped", metavar="FILE", help="write the id of each skipped test to FILE, one a line")


def pytest_terminal_summary(terminalreporter, config):
    if (file := config.getoption("--list-skipped")) and not hasattr(config, "workerinput"):
        Path(file).write_text("".join(f"{report.nodeid}\n" for report in terminalreporter.stats.get("skipped", [])))


@pytest.fixture
def program_of():
    """Builds a program from `body(builder, *inputs)`, with an input for each feed."""

    def build(body, **feeds):
        b = cl.NetBuilder("test")
        outputs = body(b, *(b.create_input(feed.dtype, feed.shape, name) for name, feed in feeds.items()))
        return b.build(*outputs) if isinstance(outputs, list) else b.build(outputs)

    return build


@pytest.fixture
def cinn_like(capsys):
    """Runs the command in this process, which costs far less. Gives the exit status, and all that was printed."""

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run


def _as_a_user(arguments, path=None, cwd=ROOT, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")} | variables
    entries = (path, ROOT, os.environ.get("PYTHONPATH"))
    environment["PYTHONPATH"] = os.pathsep.join(str(entry) for entry in entries if entry)
    return dict(args=[sys.executable, *map(str, arguments)], cwd=cwd, env=environment, text=True)


@pytest.fixture(scope="session")
def python():
    """Runs a new interpreter as a user would, with `path` ahead of the checkout on its module path."""

    def run(*arguments, **settings):
        return subprocess.run(**_as_a_user(arguments, **settings), capture_output=True, timeout=600)

    return run


@pytest.fixture
def start_python():
    """Like `python`, but returns the running process, which leads a process group of its own."""
    started = []
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)

    def start(*arguments, stdout=subprocess.DEVNULL, **settings):
        command = _as_a_user(arguments, **settings)
        started.append(subprocess.Popen(**command, stdout=stdout, stderr=subprocess.STDOUT, start_new_session=True))
        return started[-1]

    yield start
    signal.signal(signal.SIGINT, inherited)
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def results():
    """The lines of a report folder, by id."""

    def read(folder):
        records = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
        return sorted(records, key=lambda record: record["id"])

    return read


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return wait
