"""Measurements of the suite itself. Each is run as `python -m benchmarks.<name>`."""
