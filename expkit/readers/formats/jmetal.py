"""jMetal and jMetalPy: studies laid out as `data/<algorithm>/<problem>/FUN<run>`, and single FUN files."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from expkit._core.errors import InputError
from expkit._core.questions import Answer, Question
from expkit._core.tables import KEYS, UNNAMED
from expkit._core.text import count, listing
from expkit.readers.formats import jmetal_indicators, text
from expkit.readers.formats.jmetal_runs import Fronts, doubts_about, fronts_table, read_points, without_snapshots
from expkit.readers.options import Options
from expkit.readers.shelf import Shelf
from expkit.readers.sources import File
from expkit.readers.tabular import frames
from expkit.readers.tabular.raw_table import Grid

_END = r"(?:\.(?i:tsv|csv|txt|dat))?(?:\.(?:gz|xz|bz2))?"
_RUN = re.compile(rf"FUN[._]?([0-9]{{1,18}}){_END}")
_SINGLE = re.compile(r"((BEST|MEDIAN)_.+_)?FUN([-._\d].*)?")
_LABELLED = re.compile(
    rf"FUN\.(?P<algorithm>[^.\d][^.]*)\.(?!(?:tsv|csv|txt|dat|gz|xz|bz2)\b)(?P<instance>[^.]+){_END}"
)
_VARIABLES = re.compile(r"((BEST|MEDIAN)_.+_)?VAR([-._\d].*)?")
STUDY = "jMetal study"
_ARCHIVE = re.compile(r"\.(zip|tgz|tar(\.\w+)?)$", re.IGNORECASE)
# What else a study holds, by the end of its path.
_COMPANIONS = {
    "copies of runs": r"/(BEST|MEDIAN)_[^/]+_FUN[^/]*$",
    "variables": r"/((BEST|MEDIAN)_[^/]+_)?VAR([-._\d][^/]*)?$",
    "times": r"/TIME[._]?\d[^/]*$",
    "reference fronts": r"/(reference|pareto)[_ -]?fronts?(csv)?/[^/]+$|\.[pr][fs]$",
    "indicators": r"/QualityIndicatorSummary[^/]*$",
    "reports": r"\.(tex|r|html|eps|png|pdf|log)$|/(latex|boxplot)/([^/]+/)?[^/]+$",
}


@dataclass(kw_only=True)
class Study(Grid):
    """Fronts that come with a summary of indicators."""

    summary: File


def as_runs(grid: Grid, options: Options) -> Grid:
    """Asked for runs, a study gives those of its summary."""
    summary = text.read(grid.summary, options) if isinstance(grid, Study) else None
    return jmetal_indicators.from_summary(summary, options) if summary else grid


def read(shelf: Shelf, options: Options) -> list[Grid]:
    runs = [file for file in shelf if _RUN.fullmatch(_base(file)) and (_is_in_study(shelf, file) or _is_run(file))]
    if len(runs) > 1 or (runs and _is_in_study(shelf, runs[0])):
        return [_study(shelf, runs, options), *_singles(shelf, options)]
    indicators = [file for file in shelf if jmetal_indicators.is_indicator(_base(file)) and _is_in_study(shelf, file)]
    if indicators:
        files = [(shelf.take(file), dict(zip(KEYS, _place(shelf, file), strict=False))) for file in indicators]
        return [jmetal_indicators.from_files(_name(indicators), files, options)]
    return _singles(shelf, options)


def _base(file: File) -> str:
    return posixpath.basename(file.name)


def _is_bare(file: File) -> bool:
    """Whether it starts without a header. `FUN1.csv` may as well be a table about function 1."""
    first = re.sub(r"(?m)^#.*", "", file.head).lstrip('\n\t ",;')
    file.release()
    return not first[:1].isalpha() or first.startswith(("NaN", "Infinity", "nan", "inf"))


def _is_run(file: File) -> bool:
    """Gaps between the points make it a run set, whose runs must not be merged."""
    has_gap = re.search(rb"(?m)^[ \t]*[-+.\d].*\n[ \t\r]*(#.*)?\n[ \t]*(#.*\s*|\s)*+[-+.\d]", file.data)
    return _is_bare(file) and not has_gap


def _folders(shelf: Shelf, file: File) -> list[str]:
    """The folders above a file. An archive counts as one, unless it only wraps a folder of its own name."""
    parts = shelf.path(file).split("/")[:-1]
    names = [_ARCHIVE.sub("", part) for part in parts]
    names = [name for i, name in enumerate(names) if name == parts[i] or names[i + 1 : i + 2] != [name]]
    # What lies above an upload is this machine's, not the user's.
    start = max((i + 1 for i, name in enumerate(names) if name.startswith("expkit-upload-")), default=0)
    return [name for name in names[start:] if name]


def _is_in_study(shelf: Shelf, file: File) -> bool:
    return [name.lower() for name in _folders(shelf, file)[-3:-2]] == ["data"]


def _place(shelf: Shelf, file: File) -> tuple[str, str]:
    algorithm, problem = [UNNAMED, UNNAMED, *_folders(shelf, file)][-2:]
    return algorithm, problem


def _name(files: Sequence[File]) -> str:
    shared = posixpath.commonpath([file.name.lstrip("/") for file in files]).removesuffix("/data")
    return shared or "the study"


def _study(shelf: Shelf, files: Sequence[File], options: Options) -> Grid:
    name = _name(files)
    fronts: Fronts = {}
    aside: dict[str, list[File]] = {}
    for file in map(shelf.take, files):
        run = (*_place(shelf, file), int(_RUN.findall(_base(file))[0]))
        points = read_points(file, options)
        file.release()
        if run not in fronts:
            fronts[run] = file, points
        elif np.array_equal(fronts[run][1], points):
            aside.setdefault("copies of runs", []).append(file)
        else:
            raise InputError(
                f"Both {fronts[run][0].name} and {file.name} are run {run[2]} of {run[0]!r} on {run[1]!r}, and they "
                "differ. Read one study at a time, or say what the folders mean with pattern=."
            )
    strangers = _set_aside(shelf, files, aside)
    fronts = without_snapshots(name, fronts, options)
    grid = frames.settled(name, STUDY, "fronts", fronts_table(name, fronts, options))
    grid.notes += [
        f"{what} set aside: {listing(dict.fromkeys(map(_base, found)), most=3)} ({count(len(found), 'file')})"
        for what, found in aside.items()
    ]
    grid.warnings += doubts_about(name, fronts)
    if strangers:
        grid.warnings.append(f"Passed over {count(len(strangers), 'file')} beside jMetal's runs: {listing(strangers)}.")
    algorithms, problems = (dict.fromkeys(run[i] for run in fronts) for i in (0, 1))
    if len(algorithms) == 1 and not _is_in_study(shelf, files[0]):
        grid.warnings.append(
            f"By the folders, the algorithm is {listing(algorithms)} and the problems are {listing(problems, most=4)}. "
            "If they mean something else, say so, as in pattern='{algorithm}/FUN{run}'."
        )
    summaries = [file for file in aside.get("indicators", []) if "summary" in _base(file).lower()]
    return Study(**vars(grid), summary=summaries[0]) if len(summaries) == 1 else grid


def _set_aside(shelf: Shelf, runs: Sequence[File], aside: dict[str, list[File]]) -> list[str]:
    """Take the study's other files, lest they pass for algorithms. Returns those that jMetal did not write."""
    one_per_folder = {posixpath.dirname(file.name): file for file in runs}.values()
    tops = tuple({shelf.path(file).rsplit("/", 3 + _is_in_study(shelf, file))[0] + "/" for file in one_per_folder})
    strangers = []
    for file in list(shelf):
        path = "/" + shelf.path(file)
        what = next((what for what, end in _COMPANIONS.items() if re.search(end, path, re.IGNORECASE)), None)
        what = what or ("indicators" if jmetal_indicators.is_indicator(_base(file)) else None)
        is_inside = shelf.path(file).startswith(tops)
        # jMetalPy keeps these two outside the study's folder.
        if what and (is_inside or what in ("reference fronts", "indicators")):
            aside.setdefault(what, []).append(shelf.take(file))
        elif is_inside and not file.named:
            strangers.append(shelf.take(file).name)
    return strangers


