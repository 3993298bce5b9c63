"""What a fault is: a mutation of one JAX primitive, a trigger that says when, and a witness that shows it."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cinn_like.ir import Shape
from cinn_like.ops import OPS
from cinn_like.testing import Data, cases, tensor
from cinn_like.testing._case import Case


class Kind(enum.StrEnum):
    ALWAYS = "always slightly off"
    DTYPE = "one dtype"
    SPECIAL = "special values"
    INTERVAL = "one interval"
    SIZE = "past a size"
    SHAPE = "one shape"
    ATTRIBUTE = "one attribute"
    CONSTANT = "constants only"
    BACKWARD = "backward pass only"


@dataclass(frozen=True)
class Site:
    """One use of a primitive. Its operands are abstract values for a trigger's `applies`, and tracers after that."""

    primitive: Any
    operands: Sequence[Any]
    params: Mapping[str, Any]
    #: The abstract value of the first result.
    out: Any
    #: Which operands the compiler could fold to constants.
    constants: Sequence[bool]
    is_backward: bool

    @property
    def x(self) -> Any:
        return self.operands[0]

    @property
    def y(self) -> Any:
        return self.operands[1]

    def __getitem__(self, param: str) -> Any:
        return self.params[param]

    def clean(self, *operands: Any, **params: Any) -> Any:
        """What the sound primitive gives, with these leading operands and these parameters in place of the site's."""
        return self.primitive.bind(*operands, *self.operands[len(operands) :], **{**self.params, **params})


@dataclass(frozen=True)
class Mutation:
    words: str
    #: Returns what the faulty primitive does.
    apply: Callable[[Site], Any]


@dataclass(frozen=True)
class Example:
    """A call of an op, or the part of one that a trigger needs."""

    dtype: str | None = None
    shape: Shape | None = None
    #: By the operand's position.
    data: Mapping[int, Data] = field(default_factory=dict)
    constants: tuple[int, ...] = ()
    grad: bool = False
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def __or__(self, other: "Example") -> "Example":
        return Example(
            other.dtype or self.dtype,
            self.shape if other.shape is None else other.shape,
            {**self.data, **other.data},
            self.constants + other.constants,
            self.grad or other.grad,
            {**self.arguments, **other.arguments},
        )


@dataclass(frozen=True)
class Trigger:
    kind: Kind
    words: str
    #: Whether the site is lowered wrongly.
    applies: Callable[[Site], Any] = lambda _: True
    example: Example = Example()
    #: For an elementwise primitive, each says which elements go wrong.
    masks: tuple[Callable[[Site], Any], ...] = ()

    def __and__(self, other: "Trigger") -> "Trigger":
        """Both at once. The fault is of the first one's kind."""
        return Trigger(
            self.kind,
            f"{self.words} {other.words}",
            lambda site: self.applies(site) and other.applies(site),
            self.example | other.example,
            self.masks + other.masks,
        )

    def given(self, *data: Data, **arguments: Any) -> "Trigger":
        """The same trigger, with more said about its witness."""
        return replace(self, example=self.example | Example(data=dict(enumerate(data)), arguments=arguments))


@dataclass(frozen=True)
class Fault:
    #: The op whose default cases must catch it.
    op: str
    primitive: str
    mutation: Mutation
    trigger: Trigger
    #: An ordinary call of the op, which the trigger turns into the witness.
    usual: Example
    #: The operands that take the example's shape.
    operands: Sequence[str]

    @property
    def name(self) -> str:
        return f"{self.op}: {self.primitive} {self.mutation.words} {self.trigger.words}".strip()

    @property
    def kind(self) -> Kind:
        return self.trigger.kind

    @property
    def family(self) -> str:
        return OPS[self.op].family

    def witness(self) -> Case:
        """A case, in no grid, that passes on a sound backend and is wrong with the fault."""
        example = self.usual | self.trigger.example
        assert example.shape is not None
        arguments = dict.fromkeys(self.operands, tensor(*example.shape)) | dict(example.arguments)
        operands = [name for name, kind in OPS[self.op].kinds.items() if kind.is_operand]
        for position, data in example.data.items():
            arguments[operands[position]] = arguments[operands[position]].of(data)
        for name in (operands[position] for position in example.constants):
            value = arguments[name]
            arguments[name] = tuple(x.constant() for x in value) if isinstance(value, tuple) else value.constant()
        dtypes = None if example.dtype is None else [example.dtype]
        (case,) = cases([arguments], ops=self.op, dtypes=dtypes, grad=example.grad).expand("Witness", full=False)
        return case


class Target:
    """An op, the primitive that does its work, and an ordinary call of it: `operands` of one shape, and the rest."""

    def __init__(self, op: str, primitive: str, operands: str = "x", shape: Shape = (7, 9), /, **rest: Any) -> None:
        self._op, self._primitive, self._operands = op, primitive, operands.split()
        self._usual = Example(shape=shape, arguments=rest)

    def faults(self, *rows: tuple[Mutation, Trigger]) -> list[Fault]:
        return [Fault(self._op, self._primitive, *row, self._usual, self._operands) for row in rows]
