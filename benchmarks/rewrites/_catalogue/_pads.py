"""What rules of several families ask of a pad."""

from benchmarks.rewrites._values import Value


def crops(pad: Value) -> bool:
    return any(cells < 0 for cells in pad["edge_padding_low"] + pad["edge_padding_high"])


def has_interior(pad: Value) -> bool:
    return any(pad["interior_padding"])


def padded_axes(pad: Value) -> set[int]:
    edges = zip(pad["edge_padding_low"], pad["edge_padding_high"], strict=True)
    return {axis for axis, cells in enumerate(edges) if any(cells)}
