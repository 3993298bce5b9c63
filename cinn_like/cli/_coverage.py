"""`cinn-like coverage`."""

import argparse
from pathlib import Path

from cinn_like import coverage
from cinn_like.drivers import ALWAYS_THERE
from cinn_like.ir import require
from cinn_like.ops import OPS, find_op
from cinn_like.replay import apis_by_op
from cinn_like.report import Conformance, command_of, merge, printable
from cinn_like.running import comma_list, cores, declare_jobs
from cinn_like.testing.suite import suite_groups

#: JAX lowers a few ops in another way for each platform, and the answer should not depend on the machine.
_BACKEND = ALWAYS_THERE


def declare(parser: argparse.ArgumentParser) -> None:
    """Print each op's checklist, worked out from the default cases. Exits 1 while a box is open."""
    parser.set_defaults(run=run)
    parser.add_argument("--op", type=comma_list, action="extend", help="only these ops, with every box spelt out")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--markdown", action="store_true", help="as a block to paste into a pull request")
    form.add_argument("--reference", action="store_true", help="print the op reference, docs/ops.md, instead")
    form.add_argument(
        "--stablehlo",
        nargs="?",
        const=True,
        type=Path,
        metavar="REPORT",
        help="print StableHLO op against element type instead: of the default cases, lowered now, or of a report",
    )
    parser.add_argument("--backend", help=f"the platform that --stablehlo lowers for (default: {_BACKEND})")
    declare_jobs(parser)


def run(options: argparse.Namespace) -> int:
    require(options.backend is None or options.stablehlo is True, "--backend is only for --stablehlo without a report")
    if options.stablehlo is not None:
        names = [find_op(name).name for name in options.op or ()]
        if options.stablehlo is True:
            return _lower_the_suite(names, options.backend or _BACKEND, options.jobs or cores())
        return _read_the_report(options.stablehlo, names)
    if options.reference:
        require(not options.op, "--reference describes every op, and takes no --op")
        print(coverage.op_reference())
        return 0
    ops = dict.fromkeys(map(find_op, options.op)) if options.op else sorted(OPS.values(), key=lambda op: op.family)
    found = coverage.checklists(ops, suite_groups())
    layout = coverage.as_markdown if options.markdown else coverage.in_full if options.op else coverage.overview
    print(layout(found, apis_by_op()))
    return int(any(checklist.open_boxes for checklist in found))


def _lower_the_suite(ops: list[str], backend: str, jobs: int) -> int:
    found, failures = coverage.survey(suite_groups(), ops, backend, jobs)
    print(printable(coverage.lowered_table(found, failures, backend, is_whole=not ops)))
    return int(not ops and bool(found.unexplained))


def _read_the_report(folder: Path, ops: list[str]) -> int:
    report = merge([folder])
    # Only the suite's records have an op under test. Replay's `op` is Paddle's name, and the fuzzer's the last node.
    is_suite = command_of(report.run).has_grids
    found = Conformance(r for r in report.records if not ops or set(ops) & ({r.op} if is_suite else set(r.ops)))
    lack = f"no record{' of these ops' if ops else ''} in {folder} lists StableHLO ops"
    require(found.total, f"{lack}; the report is from an earlier release, or no such case was lowered")
    print(printable("\n\n".join([*(f"note: {note}" for note in report.notes), coverage.outcome_table(found)])))
    return 0
