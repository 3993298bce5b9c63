"""`wgmma`: four warps multiply matrices that lie in shared memory, while their threads go on."""

import numpy as np

from .._errors import Unknown
from .._operands import Operands
from .._parser import items
from .._sanitizer import Hazard
from .._spaces import Request
from .._table import Form, performs
from .._threads import Step, Threads
from .._types import PRED, U32, U64, WARP, Array, Type
from . import matrix

_WARPS = 4

#: The rows of the left factor and of the result that one warp holds.
_ROWS = 16

#: Shared memory is read in pieces of so many bytes, which a swizzle keeps together.
_PIECE = 16

#: By a descriptor's top two bits: the bytes in a row of the pattern that repeats. The first has no swizzle.
_ROW_BYTES = np.array([16, 128, 64, 32])

_FACTORS = [
    *("f16.f16.f16", "f32.f16.f16", "f32.bf16.bf16", "f32.tf32.tf32"),
    *(f"{total}.{factors}" for factors in matrix.FLOAT8_FACTORS for total in ("f16", "f32")),
    *(f"s32.{factors}" for factors in matrix.INTEGER_FACTORS),
]

#: A factor's pieces in shared memory, and the words that they held.
_Read = tuple[Request, Array]


@performs("wgmma.mma_async.sync.aligned.shape", " ".join(_FACTORS), knows="satfinite", collective=True)
def _multiply_accumulate(form: Form, operands: Operands) -> Step:
    """The operands are the accumulator, the factors, and whether to add to it. Signs and transpositions may follow."""
    (m, n, k), (of_total, of_a, of_b) = form.shape, form.types
    if m != _WARPS * _ROWS or n % 8 or k * of_a.size != 2 * _PIECE:
        raise Unknown(f"the instruction {operands.statement.spelling}")
    names, old = items(operands.texts[0]), operands.sources(0, U32)
    is_a_in_registers = operands.texts[1].startswith("{")
    a = operands.sources(1, U32 if is_a_in_registers else U64)
    b, accumulates = operands.source(2, U64), operands.source(3, PRED)
    flags = [operands.integer(i) for i in range(4, len(operands))]
    sign, (is_a_transposed, is_b_transposed) = int(np.prod(flags[:2])), [0, 0, *flags[2:]][-2:]

    def step(threads: Threads) -> None:
        matrix.require_whole_warps(threads, operands)
        if not threads.are_alone:
            raise Unknown(f"a `wgmma` that only some threads execute ({operands.statement})")
        factors: list[_Read] = []
        leaders = threads.lanes[::WARP]

        def from_shared(descriptors: Array, first_rows: Array, rows: int, of: Type, is_transposed: int) -> Array:
            addresses = _pieces(threads.of_all(descriptors)[leaders], first_rows, rows, k, of.size, bool(is_transposed))
            lanes = leaders.repeat(addresses[0].size)
            request = threads.request(operands.statement, lanes, addresses.reshape(-1), _PIECE)
            factors.append((request, threads.spaces["shared"].load(request, U32.dtype)))
            data = factors[-1][1].view(of.dtype).reshape(*addresses.shape[:2], -1)
            return data.swapaxes(1, 2) if is_transposed else data

        if is_a_in_registers:
            left = matrix.left_factor(matrix.tiles_of(threads, [read(threads) for read in a], of_a), _ROWS)
        else:
            first_rows = leaders % threads.context.observer.width // WARP % _WARPS * _ROWS
            left = from_shared(a[0](threads), first_rows, _ROWS, of_a, is_a_transposed)
        right = from_shared(b(threads), np.zeros_like(leaders), n, of_b, is_b_transposed).swapaxes(1, 2)
        addend = np.zeros((len(leaders), _ROWS, n), of_total.dtype)
        if (keeps := threads.of_all(accumulates(threads))[leaders]).any():
            # One `wgmma` may add to the accumulator of another that is still in flight.
            registers = [
                threads.in_flight[name][0]
                if name in threads.in_flight and name not in threads.registers
                else read(threads)
                for name, read in zip(names, old, strict=True)
            ]
            addend[keeps] = matrix.accumulator(threads, registers, of_total, _ROWS)[keeps]
        numbers = map(matrix.numbers_of, (left, right, addend), (of_a, of_b, of_total))
        total = matrix.multiplied(form, sign * next(numbers), *numbers)
        _put_in_flight(threads, dict(zip(names, matrix.accumulator_registers(threads, total), strict=True)), factors)

    return step


def _put_in_flight(threads: Threads, results: dict[str, Array], factors: list[_Read]) -> None:
    """Until the wait, the results cannot be read, and the factors in shared memory must not be written."""
    token, shared, observer = object(), threads.spaces["shared"], threads.context.observer
    for name, values in results.items():
        threads.registers.pop(name, None)
        threads.in_flight[name] = (values, token)

    def finish(_: Array) -> None:
        for name in [name for name, (_, own) in threads.in_flight.items() if own is token]:
            threads.registers.setdefault(name, threads.in_flight.pop(name)[0])
        # A barrier does not order a write after a read that is still in flight, so the bytes are compared.
        for request, before in factors:
            if (changed := (shared.load(request, before.dtype) != before).any(1)).any():
                who = observer.thread(request.threads[changed.argmax()])
                event = f"a factor in shared memory is written before {who} has waited for this `wgmma`"
                observer.fault(Hazard.RACE, request.statement, event)

    threads.products.begin(threads.lanes, finish)


def _pieces(descriptors: Array, first_rows: Array, rows: int, k: int, size: int, is_transposed: bool) -> Array:
    """The addresses of a factor's pieces, as [warp, row, piece]; or as [warp, column, piece] if it is transposed.

    In memory, 8 lines of `row_bytes` each make a pattern. A descriptor gives the distances between patterns.
    """
    fields = descriptors.astype(np.int64)[:, None, None]
    start, leading, stride = ((fields >> shift & 0x3FFF) << 4 for shift in (0, 16, 32))
    if (fields >> 49 & 7).any():
        raise Unknown("a `wgmma` descriptor with a base offset")
    row_bytes, first_rows = _ROW_BYTES[fields >> 62 & 3], first_rows[:, None, None]
    if is_transposed:
        line, byte = np.arange(k)[:, None], first_rows * size + np.arange(0, rows * size, _PIECE)
        is_plain = row_bytes == _PIECE
        along, across = np.where(is_plain, stride, leading), np.where(is_plain, leading, stride)
    else:
        line, byte = first_rows + np.arange(rows)[:, None], np.arange(0, k * size, _PIECE)
        along, across = leading, stride
    addresses = start + line // 8 * across + line % 8 * row_bytes + byte // row_bytes * along + byte % row_bytes
    # The swizzle flips an address's bits from 4 on by those from 7 on.
    return addresses ^ (addresses >> 7 & row_bytes // _PIECE - 1) << 4


@performs("wgmma.fence.sync.aligned")
def _fence(_: Form, __: Operands) -> Step:
    return lambda threads: None


@performs("wgmma.commit_group.sync.aligned")
def _commit(_: Form, __: Operands) -> Step:
    return lambda threads: threads.products.commit(threads.mask)


@performs("wgmma.wait_group.sync.aligned")
def _wait(_: Form, operands: Operands) -> Step:
    return lambda threads: threads.products.wait(threads.mask, operands.integer(0))
