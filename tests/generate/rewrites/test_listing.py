"""The suite's own run checks every listed case. These tests show that the check can fail, and when it must not."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

import cinn_like as cl
from cinn_like.generate.growing import _values
from cinn_like.generate.rewrites import Listed, Variant, _variant, digest_of, patterns, read_list, write_list
from cinn_like.ir import Job
from cinn_like.ir.dtypes import ALL, COMPLEX, FLOAT32, FLOAT64, bits_of, part_dtype
from cinn_like.testing import _rewrites
from cinn_like.testing._flags import Flags
from cinn_like.testing._session import Session
from tools import list_rewrites

LISTS = sorted(Path(__file__).parents[3].glob("op_tests/rewrites/*.txt"))


@pytest.fixture
def one_case(tmp_path):
    variant = Variant(patterns()["slice_of_pad"], FLOAT32)
    write_list(file := tmp_path / "mine.txt", [list_rewrites.entry_for("slice", variant)])
    _rewrites._job_of.cache_clear()
    return file


def edit_the_data(monkeypatch):
    monkeypatch.setattr(_values, "_landmarks", lambda dtype: np.ones(1, dtype))


def change_numpys_stream(monkeypatch):
    monkeypatch.setattr(np.random, "default_rng", lambda seed: np.random.Generator(np.random.PCG64DXSM(seed)))


def refuse_every_attempt(monkeypatch):
    monkeypatch.setattr(_variant, "LEAST_JUDGED", 2)


def test_every_pattern_has_cases_in_the_file_of_its_topic():
    listed = {(file.stem, case.variant.pattern.name) for file in LISTS for case in read_list(file)}
    assert listed == {(pattern.topic, name) for name, pattern in patterns().items()}


def test_a_list_is_written_as_it_was_read(tmp_path):
    for file in LISTS:
        write_list(tmp_path / file.name, list(read_list(file)))
        assert (tmp_path / file.name).read_text() == file.read_text()


@pytest.mark.parametrize("dtype", sorted({*ALL, *COMPLEX}, key=str), ids=str)
def test_a_digest_sees_one_bit_of_data_but_not_the_last_of_a_float64(program_of, dtype):
    x = np.ones(100, dtype)
    program = program_of(lambda b, x: b.reverse(x, [0]), x=x)

    def after_adding(step):
        other = x.copy()
        bits_of(other.view(part_dtype(dtype)))[50:51] += np.int64(step).astype(f"u{part_dtype(dtype).itemsize}")
        return digest_of(Job(program, dict(x=other)))

    if part_dtype(dtype) == FLOAT64:
        assert after_adding(-8) == after_adding(0) == after_adding(8) != after_adding(2**20)
    else:
        assert after_adding(0) != after_adding(-1)


def test_a_digest_sees_attributes_the_order_of_operands_and_constants(program_of):
    feeds = dict(x=np.ones((2, 2), FLOAT32), y=np.ones((2, 2), FLOAT32))
    bodies = [lambda b, x, y: b.concat([x, y], 0), lambda b, x, y: b.concat([y, x], 0)]
    bodies += [lambda b, x, y, axis=axis: b.reverse(b.add(x, y), [axis]) for axis in (0, 1)]
    jobs = [Job(program_of(body, **feeds), feeds) for body in bodies]
    assert len({*map(digest_of, jobs), digest_of(dataclasses.replace(jobs[0], constants=frozenset("y")))}) == 5


@pytest.mark.parametrize("change", [edit_the_data, change_numpys_stream, refuse_every_attempt])
def test_a_changed_case_is_broken_and_the_backend_is_not_blamed(one_case, monkeypatch, change):
    (case,) = _rewrites.rewrite_cases(one_case).expand("TestMine", full=False)
    session = Session(Flags(backend="cpu", no_known_faults=True))
    with monkeypatch.context() as patch:
        change(patch)
        record = session.run(case)
    assert record.verdict == "broken"
    assert "not the case that was released" in record.message and "no fault of the backend" in record.message
    assert session.run(case).verdict == "pass"


def test_a_case_without_a_digest_is_refused():
    with pytest.raises(cl.Error, match="not the case that was released"):
        Listed("slice", Variant(patterns()["slice_of_pad"], FLOAT32), "").job()


def test_only_renewing_changes_a_digest(one_case, monkeypatch, capsys):
    before = one_case.read_text()
    assert list_rewrites.updated(one_case, renews=False)
    edit_the_data(monkeypatch)
    assert not list_rewrites.updated(one_case, renews=False)
    assert one_case.read_text() == before
    assert "changed: test_slice__slice_of_pad__f32" in capsys.readouterr().out
    assert list_rewrites.updated(one_case, renews=True) and list_rewrites.updated(one_case, renews=False)
    assert one_case.read_text() != before


def test_no_digest_is_stored_that_processors_could_disagree_on_or_whose_op_is_another(monkeypatch):
    variant = Variant(patterns()["slice_of_pad"], FLOAT32)
    with pytest.raises(cl.Error, match="must end in pad"):
        list_rewrites.entry_for("pad", variant)
    monkeypatch.setattr(list_rewrites, "_EXP2_ERROR", 2**-22)
    with pytest.raises(cl.Error, match="processors may disagree"):
        list_rewrites.entry_for("slice", variant)
