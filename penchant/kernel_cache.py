"""Compiled kernels on disk, in place of numba's cache.

numba's notices no change to another file than the kernel's own, cannot be read without being writable,
and fails on a damaged file. Here each kernel is one file, named by the fingerprint of what it is made of.
The private names of numba that this takes are why pyproject.toml bounds its version.
"""

import hashlib
import os
import pickle
import secrets
import stat
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.core.types.containers import BaseTuple

# A folder's bound, which is room for about five versions of every kernel.
MAX_BYTES = 32 << 20

_INSTALLED = Path(__file__).with_name("__pycache__") / "kernels"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# These count by their versions, and what they define by its name.
_LIBRARIES = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names}
_VERSIONS = (llvmlite.__version__, numba.__version__, np.__version__, sys.implementation.cache_tag)

Names = tuple[str, ...]


def cache_on_disk(dispatcher: Any, extensions: str) -> None:
    """Keep what `dispatcher` compiles. `extensions` is a fingerprint of what has been added to numba."""
    dispatcher._cache = _Cache(dispatcher, extensions)


class _Cache:
    """The methods by which a dispatcher uses its cache."""

    cache_path = None

    def __init__(self, dispatcher: Any, extensions: str) -> None:
        self._dispatcher = dispatcher
        self._extensions = extensions

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        content = _read(self._file_name(signature, context))
        return content and CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Code that holds an address is valid in this process alone.
        if not compiled.library.has_dynamic_globals:
            _write(self._file_name(signature, compiled.target_context), dumps(compiled._reduce()))

    def _file_name(self, signature: Any, context: Any) -> str:
        target = (context.codegen().magic_tuple(), numba.config.OPT, numba.config.BOUNDSCHECK)
        digest = fingerprint(self._dispatcher, signature, self._extensions, target)
        return f"{self._dispatcher.__name__}-{digest[:32]}.nbc"


def _folders() -> Iterator[Path]:
    """Yield where kernels are kept. All are read, and the first that can be is written."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "penchant-kernels")
    yield _INSTALLED
    # An account may have no home, and a container no folder for temporary files.
    with suppress(RuntimeError):
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "penchant", "kernels")
    with suppress(FileNotFoundError):
        yield Path(tempfile.gettempdir(), f"penchant-kernels-{os.geteuid()}")


def _is_trusted(folder: Path, status: os.stat_result) -> bool:
    """Loading a kernel runs its code, so it must come from this account, root, or whoever can edit ours."""
    is_private = status.st_uid in (0, os.geteuid()) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return is_private or folder == _INSTALLED


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _read(name: str) -> bytes | None:
    # The open file is judged, not its path, which others might change. A pipe must not block.
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    for folder in _folders():
        with suppress(OSError), os.fdopen(os.open(folder / name, flags), "rb") as file:
            if _is_trusted(folder, os.fstat(file.fileno())):
                checksum, content = file.read(_CHECKSUM_BYTES), file.read()
                if content and checksum == _checksum(name, content):
                    return content
    return None


def _write(name: str, content: bytes) -> None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(mode=0o755, parents=True, exist_ok=True)
            if _is_trusted(folder, folder.lstat()):
                _replace(folder / name, _checksum(name, content) + content)
                _prune(folder)
                return
    warnings.warn(
        "No folder can keep compiled kernels, so each start compiles them. Set NUMBA_CACHE_DIR to one.",
        stacklevel=1,
    )


def _replace(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{path.name}.{secrets.token_hex(8)}")
    try:
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644), "wb") as file:
            file.write(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _prune(folder: Path) -> None:
    """Delete the files that were used longest ago, until the rest fit in MAX_BYTES."""
    # Another process may be doing the same.
    with suppress(FileNotFoundError):
        files = {path: path.lstat() for path in folder.glob("*.nbc*")}
        total = 0
        for path in sorted(files, key=lambda path: -max(files[path].st_atime, files[path].st_mtime)):
            total += files[path].st_size
            if total > MAX_BYTES:
                path.unlink()


def fingerprint(*values: object) -> str:
    """Digest all that numba builds into a kernel: its code, and whatever that names, in any file.

    It is taken from the objects in memory, since an upgrade may replace the files under a running process.
    Comments, line numbers and paths are no part of it.
    """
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
