"""report.html, with its templates, style and script."""
