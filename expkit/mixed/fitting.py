"""From a formula and a table to a model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from expkit import tables
from expkit.arguments import check_alpha, one_of
from expkit.compare.analysis import transform
from expkit.compare.transformations import TRANSFORMATIONS as PER_INSTANCE
from expkit.errors import InputError
from expkit.mixed.estimation import estimate
from expkit.mixed.formula import Variable, parse
from expkit.mixed.model import MixedModel
from expkit.mixed.sample import Sample, sample_of
from expkit.text import count

TRANSFORMATIONS = tuple(dict.fromkeys(("none", "log", "square root", "box-cox", *PER_INSTANCE)))
_AS_FUNCTION = {"none": "", "log": "log", "square root": "sqrt", "box-cox": ""}
_POWERS = (1, 0.5, 0, -0.5, -1, 2)


def fit(
    formula: str,
    data: pd.DataFrame,
    *,
    reml: bool = True,
    transformation: str = "none",
    maximize: tables.Maximize = None,
    alpha: float = 0.05,
) -> MixedModel:
    """Fit a linear mixed model with random intercepts, written as in lme4: `"gap ~ k + (1 | instance/k)"`.

    As there, a numeric column is a slope unless it is written `factor(k)`. Names with signs go in backticks.

    reml: False fits by maximum likelihood.
    transformation: of the response: `"log"`, `"square root"`, `"box-cox"`, or one of `ek.compare.transform`.
    maximize: whether larger is better, where the table does not say.
    """
    check_alpha(alpha)
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"The data must be a DataFrame, such as ek.read_runs gives, not {type(data).__name__}.")
    if data.empty:
        raise InputError("The table has no rows.")
    data = data.rename(columns=str)
    parsed = parse(formula, list(data.columns))
    if twice := [name for name in data.columns[data.columns.duplicated()] if name in parsed.columns]:
        raise InputError(f"The table has two columns called {twice[0]!r}. Rename one.")
    method, column = (
        one_of("transformation", str(transformation).replace("_", " "), TRANSFORMATIONS),
        parsed.response.column,
    )
    if parsed.response.function and method != "none":
        raise InputError(
            f"The formula transforms the response already, as {parsed.response}. Leave one of the two out."
        )
    notes = _failures(data, column)
    name = parsed.response.label if method == "none" else f"{method} of {column}"
    if method not in _AS_FUNCTION:
        changed = transform(data, column, method, maximize=maximize)
        notes += [changed["reference"].iloc[0]] if "reference" in changed and "reference" not in data else []
        own = method.replace(" ", "_")
        data, maximize = data.assign(**{column: changed[own]}), bool(changed[tables.DIRECTION_PREFIX + own].all())
    elif _AS_FUNCTION[method]:
        parsed = replace(parsed, response=Variable(column, _AS_FUNCTION[method]))
    sample = sample_of(parsed, data)
    if method == "box-cox":
        sample, name = _box_cox(sample, column)
    flags = data.get(tables.DIRECTION_PREFIX + column, pd.Series(False)).astype(float)
    is_maximised = tables.stated_directions(maximize, [column], tables.measures(data)).get(column, flags.min() == 1)
    if maximize is None and flags.min() < flags.max():
        notes.append(f"{column} is maximised on some instances and minimised on others. Use the relative error.")
    return MixedModel(formula, name, alpha, estimate(sample, name, bool(reml)), is_maximised, tuple(notes))


def _failures(data: pd.DataFrame, column: str) -> list[str]:
    if not (failed := int(tables.failed_rows(data, column).sum())):
        return []
    return [
        f"{failed:,} of {count(len(data), 'run')} failed or timed out. They count as recorded, which may flatter them."
    ]


def _box_cox(sample: Sample, name: str) -> tuple[Sample, str]:
    """The round power under which the model has the highest likelihood."""
    if (least := sample.response.min()) <= 0:
        raise InputError(f"Box-Cox takes positive values, but the least {name} is {least:g}. Try the square root.")
    logs = np.log(sample.response)
    logs -= logs.mean()  # Scaled by the geometric mean, all powers have the same Jacobian.

    def criterion(power: float) -> float:
        return estimate(
            replace(sample, response=np.expm1(power * logs) / power if power else logs), name, False
        ).criterion

    power = min(_POWERS, key=criterion)
    # The sign keeps the order. The usual shift by one would cost digits, and changes no test.
    values = np.sign(power) * sample.response**power if power else np.log(sample.response)
    label = {1.0: name, 0.0: f"log of {name}"}.get(power, f"{'-' * (power < 0)}{name}^{power:g}")
    note = f"Box-Cox chose the power {power:g}, the likeliest of -1, -0.5, 0 (the log), 0.5, 1 and 2."
    return replace(sample, response=values, caveats=(*sample.caveats, note)), label
