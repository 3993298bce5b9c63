"""Generates programs: `growing` holds one under construction, and `rewrites` fills patterns that compilers match."""
