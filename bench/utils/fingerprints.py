"""Fingerprints of values and of source code, which tell whether a stored result is still good.

A module counts by its source and that of all that it imports, read from disk without running any of it. A class or
function that a worker can import counts by its module. One that it cannot, such as a notebook's, counts by its code and
by the globals that the code names. Pickles would not do: they hold line numbers, temporary file names and random ids.
"""

import ast
import dis
import re
import sys
import sysconfig
import uuid
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, ClassVar

import cloudpickle
import numpy as np
import xxhash

import bench

# The libraries that every result depends on count by their versions.
LIBRARIES = {
    "numpy": ["numpy"],
    "scipy": ["scipy"],
    "sklearn": ["scikit-learn"],
    "pandas": ["pandas"],
    "numkong": ["numkong"],
    "cv2": ["opencv-python-headless", "opencv-python", "opencv-contrib-python-headless", "opencv-contrib-python"],
}
STANDARD_FOLDER = sysconfig.get_path("stdlib")
INSTALL_FOLDERS = {"site-packages", "dist-packages"}
# Every source file of an installed package counts. The imports of a larger one than this are not followed, as they
# would lead through most of the environment.
MAX_FILES_FOLLOWED = 100
MAX_CACHED_SOURCES = 2048
LOADS_BY_NAME = {"import_module", "__import__", "spec_from_file_location", "run_module", "run_path"}
NAMED_IMPORT = re.compile(rb"""(?:import_module|__import__)\(\s*["'](\w[\w.]*)["']\s*\)""")
PLAIN_TYPES = (type(None), bool, int, float, complex, str, type(...))
# What Python writes into a class as it is used, or to say where it was typed.
BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "__doc__", "_abc_impl"}
PICKLE_PROTOCOL = 4


class Fingerprints:
    """Fingerprint any value that a worker can be sent. It reads each module once, so make a new one after edits."""

    def __init__(self) -> None:
        self._modules: dict[str, str] = {}

    def of(self, *values: object) -> str:
        """Fingerprint the values together."""
        try:
            return self._digest(values, {}).strip("<>")
        except Exception:  # what cannot be read is taken to have changed
            return uuid.uuid4().hex

    def of_module(self, name: str) -> str:
        if name not in self._modules:
            self._modules[name] = module_fingerprint(name)
        return self._modules[name]

    def _digest(self, value: Any, path: dict[int, int]) -> str:
        """Hash a value. `path` holds the depth of each value that contains this one, so that a cycle ends."""
        if type(value) in PLAIN_TYPES:
            return ascii(value)
        if id(value) in path:
            return f"<back {len(path) - path[id(value)]}>"
        is_array = type(value) in (np.ndarray, np.memmap)
        digest = xxhash.xxh3_128(b"array" if is_array else type(value).__name__.encode())
        path = path | {id(value): len(path)}
        if type(value) in (bytes, bytearray):
            digest.update(value)
        elif is_array and not value.dtype.hasobject:
            digest.update(f"{value.dtype}{value.shape}".encode())
            digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif type(value) in (set, frozenset):
            digest.update(",".join(sorted(self._digest(item, path) for item in value)).encode())
        else:
            for part in self._parts(value):
                digest.update(f"{self._digest(part, path)},".encode())
        return f"<{digest.hexdigest()}>"

    def _parts(self, value: Any) -> Iterable[object]:
        """List the values that this one is made of."""
        if type(value) in (list, tuple):
            return value
        if type(value) in (np.ndarray, np.memmap):
            return value.shape, str(value.dtype), value.tolist()
        if type(value) is dict:
            return value.items()
        if isinstance(value, ModuleType):
            return self._module_parts(value)
        if isinstance(value, CodeType):
            return self._code_parts(value)
        if isinstance(value, type | FunctionType) and _is_importable(value):
            return value.__module__, value.__qualname__, self.of_module(value.__module__)
        if isinstance(value, FunctionType):
            return _function_parts(value)
        if isinstance(value, type):
            members = {name: member for name, member in vars(value).items() if name not in BOOKKEEPING}
            return value.__qualname__, value.__module__, value.__bases__, members
        if type(value).__module__.startswith("scipy.stats") and "_random_state" in getattr(value, "__dict__", ()):
            # A distribution holds numpy's global generator, but a search draws from it with a seed of its own.
            return type(value), value.__getstate__() | {"_random_state": None}
        reducer = Pickler.dispatch_table.get(type(value))
        pickled = reducer(value) if reducer else value.__reduce_ex__(PICKLE_PROTOCOL)
        if isinstance(pickled, str):  # the name of a global, such as a numpy function
            return pickled, self.of_module(getattr(value, "__module__", None) or "builtins")
        return [list(part) if isinstance(part, Iterator) else part for part in pickled]

    def _module_parts(self, module: ModuleType) -> Iterable[object]:
        if module.__name__ == "__main__" or module.__name__ not in sys.modules:
            return [item for item in vars(module).items() if item[0] != "__builtins__"]
        return module.__name__, self.of_module(module.__name__)

    def _code_parts(self, code: CodeType) -> Iterable[object]:
        if LOADS_BY_NAME.intersection(code.co_names) or {"sys", "path"}.issubset(code.co_names):
            raise LookupError("only running it would show what it imports")
        signature = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags)
        names = (code.co_names, code.co_varnames, code.co_freevars)
        imports = [self.of_module(module) for module in _imports(code)]
        return code.co_code, code.co_exceptiontable, code.co_consts, signature, names, imports


