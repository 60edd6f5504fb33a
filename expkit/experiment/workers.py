"""Worker processes: their program, and how they start and end with all that they started, even if we are killed.

Workers import this, so it loads the standard library only.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, Any

from expkit.experiment.calls import INTERRUPTED, call, describe, failure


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


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def work() -> None:
    """The program of a worker."""
    jobs, answers = _own_pipes()
    with suppress(BrokenPipeError), jobs, answers:  # The experiment was killed.
        _serve(jobs, answers)


def _serve(jobs: IO[bytes], answers: IO[bytes]) -> None:
    """For each job answer `started` and then `done`; or `unloadable`."""
    target: Any = None
    instances: dict[str, bytes] = {}
    while True:
        try:
            packed_target, forget, name, packed_instance, packed_configuration, seed = pickle.load(jobs)
        except (EOFError, pickle.UnpicklingError):
            return
        if forget:
            instances.clear()
        if packed_instance is not None:
            instances[name] = packed_instance
        try:
            if packed_target is not None:
                target = pickle.loads(packed_target)
            # Afresh for each run, so that none sees what another did to its instance.
            configuration, instance = pickle.loads(packed_configuration), pickle.loads(instances[name])
        except BaseException as error:
            send(answers, ("unloadable", describe(error)))
            return
        send(answers, ("started", None))
        try:
            outcome = call(target, configuration, instance, seed)
        except KeyboardInterrupt:
            outcome = failure(INTERRUPTED, "", 0)
        send(answers, ("done", outcome))


def _own_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipes away from where a target reads and prints."""
    jobs, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    if hasattr(os, "register_at_fork"):
        # A forked child that kept the pipes could take this process's jobs, or hide its death.
        for pipe in (jobs, answers):
            os.register_at_fork(after_in_child=partial(os.dup2, nothing, pipe.fileno(), inheritable=False))
    return jobs, answers
