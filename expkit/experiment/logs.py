"""The log file: locked while in use, and only ever appended to."""

import errno
import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from expkit._core.errors import InputError
from expkit.readers.formats import log_records
from expkit.readers.formats.log_records import FORMAT, VERSION, Records

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_SYNC_SECONDS = 5
_OPENING = f'{{"format":"{FORMAT}"'.encode()
_ENCODER = json.JSONEncoder(separators=(",", ":"))


def header(records: Records, scheme: str) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, "seed": records.seed, "seeds": scheme, "timeout": records.timeout}


def log_path(out: str | os.PathLike[str]) -> Path:
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out= is the path of the log, not {out!r}.")
    path = Path(out).expanduser()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file. Name one, such as {str(path / 'runs.jsonl')!r}.")
    return path


class LogFile:
    """`records` is what the file held, or None if it is new. Nothing is changed before the first `append`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = log_path(path)
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("a+b", buffering=0)
        except OSError as error:
            raise InputError(f"The log {self.path} cannot be written: {error.strerror}.") from None
        self._synced = time.monotonic()
        # Where the intact lines end, and what the last of them lacks; None once that is seen to.
        self._repair: tuple[int, bytes] | None = None
        try:
            self._lock()
            self.records = self._read()
        except BaseException:
            self._file.close()
            raise

    def append(self, *records: dict[str, Any]) -> None:
        data = "".join(_ENCODER.encode(record) + "\n" for record in records).encode()
        if self._repair is not None:
            self._file.truncate(self._repair[0])
            data, self._repair = self._repair[1] + data, None
        while data:
            data = data[self._file.write(data) :]
        # What is written survives a kill. This bounds what a power cut can take.
        if time.monotonic() > self._synced + _SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def close(self) -> None:
        with self._file:
            if self._repair is None:
                os.fsync(self._file.fileno())
            if sys.platform != "win32":
                with suppress(OSError):  # Closing is not enough where a target has forked.
                    fcntl.flock(self._file, fcntl.LOCK_UN)

    def _lock(self) -> None:
        """The system drops the lock when its holder dies."""
        try:
            if sys.platform == "win32":
                self._file.seek(2**31 - 2)  # A locked byte cannot be read, so take one past the end.
                msvcrt.locking(self._file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Other errors come from file systems without locks, as some clusters have.
            if error.errno in (errno.EAGAIN, errno.EACCES, errno.EDEADLK):
                raise InputError(
                    f"{self.path} is being written by another experiment. Wait for that, or name another log."
                ) from None

    def _read(self) -> Records | None:
        self._file.seek(0)
        data = self._file.read(500)
        if b"\n" not in data and b"}" not in data[:-1] and _OPENING.startswith(data[: len(_OPENING)]):
            # Empty, or cut off in its first line.
            self._repair = (0, b"")
            return None
        if not log_records.is_log(data.decode("utf-8-sig", "replace")):
            raise InputError(f"{self.path} exists and is not an experiment log. It was left as it is; name another.")
        data += self._file.readall()
        records = log_records.parse(str(self.path), data.decode("utf-8-sig", "replace"))
        if records.torn is not None:
            self._repair = (sum(len(line) + 1 for line in data.split(b"\n")[: records.torn - 1]), b"")
        else:
            self._repair = (len(data), b"" if data.endswith(b"\n") else b"\n")
        return records
