"""Tables as the explorer of response surfaces prints them."""

from collections.abc import Sequence

import pandas as pd

from expkit._core.formatting import rounded_to_spread


def rounded(table: pd.DataFrame, shares: Sequence[str] = ()) -> pd.DataFrame:
    return rounded_to_spread(table, shares)
