"""The formats that readers know. A new format is one module and one line here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from expkit._core.errors import InputError
from expkit.readers.formats import (
    aslib,
    benchexec,
    coco,
    excel,
    experiment_log,
    ioh_info,
    ioh_json,
    irace,
    jmetal,
    json_lines,
    minizinc,
    moea,
    optuna,
    parquet,
    rdata,
    text,
)
from expkit.readers.options import Options
from expkit.readers.shelf import Shelf
from expkit.readers.sources import File
from expkit.readers.tabular.raw_table import Grid


@dataclass(frozen=True)
class Format:
    name: str
    # None if the content is of another format; InputError if it is of this one, but damaged.
    read: Callable[[File, Options], Grid | None]
    # It holds anyone's tables, as opposed to one tool's results.
    is_general: bool = False


@dataclass(frozen=True)
class Layout:
    """A format that spans several files."""

    name: str
    # Takes its files from the shelf, and leaves all others. InputError if one is damaged or missing.
    read: Callable[[Shelf, Options], Iterable[Grid]]


# Tried before the formats of single files.
LAYOUTS = [
    Layout("ASlib", aslib.read),
    Layout("IOHprofiler", ioh_json.read),
    Layout("COCO", coco.read),
    Layout("IOHprofiler", ioh_info.read),
    Layout("BenchExec", benchexec.read_together),
    Layout("jMetal", jmetal.read),
    Layout("irace", irace.read),
]

# Tried in order, so the formats with the plainest signature come first.
FORMATS = [
    Format("xlsx", excel.read, is_general=True),
    Format("Parquet", parquet.read, is_general=True),
    Format("R data", rdata.read, is_general=True),
    Format("expkit's runner", experiment_log.read),
    Format("the MiniZinc challenge", minizinc.read),
    Format("JSON Lines", json_lines.read, is_general=True),
    Format("BenchExec", benchexec.read),  # Under pattern=, which replaces the layouts.
    Format("the MOEA Framework, Borg", moea.read),
    Format("Optuna", optuna.read),
    Format("text (CSV and the like)", text.read, is_general=True),
]


def read_layouts(shelf: Shelf, options: Options) -> list[Grid]:
    return [grid for layout in LAYOUTS for grid in layout.read(shelf, options)]


def read_file(file: File, options: Options) -> Grid | None:
    if options.pattern and any(log.SIGNATURE.match(file.head) for log in (ioh_json, ioh_info, coco)):
        raise InputError(
            f"{file.name} is part of a log of IOHprofiler or COCO, whose index names the algorithm, the function and "
            "the runs. Leave out pattern=, and give the folder that holds the index."
        )
    for candidate in FORMATS:
        if (grid := candidate.read(file, options)) is not None:
            return grid
    return None


def accepted() -> str:
    general = [each.name for each in reversed(FORMATS) if each.is_general]
    tools = dict.fromkeys([each.name for each in LAYOUTS] + [each.name for each in FORMATS if not each.is_general])
    return (
        f"Accepted are: tables in {', '.join(general)}; run sets (numbers only, with blank lines between runs); "
        f"the files of {', '.join(tools)}; and zip, tar, gz, xz or bz2 archives of these."
    )
