"""The significance tests of generated instances: targets, drift, positions, correlations and real data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.text import number, rough
from expkit._stats.intervals import t_critical, welch_df
from expkit.doe.instance_validation.table import ALL, TARGET, InstanceTable

FEWEST = 5
_TOO_CORRELATED = 0.8
_SCORES = ("larger", "smaller"), ("more extreme", "less extreme")


@dataclass(frozen=True)
class Finding:
    """A test has a p-value, and is judged along with the others. A count is its own verdict."""

    check: str
    subject: str
    text: str
    pvalue: float = np.nan
    flagged: bool = False
    group: str = ALL
    numbers: dict[str, float] = field(default_factory=dict)


def target_findings(table: InstanceTable, alpha: float, tolerance: float) -> Iterator[Finding]:
    for measure in table.measures:
        values, targets = table.values(measure), table.values(TARGET + measure)
        for group, rows in _groups(table, ~np.isnan(values - targets), pooled=True):
            misses, target, realised = values[rows] - targets[rows], targets[rows].mean(), values[rows].mean()
            error, df = misses.std(ddof=1) / np.sqrt(len(rows)), len(rows) - 1
            half = t_critical(alpha, df) * error
            pvalue = _beyond(misses.mean(), tolerance * abs(values[rows]).mean(), error, df)
            numbers = {"target": target, "realised": realised, "low": realised - half, "high": realised + half}
            text = f"{measure} averages {rough(realised)} for a target of {rough(target)}{_within(group)}"
            yield Finding("target", measure, text, pvalue, group=group, numbers={"instances": len(rows), **numbers})


def drift_findings(table: InstanceTable, tolerance: float) -> Iterator[Finding]:
    sizes = table.values("size")
    for measure in table.measures:
        values, targets = table.values(measure), table.values(TARGET + measure)
        has_target = TARGET + measure in table.rows
        misses = values - targets if has_target else values
        for group, rows in _groups(table, ~np.isnan(misses + sizes), pooled=has_target):
            x, y = np.log(sizes[rows]) - np.log(sizes[rows]).mean(), misses[rows] - misses[rows].mean()
            if not np.ptp(x) or (leverage := 1 / len(x) + x**2 / (x @ x)).max() > 1 - 1e-9:
                continue
            # Small instances vary more, so the error is HC3, with Satterthwaite's degrees of freedom.
            slope = x @ y / (x @ x)
            parts = (x * (y - slope * x) / (1 - leverage) / (x @ x)) ** 2
            df = min(len(x) - 2, 2 * parts.sum() ** 2 / (parts @ parts)) if parts @ parts else 1
            change, error = slope * np.ptp(x), np.sqrt(parts.sum()) * np.ptp(x)
            span = f"from size {number(sizes[rows].min())} to {number(sizes[rows].max())}"
            text = f"{measure}{' less its target' * has_target} changes by {rough(change, 2)} {span}{_within(group)}"
            pvalue = _beyond(change, tolerance * abs(values[rows]).mean(), error, df)
            yield Finding("drift", measure, text, pvalue, group=group, numbers={"change": change})


def position_scores(sequences: list[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """How large and how extreme each element is within its instance, by ranks, with mean 0 and variance 1."""
    ranks = [stats.rankdata(each) - (len(each) + 1) / 2 for each in sequences if len(each) > 1]

    def standardised(scores: list[np.ndarray]) -> list[np.ndarray]:
        return [(each - each.mean()) / each.std() for each in scores if np.ptp(each)]

    return standardised(ranks), standardised([abs(each) for each in ranks])


def position_findings(table: InstanceTable) -> Iterator[Finding]:
    """Where like elements are drawn alike, each order of an instance's elements is as likely as any other."""
    for name, sequences in table.elements.items():
        tests = []
        for scores, words in zip(position_scores(sequences), _SCORES, strict=True):
            if len(scores) < FEWEST:
                continue
            for place, end in (("the first", 0), ("the last", -1)):
                total = sum(each[end] for each in scores)
                size = f"{words[int(total < 0)]} than the others, by {abs(total) / len(scores):.2f} sd of the ranks"
                tests.append((_end_bound(scores, total), f"{place} is {size}"))
            slopes = np.array([np.corrcoef(each, np.arange(len(each)))[0, 1] for each in scores])
            weights = np.sqrt([len(each) - 1 for each in scores])
            z = slopes @ weights / np.sqrt(len(scores))
            tests.append((2 * stats.norm.sf(abs(z)), f"later ones are {words[int(z < 0)]}, r = {slopes.mean():.2f}"))
        if tests:
            pvalue, text = min(tests)
            subject = name.removeprefix("each ")
            yield Finding("position", name, f"{subject}: {text}", min(1, len(tests) * pvalue))


