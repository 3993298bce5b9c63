"""`python -m cinn_like.cli` is `cinn-like`."""

import sys

from cinn_like.cli import main

sys.exit(main())
