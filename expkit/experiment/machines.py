"""What a log says of the machine and the software."""

import os
import platform
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from expkit import __version__


@cache
def this_machine() -> dict[str, Any]:
    return {
        "name": platform.node() or "unnamed",
        "processor": _processor(),
        "cores": os.cpu_count(),
        "memory": psutil.virtual_memory().total,
        "system": platform.platform(),
        "python": f"{platform.python_implementation()} {platform.python_version()} ({platform.python_compiler()})",
        "calibration": _calibration(),
    }


def versions() -> dict[str, str]:
    """Of Python, and of each package that has been imported."""
    found = {"python": platform.python_version(), "expkit": __version__}
    for name, module in sorted(sys.modules.copy().items()):
        if "." not in name and not name.startswith("_") and name not in sys.stdlib_module_names:
            version = getattr(module, "__dict__", {}).get("__version__")  # Asking may set off a lazy import.
            if isinstance(version, str):
                found[name] = version
    return found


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
        start, state = time.perf_counter(), 1
        for _ in range(20_000):
            state = state * 48271 % 2147483647
        times.append(time.perf_counter() - start)
    return round(min(times), 8)
