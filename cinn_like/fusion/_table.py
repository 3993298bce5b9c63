"""Which class fuses into which, and where XLA's GPU compiler rightly does otherwise."""

from collections.abc import Callable, Sequence

from cinn_like.ir import FusionClass, Node, Variable
from cinn_like.ops import OPS, OnGpu

Group = tuple[Node, ...]

_LIGHT = {FusionClass.ElementWise, FusionClass.Broadcast, FusionClass.Injective}

#: For a producer's class, the classes of the consumers that can share its kernel.
FUSES_INTO: dict[FusionClass, set[FusionClass]] = {
    # Any one of their elements is cheap to compute where it is needed.
    **dict.fromkeys(_LIGHT, _LIGHT | {FusionClass.Reduction}),
    # Only the thread that finishes an element has its value.
    FusionClass.Reduction: {FusionClass.ElementWise},
    # Likewise, but adding a bias is of the class Broadcast.
    FusionClass.OutFusible: {FusionClass.ElementWise, FusionClass.Broadcast},
    FusionClass.NonFusible: set(),
}

#: An op of these classes dictates its kernel's loops, so a kernel holds at most one.
ANCHORS = set(FusionClass) - _LIGHT

# Up to these sizes XLA was seen to keep a reduction in one kernel. Beyond them its cost model decides.
_LENGTH_WITH_PRODUCERS = 256
_LENGTH_IN_ONE_PASS = 1024
_LARGE_TRANSPOSE = 4096


def _is(node: Node, form: OnGpu) -> bool:
    return OPS[node.op].on_gpu is form


def sets_no_limit(node: Node) -> bool:
    """Whether the node may take any number of kernels."""
    return (
        # A product or convolution goes to cuBLAS, cuDNN or Triton. The autotuner picks, and with its pick the layout
        # changes, padding and epilogue.
        _is(node, OnGpu.LIBRARY_CALL)
        # A NonFusible op is a whole algorithm or a library call.
        or node.fusion_class == FusionClass.NonFusible
        # These reductions are made of several, and of broadcasts of their results.
        or (_is(node, OnGpu.SEVERAL_REDUCTIONS) and node.fusion_class == FusionClass.Reduction)
        # An update is made in place, on a copy, and a scatter first settles its duplicates.
        or _is(node, OnGpu.UPDATE_OF_A_COPY)
    )


def _reductions(group: Group) -> list[Node]:
    return [node for node in group if node.fusion_class == FusionClass.Reduction]


def _reduces_more_than(length: int, nodes: Group) -> bool:
    return any(node.inputs[0].size > length * node.outputs[0].size for node in _reductions(nodes))


def _for_large_transposes(group: Group, _: Sequence[Variable]) -> int:
    large = [node for node in group if _is(node, OnGpu.TRANSPOSE) and node.outputs[0].size > _LARGE_TRANSPOSE]
    return len(large) if _reductions(group) else 0


def _for_epilogues(group: Group, _: Sequence[Variable]) -> int:
    return any(
        _is(reduction, OnGpu.ARG_REDUCTION) or not _is(node, OnGpu.ONE_INSTRUCTION)
        for reduction in _reductions(group)
        for node in group[group.index(reduction) + 1 :]
    )


def _for_unlike_results(group: Group, results: Sequence[Variable]) -> int:
    keeps_order = all(node.fusion_class in (FusionClass.ElementWise, FusionClass.Broadcast) for node in group)
    return 0 if keeps_order and len({x.shape for x in results}) == 1 else len(results) - 1


#: By reason: how many more kernels than one a group may take, given the results that leave it.
DEPARTURES: dict[str, Callable[[Group, Sequence[Variable]], int]] = {
    "A long reduction uses few threads, so its operand may be computed beforehand by a kernel with more.": (
        lambda group, _: _reduces_more_than(_LENGTH_WITH_PRODUCERS, group[1:])
    ),
    "A very long reduction takes two passes.": lambda group, _: _reduces_more_than(_LENGTH_IN_ONE_PASS, group),
    "A large transpose is cheaper on its own than as a reduction's strided reads.": _for_large_transposes,
    "A reduction's epilogue takes no second operand, not even a constant, and an argmax takes no epilogue.": (
        _for_epilogues
    ),
    "Results that differ in shape or order need loops of their own.": _for_unlike_results,
}
