"""Print each op's checklist, worked out from the default cases. Exits 1 while a box is open."""

import argparse

from cinn_like.coverage import as_markdown, checklists, in_full, op_reference, overview
from cinn_like.ir import require
from cinn_like.ops import OPS, find_op
from cinn_like.replay import apis_by_op
from cinn_like.running import comma_list
from cinn_like.testing.suite import suite_groups


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--op", type=comma_list, action="extend", help="only these ops, with every box spelt out")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--markdown", action="store_true", help="as a block to paste into a pull request")
    form.add_argument("--reference", action="store_true", help="print the op reference, docs/ops.md, instead")


def run(options: argparse.Namespace) -> int:
    if options.reference:
        require(not options.op, "--reference describes every op, and takes no --op")
        print(op_reference())
        return 0
    ops = dict.fromkeys(map(find_op, options.op)) if options.op else sorted(OPS.values(), key=lambda op: op.family)
    found = checklists(ops, suite_groups())
    layout = as_markdown if options.markdown else in_full if options.op else overview
    print(layout(found, apis_by_op()))
    return int(any(checklist.open_boxes for checklist in found))
