"""Each pattern of a compiler's rewrite, with its near misses. docs/rewrites.md says how the cases are chosen."""

from pathlib import Path

from cinn_like.testing import OpTest, main
from cinn_like.testing.suite import rewrite_cases

LISTS = Path(__file__).with_name("rewrites")


class TestRewritesArithmetic(OpTest):
    variants = rewrite_cases(LISTS / "arithmetic.txt")


class TestRewritesBits(OpTest):
    variants = rewrite_cases(LISTS / "bits.txt")


class TestRewritesComparisons(OpTest):
    variants = rewrite_cases(LISTS / "comparisons.txt")


class TestRewritesSelects(OpTest):
    variants = rewrite_cases(LISTS / "selects.txt")


class TestRewritesCasts(OpTest):
    variants = rewrite_cases(LISTS / "casts.txt")


class TestRewritesFolding(OpTest):
    variants = rewrite_cases(LISTS / "folding.txt")


class TestRewritesMovement(OpTest):
    variants = rewrite_cases(LISTS / "movement.txt")


class TestRewritesIndexing(OpTest):
    variants = rewrite_cases(LISTS / "indexing.txt")


class TestRewritesReductions(OpTest):
    variants = rewrite_cases(LISTS / "reductions.txt")


class TestRewritesProducts(OpTest):
    variants = rewrite_cases(LISTS / "products.txt")


class TestRewritesWindows(OpTest):
    variants = rewrite_cases(LISTS / "windows.txt")


class TestRewritesLibraries(OpTest):
    products = rewrite_cases(LISTS / "library_products.txt")
    reductions = rewrite_cases(LISTS / "library_reductions.txt")


class TestRewritesLoops(OpTest):
    variants = rewrite_cases(LISTS / "loops.txt")


class TestRewritesExpanders(OpTest):
    variants = rewrite_cases(LISTS / "expanders.txt")


if __name__ == "__main__":
    main()
