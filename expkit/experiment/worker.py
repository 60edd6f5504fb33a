"""The program of a worker process, and the messages that it trades with its pool. Standard library only."""

import os
import pickle
import sys
from contextlib import suppress
from functools import partial
from typing import IO, Any

from expkit.experiment.calls import INTERRUPTED, call, describe, failure


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def main() -> None:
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
