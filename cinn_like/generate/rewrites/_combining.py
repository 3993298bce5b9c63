"""The ops of a pattern that combine many elements: reductions, products, windows and convolutions."""

import math
import re

import numpy as np

from cinn_like.ir import Variable, require
from ._misses import Kind
from ._site import Freedom, Site, Term

#: The reference loops over a window's cells in Python, so a larger one is too slow.
_LARGEST_WINDOW = 300


def reduction(op: str, site: Site, x: Term, axes: Term | None = None) -> Variable:
    wanted = site.want.shape if axes is None and x.freedom > Freedom.SETTLED else None
    if wanted is not None:
        along = site.axis(len(wanted) + 1)
        operand = site.operand(x, (*wanted[:along], site.d.integer(2, 5), *wanted[along:]))
        return site.call(op, x=operand, axis=[along])
    operand = site.operand(x)
    return site.call(op, x=operand, axis=site.axes(operand.rank, axes))


def dot(
    site: Site, x: Term, y: Term, contracting: Term | None = None, batch: Term | None = None, dtype: Term | None = None
) -> Variable:
    """`dot_general`, by default of two matrices. `contracting` and `batch` are pairs: x's axes, and y's."""
    result_dtype = None if dtype is None else dtype.value()
    own_dtype = site.want.dtype if dtype is None else None
    if contracting is not None:
        left = x.tensor(None, own_dtype)
        operands, summed = [left, y.tensor(None, left.dtype)], contracting.value()
        batched: list[list[int]] = [[], []] if batch is None else batch.value()
    else:
        operands, summed, batched = _fitted_factors(site, [x, y], own_dtype)
    axes = dict(zip(("x_contracting", "y_contracting", "x_batch", "y_batch"), [*summed, *batched], strict=True))
    return site.call("dot_general", x=operands[0], y=operands[1], **axes, result_dtype=result_dtype)


def _fitted_factors(
    site: Site, terms: list[Term], dtype: np.dtype | None
) -> tuple[list[Variable], list[list[int]], list[list[int]]]:
    """Each axis has a letter, as in einsum: b is a batch axis, j and k are summed, and m and n are free."""
    letters = ["mk", "kn"]
    if site.misses("two_axes"):
        letters = ["mjk", site.d.choice(("jkn", "kjn"))]
    elif site.misses("vector"):
        letters = site.d.choice((["mk", "k"], ["k", "kn"], ["k", "k"]))
    elif site.misses("outer"):
        letters = ["m", "n"]
    letters = [
        each[::-1] if site.misses(f"{side}_transposed") else each for side, each in zip("xy", letters, strict=True)
    ]
    if site.misses("batch"):
        letters = ["b" + each for each in letters]
    elif site.misses("inner_batch"):
        letters = [each[:1] + "b" + each[1:] for each in letters]

    sizes = {letter: site.filling.hole(letter) for letter in "mnk"} | dict(b=site.d.integer(2, 3), j=2)
    kept = [letter for letter in "bmn" if letter in "".join(letters)]
    if site.want.shape is not None and len(site.want.shape) == len(kept):
        sizes |= zip(kept, site.want.shape, strict=True)
    operands: dict[int, Variable] = {}
    for side in sorted((0, 1), key=lambda side: terms[side].freedom):
        operands[side] = x = terms[side].tensor([sizes[letter] for letter in letters[side]], dtype)
        letters[side] = _with_rank(letters[side], x.rank)
        sizes, dtype = sizes | dict(zip(letters[side], x.shape, strict=True)), x.dtype
    summed, batched = ([[each.index(c) for c in wanted if c in each] for each in letters] for wanted in ("jk", "b"))
    return [operands[0], operands[1]], summed, batched


def _with_rank(letters: str, rank: int) -> str:
    """Fits the letters to an operand that exists already, which may have more or fewer free axes than planned."""
    if rank == len(letters):
        return letters
    shared = re.sub("[mn]", "", letters)
    require(rank >= len(shared), "the operand has too few axes")
    free = "_" * (rank - len(shared))
    return re.sub("[mn]", free, letters) if shared != letters else free + letters


