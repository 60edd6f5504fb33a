"""IOHprofiler logs with an .info index."""

import math
import re

import numpy as np

from expkit._core.errors import InputError
from expkit.readers.formats import info_index
from expkit.readers.formats.dat_blocks import Blocks, Dialect, changes, read_blocks
from expkit.readers.formats.logged_runs import (
    Account,
    Batch,
    by_file,
    data_file,
    doubt_end,
    is_suite_of_errors,
    overrule,
    share_out,
    stated_direction,
    sweep,
)
from expkit.readers.formats.logged_tables import traces_grid
from expkit.readers.options import Options
from expkit.readers.shelf import Shelf
from expkit.readers.sources import File
from expkit.readers.tabular.raw_table import Grid

SIGNATURE = re.compile(r'"function evaluation"[ \t]+"')
_KNOWN = ("suite", "funcid", "funcname", "dim", "maximization", "algid", "alginfo", "precision", "dynamicattribute")
_NO_INFO = ("", "_", "algorithm_info")
_NO_SUITE = ("unknown_suite", "no suite", "none")


def _dialect(*preferred: str) -> Dialect:
    def columns(line: str) -> tuple[int, int] | None:
        names = re.findall(r'"([^"]*)"', line) if SIGNATURE.match(line) else line.split()
        found = [names.index(name) for name in (*preferred, "raw_y") if name in names]
        return (0, found[0]) if found and names[0] in ("function evaluation", "evaluations") else None

    return Dialect(columns)


_BEST, _CURRENT = _dialect("best-so-far f(x)", "current f(x)"), _dialect("current f(x)", "best-so-far f(x)")


def read(shelf: Shelf, options: Options) -> list[Grid]:
    batches, entries, account = [], {}, Account()
    for file in filter(info_index.is_index, shelf):
        for entry in info_index.entries(shelf.take(file)):
            batches.append(_batch(shelf, file, entry, account))
            entries[id(batches[-1])] = entry
    for group in by_file(batches):
        _fill(group, entries[id(group[-1])], stated_direction(options), account)
    sweep(shelf, SIGNATURE, batches, account)
    account.notes.append("best is the raw value, not the one scaled by instance.")
    return [traces_grid("IOHprofiler log (.info)", batches, account, options)] if batches else []


def _batch(shelf: Shelf, index: File, entry: info_index.Entry, account: Account) -> Batch:
    dat, algorithm = data_file(shelf, index, entry.path, entry.where), entry.text("algId")
    batch = Batch(
        index, entry.where, dat, algorithm, entry.text("funcId"), entry.dimension, entry.instances, entry.used
    )
    suite = entry.pairs.get("suite", "").lower()
    batch.suite, batch.function_name = "" if suite in _NO_SUITE else suite, entry.pairs.get("funcname", "")
    batch.has_precision = is_suite_of_errors(suite, batch.function, batch.function_name)
    batch.settings = {key: value for key, value in entry.pairs.items() if key not in _KNOWN}
    if (info := entry.pairs.get("alginfo", "")) not in (*_NO_INFO, algorithm):
        batch.settings["algorithm_info"] = info
    if 0 in entry.used:
        account.warnings.append(f"{entry.where}: a run has no count of evaluations, so it ends at its last row.")
    if names := entry.pairs.get("dynamicattribute"):
        account.notes.append(f"Not read: the runs' attributes {names}.")
    if further := re.findall(r'"([^"]*)"', dat.head.partition("\n")[0])[5:]:
        account.notes += [f"Not read: the column {name!r}." for name in further[:12] if name != "No parameters"]
    return batch


def _fill(group: list[Batch], entry: info_index.Entry, asked: bool | None, account: Account) -> None:
    blocks = read_blocks(group[0].dat, _BEST)
    own = _direction(entry, blocks, is_best="best-so-far" in group[0].dat.head)
    if own is None and asked is None and blocks.rows:
        raise InputError(f"{entry.where} does not say whether larger is better. Say maximize=True or maximize=False.")
    if None not in (own, asked) and own != asked:
        blocks = read_blocks(group[0].dat, _CURRENT)
    share_out(blocks, group, account)
    for batch in group:
        batch.maximize = bool(asked if own is None else own)
    if asked is not None:
        overrule(group, asked, account)
    # By version, the index has the raw or the scaled value.
    has_both = len(blocks.last_row) >= 5 or re.search(r"(?m)^\d\S*([ \t]+\S+){4}", group[0].dat.head)
    if has_both and math.isfinite(entry.final) and not _holds(blocks.last_row[1:5], entry.final):
        doubt_end(blocks, group[-1], entry.final, account)
    group[0].dat.release()


def _direction(entry: info_index.Entry, blocks: Blocks, *, is_best: bool) -> bool | None:
    """By the index's word, else by the way that the best values move, else by the suite."""
    if (word := entry.pairs.get("maximization", "").lower()) in ("t", "true", "1", "f", "false", "0"):
        return word in ("t", "true", "1")
    values, within = blocks.values[1], ~changes(blocks.block)[1:]
    rises, falls = (np.any(within & moves(values[1:], values[:-1])) for moves in (np.greater, np.less))
    if is_best and rises != falls:
        return bool(rises)
    suite = entry.pairs.get("suite", "").lower()
    return False if "bbob" in suite else True if suite == "pbo" else None


def _holds(fields: list[str], value: float) -> bool:
    try:
        return any(math.isclose(float(field), value, rel_tol=1e-4, abs_tol=1e-6) for field in fields)
    except ValueError:
        return False
