"""Each op's checklist: what its default cases cover, and what its type rule makes impossible."""

import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from cinn_like.ir import Error, FusionClass, Node, Shape, format_value, variables_of
from cinn_like.ir.dtypes import ALL, EVERY
from cinn_like.ops import Op, WrongDType, reason_for
from cinn_like.report import grouped
from cinn_like.testing import OpTest
from cinn_like.testing.suite import Case, cases_of
from ._probe import Probe, shapes_in


class Topic(enum.StrEnum):
    RANK = "rank"
    SIZES = "sizes"
    EMPTY = "0-size"
    DTYPE = "dtype"
    BROADCAST = "broadcast"
    ATTRIBUTE = "attribute"
    REFUSED = "refused"


@dataclass(frozen=True)
class Box:
    topic: Topic
    label: str
    is_ticked: bool
    #: Why no case can tick it.
    obstacle: str | None = None

    @property
    def is_open(self) -> bool:
        return not self.is_ticked and self.obstacle is None


@dataclass(frozen=True)
class Checklist:
    op: Op
    fusion_classes: Sequence[FusionClass]
    #: The operand whose shape the boxes for ranks and sizes are about.
    main_role: str
    case_count: int
    boxes: Sequence[Box]

    @property
    def open_boxes(self) -> list[Box]:
        return [box for box in self.boxes if box.is_open]


@dataclass(frozen=True)
class _ShapeGoal:
    topic: Topic
    label: str
    is_met: Callable[[Shape], bool]
    #: A size that, put into a plain shape, may meet the goal.
    size: int | None = None

    def offers(self, plain_shapes: Iterable[Shape]) -> Iterable[Shape]:
        varied = (variant for shape in plain_shapes for variant in self._variants(shape))
        return dict.fromkeys(filter(self.is_met, varied))

    def _variants(self, shape: Shape) -> Iterator[Shape]:
        """The size goes on one axis, on the last two for the sake of square matrices, and on all."""
        if self.size is None:
            yield shape
            return
        axes = range(len(shape))
        for chosen in [*([axis] for axis in axes), axes[-2:], axes]:
            yield tuple(self.size if axis in chosen else shape[axis] for axis in axes)


def _rank(rank: int) -> _ShapeGoal:
    return _ShapeGoal(Topic.RANK, str(rank), lambda shape: len(shape) == rank)


_SHAPE_GOALS = [
    *map(_rank, range(6)),
    _ShapeGoal(Topic.SIZES, "an axis of 1", lambda shape: 1 in shape and max(shape) > 1 and 0 not in shape, 1),
    _ShapeGoal(Topic.SIZES, "below 1024", lambda shape: any(1 < size < 1024 for size in shape) and 0 not in shape),
    _ShapeGoal(Topic.SIZES, "above 1024", lambda shape: any(size > 1024 for size in shape) and 0 not in shape, 2048),
    _ShapeGoal(Topic.SIZES, "all ones", lambda shape: set(shape) == {1}, 1),
    _ShapeGoal(Topic.EMPTY, "first", lambda shape: 0 in shape[:1], 0),
    _ShapeGoal(Topic.EMPTY, "middle", lambda shape: 0 in shape[1:-1], 0),
    _ShapeGoal(Topic.EMPTY, "last", lambda shape: 0 in shape[1:][-1:], 0),
]


def checklists(ops: Iterable[Op], groups: Iterable[type[OpTest]]) -> list[Checklist]:
    # A case of several ops tests a fusion or a rewrite, and must not hide a gap in an op's own cases.
    own = (case for group in groups for case in cases_of(group) if not case.count_kernels and not case.is_of_a_pattern)
    cases = grouped(own, lambda case: case.op)
    return [checklist(op, cases.get(op.name, [])) for op in ops]


def checklist(op: Op, cases: Sequence[Case]) -> Checklist:
    probe = Probe(op)
    shaped = _calls(_in_groups(cases, "Shape", "Broadcast"))
    boxes = [
        *_shape_boxes(probe, shaped),
        *_dtype_boxes(op, _calls(_in_groups(cases, "Dtype"))),
        *_broadcast_boxes(probe, shaped),
        *_attribute_boxes(probe, cases),
        *_refusal_boxes(op, _in_groups(cases, "Invalid")),
    ]
    return Checklist(op, probe.fusion_classes, probe.main_role, len(cases), boxes)


