SCRIPT = """
import jax
from cinn_like.frontend.emitting import configure_jax

configure_jax(is_32_bit=False)
modules = [jax.jit(lambda x: x + n).lower(1.0).compiler_ir("stablehlo") for n in range(25)]
print(len({module.context for module in modules}), "2.400000e+01" in str(modules[24]))
"""


def test_a_context_serves_several_modules_and_is_then_let_go(python):
    """In a process of its own, since it changes jax's settings."""
    done = python("-c", SCRIPT)
    assert done.stdout == "3 True\n", done.stderr
