"""Builds a pattern into a program, with something drawn for each hole."""

import ast
import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from cinn_like.ir import Error, Shape, TensorType, Variable, require, variables_of
from cinn_like.ir.dtypes import BOOL, DType, array_of, is_complex
from cinn_like.ops import Domain
from ..growing import PartialProgram
from ._calls import build
from ._holes import DTYPE_HOLES, DTYPE_NAMES, MASKS, POSITIONS, SIZES, Holes, is_tensor_hole, letter_of, named_number
from ._misses import Kind, Misses
from ._names import ARITHMETIC, CLASSES, QUERIES, RELATIVE, stem_of
from ._pattern import Pattern, callee
from ._site import Freedom, Site, Term, Want

#: Lets the fuzzer fill a hole with a tensor of its own. If it returns None, the hole becomes a new input.
Supply = Callable[[TensorType], Variable | None]

#: XLA is slow to fold a larger constant.
_LARGEST_CONSTANT = 20_000


class Filling:
    def __init__(self, pattern: Pattern, partial: PartialProgram, holes: Holes, supply: Supply) -> None:
        self._pattern, self._partial, self._supply = pattern, partial, supply
        self.d, self.misses, self.holes = holes.d, holes.misses, holes
        self._filled: dict[str, Any] = {}
        self._uses: dict[str, list[ast.AST]] = {}
        self._constants: dict[ast.expr, int] = {}
        self._roots: set[ast.expr] = set()
        #: While a lambda is traced: its builder, and the tensors in its scope.
        self._builder: Any = None
        self._locals: dict[str, Variable] = {}
        self._axis: int | None = None
        self.last_results: list[Variable] = []
        #: Intermediate results that a near miss returns as well, to give them a second user.
        self.shared: list[Variable] = []

    def run(self, statements: Sequence[ast.stmt], like: Sequence[Variable] = ()) -> list[Variable]:
        """The results of the last statement. `like` gives the types of those that have none yet, such as a number."""
        *assignments, last = statements
        for assignment in assignments:
            assert isinstance(assignment, ast.Assign)
            self._filled[ast.unparse(assignment.targets[0])] = self.value_of(assignment.value, Want())
        assert isinstance(last, ast.Expr)
        roots = [term.node for term in Term(last.value, self).items]
        self._roots = set(roots)
        if like:
            return [self.tensor_of(root, Want(x.shape, x.dtype)) for root, x in zip(roots, like, strict=True)]
        values = (self.value_of(root, Want()) for root in roots)
        return [x for value in values for x in (value if isinstance(value, list) else [value])]

    def value_of(self, node: ast.expr, want: Want) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._named(name, node, want)
            case ast.List(items) | ast.Tuple(items):
                values = [self.value_of(item.value if isinstance(item, ast.Starred) else item, want) for item in items]
                parts = [v if isinstance(item, ast.Starred) else [v] for item, v in zip(items, values, strict=True)]
                return [each for part in parts for each in part]
            case ast.Subscript(ast.Name(name) as hole, sizes) if self._is_shaped_hole(node):
                shape = tuple(np.ravel(self.value_of(sizes, Want())).astype(int).tolist())
                require(min(shape, default=0) >= 0, "a size is negative")
                return self._named(name, hole, Want(shape, want.dtype, want.room))
            case ast.Subscript(whole, index):
                entries, place = self.value_of(whole, Want()), self.value_of(index, Want())
                require(np.isin(place, range(-len(entries), len(entries))).all(), "there is no such entry")
                return entries[place]
            case ast.Call():
                return self._called(node, want)
        raise AssertionError(f"a pattern cannot hold {ast.unparse(node)}")

    def tensor_of(self, node: ast.expr, want: Want) -> Variable:
        value = self.value_of(node, want)
        if isinstance(value, list) and value and isinstance(value[0], Variable):
            return value[0]
        if isinstance(value, Variable):
            return value
        if self._axis is not None and np.ndim(value):
            require(self._axis < len(value), "there must be a start for each axis")
            value = value[self._axis]
        shape = self.holes.shape if want.shape is None else want.shape
        return self._constant(node, value, TensorType(want.dtype or self.d.dtype, shape))

    def freedom_of(self, node: ast.expr) -> Freedom:
        match node:
            case ast.Name(name):
                known = self._locals.get(name, self._filled.get(name))
                if isinstance(known[0] if isinstance(known, list) and known else known, Variable):
                    return Freedom.SETTLED
                return Freedom.OPEN_HOLE if known is None and is_tensor_hole(name) else Freedom.NUMBER
            case ast.Subscript(whole):
                return Freedom.SETTLED if self._is_shaped_hole(node) else self.freedom_of(whole)
            case ast.List(items) | ast.Tuple(items):
                return min(map(self.freedom_of, items), default=Freedom.NUMBER)
            case ast.Call(_, args) if callee(node) not in QUERIES:
                least = min(map(self.freedom_of, args), default=Freedom.NUMBER)
                if least == Freedom.NUMBER:
                    return least if callee(node) in ARITHMETIC else Freedom.OPEN_HOLE
                return min(least, Freedom.OPEN_CALL)
        return Freedom.NUMBER

    def _is_shaped_hole(self, node: ast.Subscript) -> bool:
        name = node.value.id if isinstance(node.value, ast.Name) else ""
        return is_tensor_hole(name) and not isinstance(self._filled.get(name), list)

    def hole(self, name: str, dtype: DType | None = None) -> Any:
        if name not in self._filled:
            self._filled[name] = self.holes.draw(name, dtype or self.d.dtype)
        return self._filled[name]

    def _named(self, name: str, node: ast.AST, want: Want) -> Any:
        if name in self._locals:
            return self._locals[name]
        if name in ("T", "index", *DTYPE_NAMES):
            return self.d.dtype if name == "T" else self.holes.index_dtype if name == "index" else DTYPE_NAMES[name]
        if name in DTYPE_HOLES:
            return self.hole(name)
        if letter_of(name) is None and name not in self._filled:
            return named_number(name, want.dtype or self.d.dtype)
        uses = self._uses.setdefault(name, [])
        if node not in uses:
            uses.append(node)
        use = uses.index(node)
        is_fixed = name[0] in SIZES or isinstance(self._filled.get(name), list) or self._builder is not None
        is_apart = (
            use > 0 and not is_fixed and self.misses.take(Kind.APART, f"{name}_apart{use + 1 if use > 1 else ''}")
        )
        if not is_tensor_hole(name) and not isinstance(self._filled.get(name), Variable):
            is_drawn = is_apart and letter_of(name)
            return self.holes.draw(name, want.dtype or self.d.dtype, True) if is_drawn else self.hole(name, want.dtype)
        is_per_axis = name[0].lower() in POSITIONS and self._axis is not None and name not in self._filled
        key = f"{name}.{self._axis}" if is_per_axis else name
        if key not in self._filled:
            self._filled[key] = self._new_tensor(name, want)
        elif is_apart:
            first = variables_of(self._filled[key])[0]
            return self._new_tensor(name, Want(first.shape, first.dtype, want.room))
        return self._filled[key]

    def _new_tensor(self, name: str, want: Want) -> Variable:
        require(self._builder is None, "a function cannot have inputs of its own")
        letter, is_constant = (letter_of(name) or "x").lower(), name[0].isupper()
        if letter in POSITIONS:
            dtype = want.dtype if want.dtype and want.dtype.kind in "iu" else self.holes.index_dtype
            x = TensorType(dtype, want.shape or ())
            self._partial.require_room_for(x)
            is_constant = is_constant or self.misses.take(Kind.CONSTANT, f"{name}_constant")
            data = want.domain(self.d.rng, x) if want.domain else self.holes.positions(name, x, want.room)
            return self._partial.input(data, is_constant)
        dtype = BOOL if letter in MASKS else want.dtype or self.d.dtype
        x = TensorType(dtype, self.holes.shape if want.shape is None else want.shape)
        is_constant = is_constant or self.misses.take(Kind.CONSTANT, f"{name}_constant")
        return (None if is_constant else self._supply(x)) or self.input(x, want.domain, is_constant)

    def input(self, x: TensorType, domain: Domain | None = None, is_constant: bool = False) -> Variable:
        require(self._builder is None and not (is_constant and x.size > _LARGEST_CONSTANT), "no room for this input")
        self._partial.require_room_for(x)
        return self._partial.input(domain(self.d.rng, x) if domain else self.holes.data(x), is_constant)

    def _constant(self, node: ast.expr, value: Any, x: TensorType) -> Variable:
        self._partial.require_room_for(x)
        label = f"constant{self._constants.setdefault(node, len(self._constants) + 1)}"
        is_open = isinstance(node, ast.Name) and letter_of(node.id) in ("c", "d", "e")
        ways = [] if is_open else ["off", "negated"]
        if self._builder is None:
            ways += ["varying", "at_run_time"] if x.size > 1 else ["at_run_time"]
        way = self.misses.pick(Kind.CONSTANT, label, ways)
        with _as_illegal():
            numbers = np.ravel(np.array(value, object)).tolist()
            if way in ("off", "negated"):
                numbers = [n + self.d.choice((1, -1)) if way == "off" else -n or -0.0 for n in numbers]
            data = array_of(numbers, x.dtype).reshape(np.shape(value))
        if data.ndim:
            if self._builder is not None:
                return self.call("constant", value=data, dtype=x.dtype)
            return self._partial.input(data, True)
        if way == "at_run_time":
            return self.spread(self._partial.input(data, False), x.shape)
        if way != "varying":
            return self._uniform(data, x.shape)
        require(1 < x.size <= _LARGEST_CONSTANT, "this constant cannot vary")
        data = np.full(x.shape, data)
        data.flat[x.size // 2 :] = self.holes.data(x).flat[x.size // 2 :]
        return self._partial.input(data, True)

    def _uniform(self, scalar: Any, shape: Shape) -> Variable:
        if self._builder is None and math.prod(shape) <= _LARGEST_CONSTANT:
            return self._partial.input(np.full(shape, scalar), True)
        number = scalar.real.item() if is_complex(scalar.dtype) else scalar.item()
        return self.call("fill_constant", shape=shape, value=number, dtype=scalar.dtype)

    def spread(self, x: Variable, shape: Shape) -> Variable:
        return self.call("broadcast_to", x=x, out_shape=shape) if x.shape != shape else x

    def call(self, name: str, /, **arguments: Any) -> Variable:
        if self._builder is None:
            self._partial.call(name, **arguments)
            self.last_results = list(self._partial.nodes[-1].outputs)
        else:
            require(name in self._partial.vocabulary.ops, "no room for this op")
            results = getattr(self._builder, name)(**arguments)
            self.last_results = results if isinstance(results, list) else [results]
            self._partial.require_room_for(self.last_results[0].type)
        return self.last_results[0]

    def _called(self, node: ast.Call, want: Want) -> Any:
        name, label = callee(node), self._pattern.labels.get(node, "")
        if name in QUERIES:
            asked = node.args[0]
            known = self._filled.get(asked.id) if isinstance(asked, ast.Name) and asked.id not in self._locals else None
            return QUERIES[name](known if isinstance(known, Variable) else self.tensor_of(asked, Want()))
        if name in ARITHMETIC and self.freedom_of(node) == Freedom.NUMBER:
            values = [self.value_of(arg, want) for arg in node.args]
            with _as_illegal():
                return ARITHMETIC[name](*(np.array(each) if isinstance(each, list) else each for each in values))
        site = Site(self, label, want)
        if stem_of(name) in CLASSES:
            name = self._member(name)
        elif name in RELATIVE and site.misses(f"as_{RELATIVE[name]}", Kind.OP):
            name = RELATIVE[name]
        keywords = {each.arg or "": Term(each.value, self) for each in node.keywords}
        result = build(name, site, [Term(arg, self) for arg in node.args], keywords)
        if node in self._roots or isinstance(result, list) or name == "typed":
            return result
        if self._builder is None and site.misses("shared", Kind.SECOND_USER):
            self.shared.append(result)
        return self._after_a_cheap_op(site, result)

    def _member(self, name: str) -> str:
        members = CLASSES[stem_of(name)]
        if name not in self._filled:
            self._filled[name] = self.misses.pick(Kind.CHOICE, name, members) or self.d.choice(members)
        return str(self._filled[name])

    def _after_a_cheap_op(self, site: Site, x: Variable) -> Variable:
        """The near misses that put an op after x. Many rewrites match through one, and may then forget its effect."""
        ways = ["inverted", "cast"] if x.dtype == BOOL else ["scaled", "shifted", "cast"]
        match self.misses.pick(Kind.BETWEEN, f"{site.label}_then", [*ways, "reversed"] if x.rank else ways):
            case "scaled" | "shifted" as way:
                number = self._uniform(array_of([self.d.choice((2, 3, 10, -1))], x.dtype)[0], x.shape)
                return self.call("multiply" if way == "scaled" else "add", x=x, y=number)
            case "inverted":
                return self.call("logical_not", x=x)
            case "cast":
                return self.call("cast", x=self.call("cast", x=x, dtype=self.holes.draw("U", x.dtype)), dtype=x.dtype)
            case "reversed":
                return self.call("reverse", x=x, axis=[self.holes.axis % x.rank])
        return x

    @contextlib.contextmanager
    def on_axis(self, axis: int) -> Iterator[None]:
        outer, self._axis = self._axis, axis
        try:
            yield
        finally:
            self._axis = outer

    def captured_by(self, functions: Sequence[ast.expr]) -> dict[str, Variable]:
        """The tensors that the lambdas use from outside, by name."""
        free = {name.id: name for function in functions for name in _free_names(function)}
        names = [name for name in free.values() if self.freedom_of(name) != Freedom.NUMBER]
        return {name.id: self.tensor_of(name, Want()) for name in names}

    def function(self, node: ast.expr, captured: Sequence[str], may_miss: bool) -> Callable[..., list[Variable]]:
        """A lambda as a region. No near miss may enter a reducer or a comparator: it would make that illegal."""
        assert isinstance(node, ast.Lambda)
        names = [*(parameter.arg for parameter in node.args.args), *captured]

        def region(builder: Any, *inputs: Variable) -> list[Variable]:
            outer = self._builder, self._locals, self._axis, self.misses
            self.misses = self.misses if may_miss else Misses()
            self._builder, self._locals, self._axis = builder, dict(zip(names, inputs, strict=True)), None
            try:  # a result that is only a number takes the type of the input at the same position
                terms = Term(node.body, self).items
                like = {t: x for t, x in zip(terms, inputs, strict=False) if t.freedom >= Freedom.OPEN_HOLE}
                return [t.tensor(like[t].shape, like[t].dtype) if t in like else t.tensor() for t in terms]
            finally:
                self._builder, self._locals, self._axis, self.misses = outer

        return region


def _free_names(node: ast.AST) -> list[ast.Name]:
    if isinstance(node, ast.Name):
        return [node]
    own = {parameter.arg for parameter in node.args.args} if isinstance(node, ast.Lambda) else set()
    return [name for child in ast.iter_child_nodes(node) for name in _free_names(child) if name.id not in own]


@contextlib.contextmanager
def _as_illegal() -> Iterator[None]:
    """A drawn number may not suit what the pattern does with it, as a NaN does not suit a shift."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (ArithmeticError, TypeError, ValueError) as cause:
        raise Error(f"the numbers do not suit the pattern: {cause}") from None
