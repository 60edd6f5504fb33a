"""Where runs happen: pools in this process or in local ones, what is sent to them, and the machine's description."""

import copy
import math
import os
import pickle
import platform
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, Protocol

import cloudpickle
import psutil

from expkit._core.errors import InputError
from expkit._core.text import number
from expkit.experiment import processes
from expkit.experiment.calls import SCALARS, Job, Outcome, Target, call, failure, send, work

# Each job's place in its batch with its outcome, as they finish.
Outcomes = Generator[tuple[int, Outcome], None, None]
# The first three are a worker's answers.
_Event = Literal["started", "done", "unloadable", "died", "late"]

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_CACHED_BYTES = 2**28
_STARTS = 3
_POLL_SECONDS = 0.25
_GRACE_SECONDS = 1


class Pool(Protocol):
    """Serves any number of batches."""

    def map(self, jobs: Sequence[Job]) -> Outcomes:
        """Start the jobs in order. Closing the generator stops those under way."""

    def close(self) -> None: ...


class InProcess:
    def __init__(self, target: Target, instances: Mapping[str, Any]) -> None:
        self._target, self._instances = target, instances

    def map(self, jobs: Sequence[Job]) -> Outcomes:
        for place, (values, instance, seed) in enumerate(jobs):
            own = {name: copy.copy(each) if isinstance(each, list | dict) else each for name, each in values.items()}
            yield place, call(self._target, own, self._instances[instance], seed)

    def close(self) -> None:
        pass


