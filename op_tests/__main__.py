import sys

from cinn_like.testing.suite import run_suite

sys.exit(run_suite())