def _in_groups(cases: Iterable[Case], *endings: str) -> list[Case]:
    return [case for case in cases if case.group.endswith(endings)]


def _calls(cases: Iterable[Case]) -> list[Node]:
    """The calls that valid cases make of their own op."""
    calls = []
    for case in cases:
        if case.broken_rule is None:
            try:
                calls += [node for node in case.program().nodes if node.op == case.op]
            except Error as refusal:
                raise Error(f"{case.id} cannot be built: {refusal}") from None
    return calls


def _shape_boxes(probe: Probe, calls: Iterable[Node]) -> Iterator[Box]:
    shapes = {shape for node in calls for shape in shapes_in(node, probe.main_role)}
    for goal in _SHAPE_GOALS:
        is_met = any(map(goal.is_met, shapes))
        obstacle = None if is_met else probe.refusal_of_shapes(goal.offers(probe.plain_shapes))
        yield Box(goal.topic, goal.label, is_met, obstacle)


def _dtype_boxes(op: Op, calls: Sequence[Node]) -> Iterator[Box]:
    used = set(map(op.dtype_of, calls))
    yield from (Box(Topic.DTYPE, dtype.name, dtype in used) for dtype in op.dtypes)
    for operand, dtypes in op.own_dtypes.items():
        used = {x.dtype for node in calls for x in variables_of(node.operands[operand])}
        yield from (Box(Topic.DTYPE, f"{operand}: {dtype}", dtype in used) for dtype in dtypes)


def _broadcast_boxes(probe: Probe, calls: Sequence[Node]) -> list[Box]:
    if broadcastable := list(filter(probe.can_broadcast, probe.operands)):
        return [
            Box(Topic.BROADCAST, f"{operand} stretched", any(probe.is_broadcast(node, operand) for node in calls))
            for operand in broadcastable
        ]
    if all(len(node.inputs) < 2 for node in probe.calls):
        obstacle = "there is no second operand"
    elif refusal := probe.refusal_to_broadcast():
        obstacle = f"with an axis shrunk to 1, {refusal}"
    else:
        obstacle = "the rule ties no operand's sizes to another's"
    return [Box(Topic.BROADCAST, "of an operand", False, obstacle)]


def _attribute_boxes(probe: Probe, cases: Iterable[Case]) -> Iterator[Box]:
    choices = {name: kind.choices for name, kind in probe.op.kinds.items() if kind.choices}
    if probe.op.data_operands and "dtype" in probe.op.kinds:  # without operands, the dtype boxes cover it
        choices["dtype"] = EVERY
    calls = _calls(cases) if choices else []
    for name, values in choices.items():
        for value in values:
            is_used = any(node.attrs[name] == value for node in calls)
            obstacle = None if is_used else probe.refusal_of_value(name, value)
            yield Box(Topic.ATTRIBUTE, f"{name}={format_value(value)}", is_used, obstacle)


def _refusal_boxes(op: Op, cases: Iterable[Case]) -> Iterator[Box]:
    refusals = [(case.dtype, operand) for case in cases if (operand := _refused_operand(case))]
    dtypes, operands = {dtype for dtype, _ in refusals}, {operand for _, operand in refusals}
    if op.data_operands or "dtype" in op.kinds:  # otherwise no call can name a wrong dtype
        yield from (Box(Topic.REFUSED, dtype.name, dtype in dtypes) for dtype in ALL if dtype not in op.dtypes)
    for operand, allowed in op.own_dtypes.items():
        if not set(ALL).issubset(allowed):
            yield Box(Topic.REFUSED, f"{operand}: another dtype", operand in operands)


def _refused_operand(case: Case) -> str | None:
    """The operand whose dtype the builder refuses, if the case expects a refusal."""
    try:
        case.program()
    except Error as refusal:
        if case.broken_rule is not None and isinstance(reason := reason_for(refusal), WrongDType):
            return reason.operand
    return None