def _is_importable(value: type | FunctionType) -> bool:
    imported: object = sys.modules.get(value.__module__)
    if imported is None or value.__module__ == "__main__":
        return False
    for name in value.__qualname__.split("."):
        imported = getattr(imported, name, None)
    return imported is value or value.__module__ == "builtins"


def _function_parts(function: FunctionType) -> Iterable[object]:
    codes = list(_nested_code(function.__code__))
    names = {name for code in codes for name in _operands(code, "LOAD_GLOBAL", "LOAD_NAME")}
    used = {name: function.__globals__[name] for name in sorted(names) if name in function.__globals__}
    # `import package.part` binds only the package's name, and its `__init__` may not mention the part.
    attributes = {name for code in codes for name in code.co_names}
    submodules = [module for value in used.values() for module in _submodules(value, attributes)]
    foreign = [module for module in submodules if not is_in_own_code(module.__name__)]
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    return function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), used, foreign, closure


def _submodules(value: object, names: set[str]) -> Iterator[ModuleType]:
    if isinstance(value, ModuleType):
        for name in sorted(names):
            if part := sys.modules.get(f"{value.__name__}.{name}"):
                yield part
                yield from _submodules(part, names)


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _operands(code: CodeType, *operations: str) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname in operations]


def _imports(code: CodeType) -> list[str]:
    """List the modules that are imported inside a function. `from a import b` may name the module `a.b`."""
    modules, members = _operands(code, "IMPORT_NAME"), _operands(code, "IMPORT_FROM")
    return [*modules, *(f"{module}.{member}" for module in modules for member in members)]


@cache
def library_versions() -> dict[str, str]:
    """Look up the installed versions of the libraries that every result depends on."""
    versions = {}
    for distribution in chain.from_iterable(LIBRARIES.values()):
        with suppress(PackageNotFoundError):
            versions[distribution] = version(distribution)
    return versions


@cache
def source_fingerprint() -> str:
    """Fingerprint this project's source files."""
    return _digest([file.read_bytes() for file in sorted(Path(bench.__file__).parent.rglob("*.py"))])


@cache
def project_fingerprint() -> str:
    """Fingerprint this project's source and the versions of Python and its libraries, once for a process."""
    return _digest([sys.version.encode(), ascii(library_versions()).encode(), source_fingerprint().encode()])


def module_fingerprint(module: str) -> str:
    """Fingerprint a module, with all that it imports and this project's own code."""
    return _digest([project_fingerprint().encode(), foreign_source(module).encode()])


