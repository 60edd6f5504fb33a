"""The summaries and caveats of extreme values."""

import math
from collections.abc import Iterator

import numpy as np

from expkit._core.text import count, interval_name, rough
from expkit.extremes.likelihood import FAR, REGULAR, STEEPEST
from expkit.extremes.sample import CostSample

NO_BOUND = "An endpoint is what this algorithm can reach with this budget. It is no proven bound on the optimum."
REPEATED_BEST = (
    "The model is for continuous values, in which the best never repeats. A value that is hit again and again "
    "may be the optimum, a local optimum, or a result of rounding."
)
_IRREGULAR = f"At a shape of {REGULAR} or less the likelihood is not regular, so there are no standard errors."
_SOUND_TAIL, _SOUND_SAMPLE = 20, 50


def repeated_best_summary(sample: CostSample) -> str:
    runs = f"{count(sample.runs, 'run')} of {sample.subject}"
    if sample.hits == sample.runs:
        return f"All {runs} gave {sample.best:,.12g}, so there is no tail to fit ({sample.direction})."
    return (
        f"{sample.hits:,} of {runs} share the best value, {sample.best:,.12g}, so it is the estimate of what can be "
        f"reached, and there is no interval ({sample.direction})."
    )


def endpoint_summary(
    sample: CostSample, estimate: float, interval: tuple[float, float], *, tail: int, threshold: float, alpha: float
) -> str:
    resolution = min(max(abs(limit - sample.best) for limit in interval), abs(threshold - sample.best))
    best, end, low, high = (_precisely(each, resolution) for each in (sample.best, estimate, *interval))
    basis = f"({sample.direction}; from the best {tail:,} of {count(sample.runs, 'run')})"
    if math.isinf(estimate):
        return f"The runs of {sample.subject} show no endpoint: values far better than {best} may come {basis}."
    lead = f"The best value that {sample.subject} can reach is estimated as {end}"
    lead += ", that of its best run" if estimate == sample.best else f", against {best} in its best run"
    if np.isinf(interval).any():
        return f"{lead}, but the {interval_name(alpha)} has no end {basis}."
    return f"{lead}, with the {interval_name(alpha)} from {low} to {high} {basis}."


def tail_caveats(costs: np.ndarray, interval: str) -> Iterator[str]:
    if (size := len(costs)) < _SOUND_TAIL:
        yield f"The fit rests on only {size} runs, so its shape is rough. More runs would narrow the interval."
        if interval != "adjusted":
            yield f"The {interval} interval is too short for so few runs. Prefer the adjusted one."
    if (distinct := len(np.unique(costs))) <= size / 2:
        yield f"The best {size:,} runs have only {distinct} distinct values, but the model is for continuous ones."


def shape_caveats(shape: float, moment: float, *, may_be_endless: bool) -> Iterator[str]:
    """Of the fitted `shape` and the one by moments."""
    if (largest := max(moment, shape)) >= 0:
        yield (
            f"The shape is {rough(largest, 2)}, and only a negative one has an endpoint. The runs are too far from "
            "their limit to show it: make more, or give each a larger budget."
        )
    elif largest > FAR:
        yield f"The shape is {rough(largest, 2)}, near 0: the endpoint is not in sight, so distrust the estimate."
    elif may_be_endless:
        yield "By the likelihood ratio, a tail without any endpoint would fit these runs too."
    if moment < STEEPEST:
        yield "The best runs form a cluster far ahead of the threshold, not a smooth tail. Fit fewer of them."


def estimator_caveats(shape: float, moment: float, *, wanted: str, used: str) -> Iterator[str]:
    if used == "smith" and wanted != "smith":
        cause = (
            "The likelihood has no maximum short of the best run"
            if moment > REGULAR or wanted == "likelihood"
            else f"The runs crowd at the endpoint (moment shape {rough(moment, 2)}), where likelihood is not regular"
        )
        yield f"{cause}. So the best run is the estimate, after Smith, and the true endpoint lies a little beyond it."
    elif used == "smith" and moment > REGULAR:
        yield f"Smith's estimate suits shapes below {REGULAR}. At {rough(moment, 2)} it stops well short of the end."
    elif used == "likelihood" and shape <= REGULAR:
        yield _IRREGULAR


def interval_caveats(interval: str, moment: float, *, is_widened: bool) -> Iterator[str]:
    if interval == "profile" and moment <= REGULAR:
        yield f"The profile interval takes a shape above {REGULAR}, not {rough(moment, 2)}. Prefer the adjusted one."
    if is_widened:
        yield f"The {interval} interval missed the estimate, and was widened to hold it."


def gev_summary(sample: CostSample, shape: float, scale: float, endpoint: float) -> str:
    lead = f"Fitted to {count(len(sample.costs), 'run')} of {sample.subject},"
    if not math.isfinite(endpoint):
        return f"{lead} the GEV distribution has shape {rough(shape)} and no endpoint ({sample.direction})."
    return (
        f"{lead} the Weibull distribution has shape {rough(-1 / shape)} and scale {rough(-scale / shape)}, and ends "
        f"at {_precisely(endpoint, scale / 10)} ({sample.direction})."
    )


def gev_caveats(sample: CostSample, shape: float, *, wanted: str, used: str) -> Iterator[str]:
    yield from sample.caveats
    if sample.failed:
        yield "A fit to all runs has to leave out the failed ones, which flatters the algorithm."
    if len(sample.costs) < _SOUND_SAMPLE:
        yield f"The fit rests on only {len(sample.costs)} runs, so its shape and endpoint are rough."
    if sample.hits > 1:
        yield f"{sample.hits:,} runs share the best value, which a continuous distribution cannot explain."
    elif (ties := np.unique(sample.costs, return_counts=True)[1].max()) > max(len(sample.costs) / 10, 2):
        yield f"{ties:,} runs share one value, which a continuous distribution cannot explain."
    if shape >= 0:
        yield "Only a negative shape has an endpoint. The runs are too far from their limit to show it."
    elif shape > FAR:
        yield f"The Weibull shape is above {-1 / FAR:g}: the endpoint is not in sight, so distrust its estimate."
    if used == "smith" and wanted != "smith":
        cause = "no regular maximum" if wanted == "auto" else "no maximum short of the best run"
        yield f"The likelihood has {cause}. So the best run is taken as the endpoint, after Smith."
    elif used == "likelihood" and shape <= REGULAR:
        yield _IRREGULAR
    yield NO_BOUND


def goodness_caveats(
    pvalue: float, resamples: int, alpha: float, *, step: float | None, has_ties: bool
) -> Iterator[str]:
    if pvalue == (least := 1 / (resamples + 1)) or least > alpha:
        yield f"With {count(resamples, 'resample')}, p cannot fall below {least:.2g}."
    if step:
        yield f"Some runs have equal values. The test takes all as rounded to steps of {step:.3g}."
    elif has_ties:
        yield "Some runs have equal values, but lie on no even grid. That counts as a departure."


def _precisely(value: float, resolution: float) -> str:
    """With enough digits to show a difference of `resolution`, which may lie far behind the point."""
    if not (0 < abs(value) < math.inf and 0 < resolution < math.inf):
        return f"{value:,.10g}"
    size = math.floor(math.log10(abs(value)))
    digits = max(3, size + 1, size - math.floor(math.log10(resolution)) + 2)
    return f"{value:,.{min(digits, 16)}g}"
