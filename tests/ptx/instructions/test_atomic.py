import itertools
import random

import numpy as np
import pytest

from ..kernels import run
from . import exact
from .exact import FORMATS
from .syntax import for_syntax
from .values import as_type, edges, near, rows, width

ON_INTEGERS = {
    "add": lambda old, b: old + b,
    "min": min,
    "max": max,
    "and": lambda old, b: old & b,
    "or": lambda old, b: old | b,
    "xor": lambda old, b: old ^ b,
    "inc": lambda old, b: 0 if old >= b else old + 1,
    "dec": lambda old, b: b if old == 0 or old > b else old - 1,
    "exch": lambda old, b: b,
    "cas": lambda old, b, c: c if old == b else old,
}

SCALARS = (
    "(atom|red)(.global|.shared).add(.u32|.s32|.u64|.f32|.f64)",
    "(atom|red).global(.min|.max)(.u32|.s32|.u64|.s64)",
    "(atom|red).global(.inc|.dec).u32",
    "(atom|red).global(.and|.or|.xor)(.b32|.b64)",
    "atom(.global|.shared).exch(.b32|.b64)",
    "(atom|red).add(.f32|.noftz.f16|.noftz.bf16|.noftz.f16x2|.noftz.bf16x2)",
    "atom(.relaxed|.acquire|.release|.acq_rel)(.cta|.cluster|.gpu|.sys).global.add.u32",
)
VECTORS = (
    "(atom|red).global.add(.v2|.v4).f32",
    "(atom|red).global(.add|.min|.max).noftz(.v2.f16|.v8.bf16|.v4.f16x2|.v2.bf16x2)",
)


def updated(spelling, old, *operands):
    """Of one element, or one half of a pair."""
    name, operation = spelling.type.removesuffix("x2"), spelling.choice(ON_INTEGERS)
    if (of := FORMATS.get(name)) is None:
        return ON_INTEGERS[operation](*(as_type(name, x) for x in (old, *operands))) % (1 << width(name))
    if operation != "add":
        numbers = [x for x in (old, *operands) if not of.is_nan(x)]
        return ON_INTEGERS[operation](numbers or [of.nan], key=lambda x: (float(of.value(x)), x < of.sign))
    flush = of.flushed if name == "f32" and not spelling.has("shared") else int
    return flush(of.bits(exact.add(of.value(flush(old)), of.value(flush(operands[0])), "rn")))


def applied(spelling, cells, goals, operands):
    """Thread i updates `cells[goals[i]]` with `operands[i]`. Gives what each found, and the cells afterwards.

    A cell and an operand are lists of elements, or of halves of pairs.
    """
    dtype, count = f"u{width(spelling.type.removesuffix('x2')) // 8}", int(spelling.choice(("v2", "v4", "v8"), "v1")[1])
    cells, operands = np.array(cells, dtype), np.array(operands, dtype)
    bits, size, vector = f"b{width(spelling.type)}", cells[0].nbytes, f".v{count}" * (count > 1)
    old, *sources = (", ".join(f"%v{8 * i + j}" for j in range(count)) for i in range(1 + operands.shape[1]))
    old, *sources = (f"{{{x}}}" if count > 1 else x for x in (old, *sources))

    def copy(space, source, other, goal):
        return f"@%p1 ld.{space}.{bits} %v0, [{source}]; @%p1 st.{other}.{bits} [{goal}], %v0; bar.sync 0;"

    lines = [f".reg .{bits} %v<24>; ld.global.s32 %r0, [%my_goals]; setp.ge.s32 %p0, %r0, 0;"]
    lines += [f"ld.global{vector}.{bits} {x}, [%my_operands+{i * size}];" for i, x in enumerate(sources)]
    if spelling.has("shared"):
        lines += [f"mov.u64 %rd1, staged; mad.wide.u32 %rd2, %id, {size}, %rd1; setp.lt.u32 %p1, %id, {len(cells)};"]
        lines += [copy("global", "%my_cells", "shared", "%rd2")]
    lines += [f"mad.wide.u32 %rd0, %r0, {size}, {'%rd1' if spelling.has('shared') else '%cells'};"]
    lines += [f"@%p0 {spelling} {f'{old}, ' * (spelling.opcode == 'atom')}[%rd0], {', '.join(sources)}; bar.sync 0;"]
    if spelling.opcode == "atom":
        lines += [f"@%p0 st.global{vector}.{bits} [%my_found], {old};"]
    if spelling.has("shared"):
        lines += [copy("shared", "%rd2", "global", "%my_cells")]
    arrays = dict(cells=cells, goals=np.array(goals, np.int32), operands=operands, found=np.zeros_like(operands[:, 0]))
    left = run("\n".join(lines), block=len(goals), before=f".shared .align 8 .b8 staged[{cells.nbytes}];", **arrays)
    return left.found.tolist(), left.cells.tolist()


