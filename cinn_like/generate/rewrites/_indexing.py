"""The ops of a pattern that read or write at positions that are operands."""

from collections.abc import Sequence

from cinn_like.ir import Variable, require
from ._misses import Kind
from ._movement import block_of, smaller
from ._site import Freedom, Site, Term


def dynamic_slice(site: Site, x: Term, starts: Term, sizes: Term | None = None) -> Variable:
    if sizes is None:
        operand, shape = block_of(site, x)
    else:
        operand = site.operand(x)
        shape = tuple(site.given("size", sizes, operand.rank))
    return site.call("dynamic_slice", x=operand, starts=_starts(site, starts, operand, shape), sizes=shape)


def update(site: Site, x: Term, y: Term, starts: Term) -> Variable:
    """`dynamic_update_slice`."""
    operand = site.operand(x, site.want.shape)
    block = y.tensor(operand.shape if site.misses("whole") else smaller(site, operand.shape), operand.dtype)
    require(block.rank == operand.rank, "the update has another rank")
    corner = _starts(site, starts, operand, block.shape)
    return site.call("dynamic_update_slice", x=operand, update=block, starts=corner)


def _starts(site: Site, starts: Term, x: Variable, sizes: Sequence[int]) -> list[Variable]:
    """`starts` is a list with a term for each axis, or one term, which is filled anew for each axis."""
    terms = starts.items if len(starts.items) > 1 else starts.items * x.rank
    require(len(terms) == x.rank, "there must be a start for each axis")
    built = []
    for axis, term in enumerate(terms):
        with site.filling.on_axis(axis):
            built.append(term.tensor((), site.holes.index_dtype, room=x.shape[axis] - sizes[axis]))
    return built


def take(site: Site, x: Term, indices: Term, axis: Term | None = None) -> Variable:
    """A `gather_general` of slices along one axis."""
    wanted = site.want.shape
    along = site.axis(len(wanted), axis) if wanted else None
    operand = site.operand(x, wanted and [size + 2 * (a == along) for a, size in enumerate(wanted)])
    along = site.axis(operand.rank, axis) if along is None else along % max(operand.rank, 1)
    require(operand.rank, "there is no axis")
    sizes, is_window = _window(site, operand, along), site.misses("window")
    sizes[along] = 2 if is_window else 1
    count = wanted[along] if wanted else None
    index = _indices(site, indices, count, operand.shape[along], sizes[along])
    axes = range(operand.rank + index.rank - (not is_window))
    return site.call(
        "gather_general",
        x=operand,
        indices=index,
        slice_sizes=sizes,
        offset_dims=[a for a in axes if not along <= a < along + index.rank],
        collapsed_slice_dims=[] if is_window else [along],
        start_index_map=[along],
        index_vector_dim=index.rank,
    )


def put(site: Site, x: Term, indices: Term, y: Term, body: Term | None = None, axis: Term | None = None) -> Variable:
    """A `scatter_general` of slices along one axis. `body` names a binary op, or is "assign"."""
    operand = site.operand(x, site.want.shape)
    along = site.axis(operand.rank, axis)
    name = "add" if body is None else body.value()
    name = site.filling.misses.pick(Kind.OP, site.label, [n for n in ("add", "max", "multiply") if n != name]) or name
    sizes = _window(site, operand, along)
    updates = y.tensor(None, operand.dtype) if y.freedom == Freedom.SETTLED else None
    count = updates.shape[along] if updates is not None and updates.rank == operand.rank else None
    index = _indices(site, indices, count or (2 if name == "assign" else None), operand.shape[along], 1)
    updates = updates or y.tensor([*sizes[:along], *index.shape, *sizes[along + 1 :]], operand.dtype)
    return site.call(
        "scatter_general",
        inputs=[operand],
        indices=index,
        updates=[updates],
        body=(lambda _, old, new: new) if name == "assign" else name,
        update_window_dims=[a for a in range(updates.rank) if not along <= a < along + index.rank],
        inserted_window_dims=[along],
        scatter_dims_to_operand_dims=[along],
        index_vector_dim=index.rank,
    )


def _window(site: Site, x: Variable, along: int) -> list[int]:
    is_partial = x.rank > 1 and site.misses("partial")
    return [size - (is_partial and axis != along and size > 1) for axis, size in enumerate(x.shape)]


def _indices(site: Site, indices: Term, count: int | None, size: int, width: int) -> Variable:
    """By default there are as many as the axis is long, so that some are equal."""
    shapes = {"one": (1,), "scalar": (), "matrix": (2, 3), "fewer": (max(size - 2, 1),)}
    asked = [shape for name, shape in shapes.items() if site.misses(name)]
    shape = asked[0] if asked else (min(size, 300) if count is None else count,)
    return indices.tensor(shape, site.holes.index_dtype, room=size - width)
