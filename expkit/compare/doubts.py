"""What a reader should know before trusting a comparison."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from expkit.compare import matrix
from expkit.compare.costs import Blocks
from expkit.text import count, listing

if TYPE_CHECKING:
    from expkit.compare.comparison import Comparison

# Where the instances' ranges differ more than this, the widest decide a test of raw differences.
_UNLIKE_SCALES = 100
# Success or failure at least this often hides differences.
_NEARLY_ALWAYS = 0.95


def caveats(result: "Comparison") -> tuple[str, ...]:
    tests = result._tests
    own = (*_of_design(result), *_of_instances(result), *_of_pairs(result))
    return tuple(dict.fromkeys((*result._costs.caveats, *own, *tests.overall.caveats, *tests.pairwise.caveats)))


def _of_design(result: "Comparison") -> Iterator[str]:
    costs, method, data = result._costs, result._method, result._tests.data
    if result.design == matrix.REPLICATED and not costs.is_balanced:
        also = ", which answers the question about the class" if method.question == "instances" else ""
        yield f"Cells have from {costs.sizes.min():,} to {costs.sizes.max():,} runs. Each counts by its mean{also}."
    if result.design == matrix.ONE_INSTANCE and (alone := np.array(costs.algorithms)[costs.sizes[0] == 1]).size:
        yield f"There is only one run of {listing(alone, quote=False)}, which says nothing of how runs vary."
    if result._has_few_instances:
        yield (
            f"{count(len(costs.instances), 'instance')} say little about their class, so the verdicts on each lead. "
            "Those are not corrected for their number."
        )
    if isinstance(data, Blocks) and data.cost.shape[2] > 1:
        yield "This says nothing about other instances. For a claim about their class, use question='class'."
        steps = np.diff(data.cost) * costs.sign
        if method.family == "permutation" and steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
            yield "The runs are numbered in order of their values, which makes the synchronized test far too cautious."
    if method.family == "parametric" and (doubted := result.at_level(0.01).assumptions().doubted):
        yield f"The residuals speak against {listing(doubted, quote=False)}. Try a transformation, or rank tests."


def _of_instances(result: "Comparison") -> Iterator[str]:
    costs, data = result._costs, result._tests.data
    ranges = costs.cost[costs.instance_starts[1:] - 1] - costs.cost[costs.instance_starts[:-1]]
    is_floor = costs.cell_means(costs.failed * 1.0).min(axis=1) >= _NEARLY_ALWAYS
    at_best = costs.cell_means((costs.tie_group == costs.tie_group[costs.instance_starts[costs.instance]]) * 1.0)
    is_ceiling = (at_best.min(axis=1) >= _NEARLY_ALWAYS) & ~is_floor
    for flagged, effect, cure in (
        (is_floor, "nearly all runs fail: a floor effect", "a larger budget or easier instances"),
        (is_ceiling, "all or nearly all runs tie: a ceiling or floor effect", "another budget or other instances"),
    ):
        if flagged.any():
            names = listing(np.array(costs.instances)[flagged], most=3, quote=False)
            where = f"On {flagged.sum():,} of {len(flagged):,} instances ({names})" if len(flagged) > 1 else "Here"
            yield f"{where} {effect}. Nothing is dropped, but {cure} would tell more."
    uses_sizes = result._method.family != "rank" or result._tests.pairwise.name == "signed-rank test"
    if uses_sizes and isinstance(data, Blocks) and ranges.any():
        narrow, wide = np.quantile(ranges[ranges > 0], [0.1, 0.9], method="nearest")
        if wide > _UNLIKE_SCALES * narrow:
            yield (
                f"The range of {costs.measure} is {wide / narrow:.3g} times as wide on some instances as on others, "
                "and the wide ones weigh most. A transformation puts them on one scale."
            )


def _of_pairs(result: "Comparison") -> Iterator[str]:
    tests, method, names = result._tests, result._method, result._costs.algorithms
    pairs, is_significant = len(tests.pairs), result._adjusted <= result.alpha
    smallest, factor = (
        float(np.min(tests.pairwise.smallest)),
        pairs if method.correction in ("holm", "bonferroni") else 1,
    )
    if smallest < 1 and smallest * factor > result.alpha:
        corrected = f", or {min(1, smallest * factor):.3g} once corrected" if factor > 1 else ""
        wanted = "runs" if result.question == "instances" else "instances"
        wanted = "permutations" if tests.pairwise.method.endswith("permutations") else wanted
        would_control_do = method.control is None and smallest * (len(names) - 1) <= result.alpha and factor > 1
        yield (
            f"No pair can be significant: the {tests.pairwise.name}'s p cannot fall below {smallest:.3g}{corrected}. "
            f"It takes more {wanted}{', or a control' * would_control_do}."
        )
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
        yield f"Against the order of the ranking, {shown}: a pair's test sees only those two."
