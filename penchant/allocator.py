"""Gives freed memory back to the system."""

import ctypes

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_free_pages() -> None:
    """glibc keeps them, in a heap for each thread. Each heap thus stays as large as it has ever been."""
    if _malloc_trim:
        _malloc_trim(0)
