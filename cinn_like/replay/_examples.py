"""Which APIs reach which op, as the example lines show."""

from collections import defaultdict
from pathlib import Path

from ._lines import read_lines
from ._mapper import MAPPERS
from ._syntax import parse
from ._translation import translate

#: Legal calls: at least one for each mapper, and for each of its branches that uses another op.
EXAMPLES = Path(__file__).with_name("examples.txt")


def apis_by_op() -> dict[str, list[str]]:
    """Without `paddle.`, and a name that is both a function and a method only once."""
    names = defaultdict(set)
    for api, mapper in MAPPERS.items():
        name = api.removeprefix("paddle.").removeprefix("Tensor.")
        if f"paddle.linalg.{name}" not in MAPPERS:
            names[mapper].add(name)
    found: dict[str, set[str]] = defaultdict(set)
    for call in (parse(line.text) for line in read_lines(str(EXAMPLES))):
        for node in translate(call).program.nodes:
            found[node.op] |= names[MAPPERS[call.api]]
    return {op: sorted(apis) for op, apis in found.items()}
