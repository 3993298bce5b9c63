"""Right programs that try to raise a false alarm."""
