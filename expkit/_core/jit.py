"""Compilation of the hot loops. Import this late: numba takes a third of a second to load."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from expkit._core.text import COMPILING

Function = TypeVar("Function", bound=Callable[..., Any])


def _say(text: str) -> None:
    if shell := "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
        shell.display_pub.publish({"text/plain": text})  # A notebook would paint stderr red, like an error.
    else:
        print(text, file=sys.stderr, flush=True)


class _Announcer(event.Listener):
    """Says why a first call is slow. Loading from the cache raises no event."""

    def __init__(self) -> None:
        self._announced: set[str] = set()

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("expkit.") and (topic := module.split(".")[1]) not in self._announced:
            self._announced.add(topic)
            _say(f"{COMPILING} the loops of {topic}. This takes a few seconds, once.")

    def on_end(self, ended: event.Event) -> None:
        """The call's result says that it is over."""


event.register("numba:compile", _Announcer())


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the machine code beside the source or in the user's cache."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True)(function))
    except RuntimeError:  # Neither place is writable.
        return cast(Function, numba.njit(nogil=True)(function))
