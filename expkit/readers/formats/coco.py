"""COCO logs, old, new and bi-objective."""

import posixpath
import re
from dataclasses import replace

import numpy as np

from expkit._core.errors import InputError
from expkit.readers.formats import info_index
from expkit.readers.formats.dat_blocks import Blocks, Dialect, read_blocks
from expkit.readers.formats.logged_runs import (
    Account,
    Batch,
    by_file,
    data_file,
    doubt_end,
    share_out,
    stated_direction,
    sweep,
)
from expkit.readers.formats.logged_tables import traces_grid
from expkit.readers.options import Options
from expkit.readers.shelf import Shelf
from expkit.readers.sources import File
from expkit.readers.tabular.raw_table import Grid

FORMAT = "COCO log"
SIGNATURE = re.compile(r"(%.*\n+){0,3}% *f(unction)? evaluations? \|")
# The old layout subtracts this from the final value in the index.
_PRECISION = 1e-8


def _columns(line: str) -> tuple[int, ...] | None:
    if not line.startswith("%") or "evaluation" not in line or "|" not in line:
        return None
    return (0, 1) if "indicator" in line else (0, 2, 1) if "g evaluations" in line else (0, 2)


_DIALECT = Dialect(_columns, ragged_from=5)


def read(shelf: Shelf, options: Options) -> list[Grid]:
    batches, entries, account = [], {}, Account()
    for file in filter(info_index.is_index, shelf):
        listed = info_index.entries(file)
        head = data_file(shelf, file, _path(listed[0]), listed[0].where).head
        if head.startswith("%") or not head:  # An empty file is refused below, whichever tool wrote it.
            shelf.take(file)
            for entry in listed:
                batches.append(_batch(shelf, file, entry, account))
                entries[id(batches[-1])] = entry
    if batches and stated_direction(options):
        raise InputError(f"{batches[0].index.name} logs the distance to the optimum, so maximize= does not apply.")
    for group in by_file(batches):
        last, entry = group[-1], entries[id(group[-1])]
        blocks = _blocks(last.dat, account)
        share_out(blocks, group, account)
        # Targets lie less than a factor of 2 apart, and each that is passed has a row.
        if len(last.run) and last.values[1, -1] > entry.final + abs(entry.final) + 3 * _PRECISION:
            doubt_end(blocks, last, entry.final, account)
        # The .dat file alone knows the best value at a budget only to the nearest target.
        if timed := shelf.beside(last.index, _path(entry)[:-3] + "tdat"):
            share_out(_blocks(timed, account), group, account)
    sweep(shelf, SIGNATURE, batches, account)
    return [traces_grid(FORMAT, batches, account, options)] if batches else []


def _path(entry: info_index.Entry) -> str:
    return posixpath.join(entry.pairs.get("folder", ""), entry.path)


def _batch(shelf: Shelf, index: File, entry: info_index.Entry, account: Account) -> Batch:
    function = entry.text("funcId", "function")
    if "indicator" in entry.pairs:
        suite = "bbob-biobj"  # Its extension repeats its functions under the same numbers.
        account.notes.append("best is COCO's hypervolume indicator: the distance to the reference value.")
    else:
        suite = entry.pairs.get("suite") or ("bbob-noisy" if len(function) == 3 else "bbob")
        account.notes.append("best is the best noise-free value so far minus the optimum.")
    if 0 in entry.used:
        account.warnings.append(f"{entry.where}: a run has no count of evaluations, so it ends at its last row.")
    dat, algorithm = data_file(shelf, index, _path(entry), entry.where), entry.text("algId", "algorithm")
    batch = Batch(index, entry.where, dat, algorithm, function, entry.dimension, entry.instances, entry.used, suite)
    # A hypervolume may pass its reference, so the indicator has no final target.
    batch.has_precision = "indicator" not in entry.pairs
    return batch


def _blocks(file: File, account: Account) -> Blocks:
    blocks = read_blocks(file, _DIALECT)
    if len(blocks.values) == 2:
        return blocks
    time, value, constraints = blocks.values
    if not ((constraints >= 0) & (constraints < 2**53)).all():
        raise InputError(f"{file.name}: the second column does not count the constraints' evaluations. Is it damaged?")
    if constraints.any():
        account.notes.append("time counts the evaluations of the function and of the constraints together.")
    return replace(blocks, values=np.array([time + constraints, value]))
