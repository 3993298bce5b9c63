"""What an op is: a signature, a type rule, dtypes, a fusion class, and how to draw a call of it."""

import enum
import functools
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from cinn_like.ir import (
    Error,
    FusionClass,
    Node,
    Region,
    TensorType,
    Variable,
    did_you_mean,
    format_value,
    require,
    variables_of,
)
from cinn_like.ir.dtypes import DType, DTypes, dtype_names
from ._arguments import ParameterType, Role, kind_of
from ._domains import Domain
from ._draw import Draw

Arguments = dict[str, Any]
Domains = Mapping[str, Domain]
#: Makes a region whose inputs have these types, from what a caller gave for it.
RegionOf = Callable[[Any, Sequence[TensorType]], Region]


class _Ops(dict[str, "Op"]):
    """Lists the builder's ops. A look-up also finds those that only the reader makes."""

    def __init__(self) -> None:
        self.unlisted: dict[str, Op] = {}

    def __missing__(self, name: str) -> "Op":
        return self.unlisted[name]


OPS = _Ops()
ALIASES = {"elementwise_add": "add", "elementwise_mul": "multiply"}


class BrokenRule(Error):
    """An op refused a call. The message names the call, and `reason` is the error without that."""

    def __init__(self, message: str, reason: Error | None = None) -> None:
        super().__init__(message)
        self.reason = reason


class WrongDType(Error):
    def __init__(self, message: str, operand: str = "") -> None:
        super().__init__(message)
        self.operand = operand


def reason_for(refusal: Error) -> Error:
    return reason_for(refusal.reason) if isinstance(refusal, BrokenRule) and refusal.reason else refusal


class OnGpu(enum.Enum):
    """What XLA's GPU compiler makes of an op, where its fusion class does not tell. Kernel counts allow for it."""

    #: At most one instruction of one operand, which can therefore follow a reduction in its kernel.
    ONE_INSTRUCTION = enum.auto()
    LIBRARY_CALL = enum.auto()
    SEVERAL_REDUCTIONS = enum.auto()
    #: A reduction to positions, which nothing can follow in its kernel.
    ARG_REDUCTION = enum.auto()
    UPDATE_OF_A_COPY = enum.auto()
    TRANSPOSE = enum.auto()


@dataclass(frozen=True)
class Caveat:
    """An operand for which an op's fusion class cannot hold."""

    operand: str
    reason: str
    #: In which calls.
    applies: Callable[[Node], bool] = lambda _: True


