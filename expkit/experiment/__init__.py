"""Run a target on configurations and instances, and record every run. See docs/runner.md."""

from importlib import import_module as _import_module

__all__ = ["Log", "read_log", "run"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from expkit.experiment.logs import Log, read_log
    from expkit.experiment.run_all import run

# Names load on first use, so that a worker process does not wait for pandas.
_HOMES = {"Log": "logs", "read_log": "logs", "run": "run_all"}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
