"""ASlib scenarios: a folder of ARFF files with a description."""

import posixpath
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.errors import InputError
from expkit._core.text import count, listing, number
from expkit.readers.formats import arff, aslib_description
from expkit.readers.formats.aslib_description import FEATURE_COST, FEATURE_STATUS, FOLD, OUTLINE, Description, Outline
from expkit.readers.options import Options
from expkit.readers.shelf import Shelf
from expkit.readers.sources import File
from expkit.readers.tabular import frames
from expkit.readers.tabular.raw_table import Grid

FORMAT = "ASlib scenario"
MOST_CELLS = 200_000_000

_RUNS = "algorithm_runs.arff"
_UNREAD = ["ground_truth.arff", "readme.txt", "readme.md", "citation.bib"]
_UNREAD += [f"algorithm_feature_{part}.arff" for part in ("values", "costs", "runstatus")]
_STATUS = {"ok": "ok", "timeout": "timeout", "memout": "memout"} | dict.fromkeys(
    ("not_applicable", "crash", "other"), "error"
)
_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute[ \t]+['"]?(\w+)""")
_DESCRIPTION = re.compile(r"(?m)^(algorithm_cutoff_time|performance_measures):")
_TIMES = re.compile(r"(?i)(run|cpu)?_?time|par_?\d+")


def read(shelf: Shelf, options: Options) -> list[Grid]:
    parts = {file.name: (file, part) for file in shelf if (part := _part(file))}
    found = [file for file, part in parts.values() if part == "runs"]
    if len(found) > 1:
        raise InputError(
            f"There are {len(found)} ASlib scenarios: {listing(posixpath.dirname(f.name) or f.name for f in found)}. "
            "Each has its own algorithms and time limit, so give the folder of one."
        )
    grids = [_scenario(shelf, shelf.take(file), options) for file in found]
    if strays := [file.name for file in shelf if file.name in parts]:
        if not grids:
            raise InputError(
                f"{strays[0]} is a part of an ASlib scenario, whose runs are in {_RUNS}. Give the folder with both."
            )
        grids[0].warnings.append(f"Passed over {listing(strays)}: not beside {found[0].name} under a name of ASlib.")
        for name in strays:
            shelf.take(parts[name][0])
    return grids


def _part(file: File) -> str | None:
    head = file.head
    if head.startswith(("@", "%")):
        names = {name.lower() for name in _ATTRIBUTE.findall(head)}
        if {"instance_id", "algorithm", "runstatus"} <= names or posixpath.basename(file.name).lower() == _RUNS:
            return "runs"
        return "other" if "instance_id" in names else None
    return "other" if "description" in file.name.lower() and _DESCRIPTION.search(head) else None


def _scenario(shelf: Shelf, file: File, options: Options) -> Grid:
    if options.wide:
        raise InputError(f"wide= does not apply to {file.name}, which has a row for each run. Leave it out.")
    warnings: list[str] = []
    notes: list[str] = []
    rows = _rows(file, "algorithm", "runstatus")
    told = shelf.beside(file, "description.txt")
    description = aslib_description.read(told) if told else _undescribed(file, rows, options)
    table, measure = _runs(file, rows, description, options, warnings)
    instances = pd.Index(table["instance"].unique())
    facts, outline = _facts(shelf, file, instances, description.outline, set(table), warnings, notes)
    if len(table) * facts.shape[1] > MOST_CELLS:
        raise InputError(
            f"{file.name} has {count(len(table), 'run')} with {count(facts.shape[1], 'feature')} each; the limit for "
            f"their product is {MOST_CELLS:,}. Remove some features or algorithms."
        )
    facts[OUTLINE] = pd.Series(replace(outline, measure=measure).to_text(), instances, dtype="category")
    table = pd.concat([table, facts.iloc[instances.get_indexer(table["instance"])].set_axis(table.index)], axis=1)
    if unread := [each.name for name in _UNREAD if (each := shelf.beside(file, name, from_disk=False))]:
        notes.append(f"Not read: {listing(unread)}.")
    grid = frames.settled(file.name, FORMAT, "runs", table.reset_index(drop=True))
    lines = rows.index
    grid.locate, grid.notes, grid.warnings = (lambda row: f"line {lines[row]}"), notes, warnings
    return grid


def _rows(file: File, *labels: str) -> pd.DataFrame:
    """With the keys checked: `instance_id`, `repetition` and `labels`."""
    rows = arff.read(file)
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


def _undescribed(file: File, rows: pd.DataFrame, options: Options) -> Description:
    measures = [name for name in rows if name != "repetition" and tables.is_number_column(rows[name])]
    is_runtime = [bool(_TIMES.fullmatch(name)) for name in measures]
    if not measures or (options.cutoff if any(is_runtime) else options.maximize) is None:
        option = "the time limit with cutoff=" if any(is_runtime) else "the direction with maximize="
        raise InputError(f"{file.name} has no description.txt beside it. Add that file, or give {option}.")
    return Description(measures, [False] * len(measures), is_runtime, None, Outline())


def _runs(
    file: File, rows: pd.DataFrame, description: Description, options: Options, warnings: list[str]
) -> tuple[pd.DataFrame, str]:
    """The runs, and the column of the scenario's first measure."""
    keys = {"algorithm": "algorithm", "instance_id": "instance", "repetition": "run"}
    table, words = rows[list(keys)].rename(columns=keys), rows["runstatus"].str.lower()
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
    names = {name: name + "_in_file" * _is_reserved(name) for name in own} | dict.fromkeys(timed[:1], "time")
    for name in own:
        table[names[name]] = rows[name]
        if name in directions and name not in timed[:1]:
            table[tables.DIRECTION_PREFIX + names[name]] = directions[name]
    if timed:
        time, cutoff = rows[timed[0]], description.cutoff or options.cutoff
        is_time = time.between(0, np.inf, inclusive="left")
        _require(file, is_time | (status != "ok"), f"the run is ok, but its {timed[0]} is missing or no time")
        if cutoff is None and (status != "ok").any():
            raise InputError(f"{file.name} has unsolved runs, but description.txt states no time limit. Give cutoff=.")
        if cutoff is not None:
            if (late := (status == "ok") & (time > cutoff)).any() and description.cutoff:
                warnings.append(
                    f"{file.name}, line {late.idxmax()}: the run is ok but took more than the limit, {number(cutoff)}. "
                    f"Such runs count as timeouts, {late.sum():,} in all."
                )
            status = status.mask(late, "timeout")
            table = table.assign(time=time.where(is_time & (status != "timeout")).fillna(cutoff).clip(upper=cutoff))
            table["cutoff"] = float(cutoff)
        table["solved"] = status == "ok"
    table["status"] = status
    if (status == "error").any():
        table["status_in_file"] = words
    sizes = table.groupby("instance", sort=False)["algorithm"].nunique()
    if len(short := sizes.index[sizes < table["algorithm"].nunique()]):
        warnings.append(f"{file.name} lacks the runs of some algorithms on {listing(short, most=3)}. Is it complete?")
    return table, names[measures[0]]


def _is_reserved(name: str) -> bool:
    is_ours = name.startswith((tables.DIRECTION_PREFIX, FEATURE_COST, FEATURE_STATUS))
    return is_ours or name in (*tables.KEYS, *tables.RESERVED, "time", "status_in_file", FOLD, OUTLINE)


def _facts(
    shelf: Shelf,
    runs: File,
    instances: pd.Index,
    outline: Outline,
    taken: set[str],
    warnings: list[str],
    notes: list[str],
) -> tuple[pd.DataFrame, Outline]:
    """A row for each instance, and the outline with the features' names as they are there."""

    def by_instance(name: str) -> pd.DataFrame:
        if (file := shelf.beside(runs, name)) is None:
            return pd.DataFrame(index=instances)
        rows = _rows(file).sort_values("repetition", kind="stable").drop(columns="repetition")
        if name == "cv.arff" and list(rows := rows.rename(columns=str.lower)) != ["instance_id", FOLD]:
            raise InputError(f"{file.name} should have the one attribute 'fold' after its keys, not {listing(rows)}.")
        found = rows.drop_duplicates("instance_id").set_index("instance_id")
        if len(found) < len(rows):
            numeric = [each for each in found if tables.is_number_column(found[each]) and name != "cv.arff"]
            found[numeric] = rows.groupby("instance_id")[numeric].mean()
            notes.append(f"{file.name} has repetitions. {'Numbers are averaged' if numeric else 'The first is used'}.")
        if len(lacking := instances.difference(found.index, sort=False)):
            warnings.append(
                f"{file.name} has no row for {count(len(lacking), 'instance')}: {listing(lacking, most=3)}."
            )
        if len(spare := found.index.difference(instances, sort=False)):
            warnings.append(f"{file.name} has {count(len(spare), 'instance')} without runs: {listing(spare, most=3)}.")
        return found.reindex(instances)

    features, costs = by_instance("feature_values.arff"), by_instance("feature_costs.arff")
    states, folds = by_instance("feature_runstatus.arff"), by_instance("cv.arff")
    names = {name: "instance_" * (name in taken or _is_reserved(name)) + name for name in features}
    if len({*names.values(), *taken}) < len(names) + len(taken):
        raise InputError(f"The features of {runs.name} have names that its runs have too. Rename those features.")
    if renamed := [name for name in names if names[name] != name]:
        notes.append(f"'instance_' was put before the features {listing(renamed)}, whose names describe runs.")
    provided = dict.fromkeys(name for own in outline.provides.values() for name in own)
    if names and (absent := [name for name in provided if name not in names]):
        warnings.append(f"description.txt names features that feature_values.arff lacks: {listing(absent, most=5)}.")
    provides = {step: [names[name] for name in own if name in names] for step, own in outline.provides.items()}
    if provides and costs.shape[1] and (free := [step for step in provides if step not in costs]):
        warnings.append(f"feature_costs.arff has no cost for the steps {listing(free)}, which are taken as free.")
    if FOLD in folds and folds[FOLD].isin(range(len(instances) + 1)).all():
        folds = folds.astype(np.int64)
    columns = [
        features.rename(columns=names),
        folds,
        costs.add_prefix(FEATURE_COST + "_"),
        states.astype("category").add_prefix(FEATURE_STATUS + "_"),
    ]
    return pd.concat(columns, axis=1).copy(), replace(outline, provides=provides)
