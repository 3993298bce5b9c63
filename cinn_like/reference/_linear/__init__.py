"""Takes the walks of large tensors through arithmetic and sums, with no ranges. docs/numerics.md explains the method.

Such an op is smooth, so its range would be cut to the spread of the walks anyway. `through_linear` gives None where
that does not hold, as beside an infinity or a pole, and the op then gets its ranges as a small one does.
"""

from ._choosing import is_linear, through_linear
from ._rounding import is_of_weights
