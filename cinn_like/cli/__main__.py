"""`python -m cinn_like.cli` is `cinn-like`."""

import sys

from . import main

sys.exit(main())
