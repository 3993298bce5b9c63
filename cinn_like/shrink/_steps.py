"""The order in which a job is shrunk. Each step takes a `Shrinker`."""

from ._graph import drop_nodes, simplify_nodes
from ._shapes import shrink_shapes
from ._sharding import simplify_sharding
from ._values import simplify_attributes, simplify_data

#: Smaller shapes and attributes can make a node unnecessary, so the first steps are repeated.
STEPS = (drop_nodes, simplify_sharding, simplify_nodes, shrink_shapes, simplify_attributes) * 2 + (simplify_data,)