def _singles(shelf: Shelf, options: Options) -> list[Grid]:
    grids = []
    for file in [file for file in shelf if _SINGLE.fullmatch(_base(file)) and _is_bare(file)]:
        if (grid := text.read(file, options)) and not grid.has_header:
            label = _LABELLED.fullmatch(_base(shelf.take(file)))
            if re.search(r"(?i)\.[ct]sv", _base(file)) and options.split_runs is None and options.snapshots is None:
                _ask_of_gaps(grid)
            grids.append(replace(grid, format="jMetal FUN file", from_path=label.groupdict() if label else {}))
        file.release()
    variables = [shelf.take(file).name for file in list(shelf) if _VARIABLES.fullmatch(_base(file)) and _is_bare(file)]
    if variables and not grids:
        raise InputError(
            f"{variables[0]} is named like jMetal's files of variables; the objectives are in the FUN files. "
            "To read it all the same, say pattern='{algorithm}'."
        )
    if variables:
        grids[0].notes.append(f"variables set aside: {listing(variables, most=3)}")
    return grids


def _ask_of_gaps(grid: Grid) -> None:
    if grid.gaps is not None and (later := grid.cells.index[grid.gaps > grid.gaps[:1]]).size:
        raise Question(
            f"Do gaps separate runs? {grid.where(later[0])} follows one, though a FUN file is one run as a rule.",
            [Answer("The file is one run", {"split_runs": False}), Answer("Gaps separate runs", {"split_runs": True})],
        )
