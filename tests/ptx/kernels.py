"""Runs a few lines of PTX as a kernel, on arrays.

    run("ld.global.b32 %r0, [%my_x]; add.s32 %r0, %r0, %id; st.global.b32 [%my_y], %r0;", x=x, y=Unset(x)).y

The lines find these registers declared: predicates `%p0`.., 16-bit `%h0`.., 32-bit `%r0`.. and 64-bit `%rd0`...
`%id` is the thread's number in the launch, along x. For an array x, `%x` points to its start, and `%my_x` to `x[%id]`.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from cinn_like import ptx

HEADER = ".version 8.8\n.target sm_100a\n.address_size 64\n"


@dataclass(frozen=True)
class Unset:
    """An array that nothing has written. Its shape and dtype are those of `like`."""

    like: np.ndarray


def kernel(body, name="test", **arrays):
    """The text of a kernel with a parameter for each array."""
    lines = [
        f".visible .entry {name}({', '.join(f'.param .u64 {x}_param' for x in arrays)})",
        "{",
        ".reg .pred %p<16>; .reg .b16 %h<16>; .reg .b32 %r<256>; .reg .b64 %rd<32>; .reg .b32 %id, %block, %width;",
        "mov.u32 %id, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %width, %ntid.x; mad.lo.u32 %id, %block, %width, %id;",
    ]
    for x, array in arrays.items():
        lines.append(f".reg .b64 %{x}, %my_{x}; ld.param.u64 %{x}, [{x}_param];")
        lines.append(f"mad.wide.u32 %my_{x}, %id, {_plain(array)[:1].nbytes}, %{x};")
    return "\n".join([*lines, body, "ret;", "}\n"])


def run(body, *, block=32, grid=1, before="", sanitizer=None, settings=None, **arrays):
    """Gives the arrays as the kernel leaves them, by name, and the `text` that it ran.

    `before` stands ahead of the kernel: variables and functions. `settings` are further fields of the `Launch`.
    Without a `sanitizer` to collect them, any fault or read of undefined bytes fails the test.
    """
    text = f"{HEADER}{before}\n{kernel(body, **arrays)}"
    buffers, end = {}, 0
    for name, array in arrays.items():
        buffers[name] = ptx.Buffer(name, end, _plain(array).nbytes)
        end = ptx.Memory.aligned(buffers[name].end)
    memory = ptx.Memory(end)
    for name, array in arrays.items():
        if not isinstance(array, Unset):
            memory.write(buffers[name].start, np.frombuffer(array.tobytes(), np.uint8))

    launch = ptx.Launch("test", list(buffers.values()), _three(grid), _three(block), **settings or {})
    watching = sanitizer or ptx.Sanitizer()
    ptx.run_kernel(ptx.parse(text), launch, memory, watching)
    assert sanitizer or not watching.faults + watching.undefined_reads, watching.faults + watching.undefined_reads

    def left(name):
        like, buffer = _plain(arrays[name]), buffers[name]
        return memory.data[buffer.start : buffer.end].view(like.dtype).reshape(like.shape)

    return SimpleNamespace(text=text, **{name: left(name) for name in arrays})


def _plain(array):
    return array.like if isinstance(array, Unset) else array


def _three(sizes):
    return (sizes, 1, 1) if isinstance(sizes, int) else sizes
