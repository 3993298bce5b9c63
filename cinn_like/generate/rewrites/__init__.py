"""What compilers rewrite, as patterns with holes, and the programs that match one or nearly do."""

from ._listing import Listed, digest_of, read_list, write_list
from ._misses import Kind
from ._names import COMPARISONS, calls_only, traits_of
from ._pattern import Pattern, patterns
from ._variant import Variant, misses_of, plainest
