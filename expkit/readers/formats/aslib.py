"""ASlib scenarios: a folder of ARFF files with a description.txt, and the columns that keep what that says."""

import json
import math
import posixpath
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.errors import InputError
from expkit._core.text import count, listing, number
from expkit.readers.options import Options, parse_yes_no
from expkit.readers.sources import File, FileSet
from expkit.readers.tabular.raw_table import Grid, Remarks, settled

# Columns that describe instances without being features. The last two are followed by `_` and a step's name.
OUTLINE, FOLD, FEATURE_COST, FEATURE_STATUS = "aslib", "fold", "feature_cost", "feature_status"

# Limits on description.txt.
_MOST_BYTES = 1_000_000
_MOST_ALIASES = 100
_DEEPEST = 20

_FORMAT = "ASlib scenario"
_MOST_CELLS = 200_000_000

_RUNS = "algorithm_runs.arff"
_UNREAD = ["ground_truth.arff", "readme.txt", "readme.md", "citation.bib"]
_UNREAD += [f"algorithm_feature_{part}.arff" for part in ("values", "costs", "runstatus")]
_STATUS = {"ok": "ok", "timeout": "timeout", "memout": "memout"} | dict.fromkeys(
    ("not_applicable", "crash", "other"), "error"
)
_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute[ \t]+['"]?(\w+)""")
_DESCRIPTION = re.compile(r"(?m)^(algorithm_cutoff_time|performance_measures):")
_TIMES = re.compile(r"(?i)(run|cpu)?_?time|par_?\d+")

_NUMERIC = ("NUMERIC", "REAL")
# The library's patterns take more than linear time on a garbled line.
_LONGEST_LINE = 200_000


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
class _Description:
    measures: list[str]
    maximize: list[bool]
    is_runtime: list[bool]
    cutoff: float | None
    outline: Outline


def read(file_set: FileSet, options: Options) -> list[Grid]:
    parts = {file.name: (file, part) for file in file_set if (part := _part(file))}
    found = [file for file, part in parts.values() if part == "runs"]
    if len(found) > 1:
        raise InputError(
            f"There are {len(found)} ASlib scenarios: {listing(posixpath.dirname(f.name) or f.name for f in found)}. "
            "Each has its own algorithms and time limit, so give the folder of one."
        )
    grids = [_scenario(file_set, file_set.take(file), options) for file in found]
    if strays := [file.name for file in file_set if file.name in parts]:
        if not grids:
            raise InputError(
                f"{strays[0]} is a part of an ASlib scenario, whose runs are in {_RUNS}. Give the folder with both."
            )
        grids[0].remarks.warn(f"Passed over {listing(strays)}: not beside {found[0].name} under a name of ASlib.")
        for name in strays:
            file_set.take(parts[name][0])
    return grids


def _part(file: File) -> str | None:
    head = file.head
    if head.startswith(("@", "%")):
        names = {name.lower() for name in _ATTRIBUTE.findall(head)}
        if {"instance_id", "algorithm", "runstatus"} <= names or posixpath.basename(file.name).lower() == _RUNS:
            return "runs"
        return "other" if "instance_id" in names else None
    return "other" if "description" in file.name.lower() and _DESCRIPTION.search(head) else None


def _scenario(file_set: FileSet, file: File, options: Options) -> Grid:
    if options.wide:
        raise InputError(f"wide= does not apply to {file.name}, which has a row for each run. Leave it out.")
    remarks = Remarks()
    rows = _rows(file, "algorithm", "runstatus")
    told = file_set.beside(file, "description.txt")
    description = _read_description(told) if told else _undescribed(file, rows, options)
    table, measure = _runs(file, rows, description, options, remarks)
    instances = pd.Index(table["instance"].unique())
    facts, outline = _facts(file_set, file, instances, outline=description.outline, taken=set(table), remarks=remarks)
    if len(table) * facts.shape[1] > _MOST_CELLS:
        raise InputError(
            f"{file.name} has {count(len(table), 'run')} with {count(facts.shape[1], 'feature')} each; the limit for "
            f"their product is {_MOST_CELLS:,}. Remove some features or algorithms."
        )
    facts[OUTLINE] = pd.Series(replace(outline, measure=measure).to_text(), instances, dtype="category")
    table = pd.concat([table, facts.iloc[instances.get_indexer(table["instance"])].set_axis(table.index)], axis=1)
    if unread := [each.name for name in _UNREAD if (each := file_set.beside(file, name, from_disk=False))]:
        remarks.note(f"Not read: {listing(unread)}.")
    grid = settled(file.name, _FORMAT, "runs", table.reset_index(drop=True), remarks)
    lines = rows.index
    return replace(grid, locate=lambda row: f"line {lines[row]}")


def _rows(file: File, *labels: str) -> pd.DataFrame:
    """With the keys checked: `instance_id`, `repetition` and `labels`."""
    rows = _read_arff(file)
    keys = ["instance_id", "repetition", *labels]
    rows = rows.rename(columns={name: name.lower() for name in rows if name.lower() in keys})
    if any(list(rows).count(key) != 1 for key in keys):
        raise InputError(f"{file.name} needs the attributes {listing(keys)}, once each, but has {listing(rows)}.")
    for key in keys:
        _require(file, rows[key].notna(), f"{key} is missing")
        if key != "repetition" and tables.is_number_column(rows[key]):
            rows[key] = rows[key].map("{:.15g}".format).astype("str")
    repetition = pd.to_numeric(rows["repetition"], errors="coerce")
    _require(file, repetition.between(0, 1e15) & (repetition == repetition.round()), "repetition is no whole number")
    rows["repetition"] = repetition.astype(np.int64)
    _require(file, ~rows.duplicated(keys[:3]), f"an earlier line has the same {listing(keys[:3], quote=False)}")
    return rows


def _require(file: File, holds: pd.Series, fault: str) -> None:
    if not holds.all():
        raise InputError(f"{file.name}, line {holds.idxmin()}: {fault}. Correct or remove that line.")


def _undescribed(file: File, rows: pd.DataFrame, options: Options) -> _Description:
    measures = [name for name in rows if name != "repetition" and tables.is_number_column(rows[name])]
    is_runtime = [bool(_TIMES.fullmatch(name)) for name in measures]
    if not measures or (options.cutoff if any(is_runtime) else options.maximize) is None:
        option = "the time limit with cutoff=" if any(is_runtime) else "the direction with maximize="
        raise InputError(f"{file.name} has no description.txt beside it. Add that file, or give {option}.")
    return _Description(measures, [False] * len(measures), is_runtime, None, Outline())


def _runs(
    file: File, rows: pd.DataFrame, description: _Description, options: Options, remarks: Remarks
) -> tuple[pd.DataFrame, str]:
    """The runs, and the column of the scenario's first measure."""
    keys = {"algorithm": "algorithm", "instance_id": "instance", "repetition": "run"}
    table = rows[list(keys)].rename(columns=keys)
    words = rows["runstatus"].str.lower()
    _require(file, words.isin(_STATUS), f"runstatus is none of {listing(_STATUS)}")
    told = {word.strip().lower(): meaning for word, meaning in (options.statuses or {}).items()}
    status = words.map(_STATUS | told).astype("str")
    own = [name for name in rows if name not in (*keys, "runstatus")]
    spellings = {name.lower(): name for name in own if tables.is_number_column(rows[name])}
    measures = [name if name in spellings.values() else spellings.get(name.lower()) for name in description.measures]
    if None in measures:
        raise InputError(
            f"description.txt names the measure {description.measures[measures.index(None)]!r}, but the numeric "
            f"measures of {file.name} are {listing(spellings.values())}."
        )
    directions = dict(zip(measures, description.maximize, strict=True))
    timed = [name for name, flag in zip(measures, description.is_runtime, strict=True) if flag and not directions[name]]
    if options.cutoff is not None and not timed:
        raise InputError(f"cutoff= does not apply to {file.name}, whose measures are no runtimes. Leave it out.")
    names = {name: f"{name}_in_file" if _is_reserved(name) else name for name in own} | dict.fromkeys(timed[:1], "time")
    for name in own:
        table[names[name]] = rows[name]
        if name in directions and name not in timed[:1]:
            table[tables.DIRECTION_PREFIX + names[name]] = directions[name]
    if timed:
        table = _with_times(
            file, table, rows[timed[0]], status, remarks, stated=description.cutoff, given=options.cutoff
        )
    else:
        table["status"] = status
    if (status == "error").any():
        table["status_in_file"] = words
    sizes = table.groupby("instance", sort=False)["algorithm"].nunique()
    if len(short := sizes.index[sizes < table["algorithm"].nunique()]):
        remarks.warn(f"{file.name} lacks the runs of some algorithms on {listing(short, most=3)}. Is it complete?")
    return table, names[measures[0]]


def _with_times(
    file: File,
    table: pd.DataFrame,
    time: pd.Series,
    status: pd.Series,
    remarks: Remarks,
    *,
    stated: float | None,
    given: float | None,
) -> pd.DataFrame:
    """The runs with their status. None is longer than the limit that the scenario states, or else the user."""
    is_time = time.between(0, np.inf, inclusive="left")
    _require(file, is_time | (status != "ok"), f"the run is ok, but its {time.name} is missing or no time")
    if cutoff := stated or given:
        if (late := (status == "ok") & (time > cutoff)).any() and stated:
            remarks.warn(
                f"{file.name}, line {late.idxmax()}: the run is ok but took more than the limit, {number(cutoff)}. "
                f"Such runs count as timeouts, {late.sum():,} in all."
            )
        status = status.mask(late, "timeout")
        time = time.where(is_time & (status != "timeout")).fillna(cutoff).clip(upper=cutoff)
        table = table.assign(time=time, cutoff=float(cutoff))
    elif (status != "ok").any():
        raise InputError(f"{file.name} has unsolved runs, but description.txt states no time limit. Give cutoff=.")
    return table.assign(solved=status == "ok", status=status)


def _is_reserved(name: str) -> bool:
    is_ours = name.startswith((tables.DIRECTION_PREFIX, FEATURE_COST, FEATURE_STATUS))
    return is_ours or name in (*tables.KEYS, *tables.RESERVED, "time", "status_in_file", FOLD, OUTLINE)


def _facts(
    file_set: FileSet, runs: File, instances: pd.Index, *, outline: Outline, taken: set[str], remarks: Remarks
) -> tuple[pd.DataFrame, Outline]:
    """A row for each instance, and the outline with the features' names as they are there."""
    by_instance = partial(_by_instance, file_set, runs, instances=instances, remarks=remarks)
    features = by_instance("feature_values.arff")
    costs = by_instance("feature_costs.arff")
    states = by_instance("feature_runstatus.arff")
    folds = by_instance("cv.arff")
    names = {name: f"instance_{name}" if name in taken or _is_reserved(name) else name for name in features}
    if len({*names.values(), *taken}) < len(names) + len(taken):
        raise InputError(f"The features of {runs.name} have names that its runs have too. Rename those features.")
    if renamed := [name for name in names if names[name] != name]:
        remarks.note(f"'instance_' was put before the features {listing(renamed)}, whose names describe runs.")
    provided = dict.fromkeys(name for own in outline.provides.values() for name in own)
    if names and (absent := [name for name in provided if name not in names]):
        remarks.warn(f"description.txt names features that feature_values.arff lacks: {listing(absent, most=5)}.")
    provides = {step: [names[name] for name in own if name in names] for step, own in outline.provides.items()}
    if provides and costs.shape[1] and (free := [step for step in provides if step not in costs]):
        remarks.warn(f"feature_costs.arff has no cost for the steps {listing(free)}, which are taken as free.")
    if FOLD in folds and folds[FOLD].isin(range(len(instances) + 1)).all():
        folds = folds.astype(np.int64)
    columns = [
        features.rename(columns=names),
        folds,
        costs.add_prefix(FEATURE_COST + "_"),
        states.astype("category").add_prefix(FEATURE_STATUS + "_"),
    ]
    return pd.concat(columns, axis=1).copy(), replace(outline, provides=provides)


def _by_instance(file_set: FileSet, runs: File, name: str, *, instances: pd.Index, remarks: Remarks) -> pd.DataFrame:
    """The file of this name beside the runs, with a row for each of their instances."""
    if (file := file_set.beside(runs, name)) is None:
        return pd.DataFrame(index=instances)
    rows = _rows(file).sort_values("repetition", kind="stable").drop(columns="repetition")
    if name == "cv.arff" and list(rows := rows.rename(columns=str.lower)) != ["instance_id", FOLD]:
        raise InputError(f"{file.name} should have the one attribute 'fold' after its keys, not {listing(rows)}.")
    found = rows.drop_duplicates("instance_id").set_index("instance_id")
    if len(found) < len(rows):
        numeric = [each for each in found if tables.is_number_column(found[each]) and name != "cv.arff"]
        found[numeric] = rows.groupby("instance_id")[numeric].mean()
        remarks.note(f"{file.name} has repetitions. {'Numbers are averaged' if numeric else 'The first is used'}.")
    if len(lacking := instances.difference(found.index, sort=False)):
        remarks.warn(f"{file.name} has no row for {count(len(lacking), 'instance')}: {listing(lacking, most=3)}.")
    if len(spare := found.index.difference(instances, sort=False)):
        remarks.warn(f"{file.name} has {count(len(spare), 'instance')} without runs: {listing(spare, most=3)}.")
    return found.reindex(instances)


def _read_arff(file: File) -> pd.DataFrame:
    """The index is the line number. Numeric attributes become floats and all others text; `?` is missing."""
    import arff

    if file.text is None:
        raise InputError(f"{file.name} is not text in UTF-8, UTF-16 or Windows-1252. Name another with encoding=.")
    lines = file.text.split("\n")
    line = 0
    file.release()

    def counted() -> Iterator[str]:
        nonlocal line
        for line, text in enumerate(lines, 1):
            if len(text) > _LONGEST_LINE:
                raise InputError(f"{file.name}, line {line} is longer than {_LONGEST_LINE:,} characters.")
            text = text.strip()
            if text.startswith("{"):
                raise InputError(f"{file.name}, line {line} is a sparse row. Write all its values, with commas.")
            if text.startswith("@"):
                text = text.replace("\t", " ")
                # The library would cut the fraction off.
                text = text[:-7] + "NUMERIC" if text.upper().endswith(" INTEGER") else text
            yield text if text.strip(",") else ""

    attributes: list[tuple[str, object]] = []
    rows: dict[int, list[object]] = {}
    try:
        content = arff.load(counted(), return_type=arff.DENSE_GEN)
        attributes = content["attributes"]
        for row in content["data"]:
            rows[line] = row
    except InputError:
        raise
    except (arff.ArffException, ValueError, IndexError, TypeError) as error:
        expected = _expected_in_arff(type(error).__name__, attributes)
        found = lines[line - 1].strip()
        shown = found if len(found) <= 120 else f"{found[:50]} ... {found[-65:]}"
        raise InputError(f"{file.name}, line {line}: expected {expected}, but found {shown!r}.") from None
    if not rows:
        raise InputError(f"{file.name} has no rows below @DATA. It may have been cut short.")
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=[name for name, _ in attributes])
    return table.astype({name: float if kind in _NUMERIC else "str" for name, kind in attributes})


def _expected_in_arff(fault: str, attributes: list[tuple[str, object]]) -> str:
    if not attributes:
        return "@RELATION, then lines such as '@ATTRIBUTE size NUMERIC' with distinct names, then @DATA"
    if fault == "BadNominalValue":
        words = dict.fromkeys(word for _, kind in attributes if isinstance(kind, list) for word in kind)
        return f"one of the declared words {listing(words)}"
    if fault == "BadNumericalValue":
        return "a number or ? in each numeric column"
    return f"{count(len(attributes), 'value')} between commas, in quotes where they hold spaces"


def _read_description(file: File) -> _Description:
    entries = _yaml_entries(file)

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
    return _Description(measures, maximize, [kind == "runtime" for kind in kinds], cutoff, outline)


def _cutoff(file: File, text: str) -> float | None:
    try:
        if 0 <= (cutoff := 0.0 if text in ("", "?") else float(text)) < math.inf:
            return cutoff or None
    except ValueError:
        pass
    raise InputError(f"{file.name}: algorithm_cutoff_time is {text[:40]!r}. Expected seconds, such as 3600, or '?'.")


def _yaml_entries(file: File) -> dict[str, Any]:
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
