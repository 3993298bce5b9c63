"""Checks a function on the CPU backend, and changes what that gives. Nothing is shrunk, which is slow."""

import contextlib
import dataclasses
from unittest import mock

import numpy as np

from cinn_like.checking import judge, observed
from cinn_like.drivers import EXECUTE, Backend, Reading, worker_for
from cinn_like.frontend.tracing import traced_call
from cinn_like.modules._jobs import job_of_module
from cinn_like.modules._limits import Limits

WORKER = worker_for(Backend("cpu"))


def job_of(fn, *args):
    text, inputs, callbacks = traced_call(fn, args, {}).module_for("cpu")
    return job_of_module(text, inputs, WORKER, None, 0, Limits()), callbacks


@contextlib.contextmanager
def tampered(module=None, copy=None):
    """Each takes the list of results of its run: of the module itself, or of the copy that records its sites."""
    calling = WORKER.calling

    @contextlib.contextmanager
    def changed(function, *arguments, **settings):
        with calling(function, *arguments, **settings) as answer:
            change = function == EXECUTE and (copy if arguments[1].keeps_executable else module)

            def changed_answer():
                execution = answer()
                results = change([x.copy() for x in execution.reading.outputs])
                return dataclasses.replace(execution, reading=Reading(list(map(np.asarray, results))))

            yield changed_answer if change else answer

    with mock.patch.object(WORKER, "calling", changed):
        yield


def checked(fn, *args, module=None, copy=None):
    job, callbacks = job_of(fn, *args)
    with tampered(module, copy):
        return judge(observed(job, WORKER, 60, None, callbacks), WORKER, 60)


def zeros(results):
    return list(map(np.zeros_like, results))


def scaled(*positions):
    """Makes those results 1% too large."""

    def change(results):
        for position in positions:
            results[position] *= 1.01
        return results

    return change
