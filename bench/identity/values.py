"""A fingerprint of any value that a worker can be sent.

It covers what the worker would receive. A class or function that the worker imports counts by its module's source.
One that it cannot import, such as a notebook's, counts by its code and by the globals that the code names.
Pickles would not do: they hold line numbers, temporary file names and random ids, so no two sessions would agree.
"""

import dis
import sys
import uuid
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash

from bench.identity.modules import LOADS_BY_NAME, is_in_own_code, module_fingerprint
from bench.identity.reducers import Pickler

PLAIN = (type(None), bool, int, float, complex, str, type(...))
# What Python writes into a class as it is used, or to say where it was typed.
BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "__doc__", "_abc_impl"}
PICKLE_PROTOCOL = 4


class Fingerprints:
    """Reads each module once, so make a new one whenever files may have been edited."""

    def __init__(self) -> None:
        self._modules: dict[str, str] = {}

    def of(self, *values: Any) -> str:
        try:
            return self._digest(values, {}).strip("<>")
        except Exception:  # what cannot be read is taken to have changed
            return uuid.uuid4().hex

    def of_module(self, name: str) -> str:
        if name not in self._modules:
            self._modules[name] = module_fingerprint(name)
        return self._modules[name]

    def _digest(self, value: Any, path: dict[int, int]) -> str:
        """`path` holds the depth of each value that contains this one, so that a cycle ends."""
        if type(value) in PLAIN:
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

    def _parts(self, value: Any) -> Any:
        """The values that this one is made of."""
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

    def _module_parts(self, module: ModuleType) -> Any:
        if module.__name__ == "__main__" or module.__name__ not in sys.modules:
            return [item for item in vars(module).items() if item[0] != "__builtins__"]
        return module.__name__, self.of_module(module.__name__)

    def _code_parts(self, code: CodeType) -> Any:
        if LOADS_BY_NAME.intersection(code.co_names) or {"sys", "path"}.issubset(code.co_names):
            raise LookupError("only running it would show what it imports")
        signature = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags)
        names = (code.co_names, code.co_varnames, code.co_freevars)
        imports = [self.of_module(module) for module in _imports(code)]
        return code.co_code, code.co_exceptiontable, code.co_consts, signature, names, imports


def _is_importable(value: Any) -> bool:
    module = sys.modules.get(value.__module__)
    if module is None or value.__module__ == "__main__":
        return False
    found: Any = module
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value or value.__module__ == "builtins"


def _function_parts(function: FunctionType) -> Any:
    names = sorted(
        {name for code in _nested(function.__code__) for name in _operands(code, "LOAD_GLOBAL", "LOAD_NAME")}
    )
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    # `import package.part` binds only the package's name, and its `__init__` may not mention the part.
    attributes = {name for code in _nested(function.__code__) for name in code.co_names}
    parts = [
        part for value in used.values() for part in _submodules(value, attributes) if not is_in_own_code(part.__name__)
    ]
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    return function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), used, parts, closure


def _submodules(value: Any, names: set[str]) -> Iterator[ModuleType]:
    if isinstance(value, ModuleType):
        for name in sorted(names):
            if part := sys.modules.get(f"{value.__name__}.{name}"):
                yield part
                yield from _submodules(part, names)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _operands(code: CodeType, *operations: str) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname in operations]


def _imports(code: CodeType) -> list[str]:
    """The modules that are imported inside a function. `from a import b` may name the module `a.b`."""
    modules, members = _operands(code, "IMPORT_NAME"), _operands(code, "IMPORT_FROM")
    return [*modules, *(f"{module}.{member}" for module in modules for member in members)]
