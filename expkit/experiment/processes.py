"""Start Python processes, and end them with all that they started, even after we are killed ourselves.

Workers import this, so it loads the standard library only.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any


def start(
    program: Callable[[], None], path: Sequence[str], environment: Mapping[str, str], folder: str | None = None
) -> subprocess.Popen[bytes]:
    """Call a function in a new interpreter. It does not import our `__main__`, and Ctrl+C does not reach it."""
    module = program.__module__
    code = f"import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]; import {module}; {module}.{program.__name__}()"
    apart: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | dict(environment),
        cwd=folder,
        **apart,
    )


def end_tree(pid: int) -> None:
    """Kill a process from `start`, its descendants, and the orphans in its process group."""
    import psutil

    family: list[psutil.Process] = []
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        root.suspend()  # Or it might start another child after they are listed.
        family = [root, *root.children(recursive=True)]
    for member in family:
        with suppress(psutil.Error):
            member.kill()
    end_group(pid)


def end_group(pid: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def how_it_ended(code: int) -> str:
    if code >= 0 or -code not in set(signal.Signals):
        return f"ended with exit code {code}"
    name = signal.Signals(-code).name
    if name == "SIGKILL":
        return "was ended by SIGKILL, as happens when memory runs out"
    return f"was ended by {name}"


class Guard:
    """A process that ends the workers when its input closes, as it does however we die.

    A thread in each worker could not do that while compiled code holds the interpreter's lock.
    """

    def __init__(self) -> None:
        self._process = start(_keep_guard, sys.path, {})

    def watch(self, pid: int) -> None:
        self._tell(pid)

    def release(self, pid: int) -> None:
        self._tell(-pid)

    def close(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()

    def _tell(self, number: int) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):
            os.write(self._process.stdin.fileno(), b"%d\n" % number)


def _keep_guard() -> None:
    watched = set()
    for number in map(int, sys.stdin.buffer):
        if number > 0:
            watched.add(number)
        else:
            watched.discard(-number)
    for pid in watched:
        end_tree(pid)