class _Worker:
    """One process. Its answers go to `events`, and last of all `died`."""

    def __init__(self, events: queue.SimpleQueue, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self.instances: set[str] = set()
        self.cached_bytes = 0
        # The job in hand, and when the target was called for it.
        self.place: int | None = None
        self.since: float | None = None
        self.has_answered = False
        self.listener = threading.Thread(target=self._listen, args=(events,), daemon=True)
        self.listener.start()

    def _listen(self, events: queue.SimpleQueue) -> None:
        assert self.process.stdout is not None
        with suppress(EOFError, OSError, pickle.UnpicklingError), self.process.stdout as answers:
            while True:
                kind, content = pickle.load(answers)
                self.has_answered = kind != "started"
                events.put((self, kind, content))
        self.has_answered = True
        events.put((self, "died", None))

    def give(self, place: int, job: Job, target: bytes, instance: bytes) -> None:
        assert self.process.stdin is not None
        is_first = not self.instances
        is_new = job.instance not in self.instances
        if forget := is_new and self.cached_bytes + len(instance) > _CACHED_BYTES:
            self.instances, self.cached_bytes = set(), 0
        if is_new:
            self.instances.add(job.instance)
            self.cached_bytes += len(instance)
        values = job.configuration
        is_plain = all(type(value) in SCALARS for value in values.values())
        packed = pickle.dumps(values) if is_plain else pack("A configuration", values)
        self.place, self.since = place, None
        message = (target if is_first else None, forget, job.instance, instance if is_new else None, packed, job.seed)
        with suppress(OSError):  # Its death is reported by the listener.
            send(self.process.stdin, message)

    def hang_up(self) -> None:
        assert self.process.stdin is not None
        with suppress(OSError):
            self.process.stdin.close()


class Local:
    """Up to `size` processes, each with one job at a time. One that dies or overruns is replaced."""

    def __init__(
        self,
        target: bytes,
        instances: Mapping[str, bytes],
        size: int,
        timeout: float | None,
        *,
        threads: int | None = None,
        path: Sequence[str] = (),
        folder: str | None = None,
    ) -> None:
        self._target, self._instances, self._size, self._timeout = target, instances, size, timeout
        self._path, self._folder = path, folder
        self._environment = {name: str(threads) for name in THREAD_LIMITS if threads and name not in os.environ}
        self._events: queue.SimpleQueue = queue.SimpleQueue()
        self._workers: list[_Worker] = []
        self._guard: processes.Guard | None = None

    def map(self, jobs: Sequence[Job], is_wanted: Callable[[], bool] = lambda: True) -> Outcomes:
        waiting = list(reversed(range(len(jobs))))
        false_starts = 0
        try:
            while is_wanted():
                while waiting and (free := self._free_worker()):
                    job = jobs[waiting[-1]]
                    free.give(waiting.pop(), job, self._target, self._instances[job.instance])
                if all(each.place is None for each in self._workers):
                    return
                if (event := self._next_event()) is None:
                    continue
                worker, kind, content = event
                place = worker.place
                if kind == "started":
                    worker.since = time.monotonic()
                    false_starts = 0
                    continue
                outcome = self._outcome(worker, kind, content)
                if place is not None and outcome is not None:
                    yield place, outcome
                elif place is not None:  # It died before the target was called, so the run is not at fault.
                    waiting.append(place)
                    if (false_starts := false_starts + 1) >= _STARTS * self._size:
                        raise _unloadable(f"it {processes.how_it_ended(worker.process.returncode)}")
        finally:
            for busy in [each for each in self._workers if each.place is not None]:
                self._end(busy)

    def close(self) -> None:
        """Idle workers get a moment to close their files."""
        for worker in self._workers:
            worker.hang_up()
        deadline = time.monotonic() + _GRACE_SECONDS
        for worker in list(self._workers):
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(max(deadline - time.monotonic(), 0))
            self._end(worker)
        if self._guard is not None:
            self._guard.close()
            self._guard = None

    def _free_worker(self) -> _Worker | None:
        idle = next((each for each in self._workers if each.place is None), None)
        if idle is not None or len(self._workers) == self._size:
            return idle
        self._guard = self._guard or processes.Guard()
        path = [*sys.path, *self._path]
        process = processes.start(work, path, self._environment, self._folder)
        self._guard.watch(process.pid)
        self._workers.append(_Worker(self._events, process))
        return self._workers[-1]

    def _next_event(self) -> tuple[_Worker, _Event, Any] | None:
        running = [(each.since, each) for each in self._workers if each.since is not None]
        since, oldest = min(running, key=lambda pair: pair[0], default=(math.inf, None))
        left = since + (self._timeout or math.inf) - time.monotonic()
        # Other workers may keep the queue from ever being empty.
        if oldest is not None and left <= 0 and not oldest.has_answered:
            return oldest, "late", None
        try:
            event = self._events.get(timeout=min(left, _POLL_SECONDS) if left > 0 else _POLL_SECONDS)
        except queue.Empty:
            return None
        return event if event[0] in self._workers else None

    def _outcome(self, worker: _Worker, kind: _Event, content: Any) -> Outcome | None:
        if kind == "unloadable":
            raise _unloadable(content)
        if kind == "done":
            worker.place = worker.since = None
            is_late = self._timeout is not None and content["wall_time"] > self._timeout
            return self._timed_out(content["wall_time"]) if is_late else content
        seconds = None if worker.since is None else time.monotonic() - worker.since
        if kind == "died":
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(_GRACE_SECONDS)
        self._end(worker)
        if seconds is None:
            return None
        if kind == "late":
            return self._timed_out(seconds)
        return failure("error", f"The process {processes.how_it_ended(worker.process.returncode)}.", seconds)

    def _timed_out(self, seconds: float) -> Outcome:
        return failure("timeout", f"Over the limit of {number(self._timeout or 0)} s.", seconds)

    def _end(self, worker: _Worker) -> None:
        # The number of a process that has been waited for may be another's by now.
        (processes.end_tree if worker.process.returncode is None else processes.end_group)(worker.process.pid)
        assert self._guard is not None
        self._guard.release(worker.process.pid)
        worker.hang_up()
        worker.process.wait()
        self._workers.remove(worker)
        worker.listener.join(_GRACE_SECONDS)


def _unloadable(cause: str) -> InputError:
    return InputError(
        f"A worker process cannot load the target or its arguments: {cause}. Modules that they use must be "
        "importable there; or say workers=0."
    )


def pack(what: str, value: object) -> bytes:
    """A target, a configuration or an instance as bytes for another process."""
    try:
        with ExitStack() as registered:
            if (module := _stray_module(value)) is not None:
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
            return cloudpickle.dumps(value)
    except Exception as error:
        raise InputError(
            f"{what} cannot be sent to another process ({error}). Open files, locks and connections inside the "
            "target, or say workers=0."
        ) from None


class PackedInstances(dict[str, bytes]):
    """Each instance is packed when it is first needed."""

    def __init__(self, instances: Mapping[str, Any]) -> None:
        self._instances = instances

    def __missing__(self, name: str) -> bytes:
        return self.setdefault(name, pack(f"The instance {name!r}", self._instances[name]))


def _stray_module(value: object) -> ModuleType | None:
    """The value's module, if it was loaded from a file that an import of its name would not find."""
    name = str(getattr(value.func if isinstance(value, partial) else value, "__module__", ""))
    module = sys.modules.get(name)
    file = getattr(module, "__file__", None) or ""
    if name == "__main__" or not file.endswith(".py") or name in cloudpickle.list_registry_pickle_by_value():
        return None
    specs = (finder.find_spec(name.partition(".")[0], None) for finder in sys.meta_path)
    spec = next(filter(None, specs), None)
    places = [] if spec is None else spec.submodule_search_locations or [spec.origin or file]
    is_found = any(place == "frozen" or Path(file).resolve().is_relative_to(Path(place).resolve()) for place in places)
    return None if is_found else module


@cache
def this_machine() -> dict[str, Any]:
    """As a log describes it."""
    return {
        "name": platform.node() or "unnamed",
        "processor": _processor(),
        "cores": os.cpu_count(),
        "memory": psutil.virtual_memory().total,
        "system": platform.platform(),
        "python": f"{platform.python_implementation()} {platform.python_version()} ({platform.python_compiler()})",
        "calibration": _calibration(),
    }


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text("utf-8", "replace").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _calibration() -> float:
    """The seconds of a fixed loop, which logs depend on. The best of many short tries is hardly moved by load."""
    times = []
    for _ in range(30):
        start = time.perf_counter()
        state = 1
        for _ in range(20_000):
            state = state * 48271 % 2147483647
        times.append(time.perf_counter() - start)
    return round(min(times), 8)
