"""Compilation of the hot loops. Import this late: numba takes a third of a second to load."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the machine code beside the source or in the user's cache."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True)(function))
    except RuntimeError:  # Neither place is writable.
        return cast(Function, numba.njit(nogil=True)(function))
