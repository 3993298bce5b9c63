"""The package's version. pyproject.toml reads it from here."""

__version__ = "0.2.0"

#: The version that wrote the reports and exports that name none.
FIRST_VERSION = "0.1.0"
