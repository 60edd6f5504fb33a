"""Regression trees (CART), pruned by cross-validation over design points, and the importance of each factor."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import Seed, whole
from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit._core.text import count, number
from expkit.doe import _text
from expkit.doe.designs.factors import Factor, Factors, Points, as_table, coded, indicator_columns
from expkit.doe.observations import GivenFactors, Observations, given_factors, point_runs

_MOST_POINTS = 5_000
_MOST_PENALTIES = 20
_SHUFFLES = 20
# A regressor of scikit-learn, which is slow to load and has no types.
_Estimator: TypeAlias = Any
# A split that gains less of the variance than this follows rounding errors.
_ROUNDING = 1e-12


def _leaves(tree: _Estimator, nodes: pd.DataFrame, seen: Observations) -> tuple[pd.DataFrame, np.ndarray]:
    """The table of leaves, and whether each holds a setting that is to blame for failed runs."""
    parents, rules, splits = nodes["parent"].to_numpy(), nodes["rule"].to_numpy(), tree.tree_

    def path(node: int) -> str:
        """A later bound on the same side of a factor replaces the earlier one."""
        found: dict[tuple[int, bool], str] = {}
        while (parent := parents[node]) >= 0:
            found.setdefault((splits.feature[parent], splits.children_left[parent] == node), rules[node])
            node = parent
        return " and ".join(reversed(found.values())) or "all runs"

    leaves = nodes[nodes["leaf"]].sort_values("mean", ascending=not seen.maximize, kind="stable")
    leaves = leaves.assign(rule=[path(node) for node in leaves.index])[["rule", "runs", "mean"]]
    is_failing = np.zeros(len(leaves), dtype=bool)
    if region := seen.region:
        leaf = tree.apply(indicator_columns(seen.factors, region.points))
        leaves["failed"] = np.bincount(leaf, region.lost, len(nodes))[leaves.index].astype(int)
        is_failing = leaves.index.isin(leaf[region.blamed])
    return leaves.iloc[np.argsort(is_failing, kind="stable")].reset_index(drop=True), np.sort(is_failing)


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
    _leaves: pd.DataFrame
    _tree: _Estimator

    def predict(self, points: Points) -> pd.DataFrame:
        """`predicted` is the mean of the leaf into which each setting falls."""
        table = as_table(points)
        leaves = self._tree.apply(indicator_columns(self.factors, coded(self.factors, table).to_numpy()))
        return pd.DataFrame({"predicted": self.nodes["mean"].to_numpy()[leaves]}, table.index)

    def to_frame(self) -> pd.DataFrame:
        """The leaves, best first, each with all the rules that lead to it. Those with `failed` runs come last."""
        return self._leaves.copy()


def regression_tree(
    data: pd.DataFrame,
    response: str,
    factors: GivenFactors,
    *,
    min_runs: int = 5,
    folds: int = 10,
    maximize: tables.Maximize = None,
    rng: Seed = None,
) -> RegressionTree:
    """A tree with `min_runs` or more in each leaf, for up to 5,000 distinct points.

    It is pruned to the size that best predicts held-out points. All runs of a point are held out together.
    """
    known = given_factors(data, response, factors)
    runs = point_runs(data, response, known, maximize, factors)
    min_runs = whole("min_runs", min_runs)
    folds = whole("folds", folds, 2)
    generator = np.random.default_rng(rng)
    if not 4 <= (size := len(runs.means)) <= _MOST_POINTS:
        raise InputError(f"A tree takes 4 to {_MOST_POINTS:,} distinct points, but there are {count(size, 'point')}.")
    pruning = _CrossValidation(runs, min_runs, folds, generator)
    rises = {name: pruning.rise_if_shuffled(name, generator) for name in known}
    importance = pd.DataFrame({"importance": rises, "constant": {name: name in runs.unvaried for name in known}})
    tree = pruning.grown(np.full(size, True), pruning.penalty)
    nodes = _nodes(tree.tree_, runs)
    leaves, is_failing = _leaves(tree, nodes, runs)
    return RegressionTree(
        response,
        known,
        runs.maximize,
        nodes,
        importance.sort_values("importance", ascending=False, kind="stable").rename_axis("factor"),
        pruning.r_squared,
        _leaves=leaves,
        _tree=tree,
        summary=runs.lead + _text.tree_summary(runs, nodes, leaves, is_failing),
        caveats=_text.tree_caveats(runs, nodes, pruning.r_squared),
    )


class _CrossValidation:
    """Finds the `penalty` on a tree's size with which held-out points are predicted best."""

    def __init__(self, runs: Observations, min_runs: int, folds: int, rng: np.random.Generator) -> None:
        self._columns = indicator_columns(runs.factors, runs.points)
        self._owners = [name for name, _ in _meanings(runs.factors)]
        # Weighted means give the same splits as the runs. scikit-learn's tolerances suit a variance of 1.
        self._means = (runs.means - runs.values.mean()) / runs.values.std()
        self._sizes, self._min_runs = runs.sizes, min_runs
        self._seed = int(rng.integers(2**31))
        fold = rng.permutation(len(runs.sizes)) % folds
        self._held_out = [fold == each for each in range(min(folds, len(fold)))]
        unpruned = self.grown(np.full(len(fold), True), 0)
        penalties = _penalties(unpruned.cost_complexity_pruning_path(self._columns, self._means, runs.sizes).ccp_alphas)
        forests = [[self.grown(~rows, penalty) for rows in self._held_out] for penalty in penalties]
        errors = [self._error(trees, self._columns[None]) for trees in forests]
        chosen = int(np.argmin(errors))
        self.penalty, self._trees, self._least = penalties[chosen], forests[chosen], errors[chosen]
        self.r_squared = float(np.average(self._means**2, weights=runs.sizes) - self._least)

    def grown(self, rows: np.ndarray, penalty: float) -> _Estimator:
        from sklearn.tree import DecisionTreeRegressor

        least = (self._min_runs - 0.5) / self._sizes[rows].sum()
        limits = {"min_weight_fraction_leaf": least} if least <= 0.5 else {"min_samples_split": len(rows) + 1}
        tree = DecisionTreeRegressor(
            ccp_alpha=penalty, min_impurity_decrease=_ROUNDING, random_state=self._seed, **limits
        )
        return tree.fit(self._columns[rows], self._means[rows], sample_weight=self._sizes[rows])

    def rise_if_shuffled(self, factor: str, rng: np.random.Generator) -> float:
        own = [owner == factor for owner in self._owners]
        shuffled = np.tile(self._columns, (_SHUFFLES, 1, 1))
        for copy in shuffled:
            copy[:, own] = rng.permutation(self._columns[:, own])
        return round(self._error(self._trees, shuffled) - self._least, 12) + 0.0

    def _error(self, trees: list[_Estimator], inputs: np.ndarray) -> float:
        """Over one or more copies of the points, along the first axis."""
        total = 0.0
        for tree, rows in zip(trees, self._held_out, strict=True):
            predictions = tree.predict(inputs[:, rows].reshape(-1, inputs.shape[2])).reshape(len(inputs), -1)
            total += ((predictions - self._means[rows]) ** 2).mean(axis=0) @ self._sizes[rows]
        return total / self._sizes.sum()


