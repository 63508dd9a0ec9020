"""A digest of all that numba builds into a kernel: its code, and whatever that names, in any file.

It is taken from the objects in memory, since an upgrade may replace the files under a running process.
Comments, line numbers and paths are no part of it.
"""

import hashlib
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.types.containers import BaseTuple

# These count by their versions, and what they define by its name.
_LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}
_VERSIONS = (llvmlite.__version__, numba.__version__, np.__version__, sys.implementation.cache_tag)

Names = tuple[str, ...]


def fingerprint(*values: object) -> str:
    return hashlib.sha256(repr(_describe((_VERSIONS, values), (), {})).encode()).hexdigest()


def _describe(value: Any, names: Names, seen: dict[object, int]) -> object:
    """Return `value` as nested lists whose text is the same in every process.

    `names` are those in the code that leads to it. Of a module or a class, only these attributes count.
    """
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return [_describe(one, names, seen) for one in (type(value), *value)]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, dict):
        return _describe(list(value.items()), names, seen)
    if isinstance(value, np.ndarray):
        return [value.dtype, value.shape, value.strides, value.tobytes()]
    if isinstance(value, CodeType):
        constants = _describe(value.co_consts, names, seen)
        return [value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, constants]
    if isinstance(value, BaseTuple):
        # The name of a named tuple's type leaves out its fields.
        return _describe([getattr(value, "instance_class", None), *value], names, seen)
    if isinstance(value, ModuleType) or hasattr(value, "__qualname__"):
        return _describe_definition(value, names, seen)
    return repr(value)


def _describe_definition(value: Any, names: Names, seen: dict[object, int]) -> object:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or ""
    name = f"{module}:{getattr(value, '__qualname__', '')}"
    if not module or module.partition(".")[0] in _LIBRARIES:
        return name
    is_namespace = isinstance(value, ModuleType | type)
    visit = (value, names if is_namespace else ())
    if visit in seen:
        return seen[visit]
    seen[visit] = len(seen)

    content: object
    if is_namespace:
        wanted = (*names, "_fields", "_field_defaults")
        content = {one: getattr(value, one) for one in wanted if hasattr(value, one)}
    elif isinstance(value, FunctionType):
        names = tuple(dict.fromkeys(_names_in(value.__code__)))
        named = {one: value.__globals__[one] for one in names if one in value.__globals__}
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        content = [value.__code__, value.__defaults__, value.__kwdefaults__, named, enclosed]
    else:
        # A kernel, or an intrinsic.
        content = [getattr(value, "__wrapped__", repr(value)), getattr(value, "targetoptions", None)]
    return [name, _describe(content, names, seen)]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
