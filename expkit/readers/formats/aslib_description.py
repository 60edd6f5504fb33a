"""The description.txt of an ASlib scenario, and the columns in which a runs table keeps what it says."""

import json
import math
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.readers.options import parse_yes_no
from expkit.readers.sources import File

# Columns that describe instances without being features. The last two are followed by `_` and a step's name.
OUTLINE, FOLD, FEATURE_COST, FEATURE_STATUS = "aslib", "fold", "feature_cost", "feature_status"

_MOST_BYTES, _MOST_ALIASES, _DEEPEST = 1_000_000, 100, 20


@dataclass(frozen=True)
class Outline:
    """What selection needs and no instance's cell can hold. A table has it as JSON, in one category."""

    name: str = ""
    measure: str = ""
    provides: dict[str, list[str]] = field(default_factory=dict)
    requires: dict[str, list[str]] = field(default_factory=dict)
    default_steps: list[str] = field(default_factory=list)

    def to_text(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    @classmethod
    def of(cls, text: str) -> "Outline":
        try:
            found = cls(**json.loads(text))
            lists = [found.default_steps, *found.provides.values(), *found.requires.values()]
            if all(isinstance(name, str) for names in ([found.name, found.measure], *lists) for name in names):
                return found
        except (ValueError, TypeError, AttributeError, RecursionError):
            pass
        raise InputError(f"Column {OUTLINE!r} is not as the ASlib reader wrote it. Drop or rename it.")


@dataclass(frozen=True)
class Description:
    measures: list[str]
    maximize: list[bool]
    is_runtime: list[bool]
    cutoff: float | None
    outline: Outline


def read(file: File) -> Description:
    entries = _entries(file)

    def names(value: Any, key: str) -> list[str]:
        """Lists may be written as one value, with commas, or without a dash before the first item."""
        items = re.split(",| - ", value) if isinstance(value, str) else value if isinstance(value, list) else [value]
        if any(isinstance(item, list | dict | set | tuple) for item in items):
            raise InputError(f"{file.name}: {key} should be a list of plain values, but is nested.")
        return [str(item).strip() for item in items if item not in (None, "")]

    def listed(key: str) -> list[str]:
        return names(entries.get(key), key)

    if not (measures := listed("performance_measures")):
        raise InputError(f"{file.name} names no performance_measures. It may have been cut short.")

    def for_each_measure(key: str, choices: tuple[str, ...]) -> list[str]:
        words = [word.lower() for word in listed(key)]
        if len(words) not in (1, len(measures)) or not set(words) <= set(choices):
            raise InputError(
                f"{file.name}: {key} is {listing(words)}. Expected {choices[0]} or {choices[1]} for each of "
                f"{listing(measures)}."
            )
        return words * (len(measures) // len(words))

    maximize = [bool(parse_yes_no(word)) for word in for_each_measure("maximize", ("true", "false", "yes", "no"))]
    kinds = for_each_measure("performance_type", ("runtime", "solution_quality"))
    steps = entries.get("feature_steps") or {}
    if not isinstance(steps, dict) or not all(isinstance(step, dict) for step in steps.values()):
        raise InputError(f"{file.name}: feature_steps should give each step's name, with 'provides' below it.")
    provides, requires = (
        {str(name): names(step.get(key), key) for name, step in steps.items()} for key in ("provides", "requires")
    )
    # The first version of the format had a line for each step.
    provides |= {key.split(maxsplit=1)[1]: listed(key) for key in entries if key.startswith("feature_step ")}
    default = listed("default_steps") or list(provides)
    wanted = [*default, *(name for needed in requires.values() for name in needed)]
    if provides and (unknown := [name for name in wanted if name not in provides]):
        raise InputError(f"{file.name} refers to the step {unknown[0]!r}, but defines only {listing(provides)}.")
    requires = {name: needed for name, needed in requires.items() if needed}
    outline = Outline(", ".join(listed("scenario_id")), measures[0], provides, requires, default)
    cutoff = _cutoff(file, ",".join(listed("algorithm_cutoff_time")))
    return Description(measures, maximize, [kind == "runtime" for kind in kinds], cutoff, outline)


def _cutoff(file: File, text: str) -> float | None:
    try:
        if 0 <= (cutoff := 0.0 if text in ("", "?") else float(text)) < math.inf:
            return cutoff or None
    except ValueError:
        pass
    raise InputError(f"{file.name}: algorithm_cutoff_time is {text[:40]!r}. Expected seconds, such as 3600, or '?'.")


def _entries(file: File) -> dict[str, Any]:
    import yaml

    if len(file.data) > _MOST_BYTES or file.text is None:
        raise InputError(f"{file.name} is no description of a scenario, which is text of at most 1 MB.")
    # Scenarios write a bare ? for an unknown limit, which YAML does not allow.
    lines = [line.rstrip() for line in file.text.split("\n")]
    text = "\n".join(line[:-1] + "'?'" if line.endswith(": ?") else line for line in lines)
    try:
        aliases = depth = 0
        # Aliases share their value, so a few are harmless; but merge keys copy it, and can double it at each level.
        for event in yaml.parse(text, yaml.SafeLoader):
            aliases += isinstance(event, yaml.AliasEvent)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            is_special = getattr(event, "value", None) == "<<" or "merge" in (getattr(event, "tag", None) or "")
            if aliases > _MOST_ALIASES or depth > _DEEPEST or is_special:
                raise InputError(
                    f"{file.name}, line {event.start_mark.line + 1}: a description may have {_MOST_ALIASES} aliases, "
                    f"{_DEEPEST} levels and no merge key. Write the values out."
                )
        entries = yaml.safe_load(text)
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{file.name}{where} is not valid YAML: {getattr(error, 'problem', error)}.") from None
    if not isinstance(entries, dict):
        raise InputError(f"{file.name} should hold lines such as 'algorithm_cutoff_time: 3600', but has none.")
    return {str(key).strip(): value for key, value in entries.items()}
