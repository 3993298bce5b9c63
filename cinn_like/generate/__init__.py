"""Makes programs up: `growing` adds ops at random, and `rewrites` fills the patterns that compilers match."""
