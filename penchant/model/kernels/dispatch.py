"""Calling a kernel without the look at every argument's type, which for a model's arrays takes 8 µs."""

from typing import Any, cast

from penchant.model.kernels.vectors import Function


def with_first_types(kernel: Function) -> Function:
    """Every call has to have the types of the first, so keep the result with the model that is passed."""
    dispatcher, compiled = cast(Any, kernel), None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        compiled = compiled or dispatcher.compile(tuple(map(dispatcher.typeof_pyval, arguments)))
        return compiled(*arguments)

    return cast(Function, call)
