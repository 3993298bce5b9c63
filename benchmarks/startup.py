"""How long `--list` and one case take from a cold start, beside importing what each needs.

Run it on a quiet machine: python -m benchmarks.startup [--runs=N]
"""

import argparse
import functools

from cinn_like.running import positive
from ._timing import timed

_CASE = "--case=TestReduceShape.test_reduce_sum__f32_1024"

#: Each command, and the libraries that it cannot do without.
_COMMANDS = {
    ("op_tests", "--list"): "numpy, ml_dtypes, absl.testing.parameterized",
    ("op_tests.test_reduce", "--list"): "numpy, ml_dtypes, absl.testing.parameterized",
    ("op_tests.test_reduce", _CASE): "jax, chex, absl.testing.parameterized",
    ("op_tests", _CASE): "jax, chex, absl.testing.parameterized",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=positive, default=5, help="take the best of so many")
    runs = parser.parse_args().runs

    @functools.cache
    def best(*arguments: str) -> float:
        return min(timed(*arguments).seconds for _ in range(runs))

    for command, libraries in _COMMANDS.items():
        imports, whole = best("-c", f"import {libraries}"), best("-m", *command)
        print(f"{whole:.2f} s, {whole - imports:.2f} s over its imports: python -m {' '.join(command)}")


if __name__ == "__main__":
    main()
