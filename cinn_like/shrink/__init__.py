"""Makes a failing job smaller, and finds the node at which it goes wrong."""

from ._bisecting import bisected
from ._locating import locate
from ._lowerable import lowerable
from ._separating import separated
from ._shapes import size_threshold
from ._shrinker import Shrinker
from ._steps import ROUND, STEPS
from ._windows import Windows