def window(
    site: Site,
    x: Term,
    reducer: Term | None = None,
    size: Term | None = None,
    stride: Term | None = None,
    padding: Term | None = None,
    base_dilation: Term | None = None,
    dilation: Term | None = None,
) -> Variable:
    """`reduce_window`."""
    operand, name = site.operand(x), "sum" if reducer is None else reducer.value()
    rank = operand.rank
    if size is None:
        axes, is_whole = site.axes(rank), site.misses("whole")
        sizes = [
            (n if is_whole else min(n, site.d.integer(2, 3))) if a in axes else 1 for a, n in enumerate(operand.shape)
        ]
    else:
        sizes = site.given("size", size, rank)
    require(math.prod(sizes) <= _LARGEST_WINDOW, "the window is too large")
    return site.call(
        "reduce_window",
        x=operand,
        reducer=site.filling.misses.pick(Kind.OP, site.label, [n for n in ("sum", "max", "min") if n != name]) or name,
        window=sizes,
        strides=site.plain("stride", stride, rank, 1),
        paddings=site.paddings(padding, rank),
        base_dilations=site.plain("base_dilation", base_dilation, rank, 1),
        window_dilations=site.plain("dilation", dilation, rank, 1),
    )


def conv(
    site: Site,
    x: Term,
    w: Term,
    layout: Term | None = None,
    stride: Term | None = None,
    padding: Term | None = None,
    base_dilation: Term | None = None,
    dilation: Term | None = None,
    groups: Term | None = None,
    batch_groups: Term | None = None,
) -> Variable:
    """`convolution`. By default it has two spatial axes, and the layout "bf01_oi01->bf01"."""
    d, spatial = site.d, 1 if site.misses("one_axis") else 2
    site.holes.axis = d.integer(2, 1 + spatial)  # the ops before it should work along a spatial axis
    image = site.operand(x, [2, 4, *(d.integer(5, 7) for _ in range(spatial))])
    require(image.rank >= 3, "the image has no spatial axis")
    digits = "012345"[: image.rank - 2]
    numbers = f"bf{digits}_oi{digits}->bf{digits}" if layout is None else layout.value()
    if layout is None and site.misses("layout"):
        numbers = f"b{digits}f_{digits}io->b{digits}f"
    of_image, of_kernel = numbers.partition("->")[0].split("_")
    require(len(of_image) == image.rank, "the layout is for another rank")
    sizes = dict(zip(of_image, image.shape, strict=True))

    feature_groups = 1 if groups is None else groups.value()
    feature_groups = 2 if site.misses("groups") else sizes["f"] if site.misses("depthwise") else feature_groups
    of_batch = 2 if site.misses("batch_groups") else 1 if batch_groups is None else batch_groups.value()
    require(feature_groups > 0, "there are no groups")
    is_pointwise, is_whole = site.misses("pointwise"), site.misses("whole")
    kernel = {digit: 1 if is_pointwise else sizes[digit] if is_whole else d.integer(2, 3) for digit in digits}
    kernel |= dict(o=feature_groups * of_batch * d.integer(1, 3), i=sizes["f"] // feature_groups)
    weights = w.tensor([kernel[letter] for letter in of_kernel], image.dtype)
    cells = math.prod(size for size, letter in zip(weights.shape, of_kernel, strict=False) if letter in digits)
    require(cells <= _LARGEST_WINDOW, "the kernel is too large")
    return site.call(
        "convolution",
        x=image,
        w=weights,
        dimension_numbers=numbers,
        strides=site.plain("stride", stride, len(digits), 1),
        paddings=site.paddings(padding, len(digits)),
        x_dilations=site.plain("base_dilation", base_dilation, len(digits), 1),
        w_dilations=site.plain("dilation", dilation, len(digits), 1),
        window_reversal=[bool(flag) for flag in site.plain("reversal", None, len(digits), 0)],
        feature_groups=feature_groups,
        batch_groups=of_batch,
    )
