"""What was read, and the Python that reads it again."""

from collections.abc import Sequence

import pandas as pd

from expkit import tables
from expkit._core.columns import found_measures, runtime_columns
from expkit._core.directions import describe_directions, directions_of
from expkit._core.failures import failure_caveats
from expkit._core.vocabulary import is_neutral_name
from expkit.readers.directions import undirected_measure
from expkit.readers.reading import FileAccount, Reading
from expkit.text import count, listing, number
from expkit.tuning import layouts
from expkit.views.blocks import Block, Sentence, Table, call
from expkit.views.columns import has_both_directions, is_beside_runtimes, is_setting

_PREVIEW_ROWS = 8


def is_tuned(reading: Reading) -> bool:
    return reading.kind == "runs" and layouts.is_tuners(reading.table)


def summary(reading: Reading) -> str:
    table = layouts.keyed(reading.table) if (tuned := is_tuned(reading)) else reading.table
    algorithms, instances = tables.names(table, "algorithm"), tables.names(table, "instance")
    runs = len(table) if reading.kind == "runs" else len(table.drop_duplicates(list(tables.KEYS)))
    columns = directed_columns(reading)
    points = table[columns].notna().any(axis=1).sum()
    rows = {"runs": "", "fronts": f", {count(points, 'point')}", "traces": f", {count(len(table), 'row')}"}
    formats = listing(dict.fromkeys(file.format for file in reading.files), quote=False)
    files = reading.files[0].name if len(reading.files) == 1 else count(len(reading.files), "file")
    field = (
        f"{count(len(algorithms), 'configuration' if tuned else 'algorithm')}, {count(len(instances), 'instance')}, "
    )
    text = (
        f"{reading.kind.capitalize()} from {files}{'' if files == formats else f', read as {formats}'}: "
        f"{'' if tuned and len(algorithms) == 1 else field}{count(runs, 'run')}{rows[reading.kind]}"
    )
    if _holds_runtimes(reading):
        limits = table["cutoff"].unique() if "cutoff" in table else []
        within = f" within {number(limits[0])}" if len(limits) == 1 and limits[0] > 0 else ""
        text += f", {table['solved'].sum():,} solved{within}"
    directed = columns
    if tuned:
        directed = layouts.measures(table)[:1]
    elif reading.kind == "runs" and len(directed := found_measures(table)) > 1:
        directed = [name for name in directed if not is_setting(table, name)] or directed
        if runtimes := runtime_columns(table):
            directed = [name for name in directed if name in runtimes or is_beside_runtimes(table, name)] or directed
    text += f"; {directions}." if (directions := _directions(table, directed)) else "."
    if reading.kind == "runs" and not tuned and _is_direction_a_guess(reading):
        text += " The data state no direction; if larger is better, say maximize=True."
    return text


def directed_columns(reading: Reading) -> list[str]:
    return ["best"] if reading.kind == "traces" else tables.measures(reading.table)


def maximised(reading: Reading) -> tuple[bool, ...]:
    """The directions on the first instance."""
    return directions_of(reading.table.head(1), directed_columns(reading), None)


def details(reading: Reading) -> list[Block]:
    table = reading.table
    groups = table.groupby("algorithm", sort=False)
    runs = table if reading.kind == "runs" else table.drop_duplicates(list(tables.KEYS))
    by_algorithm = pd.DataFrame(
        {
            "instances": groups["instance"].nunique(),
            "runs": runs.groupby("algorithm", sort=False).size(),
            "rows": groups.size(),
        }
    )
    files = pd.DataFrame(
        [(file.name, file.format, file.rows, _roles(file)) for file in reading.files],
        columns=["file", "format", "rows", "roles"],
    )
    instances = tables.names(table, "instance")
    named = (
        ""
        if instances == [tables.UNNAMED]
        else f"The {'instances are' if instances[1:] else 'instance is'} {listing(instances)}. "
    )
    return [
        Table(files, "files"),
        *([] if is_tuned(reading) else [Table(by_algorithm, "algorithms")]),
        Sentence(f"{named}The table begins:", "note"),
        Table(table.head(_PREVIEW_ROWS).reset_index(drop=True), "first_rows"),
    ]


def doubts(reading: Reading) -> list[Block]:
    # Of runtimes, the summary counts the solved runs, and a status such as UNSAT is no failure.
    failures = () if _holds_runtimes(reading) else failure_caveats(reading.table)
    return [Sentence(text, "caveat") for text in (*reading.warnings, *failures)]


def reading_code(kind: tables.Kind, sources: Sequence[str], options: dict[str, object]) -> str:
    """`sources` are expressions."""
    return f"{kind} = " + call(f"ek.read_{kind}", *sources, **options)


def _directions(table: pd.DataFrame, columns: list[str]) -> str:
    mixed = [name for name in columns if has_both_directions(table, name)]
    plain = [name for name in columns if name not in mixed]
    parts = [describe_directions(plain, directions_of(table, plain, None))]
    parts += [f"{listing(mixed, quote=False)} maximised on some instances and minimised on others"] * bool(mixed)
    return ", ".join(filter(None, parts))


def _is_direction_a_guess(reading: Reading) -> bool:
    """Whether nothing tells what was measured, and no warning says so."""
    name = undirected_measure(reading.table)
    return name is not None and is_neutral_name(name) and not any("maximize=" in each for each in reading.warnings)


def _holds_runtimes(reading: Reading) -> bool:
    return reading.kind == "runs" and "time" in reading.table and "solved" in reading.table


def _roles(file: FileAccount) -> str:
    roles = [
        role if list(names) == [role] else f"{role}: {listing(names, most=4, quote=False)}"
        for role, names in file.roles.items()
    ]
    if "algorithm" not in file.roles:
        roles.insert(0, "algorithm: from the file's name")
    return "; ".join([*roles, *(note.removesuffix(".") for note in file.notes)])
