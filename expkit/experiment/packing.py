"""Targets, configurations and instances as bytes for another process."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from expkit._core.errors import InputError


def pack(what: str, value: object) -> bytes:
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
