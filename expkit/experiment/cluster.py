"""Runs on a Dask cluster. Each Dask thread hands its runs to a process of its own, so they fail as local ones do."""

import os
import pickle
import sys
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from expkit._core.errors import InputError
from expkit.experiment.calls import Job, Outcome, failure
from expkit.experiment.pools import Local, Outcomes, pack, this_machine

# A process that no run has used for so long is ended, since its client may be gone.
_IDLE_SECONDS = 60
_QUEUED_PER_THREAD = 4


class Cluster:
    def __init__(self, client: Any, target: bytes, instances: Mapping[str, bytes], timeout: float | None) -> None:
        if not all(hasattr(client, name) for name in ("submit", "nthreads", "run")):
            raise InputError(
                f"client= is a dask.distributed.Client, not a {type(client).__name__}. "
                "Dask is installed with expkit[cluster]."
            )
        self._client, self._instances, self._timeout = client, instances, timeout
        self._token = uuid.uuid4().hex
        self._packed_target = target
        self._shared: dict[str | None, Any] = {}

    def map(self, jobs: Sequence[Job]) -> Outcomes:
        from dask.distributed import KilledWorker, as_completed

        finished = as_completed(loop=self._client.loop)
        places: dict[Any, int] = {}
        waiting = list(reversed(range(len(jobs))))
        window, counted = 0, -1.0
        try:
            while waiting or places:
                if time.monotonic() > counted + 1:  # The cluster may grow.
                    threads = max(sum(self._client.nthreads().values()), 2)
                    window, counted = _QUEUED_PER_THREAD * threads, time.monotonic()
                while waiting and len(places) < window:
                    future = self._submit(jobs[waiting[-1]], waiting[-1])
                    places[future] = waiting.pop()
                    finished.add(future)
                future = next(finished)
                try:
                    outcome = future.result()
                except KilledWorker:
                    self._shared.clear()  # Dask may have given up on these too.
                    message = "Dask lost its worker each time that it tried this run."
                    outcome = failure("error", message, 0) | {"machine": None}
                yield places.pop(future), outcome
        finally:
            if places:
                with suppress(Exception):  # The cluster may be what failed.
                    self._client.cancel(list(places))

    def close(self) -> None:
        self._shared.clear()
        with suppress(Exception):
            self._client.run(_close_idle, self._token, on_error="ignore")

    def _submit(self, job: Job, place: int) -> Any:
        # Unlike scattered data, the result of a task is made again when its worker is lost.
        for name, packed in ((None, self._packed_target), (job.instance, self._instances[job.instance])):
            if name not in self._shared:
                self._shared[name] = self._client.submit(bytes, packed, key=f"expkit-data-{uuid.uuid4().hex}")
        key = f"expkit-run-{uuid.uuid4().hex}"
        # Packed, or Dask would search the values for keys of its own.
        order = pack("A configuration", (self._token, key, job, self._timeout, sys.path, str(Path.cwd())))
        return self._client.submit(
            _run, order, self._shared[None], self._shared[job.instance], key=key, priority=-place
        )


class _Slot:
    """One process on a Dask worker, kept from run to run."""

    def __init__(self, token: str, target: bytes, timeout: float | None, path: Sequence[str], folder: str) -> None:
        self.token = token
        self.instances: dict[str, bytes] = {}
        self.pool = Local(
            target, self.instances, 1, timeout, path=path, folder=folder if os.access(folder, os.X_OK) else None
        )
        self.timer: threading.Timer | None = None


_idle: list[_Slot] = []
_idle_lock = threading.Lock()


def _run(order: bytes, target: bytes, instance: bytes) -> Outcome:
    from dask.distributed import Reschedule, get_worker

    token, key, job, timeout, path, folder = pickle.loads(order)
    tasks = get_worker().state.tasks
    machine = this_machine()
    slot = _take(lambda each: each.token == token) or _Slot(token, target, timeout, path, folder)
    slot.instances.clear()
    slot.instances[job.instance] = instance
    outcome = None
    try:
        # Dask cannot stop a thread. It marks the task when the client is interrupted or killed.
        with closing(slot.pool.map([job], lambda: getattr(tasks.get(key), "state", "") != "cancelled")) as outcomes:
            _, outcome = next(outcomes, (0, None))
    finally:
        if outcome is None:
            slot.pool.close()
    if outcome is None:
        raise Reschedule
    slot.timer = threading.Timer(_IDLE_SECONDS, _close_idle, (token, slot))
    slot.timer.daemon = True
    slot.timer.start()
    with _idle_lock:
        _idle.append(slot)
    return outcome | {"machine": machine}


def _take(fits: Callable[[_Slot], bool]) -> _Slot | None:
    with _idle_lock:
        slot = next(filter(fits, _idle), None)
        if slot is not None and slot.timer is not None:
            _idle.remove(slot)
            slot.timer.cancel()
        return slot


def _close_idle(token: str, only: _Slot | None = None) -> None:
    while slot := _take(lambda each: each.token == token and only in (None, each)):
        slot.pool.close()