def _meanings(factors: Factors) -> list[tuple[str, int]]:
    """The factor of each of the `indicator_columns`, and the place of its level."""
    return [(name, place) for name, factor in factors.items() for place in range(len(factor.levels) or 1)]


def _penalties(steps: np.ndarray) -> np.ndarray:
    """One inside each stretch that gives the same subtree, smallest tree first, and denser among small trees."""
    steps = np.unique(steps.clip(0))
    # No split gains more than the whole variance, which is 1.
    inside = np.append(np.sqrt(steps[:-1] * steps[1:]), 1e6)[::-1]
    if len(inside) <= _MOST_PENALTIES:
        return inside
    return inside[np.unique(np.geomspace(1, len(inside), _MOST_PENALTIES).round().astype(int)) - 1]


def _nodes(tree: Any, runs: Observations) -> pd.DataFrame:
    meanings = _meanings(runs.factors)
    parents, rules = np.full(tree.node_count, -1), ["all runs"] * tree.node_count
    for node in np.flatnonzero(tree.children_left >= 0):
        left, right = tree.children_left[node], tree.children_right[node]
        name, place = meanings[tree.feature[node]]
        parents[[left, right]] = node
        rules[left], rules[right] = _rules(name, runs.factors[name], place, tree.threshold[node])
    columns = {
        "parent": parents,
        "depth": tree.compute_node_depths() - 1,
        "rule": rules,
        "runs": np.rint(tree.weighted_n_node_samples).astype(int),
        "mean": runs.values.mean() + runs.values.std() * tree.value.ravel(),
        "leaf": tree.children_left < 0,
    }
    return pd.DataFrame(columns).rename_axis("node")


def _rules(name: str, factor: Factor, place: int, threshold: float) -> tuple[str, str]:
    if levels := factor.levels:
        other = f"{name} = {levels[1 - place]}" if len(levels) == 2 else f"{name} ≠ {levels[place]}"
        return other, f"{name} = {levels[place]}"
    value = float(Factor(factor.low, factor.high, log=factor.log).decode(threshold)[0])
    # The threshold has single precision. It is shown to a thousandth of the range, or to four digits of a ratio.
    digits = 3 - int(np.floor(np.log10(value if factor.log else factor.high - factor.low)))
    shown = round(value, digits)
    text = number(np.floor(round(value, max(digits, 2)))) if factor.integer else f"{shown + 0.0:.12g}"
    return f"{name} ≤ {text}", f"{name} > {text}"
