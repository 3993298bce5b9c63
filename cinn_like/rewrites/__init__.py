"""What compilers rewrite, as patterns with holes, and the programs that match one or nearly do."""

from ._filling import traits_of
from ._listing import line_of, listed_variants
from ._misses import Kind
from ._pattern import Pattern, patterns
from ._variant import Filled, Variant, misses_of, plainest
