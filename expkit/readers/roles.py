"""Which column plays which role."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from expkit.errors import InputError
from expkit.readers.grid import Grid
from expkit.readers.options import Options
from expkit.readers.vocabulary import aliases, plain
from expkit.tables import KEYS, Kind, as_list
from expkit.text import listing

# Not a role proper: `columns={"text": [...]}` keeps number-like columns as they are written.
TEXT = "text"
_EXTENSIONS = re.compile(r"(\.(csv|tsv|txt|dat|out|log|xlsx|jsonl|ndjson|json))?(\.(gz|xz|bz2))?$", re.IGNORECASE)

Roles = dict[str, list[str]]


def find_column(grid: Grid, name: object, option: str) -> str:
    """The column that an option names, in any letter case."""
    columns = list(grid.cells.columns)
    if str(name) in columns:
        return str(name)
    alike = [column for column in columns if column.casefold() == str(name).strip().casefold()]
    if len(alike) != 1:
        raise InputError(
            f"{grid.name} has no column {name!r}, which {option}= names. Its columns are {listing(columns, most=30)}."
        )
    return alike[0]


def find_roles(grid: Grid, kind: Kind, options: Options) -> tuple[Roles, Roles]:
    """The columns of each role, and those that lost a role to a better claim.

    An assignment beats a role's exact name, which beats an alias.
    """
    known = aliases(kind)
    roles: Roles = {}
    for role, names in (options.columns or {}).items():
        if role not in (*known, TEXT):
            raise InputError(f"columns= names the role {role!r}. The roles of {kind} are {listing([*known, TEXT])}.")
        roles[role] = [find_column(grid, name, "columns") for name in as_list(names)]
        if len(roles[role]) > 1 and role not in (*KEYS, TEXT):
            raise InputError(f"columns= gives {listing(roles[role])} for {role!r}, which takes one column.")
    taken = {name for names in roles.values() for name in names}
    for named in (options.objectives, options.wide):
        if named and named is not True:
            taken |= {name for name in grid.cells for wanted in as_list(named) if plain(name) == plain(str(wanted))}
    free = [name for name in grid.cells if name not in taken]
    rivals: Roles = {}
    for role, spellings in known.items():
        exact = [name for name in free if plain(name) == plain(role)]
        alike = [name for name in free if plain(name) in spellings]
        if role not in roles:
            claims = [role] if role in exact else exact or alike
            if len(claims) > 1:
                raise InputError(
                    f"{grid.name}: each of {listing(claims)} could be the {role}. Say which, as in "
                    f"columns={{{role!r}: {claims[0]!r}}}" + ("; a list joins several." if role in KEYS else ".")
                )
            roles[role] = claims
        rivals[role] = [name for name in exact + alike if name not in roles[role]]
    return {role: names for role, names in roles.items() if names}, rivals


def roles_in_path(name: str, pattern: str) -> dict[str, str] | None:
    """The roles that a pattern such as `{algorithm}/{instance}.dat` finds at the end of a path."""
    parts = re.split(r"(\{\w*\}|\*)", pattern.replace("\\", "/"))
    used = [part[1:-1] for part in parts[1::2] if part != "*"]
    if not used or not set(used) <= set(KEYS) or len(set(used)) < len(used):
        raise InputError(
            f"pattern= is {pattern!r}. It takes {{algorithm}}, {{instance}} and {{run}}, each at most once, and *."
        )
    expression = "".join(
        re.escape(part) if i % 2 == 0 else "[^/]*" if part == "*" else f"(?P<{part[1:-1]}>[^/]+?)"
        for i, part in enumerate(parts)
    )
    match = re.search(f"(?:^|/){expression}{_EXTENSIONS.pattern}", name, re.IGNORECASE)
    return match.groupdict() if match else None


def algorithm_names(paths: Sequence[str]) -> list[str]:
    """Each file's name without its extension, with as many folders as it takes to tell them apart."""
    stems = [PurePosixPath(_EXTENSIONS.sub("", path) or path).parts for path in paths]
    for depth in range(1, max(map(len, stems), default=0) + 1):
        names = ["/".join(parts[-depth:]) for parts in stems]
        if len(set(names)) == len(names):
            return names
    return list(paths)
