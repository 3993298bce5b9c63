"""`cinn-like replay`, as a user runs it."""

import pytest

LINES = {
    "pass": 'paddle.multiply(Tensor([0, 3],"float32"), Tensor([1, 3],"float32"), )',
    "malformed": "paddle.abs(Tensor([2],",
    "illegal": 'paddle.matmul(Tensor([2, 3],"float32"), Tensor([4, 5],"float32"), )',
    "unsupported": 'paddle.einsum("ii", Tensor([2, 2],"float32"), )',
    "skipped": 'paddle.abs(Tensor([100000, 100000],"float32"), )',
}
SINE = 'paddle.sin(Tensor([5],"float32"), )'

#: The sine is right, and its derivative is not.
PLANT = """
import sys
if "cinn_like.worker._serve" in sys.orig_argv:
    import jax
    from cinn_like.frontend.functions import lowering
    lowering("sin")(lambda x: jax.lax.sin(jax.lax.stop_gradient(x)))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(python, tmp_path):
    return lambda *arguments, **settings: python("-m", "cinn_like.cli", *arguments, cwd=tmp_path, **settings)


def test_each_line_gets_its_verdict_once_also_after_resuming(command, results, tmp_path):
    (tmp_path / "calls.txt").write_text("\n".join([*LINES.values()] * 2))
    run = command("replay", "--api_config_file=calls.txt", "--report=r", "--jobs=2")
    assert run.returncode == 2 and "calls.txt:2" in run.stdout and "1  paddle.einsum is not mapped" in run.stdout

    log = tmp_path / "r/results.jsonl"
    log.write_text(log.read_text()[:-20])
    assert command("replay", "--api_config_file=calls.txt", "--report=r", "--resume").returncode == 2
    records = results(tmp_path / "r")
    assert sorted((record["verdict"], record["config"]) for record in records) == sorted(LINES.items())
    assert [r["outputs"] for r in records if r["verdict"] == "pass"] == [[{"shape": [0, 3], "dtype": "float32"}]]
    for verdict, line in LINES.items():
        assert (tmp_path / f"r/api_config_{verdict}.txt").read_text() == f"{line}\n"


def test_lines_that_are_not_run_fail_the_run_only_if_no_other_is_judged(cinn_like):
    configs = [f"--api_config={LINES[verdict]}" for verdict in ("unsupported", "skipped")]
    status, printed = cinn_like("replay", *configs, "--jobs=1")
    assert status == 2 and "nothing was judged" in printed
    assert cinn_like("replay", *configs, f"--config={SINE}", "--jobs=1")[0] == 0


def test_grad_finds_a_wrong_backward_pass_that_diff_and_repro_then_show(command, cinn_like, python, results, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(PLANT)
    assert command("replay", f"--config={SINE}", "--report=forward", path=tmp_path).returncode == 0
    assert command("replay", f"--config={SINE}", "--grad", "--report=backward", path=tmp_path).returncode == 1
    (record,) = results(tmp_path / "backward")
    assert record["message"].startswith("gradient of %x0")
    assert cinn_like("diff", "forward", "backward")[0] == 1
    command("repro", "backward", record["id"], "--output=repro.py", path=tmp_path)
    ran = python(tmp_path / "repro.py", cwd=tmp_path)
    assert ran.returncode == 1 and "gradient of %x0: 5 of 5 elements differ" in ran.stdout


def test_complex_and_float8_lines_run_also_with_grad(cinn_like, results, tmp_path):
    lines = [
        'paddle.abs(Tensor([3],"complex64"))',
        'paddle.Tensor.__mul__(Tensor([3],"float32"), complex(0.0,2.0))',
        'paddle.mean(Tensor([0],"complex128"))',
        'paddle.ones(list[2], "float8_e5m2")',
    ]
    cinn_like("replay", *(f"--config={line}" for line in lines), "--grad", "--report=r", "--jobs=1")
    found = {record["id"].rpartition("__")[0]: record["verdict"] for record in results(tmp_path / "r")}
    names = ["abs__c64", "mul__f32", "mean__c128", "ones__f8e5m2"]
    assert found == {f"Replay.{name}": "pass" for name in names}


def test_a_missing_file_is_one_line(command):
    run = command("replay", "nowhere.txt")
    assert (run.returncode, run.stderr) == (2, "error: cannot read nowhere.txt: No such file or directory\n")


def test_odd_lines_are_printed_as_text_in_any_locale(command, tmp_path):
    lines = [r'paddle.abs(Tensor([2],"\ud800"))', r'paddle.abs(Tensor([2],"\x1b[2J"))', "paddle.abs(\u201cx\u201d)"]
    (tmp_path / "calls.txt").write_text("\n".join(lines), encoding="utf-8")
    run = command("replay", "calls.txt", "--report=r", "--jobs=1", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert (run.stderr, "\x1b" in run.stdout, "3 cases: " in run.stdout) == ("", False, True)
    assert (tmp_path / "r/report.html").exists()


def test_utf_16_is_named(cinn_like, results, tmp_path):
    (tmp_path / "calls.txt").write_text(f"{SINE}\r\n{LINES['pass']}\r\n", encoding="utf-16")
    assert cinn_like("replay", "calls.txt", "--report=r", "--jobs=1")[0] == 2
    assert all("UTF-16" in record["message"] for record in results(tmp_path / "r"))


def test_an_empty_tensor_that_numpy_cannot_hold_is_skipped(cinn_like):
    status, printed = cinn_like(
        "replay", '--config=paddle.abs(Tensor([0,10000000000,10000000000],"float32"))', "--jobs=1"
    )
    assert status == 2 and "1 skipped" in printed


def test_only_shards_of_the_same_lines_complete_each_other(cinn_like, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(SINE.replace("5", str(size)) for size in range(8)))
    (tmp_path / "b.txt").write_text(SINE)
    for report, file, shard in [("a0", "a.txt", 0), ("a1", "a.txt", 1), ("b1", "b.txt", 1)]:
        assert cinn_like("replay", file, f"--shard={shard}/2", f"--report={report}", "--jobs=1")[0] == 0
    assert cinn_like("report", "a0", "b1")[0] == 1
    assert cinn_like("report", "a0", "a1", "--output=whole")[0] == 0
    assert len((tmp_path / "whole/api_config_pass.txt").read_text().splitlines()) == 8
