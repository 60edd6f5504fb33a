"""Regression trees, pruned by cross-validation over design points, and the importance of each factor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit._core.text import count, number, percent, rough
from expkit.doe import point_runs as grouping
from expkit.doe.designs.factors import Factor, Factors, coded
from expkit.doe.point_runs import PointRuns
from expkit.doe.settings import Points, as_table

MOST_POINTS = 5_000
_MOST_PENALTIES = 20
_SHUFFLES = 20
# A split that gains less of the variance than this follows rounding errors.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class RegressionTree(RoundedResult):
    """Rules that split the runs into groups with like responses.

    `nodes` has a row for each node, the root first: its `parent` (-1 for the root), `depth`, the `rule` that leads
    there from the parent, `runs`, `mean`, and whether it is a `leaf`. `importance` has, by factor, the rise in the
    squared error on held-out points when the factor is shuffled, as a share of the variance of the response.
    """

    response: str
    factors: Factors
    maximize: bool
    nodes: pd.DataFrame
    importance: pd.DataFrame
    predicted_r_squared: float
    _runs: PointRuns
    _tree: Any

    def predict(self, points: Points) -> pd.DataFrame:
        """`predicted` is the mean of the leaf into which each setting falls."""
        table = as_table(points)
        leaves = self._tree.apply(_columns(self.factors, coded(self.factors, table).to_numpy())[0])
        return pd.DataFrame({"predicted": self.nodes["mean"].to_numpy()[leaves]}, table.index)

    @property
    def summary(self) -> str:
        return self._runs.seen.lead + self._finding

    @property
    def _finding(self) -> str:
        if len(self.nodes) == 1:
            return f"No split predicts {self.response} at new points better than its mean, {rough(self._mean(0))}."
        left, right = self.nodes.index[self.nodes["parent"] == 0]
        best, failing = self.to_frame().iloc[0], self._failing
        among = f"{self.nodes['leaf'].sum()} leaves"
        if failing[self.nodes["leaf"]].all():
            among += ", all with failed runs"
        elif failing.any():
            among = f"the {count((self.nodes['leaf'] & ~failing).sum(), 'part')} of the region that the failures spare"
        return (
            f"The first split is at {self.nodes['rule'][left]}, with a mean {self.response} of "
            f"{rough(self._mean(left))} against {rough(self._mean(right))}; the "
            f"{'highest' if self.maximize else 'lowest'} of {among}, {rough(best['mean'])}, "
            f"is where {best['rule']}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        found = (*self._runs.caveats, *grouping.constant_caveats(self._runs))
        if len(self.nodes) == 1:
            return (*found, f"That does not show that no factor matters: there are {len(self._runs.means)} points.")
        return (
            *found,
            f"On points left out the tree explains {percent(max(self.predicted_r_squared, 0))} of the variance "
            "between runs. Other runs may give other splits, most of all the deep ones.",
        )

    def to_frame(self) -> pd.DataFrame:
        """The leaves, best first, each with all the rules that lead to it. Those with `failed` runs come last."""
        leaves = self.nodes[self.nodes["leaf"]].sort_values("mean", ascending=not self.maximize, kind="stable")
        leaves = leaves.assign(rule=[self._path(node) for node in leaves.index])[["rule", "runs", "mean"]]
        if region := self._runs.region:
            leaves["failed"] = self._by_leaf(region.points, region.lost)[leaves.index].astype(int)
            leaves = leaves.iloc[np.argsort(self._failing[leaves.index], kind="stable")]
        return leaves.reset_index(drop=True)

    @property
    def _failing(self) -> np.ndarray:
        """Whether each node is a leaf that holds a setting to shun."""
        if (region := self._runs.region) is None:
            return np.zeros(len(self.nodes), dtype=bool)
        return self._by_leaf(region.points, region.blamed) > 0

    def _by_leaf(self, points: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(self._tree.apply(_columns(self.factors, points)[0]), amounts, len(self.nodes))

    def _mean(self, node: int) -> float:
        return float(self.nodes["mean"][node])

    def _path(self, node: int) -> str:
        """A later bound on the same side of a factor replaces the earlier one."""
        rules: dict[tuple[int, bool], str] = {}
        while (parent := self.nodes["parent"][node]) >= 0:
            split = self._tree.tree_
            rules.setdefault((split.feature[parent], split.children_left[parent] == node), self.nodes["rule"][node])
            node = parent
        return " and ".join(reversed(rules.values())) or "all runs"


def regression_tree(
    data: pd.DataFrame,
    response: str,
    factors: Any,
    *,
    min_runs: int = 5,
    folds: int = 10,
    maximize: tables.Maximize = None,
    rng: Seed = None,
) -> RegressionTree:
    """A tree with `min_runs` or more in each leaf, for up to 5,000 distinct points.

    It is pruned to the size that best predicts held-out points. All runs of a point are held out together.
    """
    from sklearn.tree import DecisionTreeRegressor

    known = grouping.given_factors(data, response, factors)
    runs = grouping.point_runs(data, response, known, maximize, factors)
    grouping.require_variation(runs, response)
    min_runs, folds, generator = whole("min_runs", min_runs), whole("folds", folds, 2), np.random.default_rng(rng)
    if not 4 <= (size := len(runs.means)) <= MOST_POINTS:
        raise InputError(f"A tree takes 4 to {MOST_POINTS:,} distinct points, but there are {count(size, 'point')}.")
    columns, meanings = _columns(known, runs.coded)
    # Weighted means give the same splits as the runs. scikit-learn's tolerances suit a variance of 1.
    centre, spread = runs.values.mean(), runs.values.std()
    means, sizes, seed = (runs.means - centre) / spread, runs.sizes, int(generator.integers(2**31))

    def grown(rows: np.ndarray, penalty: float) -> Any:
        least = (min_runs - 0.5) / sizes[rows].sum()
        limits = {"min_weight_fraction_leaf": least} if least <= 0.5 else {"min_samples_split": size + 1}
        tree = DecisionTreeRegressor(ccp_alpha=penalty, min_impurity_decrease=_ROUNDING, random_state=seed, **limits)
        return tree.fit(columns[rows], means[rows], sample_weight=sizes[rows])

    everything = np.full(size, True)
    fold = generator.permutation(size) % folds
    held_out = [fold == each for each in range(min(folds, size))]
    penalties = _penalties(grown(everything, 0).cost_complexity_pruning_path(columns, means, sizes).ccp_alphas)

    def error(trees: list[Any], inputs: np.ndarray) -> float:
        """Over one or more copies of the points, along the first axis."""
        total = 0.0
        for tree, rows in zip(trees, held_out, strict=True):
            predictions = tree.predict(inputs[:, rows].reshape(-1, columns.shape[1])).reshape(len(inputs), -1)
            total += ((predictions - means[rows]) ** 2).mean(axis=0) @ sizes[rows]
        return total / sizes.sum()

    forests = [[grown(~rows, penalty) for rows in held_out] for penalty in penalties]
    errors = [error(trees, columns[None]) for trees in forests]
    chosen, rises = int(np.argmin(errors)), {}
    for name in known:
        own, shuffled = [owner == name for owner, _ in meanings], np.tile(columns, (_SHUFFLES, 1, 1))
        for copy in shuffled:
            copy[:, own] = generator.permutation(columns[:, own])
        rises[name] = round(error(forests[chosen], shuffled) - errors[chosen], 12) + 0.0
    importance = pd.DataFrame({"importance": rises, "constant": {name: name in runs.constant for name in known}})
    tree = grown(everything, penalties[chosen])
    return RegressionTree(
        response,
        known,
        runs.seen.maximize,
        _nodes(tree.tree_, known, meanings, centre, spread),
        importance.sort_values("importance", ascending=False, kind="stable").rename_axis("factor"),
        float(np.average(means**2, weights=sizes) - errors[chosen]),
        runs,
        tree,
    )


def _columns(factors: Factors, points: np.ndarray) -> tuple[np.ndarray, list[tuple[str, int]]]:
    """A column for each range and for each level of a category, with its factor and the place of its level."""
    columns, meanings = [], []
    for (name, factor), values in zip(factors.items(), points.T, strict=True):
        places = np.rint((values + 1) / 2 * (len(factor.levels) - 1))
        own = [places == place for place in range(len(factor.levels))] or [values]
        columns += own
        meanings += [(name, place) for place in range(len(own))]
    return np.column_stack(columns).astype(float), meanings


def _penalties(steps: np.ndarray) -> np.ndarray:
    """One inside each stretch that gives the same subtree, smallest tree first, and denser among small trees."""
    steps = np.unique(steps.clip(0))
    # No split gains more than the whole variance, which is 1.
    inside = np.append(np.sqrt(steps[:-1] * steps[1:]), 1e6)[::-1]
    if len(inside) <= _MOST_PENALTIES:
        return inside
    return inside[np.unique(np.geomspace(1, len(inside), _MOST_PENALTIES).round().astype(int)) - 1]


def _nodes(tree: Any, factors: Factors, meanings: list[tuple[str, int]], centre: float, spread: float) -> pd.DataFrame:
    parents, rules = np.full(tree.node_count, -1), ["all runs"] * tree.node_count
    for node in np.flatnonzero(tree.children_left >= 0):
        left, right = tree.children_left[node], tree.children_right[node]
        name, place = meanings[tree.feature[node]]
        parents[[left, right]] = node
        rules[left], rules[right] = _rules(name, factors[name], place, tree.threshold[node])
    columns = {
        "parent": parents,
        "depth": tree.compute_node_depths() - 1,
        "rule": rules,
        "runs": np.rint(tree.weighted_n_node_samples).astype(int),
        "mean": centre + spread * tree.value.ravel(),
        "leaf": tree.children_left < 0,
    }
    return pd.DataFrame(columns).rename_axis("node")


def _rules(name: str, factor: Factor, place: int, threshold: float) -> tuple[str, str]:
    if levels := factor.levels:
        other = f"{name} = {levels[1 - place]}" if len(levels) == 2 else f"{name} ≠ {levels[place]}"
        return other, f"{name} = {levels[place]}"
    value = float(Factor(factor.low, factor.high, log=factor.log)._decode(threshold)[0])
    # The threshold has single precision. It is shown to a thousandth of the range, or to four digits of a ratio.
    digits = 3 - int(np.floor(np.log10(value if factor.log else factor.high - factor.low)))
    shown = round(value, digits)
    text = number(np.floor(round(value, max(digits, 2)))) if factor.integer else f"{shown + 0.0:.12g}"
    return f"{name} ≤ {text}", f"{name} > {text}"
