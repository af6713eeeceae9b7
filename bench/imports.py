"""Users' own classes and functions, named by import path."""

import ast
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import xxhash

from bench.errors import UserError, suggest


def is_import_path(name: str) -> bool:
    parts = name.replace(":", ".").split(".")
    return len(parts) > 1 and all(map(str.isidentifier, parts))


def search_also(folders: Iterable[str]) -> None:
    """Let import paths name modules that lie beside the config."""
    sys.path.extend(folder for folder in folders if folder not in sys.path)


def import_object(path: str) -> Any:
    """The class or function at `package.module.Name` or `package.module:Name`."""
    module_name, _, name = path.replace(":", ".").rpartition(".")
    if module_name == "__main__":
        raise UserError(f"'{path}' cannot be imported by a worker process. Move it into a module of its own.")
    if module_name not in sys.modules:
        invalidate_caches()  # the file may be newer than this process
    try:
        module = import_module(module_name)
    except Exception as error:
        raise UserError(
            f"cannot import '{module_name}' ({type(error).__name__}: {error}). "
            "Install it, or put its .py file beside the config."
        ) from error
    if not callable(found := getattr(module, name, None)):
        public = [other for other in dir(module) if not other.startswith("_")]
        raise UserError(f"'{module_name}' has no class or function '{name}'. {suggest(name, public)}")
    return found


def code_fingerprint(path: str) -> str:
    """Changes when the code behind an import path does: its source, local imports or package version."""
    digest = xxhash.xxh3_64()
    named = path.replace(":", ".").rpartition(".")[0]
    pending, seen = [named, getattr(import_object(path), "__module__", named)], set()
    while pending:
        name = pending.pop()
        package = name.partition(".")[0]
        if not name or name in seen or package in sys.stdlib_module_names:
            continue
        seen.add(name)
        pending.append(name.rpartition(".")[0])
        if (spec := _find(name)) is None or not spec.has_location:
            continue
        source = (file := Path(str(spec.origin))).read_bytes()
        digest.update(source)
        if {"site-packages", "dist-packages"} & set(file.parts):
            digest.update(_package_version(package).encode())
        elif file.suffix == ".py":
            with suppress(SyntaxError):  # the cell that imports it reports that
                pending += _imported_by(source, name if file.stem == "__init__" else name.rpartition(".")[0])
    return digest.hexdigest()


def _find(name: str) -> ModuleSpec | None:
    """Without importing it, as a module that is imported inside a function has not run yet."""
    if not (parent := name.rpartition(".")[0]):
        return getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    folders = getattr(_find(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(name.rpartition(".")[2], list(folders)) if folders else None


@cache
def _package_version(package: str) -> str:
    with suppress(PackageNotFoundError):  # the usual case, which spares a look at every installed package
        return version("scikit-learn" if package == "sklearn" else package)
    return str([version(name) for name in packages_distributions().get(package, [])])


def _imported_by(source: bytes, package: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, [parent, node.module]))
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
