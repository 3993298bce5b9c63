import sys

from cinn_like.testing._suite import run_suite

sys.exit(run_suite())
