"""The FUN files of a jMetal study -> one fronts table."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from expkit._core.errors import InputError
from expkit._core.questions import Answer, Question
from expkit._core.tables import KEYS, as_list, bad_objective
from expkit._core.text import count, listing
from expkit._core.vocabulary import is_objective_name
from expkit.readers.formats import text as delimited
from expkit.readers.options import Options
from expkit.readers.sources import File
from expkit.readers.tabular.cells import Cells

_PLAIN_NUMBERS = re.compile(rb"[-+.\deE \t\r\n]*")
_JAVA_CSV = re.compile(rb"(?:-?\d+\.[-\deE]+[,\r\n]*)*+")

# By algorithm, problem and run: the file and its points.
Fronts = dict[tuple[str, str, int], tuple[File, np.ndarray]]


def read_points(file: File, options: Options) -> np.ndarray:
    """One run. A study has thousands of small files, so those as jMetal writes them skip the general parser."""
    data = file.data
    if not data.strip():
        return np.empty((0, 0))
    if options.decimal != "," and (_PLAIN_NUMBERS.fullmatch(data) or _JAVA_CSV.fullmatch(data)):
        with suppress(ValueError):
            points = np.loadtxt(data.decode().splitlines(), delimiter="," if b"," in data else None, ndmin=2)
            if np.isfinite(points).all():
                return points
    grid = delimited.read(file, options)
    if grid is None or grid.has_header or grid.notes or grid.cells.empty:
        if file.text is not None and not re.search(r"(?m)^[ \t]*[^#\s]", file.text):
            return np.empty((0, 0))
        if grid is not None and grid.has_header and not grid.cells.empty:
            stem = re.sub(r"\d.*", "", file.name.rpartition("/")[2])
            raise InputError(
                f"{file.name} has the header {listing(grid.cells.columns, most=4)}, but jMetal's FUN files have "
                f"none. To read the files as tables, say pattern='{{algorithm}}/{{instance}}/{stem}{{run}}'."
            )
        lines = enumerate((file.text or "").split("\n"), 1)
        line = next((number for number, text in lines if re.search(r"[^-+.,;\deE\s]", text)), 1)
        raise InputError(f"{file.name}, line {line}: a FUN file holds numbers only, as many on each line. Correct it.")
    cells = Cells(grid, options.decimal, [])
    points = np.column_stack([cells.numbers(name) for name in grid.cells]).astype(float)
    for row, axis in np.argwhere(~np.isfinite(points))[:1]:
        raise InputError(f"{grid.where(grid.cells.index[row])}: {bad_objective(f'f{axis + 1}', points[row, axis])}")
    return points


def fronts_table(name: str, fronts: Fronts, options: Options) -> pd.DataFrame:
    widths = {points.shape[1]: file for file, points in reversed(fronts.values()) if len(points)}
    if not widths:
        raise InputError(f"Every FUN file of {name} is empty.")
    if len(widths) > 1:
        examples = listing((f"{file.name} has {width}" for width, file in sorted(widths.items())), quote=False)
        raise InputError(
            f"The runs differ in their number of objectives: {examples}. One table holds one number of objectives, "
            "so read such problems apart, with a glob such as 'data/*/ZDT*'."
        )
    (width,) = widths
    names = as_list(options.objectives or [])
    if len(set(names) - set(KEYS)) != width or len(names) != width or any(map(is_objective_name, names)):
        names = [f"f{i + 1}" for i in range(width)]
    blocks = [points if len(points) else np.full((1, width), np.nan) for _, points in fronts.values()]
    keys = pd.DataFrame(list(fronts), columns=list(KEYS))
    keys = keys.take(np.repeat(keys.index, list(map(len, blocks)))).reset_index(drop=True)
    return keys.join(pd.DataFrame(np.concatenate(blocks), columns=names))


def without_snapshots(name: str, fronts: Fronts, options: Options) -> Fronts:
    """Files numbered 100, 200, 300 may be one run after so many evaluations."""
    numbers = sorted({run[2] for run in fronts})
    steps = np.diff(numbers)
    if options.snapshots is None and len(steps) > 1 and steps.min() == steps.max() >= 50:
        raise Question(
            f"Are the FUN files of {name} snapshots of one run? They are numbered "
            f"{listing(numbers, most=3, quote=False)}.",
            [Answer("Keep the last snapshot", {"snapshots": True}), Answer("They are runs", {"snapshots": False})],
        )
    if options.snapshots == "all":
        return {(algorithm, f"{problem}, NFE {at}", 1): front for (algorithm, problem, at), front in fronts.items()}
    if options.snapshots:
        return {(*run[:2], 1): fronts[run] for run in sorted(fronts, key=lambda run: run[2])}
    return fronts


def doubts_about(name: str, fronts: Fronts) -> list[str]:
    doubts = []
    if empty := [file.name for file, points in fronts.values() if not len(points)]:
        doubts.append(f"{count(len(empty), 'FUN file')} without points, kept as empty runs: {listing(empty, most=4)}.")
    algorithms, problems = dict.fromkeys(run[0] for run in fronts), dict.fromkeys(run[1] for run in fronts)
    numbers = sorted({run[2] for run in fronts})
    # Numbers far apart are seeds, of which each algorithm may have its own.
    expected = range(numbers[0], numbers[-1] + 1) if numbers[-1] - numbers[0] < 2 * len(numbers) else numbers
    gaps = []
    for algorithm in algorithms:
        for problem in problems:
            lost = [number for number in expected if (algorithm, problem, number) not in fronts]
            if lost and (isinstance(expected, range) or len(lost) == len(expected)):
                which = "all" if len(lost) == len(expected) else listing(lost, most=5, quote=False)
                gaps.append(f"{algorithm} on {problem} ({which})")
    if gaps:
        doubts.append(f"Runs are missing from {name}: {listing(gaps, most=6, quote=False)}.")
    return doubts
