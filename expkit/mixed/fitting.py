"""From a formula and a table to a model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core import groups
from expkit._core.directions import stated_directions
from expkit._core.failures import failed_rows
from expkit.arguments import check_alpha, flag, one_of
from expkit.compare.analysis import transformed
from expkit.compare.preparation import Measure
from expkit.compare.transformations import ERRORS
from expkit.errors import InputError
from expkit.mixed.estimation import estimate
from expkit.mixed.formula import Formula, Variable, parse
from expkit.mixed.model import RESIDUAL, MixedModel
from expkit.mixed.sample import Sample, sample_of
from expkit.mixed.threads import one_thread
from expkit.text import count

TRANSFORMATIONS = ("none", "log", "square root", "box-cox", *ERRORS)
# These give all instances one mean. A variance cannot be negative, so the tests of algorithms would find too much.
CENTRED = ("standard score", "rank")
_AS_FUNCTION = {"none": "", "log": "log", "square root": "sqrt", "box-cox": ""}
_ONE_INSTANCE = "The errors are those of a single instance, since no column names several."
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
    transformation: of the response: `"log"`, `"square root"`, `"box-cox"`, `"relative error"` or `"invariant error"`.
    maximize: whether larger is better, where the table does not say.
    """
    return fit_by_instance(formula, data, None, reml, transformation, maximize, alpha)


@one_thread()
def fit_by_instance(
    formula: str,
    data: pd.DataFrame,
    instance: list[str] | None,
    reml: bool,
    transformation: str,
    maximize: tables.Maximize,
    alpha: float,
) -> MixedModel:
    """`instance` are the columns that name one, where the caller knows them."""
    check_alpha(alpha)
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"The data must be a DataFrame, such as ek.read_runs gives, not {type(data).__name__}.")
    if data.empty:
        raise InputError("The table has no rows.")
    data = data.rename(columns=str)
    parsed = parse(formula, list(data.columns))
    if twice := [name for name in data.columns[data.columns.duplicated()] if name in parsed.columns]:
        raise InputError(f"The table has two columns called {twice[0]!r}. Rename one.")
    if (Variable(RESIDUAL),) in parsed.random:
        raise InputError(f"A random term cannot be called {RESIDUAL!r}, as the error is. Rename the column.")
    if (method := str(transformation).replace("_", " ")) in CENTRED:
        raise InputError(
            f"The {method} has the same mean on every instance, and a mixed model of it finds too much. "
            "Take the relative error, or compare by ranks with ek.compare.analyze."
        )
    method, column = one_of("transformation", method, TRANSFORMATIONS), parsed.response.column
    if data[column].dtype == object:
        data = data.assign(**{column: data[column].infer_objects()})
    if parsed.response.function and method != "none":
        raise InputError(
            f"The formula transforms the response already, as {parsed.response}. Leave one of the two out."
        )
    notes = _failures(data, column)
    name = parsed.response.label if method == "none" else f"{method} of {column}"
    if method not in _AS_FUNCTION:
        errors, sources = _errors(data, column, method, instance or _instance_of(parsed, data), maximize)
        data, maximize, notes = data.assign(**{column: errors}), False, notes + sources
    elif _AS_FUNCTION[method]:
        parsed = replace(parsed, response=Variable(column, _AS_FUNCTION[method]))
    sample = sample_of(parsed, data)
    if method == "box-cox":
        sample, name = _box_cox(sample, column)
    flags = data.get(tables.DIRECTION_PREFIX + column, pd.Series(False)).astype(float)
    is_maximised = stated_directions(maximize, [column], tables.measures(data)).get(column, flags.min() == 1)
    if maximize is None and flags.min() < flags.max():
        notes.append(f"{column} is maximised on some instances and minimised on others. Use the relative error.")
    return MixedModel(formula, name, alpha, estimate(sample, name, flag("reml", reml)), is_maximised, tuple(notes))


def _instance_of(formula: Formula, data: pd.DataFrame) -> list[str]:
    """The shortest random term with the instance, since names may repeat across classes; without one, the shortest."""
    terms = sorted(([each.column for each in term] for term in formula.random), key=len)
    if "instance" in data and data["instance"].nunique() > 1:
        terms = [*(term for term in terms if "instance" in term), ["instance"]]
    return terms[0] if terms else []


def _errors(
    data: pd.DataFrame, column: str, method: str, instance: list[str], maximize: tables.Maximize
) -> tuple[np.ndarray, list[str]]:
    """The relative or invariant errors, and what they are measured from."""
    unit, notes = groups.partition(data, instance), []
    names = np.array([":".join(map(str, row)) for row in data[instance].iloc[groups.members(unit)].to_numpy()])
    keys = {"algorithm": tables.UNNAMED, "run": np.arange(1, len(data) + 1)}
    keys = {key: default for key, default in keys.items() if key not in data or data[key].hasnans}
    measure = Measure(column, maximize, method, failures="recorded")
    changed = transformed(data.assign(**keys, instance=names[unit]), measure)
    if instance != ["instance"]:
        notes.append(f"The {method} is taken on each level of {':'.join(instance)}." if instance else _ONE_INSTANCE)
    return changed[method.replace(" ", "_")].to_numpy(), [*notes, changed["reference"].iloc[0]]


def _failures(data: pd.DataFrame, column: str) -> list[str]:
    failed, is_blank = failed_rows(data, column), data[column].isna().to_numpy()
    fates = {
        "They count as recorded, which may flatter them.": failed & ~is_blank,
        "They have no value and are left out, which may flatter what fails most.": failed & is_blank,
    }
    return [
        f"{rows.sum():,} of {count(len(data), 'run')} failed or timed out. {fate}"
        for fate, rows in fates.items()
        if rows.any()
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