@dataclass(frozen=True, eq=False)
class Op:
    #: The builder method as written: it returns the types of the results, or raises `Error`.
    rule: Callable[..., TensorType | list[TensorType]]
    fusion_class: FusionClass | Callable[[Arguments], FusionClass]
    #: What the operands may be, all of them alike; for an op without such operands, what the result may be.
    dtypes: DTypes
    #: Arguments of a call, with types for operands. Flags and enums that it omits are drawn for it.
    draw: Callable[[Draw], Arguments]
    #: Operands that have dtypes of their own, such as indices.
    own_dtypes: Mapping[str, DTypes] = field(default_factory=dict)
    #: Data that is legal and shows a wrong answer, for the operands where `ordinary` is not.
    domains: Domains | Callable[[Node], Domains] = field(default_factory=dict)
    #: Other keywords for a parameter.
    synonyms: Mapping[str, str] = field(default_factory=dict)
    caveat: Caveat | None = None
    #: Whether a compiler may regroup its arithmetic with another such op's, as it turns (x + 1) + 2 into x + 3.
    regroups: bool = False
    #: Whether it adds up many elements smoothly, although it does not regroup. Sampling narrows such an op's range.
    sums: bool = False
    #: Values of the first operand at which the derivative is infinite. Gradients that pass through one are left out.
    infinite_slope_at: tuple[float, ...] = ()
    #: Whether it reads the bits of floats. Gradients are worked out in float64, where it would mean something else.
    reads_bits: bool = False
    #: Whether its int64 result holds positions, which a backend with no 64-bit types keeps in int32.
    gives_positions: bool = False
    #: Whether run-time data says where it writes. A wrong write may damage the worker, which is then replaced.
    writes_by_index: bool = False
    #: Whether the shrinker tries it in place of the ops of its family that have the same parameters.
    is_plain: bool = False
    on_gpu: OnGpu | None = None
    #: Whether its data operands may differ in dtype, as the values that a loop carries do.
    mixes_dtypes: bool = False
    #: For an op with regions: the types of their inputs, by parameter.
    region_inputs: Callable[[Arguments], Mapping[str, Sequence[TensorType]]] | None = None
    #: Whether those inputs are its data operands, one for one, and not pairs of their elements.
    passes_operands: bool = False
    #: Whether JAX can take its gradient.
    has_gradient: bool = True
    #: Whether a float result is never rounded. Only then does a reducer that uses it give one result in any order.
    never_rounds: bool = False
    #: Whether a 0 in either operand makes the result 0, so that doubt about the other operand does not reach it.
    zero_masks: bool = False
    #: What a reducer that is just this op computes. The reference has a bound for these over every order.
    folds_to: Literal["sum", "product"] | None = None

    @property
    def name(self) -> str:
        return self.rule.__name__

    @property
    def family(self) -> str:
        return self.rule.__module__.rpartition(".")[2]

    @property
    def is_collective(self) -> bool:
        return self.family == "collective"

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        """The rule's signature without `self`."""
        whole = inspect.signature(self.rule)
        return whole.replace(parameters=list(whole.parameters.values())[1:])

    @functools.cached_property
    def kinds(self) -> dict[str, ParameterType]:
        return {name: kind_of(parameter.annotation) for name, parameter in self.signature.parameters.items()}

    @functools.cached_property
    def data_operands(self) -> list[str]:
        """The operands that `dtypes` is about."""
        return [name for name, kind in self.kinds.items() if kind.is_operand and name not in self.own_dtypes]

    @functools.cached_property
    def returns_list(self) -> bool:
        return typing.get_origin(self.signature.return_annotation) is list

    def parameters_with(self, role: Role) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind.role & role]

    def dtype_of(self, node: Node) -> DType:
        """Which of `dtypes` a node uses."""
        return (self.data_of(node) or node.outputs)[0].dtype

    def data_of(self, node: Node) -> list[Variable]:
        return [x for name in self.data_operands for x in variables_of(node.operands[name])]

    def class_of(self, arguments: Arguments) -> FusionClass:
        return self.fusion_class(arguments) if callable(self.fusion_class) else self.fusion_class

    def domains_of(self, node: Node) -> Domains:
        return self.domains(node) if callable(self.domains) else self.domains

    def bind(self, args: tuple[Any, ...], kwargs: Arguments, region_of: RegionOf) -> Arguments:
        """Every argument by name, checked against its annotation, with defaults filled in."""
        keywords = {self.synonyms.get(name, name): value for name, value in kwargs.items()}
        try:
            require(len(keywords) == len(kwargs), "an argument is given under two names")
            bound = self.signature.bind(*args, **keywords)
            bound.apply_defaults()
            arguments = {name: self.kinds[name].checked(name, value) for name, value in bound.arguments.items()}
        except (TypeError, Error) as cause:
            raise Error(f"{self.name}: {cause}") from None
        try:  # a TypeError from here on is in the caller's own function, and should keep its traceback
            return arguments if self.region_inputs is None else arguments | self._regions(arguments, region_of)
        except Error as cause:
            raise BrokenRule(f"{self.name}: {cause}", cause) from None

    def _regions(self, arguments: Arguments, region_of: RegionOf) -> Arguments:
        self._check_operand_dtypes(arguments)
        regions: Arguments = {}
        for name, types in self._region_types(arguments).items():
            try:
                given = arguments[name]
                is_list = isinstance(given, tuple)
                regions[name] = tuple(region_of(x, types) for x in given) if is_list else region_of(given, types)
            except Error as cause:
                raise BrokenRule(f"in {name}: {cause}", cause) from None
        return regions

    def _region_types(self, arguments: Arguments) -> Mapping[str, Sequence[TensorType]]:
        return {} if self.region_inputs is None else self.region_inputs(arguments)

    def infer(self, arguments: Arguments) -> list[TensorType]:
        """The types of the results."""
        try:
            self._check_operand_dtypes(arguments)
            self._check_region_inputs(arguments)
            results = self.rule(None, **arguments)
            if isinstance(results, TensorType) and not self.data_operands:
                require_dtype("the result", results.dtype, self.dtypes)
        except Error as broken:
            call = ", ".join(f"{name}={format_value(value):.200}" for name, value in arguments.items())
            raise BrokenRule(f"{self.name}({call}): {broken}", broken) from None
        return results if isinstance(results, list) else [results]

    def _check_operand_dtypes(self, arguments: Arguments) -> None:
        data = [(name, x.dtype) for name in self.data_operands for x in variables_of(arguments[name])]
        for name, dtype in data:
            require_dtype(name, dtype, self.dtypes)
            if dtype != data[0][1] and not self.mixes_dtypes:
                raise Error(f"{name} is {dtype} but {data[0][0]} is {data[0][1]}; they must share one dtype")
        for name, allowed in self.own_dtypes.items():
            for variable in variables_of(arguments[name]):
                require_dtype(name, variable.dtype, allowed)

    def _check_region_inputs(self, arguments: Arguments) -> None:
        for name, types in self._region_types(arguments).items():
            for region in arguments[name] if isinstance(arguments[name], tuple) else [arguments[name]]:
                fits = [x.type for x in region.inputs] == list(types)
                require(fits, f"{name} must take {', '.join(map(str, types))}")


def require_dtype(name: str, dtype: DType, allowed: DTypes) -> None:
    if dtype not in allowed:
        raise WrongDType(f"{name} is {dtype}, but its dtype must be one of {dtype_names(allowed)}", name)


def find_op(name: str) -> Op:
    if (op := OPS.get(ALIASES.get(name, name))) is None:
        raise Error(f"there is no op {name!r}{did_you_mean(name, OPS)}")
    return op
