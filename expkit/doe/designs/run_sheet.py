"""A run sheet: a design's runs in random order, to be filled in as CSV or xlsx."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit._core.formatting import table_csv
from expkit._core.result import Result
from expkit._core.tables import KEYS, as_list
from expkit._core.text import count, listing
from expkit.doe.designs.building import check_runs
from expkit.doe.designs.design import Design
from expkit.doe.designs.io import design_json, design_path, write_all
from expkit.readers.sources import as_typed, is_workbook

MOST_SHEET_RUNS = 200_000
OWN_COLUMNS = ("order", "point", "run", "seed")
# Any solver takes such a seed, and a spreadsheet keeps all its digits.
_SEEDS = 2**31 - 1


@dataclass(frozen=True, eq=False, repr=False)
class RunSheet(Result):
    """Made by `Design.run_sheet`. With `rng=seed` that call gives the same sheet again."""

    design: Design
    responses: tuple[str, ...]
    replicates: int
    seed: int
    _runs: pd.DataFrame

    @property
    def summary(self) -> str:
        return (
            f"{count(len(self._runs), 'run')}: {count(self.replicates, 'replicate')} of the {len(self.design):,} "
            f"points of a {self.design.name}, in the random order of seed {self.seed}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        note = "Common seeds correlate the runs of a replicate, so keep the seed column: it makes them a block."
        copies = (
            "The copies of a repeated point have seeds of their own, and so add little to a blocked analysis. "
            "With common seeds, take one centre point and more replicates."
        )
        return (note, copies)[: 1 + bool(self.design.coded.duplicated().any())] if "seed" in self._runs else ()

    def to_frame(self) -> pd.DataFrame:
        """`order` counts the rows, `point` the design's points and `run` the replicates, each from 1."""
        return self._runs.assign(**dict.fromkeys(self.responses, np.nan))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes NAME.csv or NAME.xlsx, and the design as NAME.design.json. Files with other content are kept."""
        path = Path(path)
        contents = {path: self._bytes(path.suffix), design_path(path): self._json()}
        write_all(contents, overwrite=overwrite, essence=_cells)

    def display_frame(self) -> pd.DataFrame:
        return self._runs.assign(**dict.fromkeys(self.responses, ""))

    def _json(self) -> bytes:
        made = {"responses": self.responses, "replicates": self.replicates, "seed": self.seed}
        return design_json(self.design, made | {"common_seeds": "seed" in self._runs})

    def _bytes(self, suffix: str) -> bytes:
        table = self.display_frame()
        for name, factor in self.design.factors.items():
            if None in factor.levels:
                table[name] = table[name].astype(object).fillna("None")
        if suffix.lower() == ".csv":
            # The byte order mark makes Excel read UTF-8.
            return table_csv(table).encode("utf-8-sig")
        if suffix.lower() == ".xlsx":
            return _workbook(table)
        raise InputError(f"A run sheet's name ends in .csv or .xlsx, not {suffix!r}.")


def run_sheet(
    design: Design, responses: str | Sequence[str], replicates: int, common_seeds: bool, rng: Seed
) -> RunSheet:
    names = as_list(responses) if np.iterable(responses) else []
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(f"responses= is a name or a list of names, such as ['error', 'time'], not {responses!r}.")
    _check_names([*design.factors, *names])
    total = check_runs(len(design) * whole("replicates", replicates), MOST_SHEET_RUNS)
    is_drawn = rng is None or isinstance(rng, np.random.Generator)
    seed = int(np.random.default_rng(rng).integers(_SEEDS)) if is_drawn else whole("rng", rng, 0)
    generator = np.random.default_rng(seed)
    run, point = np.divmod(generator.permutation(total), len(design))
    own = pd.DataFrame({"order": np.arange(1, total + 1), "point": point + 1, "run": run + 1})
    if common_seeds:
        # With one seed, the copies of a centre point would agree exactly and feign a noise of zero.
        copy = design.coded.groupby(list(design.factors)).cumcount().to_numpy()
        own["seed"] = generator.choice(_SEEDS, (replicates, copy.max() + 1), replace=False)[run, copy[point]]
    settings = design.to_frame().iloc[point].reset_index(drop=True)
    return RunSheet(design, tuple(names), int(replicates), seed, pd.concat([own, settings], axis=1))


def as_read(text: str) -> str:
    """What the readers make of a name."""
    return " ".join(as_typed(text).split())


def _check_names(names: list[str]) -> None:
    taken = dict.fromkeys((*OWN_COLUMNS, *KEYS))
    for name in map(as_read, names):
        if name in taken:
            raise InputError(
                f"The name {name!r} is taken. Factors and responses need names of their own, other than "
                f"{listing(dict.fromkeys((*OWN_COLUMNS, *KEYS)))}."
            )
        taken[name] = None


def _workbook(table: pd.DataFrame) -> bytes:
    import openpyxl
    from openpyxl.styles import Font
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes = "runs", "A2"
    for row, values in enumerate([table.columns, *table.itertuples(index=False, name=None)], 1):
        for column, value in enumerate(values, 1):
            try:
                cell = sheet.cell(row, column, None if value == "" else value)
            except IllegalCharacterError:
                raise InputError(f"A workbook cannot hold the control character in {value!r}. Remove it.") from None
            if cell.data_type in "fe":
                cell.data_type, cell.quotePrefix = "s", True
    for cell in sheet[1]:
        cell.font = Font(bold=True)
        sheet.column_dimensions[cell.column_letter].width = max(12, len(cell.value) + 3)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _cells(data: bytes) -> object:
    """Equal workbooks differ in their bytes, which hold the time of writing."""
    if not is_workbook(data):
        return data
    import openpyxl

    try:
        return [list(sheet.values) for sheet in openpyxl.load_workbook(io.BytesIO(data))]
    except Exception:  # openpyxl has no one error for a damaged file.
        return data
