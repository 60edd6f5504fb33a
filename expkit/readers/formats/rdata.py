"""R's files: workspaces (.RData, .rda) and single objects (.rds). Nothing in them is evaluated."""

import re
import warnings
from typing import Any

from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.readers.formats import rdata_tables
from expkit.readers.options import Options
from expkit.readers.sources import File, size_text
from expkit.readers.tabular import frames
from expkit.readers.tabular.raw_table import Grid
from expkit.readers.tabular.roles import settle_labels

MAX_BYTES = 2**27
# R stores 1:n as three numbers, whatever n is.
MAX_SEQUENCE_CELLS = 50_000_000
_WORKSPACE = re.compile(rb"RD[XAB][23]\r?\n[XAB]\r?\n")
_OBJECT = re.compile(rb"X\n\0\0\0[\2\3]|B\n[\2\3]\0\0\0|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n")
_IRACE_EXPORT = (
    'write.csv(iraceResults$experiments, "experiments.csv")\n'
    'write.csv(iraceResults$allConfigurations, "configurations.csv", row.names = FALSE)'
)


def read(file: File, options: Options) -> Grid | None:
    is_workspace = _WORKSPACE.match(file.data) is not None
    if not is_workspace and not _OBJECT.match(file.data):
        return None
    if is_workspace and b"iraceResults" in file.data[:100]:
        raise _irace_log(file)
    if len(file.data) > MAX_BYTES:
        raise InputError(
            f"{file.name} unpacks to {size_text(len(file.data))}, over the limit of {size_text(MAX_BYTES)} for R's "
            "files. Save the table with write.csv."
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # About the file's extension, and tags that we do not use.
            parsed = _parsed(file, ".rda" if is_workspace else ".rds")
        found = rdata_tables.tables_in(parsed.object, is_workspace=is_workspace)
        if not found and not file.named:
            return None
        name = _chosen(file, list(found), options.sheet)
        frame, left_out = rdata_tables.frame_of(found[name], file.encoding or parsed.extra.encoding)
    except InputError:
        raise
    except Exception as error:  # rdata has no one error for what it cannot parse.
        if b"allConfigurations" in file.data:
            raise _irace_log(file) from None
        raise InputError(
            f"{file.name} is damaged, or holds R objects that cannot be read here, such as functions "
            f"({str(error)[:80] or type(error).__name__}). In R, load it and save the table alone: "
            'write.csv(results, "results.csv")'
        ) from None
    grid = frames.stored(file.name, "R data", frame)
    grid.has_header = rdata_tables.has_column_names(found[name])
    grid.title = name
    settle_labels(grid, options)
    if name != rdata_tables.NAMELESS:
        others = [each for each in found if each != name]
        grid.notes.append(f"object {name!r}" + f"; not read: {listing(others)}" * bool(others))
    if left_out:
        grid.warnings.append(f"{file.name}: {listing(left_out)} was not read, since it is no plain vector.")
    return grid


def _parsed(file: File, extension: str) -> Any:
    from rdata import parser

    cells = 0.0

    def bounded(name: bytes) -> Any:
        def expand(state: Any) -> Any:
            nonlocal cells
            cells += abs(state.value[0])
            if not cells <= MAX_SEQUENCE_CELLS or abs(state.value[2]) != 1:
                raise InputError(f"{file.name} is damaged, or has sequences of over {MAX_SEQUENCE_CELLS:,} numbers.")
            return parser.DEFAULT_ALTREP_MAP[name](state)

        return expand

    expanders = {**parser.DEFAULT_ALTREP_MAP, **{n: bounded(n) for n in (b"compact_intseq", b"compact_realseq")}}
    return parser.parse_data(file.data, altrep_constructor_dict=expanders, extension=extension)


def _chosen(file: File, names: list[str], wanted: str | None) -> str:
    if not names:
        raise InputError(f"{file.name} holds no data frame and no matrix. In R, convert it with as.data.frame.")
    if wanted is None and len(names) > 1:
        raise InputError(f"{file.name} holds the tables {listing(names, most=30)}. Choose one with sheet=.")
    if wanted is not None and wanted not in names:
        raise InputError(f"{file.name} has no table {wanted!r}, which sheet= names. It has {listing(names, most=30)}.")
    return wanted or names[0]


def _irace_log(file: File) -> InputError:
    return InputError(
        f"{file.name} is a log of irace, whose R functions cannot be read here. In R, load it and export two tables; "
        f"then read these:\n{_IRACE_EXPORT}"
    )
