"""Exits 1 if a module imports a private module or name from another folder of cinn_like.

A subfolder, such as frontend/lowering, belongs to its folder. Usage: python tools/private_imports.py DIR...
"""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path


def _source(node: ast.ImportFrom, file: Path) -> str:
    return importlib.util.resolve_name("." * node.level + (node.module or ""), ".".join(file.parent.parts))


def violations(file: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{_source(node, file)}." if isinstance(node, ast.ImportFrom) else ""
            for parts in ((prefix + alias.name).split(".") for alias in node.names):
                is_foreign = parts[0] == "cinn_like" and tuple(parts[:2]) != file.parts[:2]
                if is_foreign and any(part.startswith("_") and not part.endswith("__") for part in parts):
                    yield f"{file}:{node.lineno}: {'.'.join(parts)} is private to its folder"


if __name__ == "__main__":
    files = [file for folder in sys.argv[1:] for file in sorted(Path(folder).rglob("*.py"))]
    sys.exit("\n".join(line for file in files for line in violations(file)) or None)
