"""Sixteen-wide float32 vectors for numba, and the decorator that every kernel uses.

The vectors are generic LLVM ones, so one source serves AVX2, AVX-512 and NEON. Rows that are read
through them are padded to a multiple of LANES. Offsets count elements from the start of a
C-contiguous array of any shape, and are not checked.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from penchant.arrays import Floats
from penchant.kernel_cache import cache_on_disk, fingerprint

LANES = 16
Function = TypeVar("Function", bound=Callable[..., Any])

# Not `fastmath=True`, which compiles tests for NaN away.
_FLAGS = ("reassoc", "contract", "arcp", "nsz")
_OPTIONS = {"nogil": True, "fastmath": set(_FLAGS), "error_model": "numpy"}
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANES)
# A kernel uses the vectors' type and operators without naming them, so this module's code counts for all.
_EXTENSIONS = fingerprint(sys._getframe().f_code)


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and cache it on disk."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """Compile a step of an inner loop. It counts no references, so it cannot allocate."""
    return _compile(function, forceinline=True, _nrt=False)


def _compile(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    cache_on_disk(dispatcher, _EXTENSIONS)
    return cast(Function, dispatcher)


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def aligned_zeros(*shape: int) -> Floats:
    """Return zeros that start on a cache line: a vector that straddles two costs two accesses."""
    size = int(np.prod(shape))
    memory = np.zeros(size + LANES, np.float32)
    start = -memory.ctypes.data // 4 % LANES
    return memory[start : start + size].reshape(shape)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: Any) -> None:
        super().__init__(manager, vector_type, _LLVM_VECTOR)


_VECTOR = _VectorType()
register_model(_VectorType)(_VectorModel)


def _intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(function))


def _element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@_intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _element(context, builder, signature, arguments)
        return builder.load(builder.bitcast(pointer, _LLVM_VECTOR.as_pointer()), align=4)

    return _VECTOR(array, types.intp), emit


@_intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _element(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(pointer, _LLVM_VECTOR.as_pointer()), align=4)

    return types.void(array, types.intp, _VECTOR), emit


@_intrinsic
def peek(_: Any, array: Any, offset: Any) -> Any:
    """Read one element, without the test for a negative index that plain indexing pays for."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_element(context, builder, signature, arguments))

    return array.dtype(array, types.intp), emit


@_intrinsic
def poke(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _element(context, builder, signature, arguments))

    return types.void(array, types.intp, array.dtype), emit


@_intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element's cache line near, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = _element(context, builder, signature, arguments), ir.IntType(32)
        pointer = builder.bitcast(pointer, ir.IntType(8).as_pointer())
        shape = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [pointer, word(0), word(3), word(1)])  # to read, into every level, as data

    return types.void(array, types.intp), emit


@_intrinsic
def splat(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_LLVM_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _VECTOR(types.float32), emit


@_intrinsic
def total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _LLVM_VECTOR])
        reduce = cgutils.get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(reduce, [ir.FloatType()(-0.0), arguments[0]], fastmath=_FLAGS)

    return types.float32(_VECTOR), emit


@_intrinsic
def absolute(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(_LLVM_VECTOR, [_LLVM_VECTOR])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, shape, f"llvm.fabs.v{LANES}f32"), arguments
        )

    return _VECTOR(_VECTOR), emit


@_intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    """Return the larger of the two in each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _VECTOR(_VECTOR, _VECTOR), emit


@_intrinsic
def largest(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(ir.FloatType(), [_LLVM_VECTOR])
        reduce = cgutils.get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.fmax.v{LANES}f32")
        return builder.call(reduce, arguments, fastmath=("nnan", *_FLAGS))

    return types.float32(_VECTOR), emit


@_intrinsic
def rough_log2(_: Any, vector: Any) -> Any:
    """Read positive floats' bits as numbers. That is exact at powers of two, and linear in between."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.VectorType(ir.IntType(32), LANES))
        scaled = builder.fmul(builder.sitofp(bits, _LLVM_VECTOR), _LLVM_VECTOR([2.0**-23] * LANES))
        return builder.fsub(scaled, _LLVM_VECTOR([127.0] * LANES))

    return _VECTOR(_VECTOR), emit


def _define_operator(symbol: Any, instruction: str) -> None:
    def type_of(_: Any) -> Any:
        return lambda left, right: _VECTOR if left == right == _VECTOR else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=_FLAGS)

    type_callable(symbol)(type_of)
    lower_builtin(symbol, _VECTOR, _VECTOR)(emit)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@inlined
def dot(left: Floats, left_at: int, right: Floats, right_at: int, width: int) -> float:
    products = load(left, left_at) * load(right, right_at)
    for lane in range(LANES, width, LANES):
        products += load(left, left_at + lane) * load(right, right_at + lane)
    return total(products)  # type: ignore[no-any-return]


@inlined
def add_scaled(target: Floats, target_at: int, scale: float, source: Floats, at: int, width: int) -> None:
    """target += scale * source, on `width` elements of each."""
    factor = splat(scale)
    for lane in range(0, width, LANES):
        store(target, target_at + lane, load(target, target_at + lane) + factor * load(source, at + lane))


@inlined
def copy(target: Floats, target_at: int, source: Floats, at: int, width: int) -> None:
    for lane in range(0, width, LANES):
        store(target, target_at + lane, load(source, at + lane))


@inlined
def clear(target: Floats, at: int, width: int) -> None:
    for lane in range(0, width, LANES):
        store(target, at + lane, splat(0.0))
