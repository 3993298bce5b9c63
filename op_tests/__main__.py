import os
import sys

# Each core has a worker, so the threads of NumPy's matrix products would only spin. NumPy reads this as it is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from cinn_like.testing.suite import run_suite

sys.exit(run_suite())
