"""A runs table -> costs: direction, transformation, failed runs and missing cells, each accounted for."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from expkit import tables
from expkit._core.cells import coded
from expkit._core.directions import direction_words, maximised_rows
from expkit._core.failures import failed_by_status, failed_rows, failure_caveats
from expkit.arguments import one_of
from expkit.compare.costs import Costs
from expkit.compare.ties import TOLERANCE
from expkit.compare.transformations import ERRORS, TRANSFORMATIONS, Reference, best_known_column, divisors, per_instance
from expkit.errors import InputError
from expkit.text import count, listing

MISSING = ("drop", "worst", "raise")
FAILURES = ("worst", "recorded")
_USUALLY_MAXIMISED = re.compile(
    r"accuracy|hypervolume|profit|reward|success|(?<![a-z])(hv|auc|acc|solved|feasible)(?![a-z])", re.I
)


@dataclass(frozen=True)
class Measure:
    """What is compared."""

    value: str
    maximize: tables.Maximize = None
    transformation: str = "none"
    best: Reference = None
    worst: Reference = None
    missing: str = "drop"
    failures: str = "worst"
    tolerance: float = TOLERANCE
    # Told from the whole table, since a slice may have no solved run to tell it by.
    is_runtime: bool = False

    def __post_init__(self) -> None:
        spelt = str(self.transformation).replace("_", " ")
        spelt = next((name for name in TRANSFORMATIONS if name.split()[0] == spelt), spelt)
        object.__setattr__(self, "transformation", one_of("transformation", spelt.lower(), TRANSFORMATIONS))
        object.__setattr__(self, "missing", one_of("missing", self.missing, MISSING))
        object.__setattr__(self, "failures", one_of("failures", self.failures, FAILURES))
        if not isinstance(self.tolerance, int | float) or not 0 <= self.tolerance < 1:
            raise InputError(f"tolerance= is a share of a value's size, such as 1e-9, not {self.tolerance!r}.")
        if self.transformation not in ERRORS and (self.best is not None or self.worst is not None):
            raise InputError("best= and worst= serve the relative and the invariant error. Name one as transformation.")


def prepare(runs: pd.DataFrame, measure: Measure) -> Costs:
    costs = _complete(scaled(runs, measure), measure.missing)
    costs = _with_failures_last(costs).settled()
    if measure.transformation == "rank":
        return replace(costs, cost=costs.ranks, scale=costs.ranks)
    if measure.transformation == "standard score":
        by_instance = pd.Series(costs.cost).groupby(costs.instance)
        deviation = by_instance.transform("std").to_numpy()
        unit = np.where(deviation > 0, deviation, np.inf)
        return replace(
            costs, cost=(costs.cost - by_instance.transform("mean").to_numpy()) / unit, scale=costs.scale / unit
        )
    return costs


def scaled(runs: pd.DataFrame, measure: Measure) -> Costs:
    """The rows as they stand, on the scale of any transformation that takes them one by one."""
    value, method = measure.value, measure.transformation
    (algorithm, algorithms), (instance, instances) = coded(runs["algorithm"]), coded(runs["instance"])
    up = maximised_rows(runs, value, measure.maximize)
    signs, values = np.where(up, -1.0, 1.0), runs[value].to_numpy(float, na_value=np.nan)
    failed = failed_rows(runs, "time") if measure.is_runtime else failed_by_status(runs)
    failed &= measure.failures == "worst"
    caveats = [] if failed.any() else list(failure_caveats(runs))
    if measure.maximize is None and tables.DIRECTION_PREFIX + value not in runs and _USUALLY_MAXIMISED.search(value):
        caveats.append(f"Smaller is taken as better, although larger {value} usually is. Say which with maximize=.")
    if measure.is_runtime and "cutoff" in runs:
        values = np.where(failed, np.fmax(values, runs["cutoff"].to_numpy(float, na_value=np.nan)), values)
    failed |= (values * signs == np.inf) | (np.isnan(values) & (measure.missing == "worst"))
    values = np.where(failed & np.isinf(values), np.nan, values)
    if (wild := abs(values) > 1e150).any():
        advice = "Give a failed run the status 'error', or leave its value empty."
        raise InputError(f"{_run_at(runs, wild)} has {value} = {values[wild][0]:g}, which is out of range. {advice}")
    cost, scale = values * signs, abs(values)
    if method == "log":
        if (wrong := (values <= 0) & ~failed).any():
            raise InputError(f"The log takes positive values, but {_run_at(runs, wrong)} has {values[wrong][0]:g}.")
        cost = np.log(np.where(values > 0, values, np.nan)) * signs
        scale = 1 + abs(cost)
    elif method in ERRORS:
        best, unit = _best_and_unit(runs, measure, np.where(failed, np.nan, cost), signs, instance, instances, caveats)
        cost, scale = (cost - best[instance]) / unit[instance], (scale + abs(best[instance])) / unit[instance]
    sign = -1.0 if up.all() and method not in (*ERRORS, "rank") else 1.0
    name = value if method == "none" else f"{method} of {value}"
    if up.any() and not up.all() and method not in (*ERRORS, "rank"):
        name += ", negated where maximised"
    context = direction_words(value, up) + ("" if method == "none" else f", as {method}")
    labels = runs["run"]
    run = labels.to_numpy() if tables.is_number_column(labels) else coded(labels)[0]
    rows = (algorithm, instance, run, cost, scale, failed)
    meaning = (sign, name, context, tuple(caveats), method != "none")
    return Costs(tuple(algorithms), tuple(instances), *rows, measure.tolerance, *meaning)


def _run_at(runs: pd.DataFrame, rows: np.ndarray) -> str:
    algorithm, instance, run = runs[list(tables.KEYS)].iloc[int(np.argmax(rows))]
    return f"run {run} of {algorithm!r}" + ("" if instance == tables.UNNAMED else f" on {instance!r}")


def _best_and_unit(
    runs: pd.DataFrame,
    measure: Measure,
    cost: np.ndarray,
    signs: np.ndarray,
    instance: np.ndarray,
    instances: list[str],
    caveats: list[str],
) -> tuple[np.ndarray, np.ndarray]:
    by_instance, sign = pd.Series(cost).groupby(instance), pd.Series(signs).groupby(instance).first().to_numpy()
    lowest, highest = by_instance.min().to_numpy(), by_instance.max().to_numpy()

    def reference(option: str, given: Reference, found: np.ndarray) -> np.ndarray:
        if given is None:
            caveats.append(f"The {option} value of an instance is the {option} of the runs that are compared.")
            return found
        values = per_instance(option, given, runs, instance, instances) * sign
        source = f"the column {given!r}" if isinstance(given, str) else f"{option}="
        lacking = np.array(instances)[np.isnan(values)]
        rest = f"; for {listing(lacking, most=4)} there is none, so the {option} run stands in" if len(lacking) else ""
        caveats.append(f"The {option} values come from {source}{rest}.")
        return np.where(np.isnan(values), found, values)

    best = reference("best", best_known_column(runs, measure.value) if measure.best is None else measure.best, lowest)
    worst = reference("worst", measure.worst, highest) if measure.transformation == "invariant error" else highest
    if (beaten := lowest < best - abs(best) * measure.tolerance).any():
        where = listing(np.array(instances)[beaten], most=4)
        caveats.append(f"Runs beat the best value on {where}, so errors are negative there. Check the direction.")
    has_errors = np.maximum(abs(highest - best), abs(lowest - best)) > abs(best) * measure.tolerance
    return best, divisors(measure.transformation, best, np.where(has_errors, worst, best), has_errors, instances)


def _complete(costs: Costs, missing: str) -> Costs:
    """Without the runs that have no value, and the instances on which an algorithm has no run."""
    k, caveats = len(costs.algorithms), list(costs.caveats)
    is_blank = np.isnan(costs.cost) & ~costs.failed
    if is_blank.any():
        row = int(np.argmax(is_blank))
        first = f"{costs.algorithms[costs.algorithm[row]]} on {costs.instances[costs.instance[row]]}"
        blank = f"No value is given for {is_blank.sum():,} of {count(len(is_blank), 'run')}, such as one of {first}."
        if missing == "raise":
            raise InputError(f"{blank} Leave them out with missing='drop', or rank them last with missing='worst'.")
        caveats.append(f"{blank} They are left out; missing='worst' ranks them last.")
    sizes = np.bincount(costs.cell[~is_blank], minlength=len(costs.instances) * k).reshape(-1, k)
    if sizes.all():
        return replace(costs.take(~is_blank), caveats=tuple(caveats)) if is_blank.any() else costs
    empty, is_kept = np.argwhere(sizes == 0), sizes.min(axis=1) > 0
    cells = listing((f"{costs.algorithms[j]} on {costs.instances[i]}" for i, j in empty.tolist()), most=6, quote=False)
    if missing == "worst":
        blanks = np.full(len(empty), np.nan)
        added = {"instance": empty[:, 0], "algorithm": empty[:, 1], "run": empty[:, 0] * 0, "failed": np.isnan(blanks)}
        added |= {"cost": blanks, "scale": blanks}
        longer: dict[str, Any] = {name: np.append(getattr(costs, name), rows) for name, rows in added.items()}
        costs = replace(costs, **longer)
        return replace(costs, caveats=(*caveats, f"There is no run of {cells}. Each counts as one failed run."))
    if missing == "raise" or not is_kept.any():
        advice = "Drop those instances with missing='drop'" if is_kept.any() else "No instance has all algorithms"
        raise InputError(
            f"There is no result for {cells}. {advice}; choose some with algorithms=, "
            "or rank what is missing last with missing='worst'."
        )
    caveats.append(f"{(~is_kept).sum():,} of {len(is_kept):,} instances were dropped: there is no result for {cells}.")
    costs = costs.take(~is_blank & is_kept[costs.instance])
    instances = tuple(name for name, kept in zip(costs.instances, is_kept, strict=True) if kept)
    return replace(
        costs, instances=instances, instance=(np.cumsum(is_kept) - 1)[costs.instance], caveats=tuple(caveats)
    )


def _with_failures_last(costs: Costs) -> Costs:
    """All failed runs on an instance get one cost, worse than that of any finished run."""
    failed = costs.failed
    if not failed.any():
        return costs
    finished = pd.Series(np.where(failed, np.nan, costs.cost)).groupby(costs.instance)
    top = finished.max().to_numpy()
    limit = pd.Series(np.where(failed, costs.cost, np.nan)).groupby(costs.instance).max().to_numpy()
    widest = np.nan_to_num(top - finished.min().to_numpy()).max() or np.nan_to_num(abs(top)).max() or 1.0
    size = pd.Series(costs.scale).groupby(costs.instance).max().fillna(0).to_numpy()
    just_behind = top + np.maximum(1e-9 * widest, max(1e-9, 4 * costs.tolerance) * size)
    # A run can finish a moment after the limit at which others were stopped.
    has_limit = (limit >= top - abs(top) / 100) | (np.isnan(top) & ~np.isnan(limit))
    fill = np.fmax(np.where(has_limit, limit, top + widest), just_behind)
    fill = np.where(np.isnan(fill), np.nan_to_num(fill, nan=-np.inf).max() if (fill == fill).any() else 0, fill)
    counts = np.bincount(costs.algorithm[failed], minlength=len(costs.algorithms))
    whose = listing(
        (f"{counts[j]:,} of {costs.algorithms[j]}" for j in np.argsort(-counts) if counts[j]), most=6, quote=False
    )
    caveat = (
        f"{failed.sum():,} of {count(len(failed), 'run')} failed or timed out ({whose}). They tie for the worst rank."
    )
    if has_limit[costs.instance[failed]].any():
        caveat += " A mean counts them at the limit, the worst value of one on their instance, so it is only a bound."
    if not has_limit[costs.instance[failed]].all():
        caveat += (
            f" Those without a limit count as {widest:.3g} behind the worst finished run on their instance; "
            "failures='recorded' takes their own values."
        )
    cost = np.where(failed, fill[costs.instance], costs.cost)
    return replace(costs, cost=cost, scale=np.where(failed, abs(cost), costs.scale), caveats=(*costs.caveats, caveat))
