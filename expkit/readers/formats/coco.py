"""COCO logs (BBOB), old, new and bi-objective."""

import posixpath
import re
from dataclasses import replace

import numpy as np

from expkit._core.errors import InputError
from expkit.readers.formats import ioh_coco_index as logs
from expkit.readers.formats.ioh_coco_dat import DatBlocks, Dialect, read_blocks
from expkit.readers.formats.ioh_coco_index import Batch, InfoEntry, LogRemarks
from expkit.readers.options import Options
from expkit.readers.sources import File, FileSet
from expkit.readers.tabular.raw_table import Grid

FORMAT = "COCO log"
_SIGNATURE = re.compile(r"(%.*\n+){0,3}% *f(unction)? evaluations? \|")
# The old layout subtracts this from the final value in the index.
_PRECISION = 1e-8


def _columns(line: str) -> tuple[int, ...] | None:
    if not line.startswith("%") or "evaluation" not in line or "|" not in line:
        return None
    return (0, 1) if "indicator" in line else (0, 2, 1) if "g evaluations" in line else (0, 2)


_DIALECT = Dialect(_columns, ragged_from=5)


def read(file_set: FileSet, options: Options) -> list[Grid]:
    entries: dict[Batch, InfoEntry] = {}
    remarks = LogRemarks()
    for file in filter(logs.is_info_index, file_set):
        listed = logs.info_entries(file)
        head = logs.data_file(file_set, file, _path(listed[0]), listed[0].where).head
        if head.startswith("%") or not head:  # An empty file is refused below, whichever tool wrote it.
            file_set.take(file)
            entries |= {_batch(file_set, file, entry, remarks): entry for entry in listed}
    batches = list(entries)
    if batches and logs.stated_direction(options):
        raise InputError(f"{batches[0].index.name} logs the distance to the optimum, so maximize= does not apply.")
    for group in logs.by_file(batches):
        last = group[-1]
        entry = entries[last]
        blocks = _blocks(last.dat, remarks)
        logs.assign_rows(blocks, group, remarks)
        # Targets lie less than a factor of 2 apart, and each that is passed has a row.
        if len(last.run) and last.values[1, -1] > entry.final + abs(entry.final) + 3 * _PRECISION:
            logs.warn_of_early_end(blocks, last, entry.final, remarks)
        # The .dat file alone knows the best value at a budget only to the nearest target.
        if timed := file_set.beside(last.index, _path(entry)[:-3] + "tdat"):
            logs.assign_rows(_blocks(timed, remarks), group, remarks)
    logs.take_companions(file_set, _SIGNATURE, batches, remarks)
    return [logs.traces_grid(FORMAT, batches, remarks, options)] if batches else []


def refuse_alone(file: File, options: Options) -> None:
    logs.refuse_under_pattern(file, options, _SIGNATURE)


def _path(entry: InfoEntry) -> str:
    return posixpath.join(entry.pairs.get("folder", ""), entry.path)


def _batch(file_set: FileSet, index: File, entry: InfoEntry, remarks: LogRemarks) -> Batch:
    function = entry.text("funcId", "function")
    if "indicator" in entry.pairs:
        suite = "bbob-biobj"  # Its extension repeats its functions under the same numbers.
        remarks.note("best is COCO's hypervolume indicator: the distance to the reference value.")
    else:
        suite = entry.pairs.get("suite") or ("bbob-noisy" if len(function) == 3 else "bbob")
        remarks.note("best is the best noise-free value so far minus the optimum.")
    dat = logs.data_file(file_set, index, _path(entry), entry.where)
    batch = logs.info_batch(index, entry, dat, remarks, algorithm=entry.text("algId", "algorithm"), function=function)
    batch.suite = suite
    # A hypervolume may pass its reference, so the indicator has no final target.
    batch.has_precision = "indicator" not in entry.pairs
    return batch


def _blocks(file: File, remarks: LogRemarks) -> DatBlocks:
    blocks = read_blocks(file, _DIALECT)
    if len(blocks.values) == 2:
        return blocks
    time, value, constraints = blocks.values
    if not ((constraints >= 0) & (constraints < 2**53)).all():
        raise InputError(f"{file.name}: the second column does not count the constraints' evaluations. Is it damaged?")
    if constraints.any():
        remarks.note("time counts the evaluations of the function and of the constraints together.")
    return replace(blocks, values=np.array([time + constraints, value]))
