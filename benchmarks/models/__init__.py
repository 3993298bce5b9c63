"""Whether real models pass, and whether a small fault in one would be caught."""
