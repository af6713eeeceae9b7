"""Find classes and functions by their import paths, and tell where a class comes from."""

import sys
from collections.abc import Iterable
from importlib import import_module, invalidate_caches
from typing import Any

from bench.errors import UserError, suggest


def is_import_path(name: str) -> bool:
    """Tell whether a name has the form `package.Name` or `package:Name`."""
    parts = name.replace(":", ".").split(".")
    return len(parts) > 1 and all(map(str.isidentifier, parts))


def search_also(folders: Iterable[str]) -> None:
    """Let import paths name modules that lie beside the config."""
    sys.path.extend(folder for folder in folders if folder not in sys.path)


def split_path(path: str) -> tuple[str, str]:
    """Split an import path into the module's name and the object's."""
    module_name, _, name = path.replace(":", ".").rpartition(".")
    return module_name, name


def import_object(path: str) -> Any:
    """Import the class or function at `package.module.Name` or `package.module:Name`."""
    module_name, name = split_path(path)
    if module_name == "__main__":
        raise UserError(f"'{path}' cannot be imported by a worker. In Python, pass {name} itself rather than its name.")
    if module_name not in sys.modules:
        invalidate_caches()  # the file may be newer than this process
    try:
        module = import_module(module_name)
    except Exception as error:
        raise UserError(
            f"cannot import '{module_name}' ({type(error).__name__}: {error}). "
            "Install it, or put its .py file beside the config."
        ) from error
    imported = getattr(module, name, None)
    if not callable(imported):
        public = [other for other in dir(module) if not other.startswith("_")]
        raise UserError(f"'{module_name}' has no class or function '{name}'. {suggest(name, public)}")
    return imported


def path_of(cls: type) -> str:
    """Spell a class's import path."""
    return f"{cls.__module__}.{cls.__qualname__}"


def is_a(cls: type, path: str) -> bool:
    """Tell whether the class is the one at that path, or derives from it. Imports nothing: a base is loaded already."""
    module_name, name = split_path(path)
    base = getattr(sys.modules.get(module_name), name, None)
    return isinstance(base, type) and issubclass(cls, base)


def is_ours(factory: object) -> bool:
    """Tell whether this project defines the class or function."""
    return getattr(factory, "__module__", "").startswith("bench.")
