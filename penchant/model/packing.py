"""Nested named tuples as flat arrays and JSON values, and back. A field with a default is left out."""

from typing import Any, get_type_hints

import numpy as np


def flatten(parts: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the leaves under their dotted paths."""
    leaves: dict[str, Any] = {}
    for name, value in parts.items():
        if isinstance(value, tuple):
            fields = {field: getattr(value, field) for field in _packed_fields(type(value))}
            leaves |= flatten(fields, f"{prefix}{name}.")
        else:
            leaves[prefix + name] = value
    return leaves


def assemble(kind: Any, leaves: dict[str, Any], path: str) -> Any:
    if hasattr(kind, "_fields"):
        return kind(
            *(assemble(hint, leaves, f"{path}.{name}") for name, hint in _packed_fields(kind).items())
        )
    # numba dispatches slowly on subclasses such as memory maps, and compiles again for an int.
    return float(leaves[path]) if kind is float else np.asarray(leaves[path])


def _packed_fields(kind: Any) -> dict[str, Any]:
    return {name: hint for name, hint in get_type_hints(kind).items() if name not in kind._field_defaults}
