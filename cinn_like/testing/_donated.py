"""`donated`: a grid's calls, with inputs whose buffers the backend may reuse."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cinn_like.ir import require
from ._case import Case
from ._grid import Grid


@dataclass(frozen=True)
class donated(Grid):
    """Each case of `calls`, with each input donated that has a result's type, and with as many as there are results.

    One more case returns every input as well, and its first result twice.
    """

    calls: Grid

    def expand(self, group: str, full: bool) -> Iterator[Case]:
        for case in self.calls.expand(group, full=False):
            program = case.program()
            parameters = [name for name, x in case.inputs() if not x.is_constant]
            results = [x.type for x in program.outputs]
            reusable = [x.name for x in program.used_inputs if x.name in parameters and x.type in results]
            require(reusable, f"{case.id} has no input of a result's type, so a donation would test nothing")
            first, everything = frozenset(reusable[:1]), frozenset(reusable[: len(results)])
            for donated in dict.fromkeys([everything, *(frozenset([name]) for name in reusable)]):
                yield replace(case, name=f"{case.name}__donating_{'_'.join(sorted(donated))}", donated=donated)
            repeats = (*(x.name for x in program.used_inputs), program.outputs[0].name)
            name = f"{case.name}__donating_{reusable[0]}__returning_all"
            yield replace(case, name=name, donated=first, also_returns=repeats)
