"""Runs that are killed, resumed, divided and watched."""

import os
import pty
import re
import signal
import socket
import termios
from xml.etree import ElementTree

import psutil
import pytest

FAMILY = ["-m", "op_tests.test_reduce"]
SUITE = ["-m", "op_tests", "--jobs=2"]
RUNNERS = pytest.mark.parametrize("runner", [FAMILY, SUITE], ids=["absl", "suite"])
#: Any of pytest's arguments has the suite run under xdist.
WITH_XDIST = pytest.mark.parametrize("runner", [FAMILY, SUITE, [*SUITE, "-q"]], ids=["absl", "suite", "xdist"])
CASES = "--case=TestReduceDtype.test_reduce_max__[fi]*,TestReduceDtype.test_reduce_sum__f32_*"

IN_THE_WORKER = """
import os, pathlib, sys, time
if "cinn_like.worker._serve" in sys.orig_argv:
    from jax import lax
    here = pathlib.Path(__file__).parent
"""
STALLS = IN_THE_WORKER + """    lax.reduce_sum = lambda *_: ((here / "stalled").touch(), time.sleep(600))"""
DIES_FOR_GOOD = (
    IN_THE_WORKER
    + """    if (here / "dead").exists():
        sys.exit("the driver is gone")
    lax.reduce_max = lambda *_: ((here / "dead").touch(), os.abort())"""
)


@pytest.fixture(scope="module")
def selected(python):
    return sorted(python(*FAMILY, CASES, "--list").stdout.split())


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def ids(records):
    return [record["id"] for record in records]


@RUNNERS
@pytest.mark.parametrize("ending", ["kill", "ctrl-c"])
def test_a_run_that_is_cut_off_leaves_nothing_and_is_resumed(
    python, cinn_like, start_python, wait_until, results, selected, runner, ending, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text(STALLS)
    report = tmp_path / "report"
    top = start_python(*runner, CASES, f"--report={report}", path=tmp_path)
    wait_until(lambda: (tmp_path / "stalled").exists() and (report / "results.jsonl").stat().st_size)
    family = psutil.Process(top.pid).children(recursive=True)
    if ending == "kill":
        top.kill()
    else:
        os.killpg(top.pid, signal.SIGINT)
    assert top.wait() != 0
    wait_until(lambda: all(map(has_ended, family)))

    before = results(report)
    status, printed = cinn_like("report", report)
    assert status == 1 and f"stopped after {len(before)} of {len(selected)} cases" in printed
    with (report / "results.jsonl").open("a") as file:
        file.write('{"id": "TestReduceDt')
    done = python(*runner, CASES, f"--report={report}", "--resume")
    assert done.returncode == 0, done.stdout + done.stderr
    assert ids(results(report)) == selected
    assert all(record in results(report) for record in before)
    assert f"{len(results(report))} cases: " in done.stdout
    assert cinn_like("report", report)[0] == 0


@WITH_XDIST
def test_a_finished_run_keeps_its_status_when_resumed(python, runner, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(IN_THE_WORKER + "    lax.reduce_max = lax.reduce_min")
    flags = [*runner, "--case=TestReduceDtype.test_reduce_max__f32*", f"--report={tmp_path}", "--resume"]
    assert python(*flags, path=tmp_path).returncode == 1
    again = python(*flags)
    assert again.returncode == 1
    assert "1 case: 0 pass, 1 wrong" in again.stdout


@WITH_XDIST
def test_a_backend_that_cannot_start_again_stops_the_run(python, results, runner, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(DIES_FOR_GOOD)
    done = python(*runner, CASES, f"--report={tmp_path}", path=tmp_path)
    assert done.returncode == 2
    assert "the driver is gone" in done.stdout + done.stderr
    assert sum(record["verdict"] != "pass" for record in results(tmp_path)) <= 2  # a crash for each worker


def test_shards_hold_each_case_once_however_they_are_counted(python, tmp_path):
    def listed(*flags, **variables):
        return python(*FAMILY, "--list", *flags, **variables).stdout.split()

    first, second = listed("--shard=1/2"), listed("--shard=2/2")
    assert sorted(first + second) == sorted(listed())
    assert 0.8 < len(first) / len(second) < 1.25
    status = tmp_path / "status"
    assert listed(TEST_TOTAL_SHARDS="2", TEST_SHARD_INDEX="0", TEST_SHARD_STATUS_FILE=str(status)) == second
    assert status.exists()


@pytest.mark.parametrize(("runner", "flag"), [(FAMILY, "--xml_output_file"), (SUITE, "--junitxml")])
def test_a_shard_writes_junit_xml(python, runner, flag, tmp_path):
    done = python(*runner, CASES, f"{flag}={tmp_path}/junit.xml", TEST_TOTAL_SHARDS="2", TEST_SHARD_INDEX="1")
    assert done.returncode == 0, done.stdout + done.stderr
    names = {case.get("name") for case in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")}
    assert names == {line.partition(".")[2] for line in python(*FAMILY, CASES, "--list", "--shard=1/2").stdout.split()}


def test_remote_workers_report_to_the_controller(python, start_python, wait_until, results, selected, tmp_path):
    workers = []
    for _ in range(2):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        server = psutil.Process(
            start_python("-m", "execnet.script.socketserver", f"127.0.0.1:{port}", cwd=tmp_path).pid
        )
        wait_until(server.net_connections)
        workers += ["--tx", f"socket=127.0.0.1:{port}"]
    done = python("-m", "op_tests", CASES, "--seed=3", f"--report={tmp_path}", *workers)
    assert done.returncode == 0, done.stdout + done.stderr
    assert ids(results(tmp_path)) == selected


@WITH_XDIST
def test_a_terminal_gets_a_bar_and_each_failure_before_the_summary(start_python, runner, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(IN_THE_WORKER + "    lax.reduce_max = lax.reduce_min")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    start_python(*runner, CASES, stdout=theirs, path=tmp_path)
    os.close(theirs)
    screen = b""
    with open(ours, "rb", buffering=0) as terminal:
        while b" cases: " not in screen:
            screen += terminal.read(4096)
    assert re.search(rb"[\r\n]wrong  TestReduceDtype.test_reduce_max", screen)
    assert re.search(rb"%\|.*\| \d+/\d+, .* left, .*\d wrong", screen)
