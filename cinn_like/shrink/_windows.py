"""Runs of consecutive nodes, as jobs of their own."""

from collections.abc import Collection

from cinn_like.ir import Job, Node, results_of
from ._locating import intermediates, known_at_compile_time, part_of


class Windows:
    """A window is fed what the reference gives for the nodes outside it. It keeps the constants that it uses."""

    def __init__(self, job: Job) -> None:
        self._job, self.values = job, intermediates(job)
        known = known_at_compile_time(job)
        #: The nodes that depend on a parameter; or all nodes, if none does.
        self.nodes = [node for node in job.program.nodes if not known.issuperset(node.outputs)] or [*job.program.nodes]

    def of(self, inside: Collection[Node]) -> Job:
        """The window of these nodes. It returns only what is used outside it, so that XLA fuses as in the whole."""
        inside, program = set(inside), self._job.program
        used = {x for node in program.nodes if node not in inside for x in node.inputs}.union(program.outputs)
        given = {x: self.values[x] for node in self.nodes if node not in inside for x in node.outputs}
        return part_of(self._job, [x for x in results_of(filter(inside.__contains__, self.nodes)) if x in used], given)
