"""Runs an instruction on rows of operands, and compares its results with a model's, bit for bit."""

import numpy as np

from ..kernels import Unset, run
from .exact import FORMATS
from .values import as_type, width

#: What a model gives where PTX leaves open which NaN a result is.
ANY_NAN = "any NaN"

#: What a register holds before a guarded instruction.
_KEPT = 0x5A5A5A5A5A5A5A5B


def check(spelling, results, sources, rows, model):
    """`results` and `sources` name types. `model(spelling, *row)` gives the result, or a tuple of several."""
    expected = [model(spelling, *row) for row in rows]
    found = executed(spelling, results, sources, rows)
    for i, name in enumerate(results):
        wanted, mask = [x[i] for x in expected] if len(results) > 1 else expected, (1 << width(name)) - 1
        wrong = [
            f"{spelling} of {', '.join(map(hex, row))} gives {got:#x}, not {x if x is ANY_NAN else hex(x & mask)}"
            for row, got, x in zip(rows, found[i], wanted, strict=True)
            if not (FORMATS[name].is_nan(got) if x is ANY_NAN else got == x & mask)
        ]
        assert not wrong, "\n".join(wrong[:5])


def check_each(spellings, describe, model):
    """`describe(spelling)` gives the results, sources and rows. A pair's model and rows are those of one half.

    The first and the last spelling of each type are also tried under a guard, and on uniform operands.
    """
    ends = {x for order in (spellings, spellings[::-1]) for x in {tuple(y.types): y for y in order}.values()}
    for spelling in spellings:
        results, sources, rows = describe(spelling)
        of_rows = model
        if sources[0].endswith("x2"):
            rows, of_rows = _in_pairs(sources, rows), _of_pairs(model, results, sources)
        check(spelling, results, sources, rows, of_rows)
        if spelling in ends:
            _check_in_other_ways(spelling, results, sources, rows)


def executed(spelling, results, sources, rows, seed=0):
    """For each result, its bits in each row."""
    body = [*_loads(results, sources), _statement(spelling, results, sources), *_stores(results, 0)]
    return _run(body, rows, len(results), seed).tolist()


def _check_in_other_ways(spelling, results, sources, rows):
    """The interpreter holds a value that all threads share just once, so that is a path of its own."""
    rows, own = rows[:: -max(1, len(rows) // 32)], [f"%s{i}" for i in range(len(sources))]
    row = len(rows) // 8
    literals = [f"mov.{_held(x)} %u{i}, {rows[row][i] % (1 << width(x))};" for i, x in enumerate(sources)]
    ways = [own, [x.replace("s", "u") for x in own], *([*own[:i], f"%u{i}", *own[i + 1 :]] for i in range(len(own)))]
    body = [*_loads(results, sources), *(f".reg .{_held(x)} %u{i};" for i, x in enumerate(sources)), *literals]
    for i, names in enumerate(ways):
        body += [_statement(spelling, results, sources, names), *_stores(results, i)]
    body += [f"mov.{_held(x)} %d{i}, {_KEPT % (1 << width(x))};" for i, x in enumerate(results)]
    body += ["and.b32 %r0, %id, 1; setp.eq.b32 %p0, %r0, 0;", _statement(spelling, results, sources, guard="@!%p0")]
    body += _stores(results, len(ways))

    found = _run(body, rows, (len(ways) + 1) * len(results)).reshape(-1, len(results), len(rows))
    plain, uniform, *mixed, guarded = found
    assert (uniform == plain[:, [row]]).all(), spelling
    assert all((each[:, row] == plain[:, row]).all() for each in mixed), spelling
    assert (guarded[:, 1::2] == plain[:, 1::2]).all(), spelling
    assert (np.array([_KEPT % (1 << width(x)) for x in results], np.uint64) == guarded[:, ::2].T).all(), spelling


def _in_pairs(sources, rows):
    def paired(name, lower, upper):
        half = width(name) // 2
        return upper << half | lower % (1 << half) if name.endswith("x2") else lower

    return [tuple(map(paired, sources, *two)) for two in zip(rows, rows[len(rows) // 2 :][::-1], strict=False)]


def _of_pairs(model, results, sources):
    """The halves' results are packed into one register, or else go to one each."""
    halves = [(x.removesuffix("x2"), width(x) // 2 if x.endswith("x2") else 0) for x in sources]
    shift = width(results[0]) // 2

    def of_pairs(spelling, *row):
        lower, upper = (
            model(spelling, *(as_type(name, x >> i * bits) for (name, bits), x in zip(halves, row, strict=True)))
            for i in (0, 1)
        )
        return (lower, upper) if len(results) == 2 else upper << shift | lower % (1 << shift)

    return of_pairs


def _held(name):
    """The type of a register for it."""
    return name if name == "pred" else f"b{max(width(name), 16)}"


def _loads(results, sources):
    yield from (f".reg .{_held(x)} %d{i};" for i, x in enumerate(results))
    for i, name in enumerate(sources):
        yield f".reg .{_held(name)} %s{i};"
        if name == "pred":
            yield f"ld.global.b32 %r0, [%my_x+{8 * i}]; setp.ne.b32 %s{i}, %r0, 0;"
        else:
            yield f"ld.global.{_held(name)} %s{i}, [%my_x+{8 * i}];"


def _statement(spelling, results, sources, names=None, guard=""):
    goals, names = "|".join(f"%d{i}" for i in range(len(results))), names or [f"%s{i}" for i in range(len(sources))]
    # Two 4-bit floats must lie in an 8-bit register.
    if results == ["e2m1x2"]:
        return f"{{ .reg .b8 byte; {guard} {spelling} byte, {', '.join(names)}; {guard} cvt.u16.u8 {goals}, byte; }}"
    if sources == ["e2m1x2"]:
        return f"{{ .reg .b8 byte; mov.b16 {{byte, _}}, {names[0]}; {guard} {spelling} {goals}, byte; }}"
    return f"{guard} {spelling} {goals}, {', '.join(names)};"


def _stores(results, way):
    for i, name in enumerate(results):
        place = f"[%my_y+{8 * (way * len(results) + i)}]"
        if name == "pred":
            yield f"selp.b32 %r0, 1, 0, %d{i}; st.global.b32 {place}, %r0;"
        else:
            yield f"st.global.b{width(name)} {place}, %d{i};"


def _run(body, rows, count, seed=0):
    """Gives a row for each of the `count` words that a thread stores."""
    x = np.array([[value % 2**64 for value in row] for row in rows], np.uint64)
    y = Unset(np.zeros((len(rows), count), np.uint64))
    return run("\n".join(body), block=len(rows), settings=dict(seed=seed), x=x, y=y).y.T