def check_in_turn(spelling, cells, goals, operands):
    """A negative goal is that of a thread whose guard is false."""
    found, left = applied(spelling, cells, goals, operands)
    cells, of = list(cells), FORMATS["f64"]

    def alike(values):
        return [of.nan if spelling.type == "f64" and of.is_nan(x) else x for x in values]

    for i, goal in enumerate(goals):
        if goal >= 0:
            assert spelling.opcode == "red" or alike(found[i]) == alike(cells[goal]), (spelling, i)
            cells[goal] = [updated(spelling, *each) for each in zip(cells[goal], *operands[i], strict=True)]
    assert list(map(alike, left)) == list(map(alike, cells)), spelling


def elements(spelling):
    return int(spelling.choice(("v2", "v4", "v8"), "v1")[1]) * (2 if spelling.endswith("x2") else 1)


def any_vector(rng, spelling):
    name = spelling.type.removesuffix("x2")
    if name in FORMATS:
        return [near(rng, FORMATS[name], 0) for _ in range(elements(spelling))]
    return [rng.choice(edges(name)) % (1 << width(name))]


@for_syntax(*SCALARS, *VECTORS, "atom(.global|.shared).cas(.b16|.b32|.b64)")
def test_each_thread_updates_its_own_cell(spellings):
    for spelling in spellings:
        name, count = spelling.type.removesuffix("x2"), elements(spelling)
        found = [[x % (1 << width(name)) for x in row] for row in rows(*[name] * (3 if spelling.has("cas") else 2))]
        vectors = [list(zip(*found[i : i + count], strict=True)) for i in range(0, len(found) - count + 1, count)]
        check_in_turn(spelling, [list(x[0]) for x in vectors], range(len(vectors)), [x[1:] for x in vectors])


@for_syntax(*SCALARS[:-1], *VECTORS)
def test_threads_that_meet_at_a_cell_take_turns(spellings):
    rng = random.Random(0)
    for spelling in spellings:
        goals = [rng.choice([-1, 0, 0, 1, 3]) for _ in range(40)]
        cells = [any_vector(rng, spelling) for _ in range(4)]
        check_in_turn(spelling, cells, goals, [[any_vector(rng, spelling)] for _ in goals])


@for_syntax("atom(.global|.shared).cas(.b16|.b32|.b64)")
def test_swaps_that_meet_have_the_outcome_of_some_order(spellings):
    """Each cell has three threads, which expect one of three values and offer one."""
    rng = random.Random(0)
    operands = [[[rng.randrange(3)], [rng.randrange(3)]] for _ in range(600)]
    for spelling in spellings:
        found, left = applied(spelling, [[0]] * 200, [i % 200 for i in range(600)], operands)
        for cell in range(200):
            outcomes = []
            for order in itertools.permutations(range(cell, 600, 200)):
                value, seen = 0, {}
                for i in order:
                    seen[i], value = [value], updated(spelling, value, operands[i][0][0], operands[i][1][0])
                outcomes.append(([value], seen))
            assert (left[cell], {i: found[i] for i in range(cell, 600, 200)}) in outcomes


def test_a_loop_of_swaps_loses_no_update():
    body = """
        mov.b32 %r0, 0;
    again:
        add.s32 %r1, %r0, %id; atom.global.cas.b32 %r2, [%total], %r0, %r1;
        setp.ne.b32 %p0, %r2, %r0; mov.b32 %r0, %r2; @%p0 bra again;
    """
    assert run(body, grid=3, block=20, total=np.array([5], np.int32)).total[0] == 5 + sum(range(60))


@pytest.mark.parametrize(("space", "expected"), [("global", 0), ("shared", 32)])
def test_a_generic_address_flushes_as_its_space_does(space, expected):
    pointer = "mov.u64 %rd0, %y;" if space == "global" else "cvta.shared.u64 %rd0, cell;"
    body = f"""
        {pointer} setp.eq.u32 %p0, %id, 0; @%p0 st.b32 [%rd0], 0; bar.sync 0;
        atom.add.f32 _, [%rd0], 0f00000001; bar.sync 0;
        @%p0 ld.b32 %r0, [%rd0]; @%p0 st.global.b32 [%y], %r0;
    """
    assert run(body, before=".shared .align 4 .b32 cell;", y=np.ones(1, np.int32)).y[0] == expected
