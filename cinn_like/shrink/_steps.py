"""The order in which a job is shrunk. Each step takes a `Shrinker`."""

from ._graph import drop_nodes, simplify_nodes, simplify_regions
from ._shapes import shrink_shapes
from ._sharding import simplify_sharding
from ._values import simplify_attributes, simplify_data

ROUND = (drop_nodes, simplify_regions, simplify_sharding, simplify_nodes, shrink_shapes, simplify_attributes)

#: Smaller shapes and attributes can make a node unnecessary, so there are two rounds.
STEPS = (*ROUND, *ROUND, simplify_data)
