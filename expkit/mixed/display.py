"""Tables as the explorer of mixed models prints them."""

import pandas as pd

from expkit._core.formatting import rounded_to_error


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    return rounded_to_error(table)
