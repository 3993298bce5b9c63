"""How long `--list` and one case take from a cold start, beside importing what each needs.

Run it on a quiet machine: python -m benchmarks.startup
"""

from benchmarks.speed import seconds_for

_CASE = "--case=TestReduceShape.test_reduce_sum__f32_1024"

#: Each command, and the libraries that it cannot do without.
_COMMANDS = {
    ("op_tests", "--list"): "numpy, ml_dtypes, absl.testing.parameterized",
    ("op_tests.test_reduce", "--list"): "numpy, ml_dtypes, absl.testing.parameterized",
    ("op_tests.test_reduce", _CASE): "jax, chex, absl.testing.parameterized",
    ("op_tests", _CASE): "jax, chex, absl.testing.parameterized, pytest",
}


def best_of_five(*arguments: str) -> float:
    return min(seconds_for(*arguments) for _ in range(5))


def main() -> None:
    for command, libraries in _COMMANDS.items():
        imports, whole = best_of_five("-c", f"import {libraries}"), best_of_five("-m", *command)
        print(f"{whole:.2f} s, {whole - imports:.2f} s over its imports: python -m {' '.join(command)}")


if __name__ == "__main__":
    main()
