# The linters come from the project's own environment, so they are the ones that CI runs.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and the import layers
        entry: make lint
        language: system
        types_or: [python, toml]
        pass_filenames: false
