"""Shape arithmetic that several families' rules need."""

from collections.abc import Sequence

from cinn_like.ir import Error, Shape, require


def checked_axis(axis: int, rank: int, name: str = "axis") -> int:
    """`axis` counted from the front."""
    require(-rank <= axis < rank, f"{name} {axis} is out of range for rank {rank}")
    return axis % rank


def checked_axes(axes: Sequence[int], rank: int, name: str = "axis") -> tuple[int, ...]:
    """`axes` counted from the front, in the order given."""
    checked = tuple(checked_axis(axis, rank, name) for axis in axes)
    require(len(set(checked)) == len(checked), f"{name} names an axis twice")
    return checked


def broadcast_shape(*shapes: Shape) -> Shape:
    """The shape that all broadcast to when their trailing axes are aligned."""
    rank = max(map(len, shapes))
    result = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        fixed = set(sizes) - {1}
        if len(fixed) > 1:
            listed = " and ".join(str(list(shape)) for shape in shapes)
            raise Error(f"shapes {listed} do not broadcast: sizes must be equal or 1")
        result.append(fixed.pop() if fixed else 1)
    return tuple(result)


def aligned_shapes(x: Shape, y: Shape, axis: int) -> tuple[Shape, Shape]:
    """Both shapes at one rank: the shorter starts at `axis` of the longer, or ends with it for -1."""
    rank, gap = max(len(x), len(y)), abs(len(x) - len(y))
    require(-1 <= axis <= gap, f"axis must be -1, or from 0 to the difference in rank, {gap}")
    before = gap if axis == -1 else axis

    def padded(shape: Shape) -> Shape:
        return shape if len(shape) == rank else (1,) * before + shape + (1,) * (gap - before)

    return padded(x), padded(y)