def correlations(table: InstanceTable) -> pd.DataFrame:
    values = pd.DataFrame({name: table.values(name) for name in table.measures})
    # Rounding errors are no variation.
    return values.loc[:, values.std() > 1e-12 * values.abs().max()].corr(min_periods=FEWEST)


def correlation_findings(table: InstanceTable) -> Iterator[Finding]:
    matrix = correlations(table)
    for first, second in combinations(matrix, 2):
        if not np.isnan(r := matrix[first][second]):
            amount = np.isfinite(table.values(first) + table.values(second)).sum()
            z = (np.arctanh(min(abs(r), 1 - 1e-15)) - np.arctanh(_TOO_CORRELATED)) * np.sqrt(amount - 3)
            text = f"{first} and {second} have a correlation of {r:.2f}"
            yield Finding("correlation", f"{first}, {second}", text, stats.norm.sf(z))


def real_findings(table: InstanceTable, real: InstanceTable) -> Iterator[Finding]:
    for measure in (name for name in table.measures if name in real.measures):
        ours, theirs = (values[~np.isnan(values)] for values in (table.values(measure), real.values(measure)))
        if min(len(ours), len(theirs)) < 2:
            continue
        ks, means = stats.ks_2samp(ours, theirs), (ours.mean(), theirs.mean())
        parts = np.array([each.var(ddof=1) / len(each) for each in (ours, theirs)])
        df = float(welch_df(parts, [len(ours) - 1, len(theirs) - 1]))
        welch = _beyond(means[0] - means[1], 1e-12 * abs(means[0]), np.sqrt(parts.sum()), df)
        numbers = {"synthetic": means[0], "real": means[1], "welch pvalue": welch}
        numbers |= {"ks distance": ks.statistic, "ks pvalue": ks.pvalue}
        text = f"{measure} averages {rough(means[0])} against {rough(means[1])} in real instances"
        pvalue = min(1, 2 * min(welch, ks.pvalue))
        yield Finding("real", measure, f"{text}, at a KS distance of {ks.statistic:.2f}", pvalue, numbers=numbers)


def _groups(table: InstanceTable, is_usable: np.ndarray, *, pooled: bool) -> list[tuple[str, np.ndarray]]:
    usable = np.flatnonzero(is_usable)
    classes = pd.Series(usable).groupby(table.rows["class"].to_numpy()[usable], sort=False)
    groups = [(str(name), rows.to_numpy()) for name, rows in classes]
    return [each for each in groups + [(ALL, usable)] * (pooled and len(groups) > 1) if len(each[1]) >= FEWEST]


def _within(group: str) -> str:
    return "" if group == ALL else f" in the class {group!r}"


def _beyond(estimate: float, margin: float, error: float, df: float) -> float:
    """The p-value of a t test that the truth lies within the margin around 0."""
    if not error:
        return float(abs(estimate) <= margin)
    return float(stats.t.sf((abs(estimate) + np.array([-margin, margin])) / error, df).sum())


def _end_bound(scores: list[np.ndarray], total: float) -> float:
    """Chernoff's bound on the chance of such a sum of one score from each instance. It holds under heavy ties too."""
    flat, lengths = np.concatenate(scores) * np.sign(total), np.array([len(each) for each in scores])
    starts, least = lengths.cumsum() - lengths, 0.0
    for tilt in abs(total) / len(scores) * np.array([0.25, 0.5, 1, 2]):
        with np.errstate(over="ignore"):
            moments = np.add.reduceat(np.exp(tilt * flat), starts) / lengths
        least = min(least, np.log(moments).sum() - tilt * abs(total))
    return min(1.0, 2 * float(np.exp(least)))
