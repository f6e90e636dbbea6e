"""Lazy imports with the standard library, so that applying a saved choice needs only NumPy."""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path


def lazy_exports(
    package: str, init_file: str
) -> tuple[Callable[[str], object], Callable[[], list[str]], list[str]]:
    """Return `__getattr__`, `__dir__` and `__all__` for the names that `__init__.pyi` imports."""
    stub = ast.parse(Path(init_file).with_suffix(".pyi").read_bytes())
    modules = {
        alias.name: statement.module
        for statement in stub.body
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }

    def load(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if modules[name] is None:  # `from . import subpackage`
            return import_module(f".{name}", package)
        return getattr(import_module(f".{modules[name]}", package), name)

    return load, lambda: sorted(modules), sorted(modules)
