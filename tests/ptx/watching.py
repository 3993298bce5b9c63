"""Runs a few lines of PTX under a sanitizer, and tells where its reports point."""

from cinn_like import ptx
from .kernels import run


def watched(body, filler=ptx.FILLERS[0], **arguments):
    """What `run` gives, with the sanitizer's `faults` and `reads` of undefined bytes."""
    sanitizer = ptx.Sanitizer(filler)
    ran = run(body, sanitizer=sanitizer, **arguments)
    ran.faults, ran.reads = sanitizer.faults, sanitizer.undefined_reads
    return ran


def line_of(ran, words):
    """How a report names the only line of the kernel that has these words."""
    (number,) = (i for i, line in enumerate(ran.text.splitlines(), 1) if words in line)
    return f"line {number}, `"


def only(reports, hazard, ran, words):
    """The one report, which must be of that hazard, and placed in the kernel's line that has `words`."""
    (report,) = reports
    assert report.hazard == hazard
    assert report.place.startswith(f"kernel test, {line_of(ran, words)}"), report
    return report.event