def foreign_source(module: str) -> str:
    """Fingerprint a module, the packages above it, and all that these import, except what `project_fingerprint` covers.

    If only running the user's code would show what it imports, the fingerprint is new every time.
    """
    parts: list[bytes] = []
    pending, seen = [module], set()
    installed: dict[str, list[Path]] = {}
    while pending:
        name = pending.pop()
        package = name.partition(".")[0]
        if name in ("", "__main__") or name in seen or is_in_own_code(name):
            continue
        seen.add(name)
        pending.append(name.rpartition(".")[0])
        if (spec := _find_spec(name)) is None or not spec.has_location:
            continue
        file = Path(str(spec.origin))
        source = file.read_bytes()
        parts.append(source)
        if INSTALL_FOLDERS.intersection(file.parts):
            if package not in installed:
                installed[package] = _sources_of(package)
                parts += [_version_of(package).encode(), *map(Path.read_bytes, installed[package])]
            if len(installed[package]) > MAX_FILES_FOLLOWED:
                continue
        if file.suffix == ".py":
            with suppress(SyntaxError):  # the cell that imports it reports that
                imported = _imported_by(source, name if file.stem == "__init__" else name.rpartition(".")[0])
                if package not in installed and _hides_imports(source, imported):
                    return uuid.uuid4().hex
                pending += imported
    return _digest(parts)


def _hides_imports(source: bytes, imported: tuple[str, ...]) -> bool:
    """Tell whether it computes a module's name, or adds a folder to find a module that is not found without it."""
    rest = NAMED_IMPORT.sub(b"", source)
    if any(f"{function}(".encode() in rest for function in LOADS_BY_NAME):
        return True
    return b"sys.path" in source and not all(_find_spec(name.partition(".")[0]) for name in imported if name)


def _digest(parts: list[bytes]) -> str:
    return xxhash.xxh3_128_hexdigest(b"".join(map(xxhash.xxh3_128_digest, parts)))


def is_in_own_code(module: str) -> bool:
    """Tell whether `project_fingerprint` already covers this module."""
    package = module.partition(".")[0]
    return package == bench.__name__ or package in LIBRARIES or _is_standard(package)


def _is_standard(package: str) -> bool:
    """Tell whether it is in the standard library. A user's file may have the name of a standard module."""
    if package not in sys.stdlib_module_names:
        return False
    spec = _find_spec(package)
    return spec is None or not spec.has_location or Path(str(spec.origin)).is_relative_to(STANDARD_FOLDER)


def _find_spec(name: str) -> ModuleSpec | None:
    """Find a module without importing it, as one that is imported inside a function has not run yet."""
    parent, _, last = name.rpartition(".")
    if not parent:
        return getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    folders = getattr(_find_spec(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(last, list(folders)) if folders else None


def _sources_of(package: str) -> list[Path]:
    folders = getattr(_find_spec(package), "submodule_search_locations", None) or ()
    return sorted(file for folder in folders for file in Path(folder).rglob("*.py"))


def _version_of(package: str) -> str:
    with suppress(PackageNotFoundError):  # the usual case, which spares a look at every installed package
        return version(package)
    return str([version(name) for name in _distributions().get(package, [])])


_distributions = cache(packages_distributions)


@lru_cache(MAX_CACHED_SOURCES)
def _imported_by(source: bytes, package: str) -> tuple[str, ...]:
    names = [name.decode() for name in NAMED_IMPORT.findall(source)]
    for node in _statements(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, [parent, node.module]))
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return tuple(names)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the statements at any depth. Expressions are most of a tree, and hold no import."""
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for inner in getattr(node, block, ()):
            yield inner
            yield from _statements(inner)


def _rebuild_property(function: Callable, name: str) -> cached_property:
    rebuilt = cached_property(function)
    rebuilt.attrname = name
    return rebuilt


def _rebuild_cached(function: Callable, maxsize: int | None, typed: bool) -> Callable:
    return lru_cache(maxsize, typed)(function)


def _reduce_cached(wrapper: Any) -> str | tuple:
    if wrapper.__module__ != "__main__":
        return wrapper.__reduce__()
    parameters = wrapper.cache_parameters()
    return _rebuild_cached, (wrapper.__wrapped__, parameters["maxsize"], parameters["typed"])


class Pickler(cloudpickle.Pickler):
    """Pickle what a notebook or script defines: by cloudpickle's rules, and by ours for functools' caches."""

    _cache_reducers: ClassVar[dict[type, Callable]] = {
        cached_property: lambda prop: (_rebuild_property, (prop.func, prop.attrname)),
        type(cache(len)): _reduce_cached,
    }
    dispatch_table: ClassVar = ChainMap(_cache_reducers, cloudpickle.Pickler.dispatch_table)
