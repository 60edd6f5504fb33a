"""From a formula and a table to a model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from expkit._core import groups, tables
from expkit._core.arguments import check_alpha, flag, one_of
from expkit._core.cells import cells_of
from expkit._core.errors import InputError
from expkit._core.outcomes import judged, telling_columns
from expkit._core.text import count, listing
from expkit._stats.transforms import ERRORS, box_cox, to_power
from expkit.compare.analysis import transformed
from expkit.compare.preparation import Measure
from expkit.mixed.by_instance import ByInstance
from expkit.mixed.estimation import Estimation, estimate
from expkit.mixed.failures import Failures
from expkit.mixed.formula import Formula, Variable, parse
from expkit.mixed.model import RESIDUAL, MixedModel
from expkit.mixed.observations import Sample, sample_of
from expkit.mixed.threads import one_thread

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
    maximize: whether larger is better, where neither the table nor the response's name says.

    Failed runs are left out, and times that met a limit count as that limit. The summary counts both.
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
    """`instance` are the columns that name one, where the formula was written for the design."""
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
    if not pd.api.types.is_numeric_dtype(data[column]):
        raise InputError(f"The response {column!r} holds text, not numbers.")
    is_designed, instance = instance is not None, instance or _instance_of(parsed, data)
    data, failures, notes = _valid_runs(data, parsed, instance, maximize, is_designed)
    name = parsed.response.label if method == "none" else f"{method} of {column}"
    up = data[tables.DIRECTION_PREFIX + column].to_numpy()[_complete(data, parsed)]
    if method not in _AS_FUNCTION:
        errors, sources = _errors(data, column, method, instance)
        data, up, notes = data.assign(**{column: errors}), np.zeros(1, dtype=bool), notes + sources
    elif _AS_FUNCTION[method]:
        parsed = replace(parsed, response=Variable(column, _AS_FUNCTION[method]))
    sample = sample_of(parsed, data)
    _require_distinct_names(sample)
    if method == "box-cox":
        sample, name = _box_cox(sample, column)
    if up.any() and not up.all():
        sample = replace(sample, response=np.where(up, -sample.response, sample.response))
        name += ", negated where maximised"
    estimation = estimate(sample, name, flag("reml", reml))
    by_instance = _by_instance(estimation, instance)
    # A formula is fitted as it stands, unless the transformation broke what it assumes.
    if by_instance and not is_designed and not (method in ERRORS and by_instance.has_own_references):
        by_instance = None
    return MixedModel(
        formula, name, alpha, estimation, bool(up.all()), tuple(notes), _failures=failures, _by_instance=by_instance
    )


def _valid_runs(
    data: pd.DataFrame, formula: Formula, instance: list[str], maximize: tables.Maximize, is_designed: bool
) -> tuple[pd.DataFrame, Failures | None, list[str]]:
    """The rows to fit, with the values that count and their direction; the failures; and what else is left out."""
    column, unit, failures, notes = formula.response.column, groups.partition(data, instance), None, []
    named = data if instance == ["instance"] else data.assign(instance=unit)
    outcomes = judged(named, column, formula.columns, maximize)
    values = outcomes.at_common_limits(unit).counted
    data = data.assign(**{column: values, tables.DIRECTION_PREFIX + column: outcomes.maximised})
    factors = list(dict.fromkeys(each.column for term in formula.fixed for each in term))
    is_out = outcomes.failed & np.isnan(values)
    if outcomes.failed.any():
        shown = data[list(dict.fromkeys([*factors, *({"algorithm"} & set(data))]))]
        made = ~outcomes.not_run & shown.notna().all(axis=1).to_numpy()
        failures = Failures(shown[made], unit[made], is_out[made], (outcomes.failed & ~is_out)[made])
    if is_out.any() and np.isnan(values).all():
        raise InputError(f"No run has a valid {column}: {is_out.sum():,} of {count(len(data), 'run')} failed.")
    if is_designed and (is_lone := _lone_rows(groups.partition(data, factors), unit, _complete(data, formula))).any():
        names = [":".join(map(str, row)) for row in data[instance][is_lone].drop_duplicates().to_numpy()]
        notes.append(
            f"Left out, since only one algorithm has valid runs there: {count(len(names), 'instance')} "
            f"({listing(names, most=4, quote=False)})."
        )
        is_out |= is_lone
    return data[~is_out] if is_out.any() else data, failures, notes


def _complete(data: pd.DataFrame, formula: Formula) -> np.ndarray:
    return data[formula.columns].notna().all(axis=1).to_numpy()


def _lone_rows(variant: np.ndarray, unit: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    """Those of the instances that compare nothing, if others do."""
    one = np.zeros(groups.count_of(unit), dtype=int)
    one[unit[is_valid]] = variant[is_valid]
    is_contested = np.bincount(unit, is_valid & (variant != one[unit])) > 0
    return ~is_contested[unit] & is_valid & (is_contested.sum() > 1)


def _require_distinct_names(sample: Sample) -> None:
    if keys := [key for key in ("algorithm", "instance") if key in sample.factors]:
        levels = {
            key: pd.Categorical.from_codes(sample.factors[key].values, sample.factors[key].levels) for key in keys
        }
        cells_of(pd.DataFrame(levels))


def _by_instance(estimation: Estimation, instance: list[str]) -> ByInstance | None:
    """If the instance is random, all else that is random lies within it, and the fixed effects are factors."""
    sample = estimation.sample
    term = next((term for term in sample.random if {each.column for each in term} == set(instance)), None)
    if term is None or len(sample.fixed.factors) < len(sample.fixed.predictors):
        return None
    is_nested = all(groups.is_within(levels, sample.random[term]) for levels in sample.random.values())
    return ByInstance(estimation, term) if is_nested else None


def _instance_of(formula: Formula, data: pd.DataFrame) -> list[str]:
    """The shortest random term with the instance, since names may repeat across classes; without one, the shortest."""
    terms = sorted(([each.column for each in term] for term in formula.random), key=len)
    if "instance" in data and data["instance"].nunique() > 1:
        terms = [*(term for term in terms if "instance" in term), ["instance"]]
    return terms[0] if terms else []


def _errors(data: pd.DataFrame, column: str, method: str, instance: list[str]) -> tuple[np.ndarray, list[str]]:
    """The relative or invariant errors, and what they are measured from."""
    unit, notes = groups.partition(data, instance), []
    names = np.array([":".join(map(str, row)) for row in data[instance].iloc[groups.members(unit)].to_numpy()])
    keys = {"algorithm": tables.UNNAMED, "run": np.arange(1, len(data) + 1)}
    keys = {key: default for key, default in keys.items() if key not in data or data[key].hasnans}
    # The runs have been judged, and one that counts as its limit is not to fail again.
    runs = data.drop(columns=[name for name in telling_columns(data) if name != column])
    changed = transformed(runs.assign(**keys, instance=names[unit]), Measure(column, None, method))
    if instance != ["instance"]:
        notes.append(f"The {method} is taken on each level of {':'.join(instance)}." if instance else _ONE_INSTANCE)
    return changed[method.replace(" ", "_")].to_numpy(), [*notes, changed["reference"].iloc[0]]


def _box_cox(sample: Sample, name: str) -> tuple[Sample, str]:
    """The round power under which the model has the highest likelihood."""
    if (least := sample.response.min()) <= 0:
        raise InputError(f"Box-Cox takes positive values, but the least {name} is {least:g}. Try the square root.")
    logs = np.log(sample.response)

    def criterion(power: float) -> float:
        return estimate(replace(sample, response=box_cox(logs, power)), name, False).criterion

    power = min(_POWERS, key=criterion)
    values = to_power(sample.response, power)
    label = {1.0: name, 0.0: f"log of {name}"}.get(power, f"{'-' * (power < 0)}{name}^{power:g}")
    note = f"Box-Cox chose the power {power:g}, the likeliest of -1, -0.5, 0 (the log), 0.5, 1 and 2."
    return replace(sample, response=values, caveats=(*sample.caveats, note)), label
