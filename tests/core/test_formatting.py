from typing import ClassVar

import numpy as np
import pandas as pd

from expkit._core.formatting import decimals, rounded_to_error, rounded_to_spread, significant, worded
from expkit._core.result import FormattedResult


def test_declared_formats_change_only_what_is_shown():
    class Example(FormattedResult):
        summary, caveats = "", ()
        column_formats: ClassVar = {"a": significant(2), "b": decimals(1), "c": worded}

        def to_frame(self):
            return pd.DataFrame({"a": [1 / 3], "b": [12.34], "c": [np.inf], "d": [1 / 3]})

    assert Example().display_frame().iloc[0].tolist() == [0.33, 12.3, "not reached", 1 / 3]


def test_close_values_keep_the_digits_that_tell_them_apart():
    table = pd.DataFrame({"close": [1.0000123, 1.0000456], "far": [1 / 3, 2 / 3], "p": [1 / 3, 1]})
    assert rounded_to_spread(table, ["p"]).to_numpy().tolist() == [[1.00001, 0.3333, 1 / 3], [1.00005, 0.6667, 1]]


def test_an_estimate_has_the_decimals_of_its_error():
    table = pd.DataFrame({"estimate": [123.45678], "standard_error": [1 / 3]})
    assert rounded_to_error(table).iloc[0].tolist() == [123.457, 0.3333]
