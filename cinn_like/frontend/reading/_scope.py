"""The program or region that is being built. MLIR's regions may use values from outside, and ours are closed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from cinn_like.ir import Region, TensorType, Variable
from cinn_like.ir.dtypes import BOOL, INT32, Array, is_complex
from cinn_like.ops import NetBuilder


@dataclass(frozen=True)
class Computed:
    scope: "Scope"
    variable: Variable


@dataclass(frozen=True, eq=False)
class Constant:
    """A constant becomes a variable only on demand, since some of our ops take one as an attribute."""

    array: Array

    @property
    def splat(self) -> Array | None:
        """The one element that fills it, if there is one."""
        is_splat = self.array.size == 1 or (self.array.size and not any(self.array.strides))
        return self.array[(0,) * self.array.ndim + (...,)] if is_splat else None


Value: TypeAlias = Computed | Constant


#: The type of a result that only stands in, since a node must have one.
NOTHING = TensorType(BOOL, ())


class Scope:
    def __init__(
        self,
        types: Sequence[TensorType],
        outer: "Scope | None" = None,
        name: str = "region",
        is_of_a_loop: bool = False,
    ) -> None:
        self.builder, self.outer, self._is_of_a_loop = NetBuilder(name), outer, is_of_a_loop
        #: In a loop's region: a further parameter that counts the trips, once something has asked for it.
        self.counter: Variable | None = None
        self.parameters = [self.builder.create_input(x.dtype, x.shape, f"arg{i}") for i, x in enumerate(types)]
        #: The input that stands for each variable of the outer scope that is used here.
        self.captured: dict[Variable, Variable] = {}
        #: In the outermost scope: the data of each input that stands for a constant.
        self.constants: dict[str, Array] = {}
        self._made: dict[Constant, Variable] = {}

    def counted(self) -> Variable:
        if self.counter is None:
            self.counter = self.builder.create_input(INT32, (), "trip")
            self.parameters.append(self.counter)
        return self.counter

    def trips(self) -> list[Value]:
        """The trip number of each enclosing loop, from the outermost in."""
        outer = [] if self.outer is None else self.outer.trips()
        return [*outer, Computed(self, self.counted())] if self._is_of_a_loop else outer

    def variable(self, value: Value) -> Variable:
        if isinstance(value, Computed):
            return value.variable if value.scope is self else self._from_outside(value)
        if value not in self._made:
            self._made[value] = self._constant(value)
        return self._made[value]

    def _constant(self, constant: Constant) -> Variable:
        b, array, splat = self.builder, constant.array, constant.splat
        if splat is not None and is_complex(array.dtype):
            parts = (b.fill_constant(array.shape, float(x), dtype=x.dtype) for x in (splat.real, splat.imag))
            return b.complex(*parts)
        if splat is not None:
            return b.fill_constant(array.shape, splat.item(), dtype=array.dtype)
        if self.outer is not None:
            return self._from_outside(constant)
        self.constants[name := f"constant{len(self.constants)}"] = array
        return b.create_input(array.dtype, array.shape, name)

    def _from_outside(self, value: Value) -> Variable:
        assert self.outer is not None
        if (x := self.outer.variable(value)) not in self.captured:
            self.captured[x] = self.builder.create_input(x.dtype, x.shape, f"outer{len(self.captured)}")
        return self.captured[x]

    def region(self, results: Sequence[Value], outside: Sequence[Variable] = ()) -> Region:
        """Its inputs are the parameters, and then one for each of `outside`, which must hold all that it captures."""
        program = self.builder.build(*map(self.variable, results))
        further = [self.captured.get(x, Variable(f"unused{i}", x.type)) for i, x in enumerate(outside)]
        return Region((*self.parameters, *further), program.nodes, program.outputs)
