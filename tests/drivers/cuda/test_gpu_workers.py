"""How workers share GPUs. The driver's answers are stand-ins."""

import dataclasses

import jax
import pytest

from cinn_like.drivers import Backend, Environment
from cinn_like.drivers._opening import open_driver
from cinn_like.drivers.cuda import _gpus
from cinn_like.drivers.cuda._gpus import Gpu
from cinn_like.running import CaseRunner, RunFlags, _case_runner

T4, H100 = Gpu(15 * 2**30, is_exclusive=False), Gpu(79 * 2**30, is_exclusive=False)


@pytest.fixture
def opened(monkeypatch):
    """Gives the GPUs that a worker's JAX would see, and the most workers."""
    settings, devices = dict(jax_cuda_visible_devices="all"), jax.devices("cpu")

    class Config:
        values, update = settings, settings.__setitem__

    def open_with(gpus, slot=0, name="cuda", visible="all", count=1):
        settings["jax_cuda_visible_devices"] = visible
        monkeypatch.setattr(_gpus, "visible_gpus", lambda: gpus)
        monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        with monkeypatch.context() as patch:
            patch.setattr(jax, "config", Config)
            patch.setattr(jax, "local_devices", lambda backend: devices[:1] * count)
            found = open_driver(Backend(name, slot=slot, devices=count)).environment
        assert found.can("kernels") == (name == "cuda") and found.can("recovery") == (name == "cpu")
        return settings["jax_cuda_visible_devices"], found.most_workers

    return open_with


def test_each_worker_sees_one_gpu(opened):
    assert [opened([H100] * 3, slot)[0] for slot in range(4)] == ["0", "1", "2", "0"]
    assert [opened([H100] * 3, slot, visible="1,2")[0] for slot in range(3)] == ["1", "2", "1"]


def test_a_sharded_job_gets_the_gpus_that_follow_its_workers(opened):
    assert opened([H100] * 3, slot=2, count=2)[0] == "2,0"


def test_the_smallest_gpu_limits_the_workers(opened):
    exclusive = dataclasses.replace(H100, is_exclusive=True)
    assert [opened(gpus)[1] for gpus in ([T4], [H100], [T4, H100], [exclusive] * 2)] == [5, 26, 10, 2]
    assert [opened([H100], name=name) for name in ("cpu", "tpu")] == [("all", None), ("all", 1)]


@pytest.mark.parametrize(("most", "jobs"), [(None, 64), (5, 5), (100, 64)])
def test_the_default_is_the_lesser_of_cores_and_what_the_devices_serve(monkeypatch, most, jobs):
    monkeypatch.setattr(_case_runner, "cores", lambda: 64)
    runner = CaseRunner(RunFlags(no_known_faults=True))
    runner.environment = Environment("cuda", "T4", {}, most_workers=most)
    assert runner.default_jobs == jobs
