"""Where one ratio between two algorithms misleads: each of them is the faster one somewhere."""

import numpy as np

from expkit._core.text import number
from expkit._stats.arrays import grouped_order
from expkit.survival.regression.design_matrix import Design, Feature, Term
from expkit.survival.runtimes import Runtimes

# A lead counts from so many standard errors, and between curves from this share solved.
_CLEAR, _VISIBLE = 3, 0.05


def crossing_caveat(design: Design) -> str | None:
    """For the first algorithm whose order against the baseline turns with a feature, or else with time."""
    algorithm, *features = design.features
    terms = [term for term in design.terms if term.feature is algorithm]
    if not terms:
        return None
    for feature in features:
        if (found := _by_feature(design.times, feature, terms)) is not None:
            return f"{found}, so one ratio for both misleads. Fit these parts, or the algorithms, one at a time."
    return next(filter(None, (_by_time(design.times, *_names(term)) for term in terms)), None)


def _names(term: Term) -> tuple[str, str]:
    return term.feature.levels[term.level or 0], term.feature.levels[term.reference]


def _by_feature(times: Runtimes, feature: Feature, terms: list[Term]) -> str | None:
    values = feature.values
    if feature.levels:
        parts = {level: values == place for place, level in enumerate(feature.levels)}
    else:
        low, high = np.quantile(values, [1 / 3, 2 / 3], method="nearest")
        upper = f"above {number(high)}" if low == high else f"at least {number(high)}"
        parts = {f"at most {number(low)}": values <= low, upper: (values >= high) & (values > low)}
    parts = {place: rows for place, rows in parts.items() if rows.any()}
    leads, places = np.array([_leads(times, rows) for rows in parts.values()]), list(parts)
    for a, b in map(_names, terms):
        own = leads[:, times.algorithms.index(a), times.algorithms.index(b)]
        if own.max() > _CLEAR and own.min() < -_CLEAR:
            return (
                f"{a} is faster than {b} where {feature.name} is {places[own.argmax()]}, but slower where it is "
                f"{places[own.argmin()]}"
            )
    return None


def _leads(times: Runtimes, rows: np.ndarray) -> np.ndarray:
    """The signed log-rank statistic of each pair, within instances where they meet on those."""
    from expkit.survival.nonparametric.logrank_kernels import pair_sums

    stratum = times.instance[rows] * (len(times.instances) < len(times.time))
    order, bounds = np.flatnonzero(rows)[grouped_order(stratum)], np.append(0, np.cumsum(np.bincount(stratum)))
    arrays = times.time[order], times.solved[order], times.algorithm[order]
    excess, variance = pair_sums(*arrays, bounds, len(times.algorithms), 0.0)
    return excess / np.sqrt(np.maximum(variance, 1e-12))


def _by_time(times: Runtimes, a: str, b: str) -> str | None:
    both = times.steps[a], times.steps[b]
    moments = times.time[np.linspace(0, len(times.time) - 1, 200).astype(int)]
    moments = moments[moments <= min(steps.known_until for steps in both)]
    variance = np.zeros(len(moments))
    for steps in both:
        place = np.searchsorted(steps.times, moments, side="right")
        variance += np.append(0, steps.survival**2 * steps.log_variance)[place]
    lead, least = both[1].survival_at(moments) - both[0].survival_at(moments), np.sqrt(variance) * _CLEAR
    least = np.maximum(least, _VISIBLE)
    if not ((lead > least).any() and (lead < -least).any()):
        return None
    return (
        f"The curves of {a} and {b} cross: {a} has solved more by {number(moments[lead.argmax()])}, but less by "
        f"{number(moments[lead.argmin()])}. One ratio for both misleads; look at the curves."
    )
