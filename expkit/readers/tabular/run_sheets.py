"""The run sheet of a design, read without the design: each of its points is an algorithm."""

import pandas as pd

from expkit._core.vocabulary import plain
from expkit.readers.tabular.cells import Cells
from expkit.readers.tabular.raw_table import Grid
from expkit.readers.tabular.roles import Roles


def keyed(grid: Grid, cells: Cells, table: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """The table with `point 1`, `point 2`, ... for algorithms, unless it has some. Order and point are no measures."""
    places = {plain(name): name for name in table if plain(name) in ("order", "point") and name in grid.cells}
    if "algorithm" in table or len(places) < 2:
        return table
    roles["algorithm"] = [places["point"]]
    table = table.assign(**{name: pd.Categorical(table[name], ordered=True) for name in places.values()})
    return table.assign(algorithm="point " + cells.labels(roles["algorithm"], "point"))
