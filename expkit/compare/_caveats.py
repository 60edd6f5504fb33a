"""What a reader should know before trusting a comparison."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit.compare import _text
from expkit.compare.costs import Blocks, Costs
from expkit.compare.hypothesis import dispatch

if TYPE_CHECKING:
    from expkit.compare.comparison import Comparison

# Where the instances' ranges differ more than this, the widest decide a test of raw differences.
_UNLIKE_SCALES = 100
# Success or failure at least this often hides differences.
_NEARLY_ALWAYS = 0.95


def caveats(result: "Comparison") -> tuple[str, ...]:
    tests = result._tests
    own = (*of_failures(result.costs), *_of_design(result), *_of_instances(result), *_of_pairs(result))
    return tuple(dict.fromkeys((*result.costs.caveats, *own, *tests.overall.caveats, *tests.pairwise.caveats)))


def _of_design(result: "Comparison") -> Iterator[str]:
    costs, method, data = result.costs, result._method, result._tests.data
    if result.design == dispatch.REPLICATED and method.question == "instances" and result.question == "class":
        yield "The cells have unequal numbers of runs, so the verdict is about the class of the instances."
    if not result._is_by_rank and isinstance(data, Blocks) and not costs.has_equal_runs.all():
        yield "The algorithms have unequal numbers of runs. If values are skewed, that misleads a test of means."
    if isinstance(data, Blocks) and data.has_holes:
        shared = f"of the {count(len(dispatch.shared_means(costs)), 'instance')} on which all have a valid run"
        if result._is_by_rank:
            yield f"The ranking's means and medians are {shared}."
        else:
            yield f"The ranking's means are adjusted for the instances that each lacks. Its medians are {shared}."
    if method.correction == "tukey" and isinstance(data, Blocks) and data.has_holes:
        yield f"Tukey's test uses the {count(len(data.complete().cost), 'instance')} on which all have a valid run."
    if result.design == dispatch.ONE_INSTANCE and (alone := np.array(costs.algorithms)[costs.sizes[0] == 1]).size:
        yield f"There is only one run of {listing(alone, quote=False)}, which says nothing of how runs vary."
    if result._has_few_instances:
        yield f"{count(len(costs.instances), 'instance')} say little about their class, so the verdicts on each lead."
    if isinstance(data, Blocks) and data.cost.shape[2] > 1:
        yield "This says nothing about other instances. For a claim about their class, use question='class'."
        steps = np.diff(data.cost) * costs.sign
        if method.family == "permutation" and steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
            yield "The runs are numbered in order of their values, which makes the synchronized test far too cautious."
    with suppress(InputError):  # Holes may leave no model to check.
        if method.family == "parametric" and (doubted := result.at_level(0.01).assumptions().doubted):
            yield f"The residuals speak against {listing(doubted, quote=False)}. Try a transformation, or rank tests."


def _of_instances(result: "Comparison") -> Iterator[str]:
    costs, data = result.costs, result._tests.data
    is_floor = (costs.failures >= _NEARLY_ALWAYS * costs.sizes).all(axis=1)
    at_best = costs.cost == costs.cost[costs.instance_starts[:-1]][costs.instance]
    best_runs = np.bincount(costs.cell[at_best], minlength=costs.sizes.size).reshape(costs.shape)
    is_ceiling = (best_runs >= _NEARLY_ALWAYS * costs.sizes).all(axis=1) & ~is_floor
    for flagged, effect, cure in (
        (is_floor, "nearly all runs fail: a floor effect", "a larger budget or easier instances"),
        (is_ceiling, "all or nearly all runs tie: a ceiling or floor effect", "another budget or other instances"),
    ):
        if flagged.any():
            names = listing(np.array(costs.instances)[flagged], most=3, quote=False)
            where = f"On {flagged.sum():,} of {len(flagged):,} instances ({names})" if len(flagged) > 1 else "Here"
            yield f"{where} {effect}. Nothing is dropped, but {cure} would tell more."
    if not isinstance(data, Blocks) or (result._is_by_rank and result._method.pair_test != "wilcoxon"):
        return
    ranges = np.fmax.reduceat(costs.counted, costs.instance_starts[:-1]) - costs.counted[costs.instance_starts[:-1]]
    if (ranges > 0).any():
        narrow, wide = np.quantile(ranges[ranges > 0], [0.1, 0.9], method="nearest")
        if wide > _UNLIKE_SCALES * narrow:
            yield (
                f"The range of {costs.measure} is {wide / narrow:.3g} times as wide on some instances as on others, "
                "and the wide ones weigh most. A transformation puts them on one scale."
            )


def _of_pairs(result: "Comparison") -> Iterator[str]:
    tests, method, names = result._tests, result._method, result.costs.algorithms
    pairs, is_significant = len(tests.pairs), result._adjusted <= result.alpha
    smallest = float(np.min(tests.pairwise.smallest))
    if result._is_hopeless.all():
        least = float(result._least_pvalues.min())
        corrected = f", or {min(1, least * result._factor):.3g} once corrected" if result._factor > 1 else ""
        yield f"A pair's p cannot fall below {least:.3g}{corrected}. {_text.remedy(result)}"
    elif smallest < 1 and smallest * result._factor > result.alpha:
        yield f"So many instances tie that no pair can be significant: p cannot fall below {smallest:.3g}."
    elif result.pvalue <= result.alpha and not is_significant.any():
        yield "The global test finds a difference, but no single pair shows it."
    if result.pvalue > result.alpha and is_significant.any():
        yield "The global test finds no difference, although the test of a pair does. The evidence is weak."
    if method.correction == "none" and pairs > 1:
        yield f"The {pairs:,} p-values are uncorrected, so some pairs will look significant by chance alone."
    if method.correction in ("tukey", "nemenyi") and method.control is not None and len(names) > 2:
        yield "This correction covers all pairs, which is cautious against a control. Holm's covers only those tested."
    place = np.argsort(tests.order)
    if upsets := [(i, j) for i, j in np.argwhere(result._beats) if place[i] > place[j]]:
        shown = listing((f"{names[i]} beats {names[j]}" for i, j in upsets), most=3, quote=False)
        scores = "mean ranks" if result._is_by_rank else "means"
        yield f"Against the order of the {scores}, {shown}: a pair's test sees only those two."


def of_failures(costs: Costs) -> list[str]:
    if not (failed := costs.failed).any():
        return []
    counts = np.bincount(costs.algorithm[failed], minlength=len(costs.algorithms))
    worst_first = np.argsort(-counts, kind="stable")
    whose = listing((f"{counts[j]:,} of {costs.algorithms[j]}" for j in worst_first if counts[j]), most=6, quote=False)
    caveat = (
        f"{failed.sum():,} of {count(len(failed), 'run')} failed or timed out ({whose}). They tie for the worst rank."
    )
    has_limit = ~np.isnan(costs.counted[failed])
    if has_limit.all():
        return [f"{caveat} A mean counts them at the limit, so it is only a bound."]
    if has_limit.any():
        return [f"{caveat} A mean counts those with a limit at it, so it is only a bound, and leaves out the others."]
    return [f"{caveat} Means are of the other runs."]
