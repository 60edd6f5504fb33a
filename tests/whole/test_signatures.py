"""Public calls keep their arguments: the names, the order of positional ones, and the defaults.

`python -m tests.whole.test_signatures` records them anew, as after a change that CHANGELOG.md announces.
"""

import inspect
from pathlib import Path
from types import ModuleType

import expkit as ek

RECORD = Path(__file__).with_name("signatures.txt")


def arguments(function):
    """Positional ones carry their place, so that new keywords change no entry."""
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        name = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "") + each.name
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            name = f"{place}:{name}"
        yield name if each.default is each.empty else f"{name}={each.default!r}"


def signatures():
    packages = [ek, *(each for name in ek.__all__ if isinstance(each := getattr(ek, name), ModuleType))]
    return {
        f"{package.__name__}.{name}": list(arguments(function))
        for package in packages
        for name in package.__all__
        if inspect.isfunction(function := getattr(package, name))
    }


def test_no_argument_is_lost_or_changed():
    found = signatures()
    recorded = [line.split(" | ") for line in RECORD.read_text("utf-8").splitlines()]
    assert len(recorded) > 200
    assert [(name, each) for name, *own in recorded for each in own if each not in found.get(name, ())] == []


if __name__ == "__main__":
    RECORD.write_text("".join(" | ".join([name, *own]) + "\n" for name, own in signatures().items()), "utf-8")
