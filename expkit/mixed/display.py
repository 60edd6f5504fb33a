"""Tables as they are shown, without digits that mean nothing."""

import numpy as np
import pandas as pd

from expkit._core.text import to_digits

_STATISTICS = ("statistic", "den_df", "df", "variance", "sd", "standard_error")


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Statistics get four digits, and estimates the decimals that their standard error warrants."""
    shown = table.copy()
    for name in table:
        if name.removesuffix(" if fixed") in _STATISTICS:
            shown[name] = [to_digits(value, 4) for value in table[name]]
        elif name in ("estimate", "mean", "difference", "low", "high") and table["standard_error"].min() > 0:
            shown[name] = table[name].round(2 - int(np.floor(np.log10(table["standard_error"].min()))))
    return shown
