"""The runs of IOHprofiler and COCO: what an index says of them, matched with the blocks of its .dat files."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from expkit._core.directions import stated_directions
from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit.readers.formats.dat_blocks import Blocks
from expkit.readers.options import Options
from expkit.readers.shelf import Shelf
from expkit.readers.sources import File

_COMPANION = re.compile(r"\.([acimrt]dat)(\.gz|\.xz|\.bz2)?$", re.IGNORECASE)
# As IOHexperimenter names them, in the order of their numbers.
_BBOB = (
    "Sphere Ellipsoid Rastrigin BuecheRastrigin LinearSlope AttractiveSector StepEllipsoid Rosenbrock "
    "RosenbrockRotated EllipsoidRotated Discus BentCigar SharpRidge DifferentPowers RastriginRotated Weierstrass "
    "Schaffers10 Schaffers1000 GriewankRosenbrock Schwefel Gallagher101 Gallagher21 Katsuura LunacekBiRastrigin"
)
_BBOB_NAMES = {str(number): name for number, name in enumerate(_BBOB.split(), 1)}


@dataclass
class Batch:
    """Runs of one algorithm on one function in one dimension."""

    index: File
    where: str
    dat: File
    algorithm: str
    function: str
    dimension: int
    # Per run, the tool's own instance number, and the evaluations used if the index knows them.
    instances: Sequence[int]
    used: Sequence[float]
    suite: str = ""
    function_name: str = ""
    # What else the index says of the algorithm, and of each run.
    settings: dict[str, str] = field(default_factory=dict)
    run_settings: dict[str, Sequence[object]] = field(default_factory=dict)
    maximize: bool = False
    # Whether values are errors in a suite, such as BBOB, that takes the smallest for the optimum.
    has_precision: bool = False
    # Per row, its run from 0; and the evaluations, then the value or the objectives.
    run: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    values: np.ndarray = field(default_factory=lambda: np.empty((2, 0)))

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.index.name)

    def add(self, run: np.ndarray, values: np.ndarray) -> None:
        if len(self.run):
            run, values = np.concatenate((self.run, run)), np.concatenate((self.values, values), axis=1)
            order = np.lexsort((values[0], run))
            run, values = run[order], values[:, order]
        self.run, self.values = run, values


@dataclass
class Account:
    """What is said of the reading of one format's logs."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # By the ending of the files.
    rows: Counter[str] = field(default_factory=Counter)


def is_suite_of_errors(suite: str, function: str, function_name: str) -> bool:
    """Whether an IOHprofiler log is of BBOB or CEC. Most do not name their suite, but its functions show it."""
    is_named = re.match(r"(?i)bbob|cec", suite) or re.match(r"CEC_?20", function_name)
    return bool(is_named) or _BBOB_NAMES.get(function) == function_name


def data_file(shelf: Shelf, index: File, path: str, where: str) -> File:
    if (found := shelf.beside(index, path)) is None:
        raise InputError(
            f"{where} refers to {path[:200]!r}, which is not in its folder. "
            "A log is several files: give the whole folder, or an archive of it."
        )
    return found


def by_file(batches: Iterable[Batch]) -> list[list[Batch]]:
    """An experiment that is taken up again adds to its .dat file, and lists that once more."""
    groups: dict[int, list[Batch]] = {}
    for batch in batches:
        groups.setdefault(id(batch.dat), []).append(batch)
    return list(groups.values())


def share_out(blocks: Blocks, batches: Sequence[Batch], account: Account) -> None:
    """Give each batch its rows. Blocks follow the order of the index."""
    block, headers = blocks.block, np.array(blocks.headers, dtype=int)
    used = np.concatenate([batch.used for batch in batches])
    is_filled = np.bincount(block, minlength=len(headers)) > 0
    if len(headers) > len(used) and is_filled.sum() >= len(used):  # A logger that was attached, but saw no run.
        block, headers, is_filled = (np.cumsum(is_filled) - 1)[block], headers[is_filled], is_filled[is_filled]
    listed = f"{batches[0].where} lists {count(len(used), 'run')}"
    if len(headers) < len(used):
        end = max(blocks.last_line, *blocks.headers[-1:], 1)
        raise InputError(
            f"{blocks.name}, line {end}: the file ends after {len(headers):,}, but {listed}. Is it cut short?"
        )
    if len(headers) > len(used) + 1:
        raise InputError(
            f"{blocks.name}, line {headers[len(used)]}: this and the runs below are not in the index. The file has "
            f"{len(headers):,}, but {listed}. Is the index cut short, or from another experiment?"
        )
    if len(headers) > len(used):
        account.warnings.append(
            f"{blocks.name}, line {headers[-1]}: the last run was left out, as {listed} only. It may not have finished."
        )
    if (lost := ~is_filled[: len(used)] & (used > 0)).any():
        raise InputError(f"{blocks.name}, line {headers[lost.argmax()]}: this run has no rows. Is the file cut short?")
    first = 0
    for batch in batches:
        low, high = np.searchsorted(block, [first, first + len(batch.used)])
        batch.add(block[low:high] - first, blocks.values[:, low:high])
        first += len(batch.used)
    account.rows[".tdat" if ".tdat" in blocks.name.lower() else ".dat"] += blocks.rows


def doubt_end(blocks: Blocks, batch: Batch, stated: float, account: Account) -> None:
    account.warnings.append(
        f"{blocks.name}, line {blocks.last_line}: the last run ends short of the value {stated:g}, which "
        f"{batch.where} gives it. Is the file cut short?"
    )


def sweep(shelf: Shelf, signature: re.Pattern[str], batches: Sequence[Batch], account: Account) -> None:
    """Take the format's other files, so that none is read as a plain table."""
    folders = tuple({posixpath.join(batch.folder, "") for batch in batches})
    unread: Counter[str] = Counter()
    orphans = []
    for file in shelf:
        if (ending := _COMPANION.search(file.name)) and file.name.startswith(folders):
            unread["." + ending[1].lower()] += 1
        elif signature.match(file.head):
            orphans.append(file.name)
        else:
            continue
        shelf.take(file).release()
    if orphans and not batches:
        raise InputError(
            f"{listing(orphans, most=3)}: this is part of a log, whose index (.json or .info) names the algorithm, "
            "the function and the runs. Give the folder that holds the index, or an archive of it."
        )
    if orphans:
        account.warnings.append(f"Passed over {count(len(orphans), 'file')} that no index lists: {listing(orphans)}.")
    if unread:
        kinds = (count(amount, f"{ending} file") for ending, amount in unread.items())
        account.notes.append(f"Not read: {listing(kinds, quote=False)}.")


def stated_direction(options: Options) -> bool | None:
    """What maximize= says of `best`. Its other names are checked against the finished table."""
    stated = options.maximize
    if isinstance(stated, Mapping):
        return stated.get("best")
    return stated_directions(stated, ["best"], ["evaluations"]).get("best")


def overrule(batches: Sequence[Batch], maximize: bool, account: Account) -> None:
    """Follow the user, who may know that the logger was set up the wrong way round."""
    if contrary := [batch for batch in batches if batch.maximize != maximize]:
        account.warnings.append(
            f"maximize= contradicts {contrary[0].index.name}. Unless every evaluation was logged, its rows are the "
            "improvements in the other direction."
        )
    for batch in contrary:
        batch.maximize = maximize
