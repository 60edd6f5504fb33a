"""From encoded features to a preference for each algorithm; the least is chosen."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from expkit.selection.cases import Cases
from expkit.survival.nonparametric.steps import Steps

_TREES = 100
# All pairs share this many trees, but each gets a few.
_PAIR_TREES, _FEWEST_TREES = 500, 7
_SMALLEST_CLUSTER = 5


@dataclass(frozen=True, eq=False)
class Model:
    # Instances by features -> instances by algorithms.
    predict: Callable[[np.ndarray], np.ndarray]
    # For the training instances, each without its own runs, where the model has that for free.
    held_out: np.ndarray | None = None


def forest(x: np.ndarray, cases: Cases, seed: int) -> Model:
    """One forest for how much each algorithm loses against the others.

    An instance's hardness has no bearing on the choice, but would draw most splits. Without it, the squared error is
    that of the differences between all pairs of algorithms.
    """
    from sklearn.tree import ExtraTreeRegressor

    relative, state = _unit(cases.loss - cases.loss.mean(axis=1, keepdims=True)), np.random.RandomState(seed)
    trees, held_out, votes = [], np.zeros(relative.shape), np.zeros((len(x), 1))
    for _ in range(_TREES):
        drawn = np.bincount(state.randint(len(x), size=len(x)), minlength=len(x))
        trees.append(_grown(ExtraTreeRegressor(max_features=1 / 3, random_state=state), x, relative, drawn))
        held_out[drawn == 0] += _total(trees[-1:], x[drawn == 0])
        votes[drawn == 0] += 1
    return Model(lambda new: _total(trees, new) / len(trees), held_out / np.maximum(votes, 1))


def regression(x: np.ndarray, cases: Cases, seed: int) -> Model:
    """One random forest for all algorithms' costs."""
    from sklearn.ensemble import RandomForestRegressor

    return Model(
        RandomForestRegressor(_TREES, max_features="sqrt", random_state=seed).fit(x, _unit(cases.loss)).predict
    )


def clustering(x: np.ndarray, cases: Cases, seed: int) -> Model:
    """The mean costs in the nearest of k-means clusters, or over all instances where that is very small."""
    from sklearn.cluster import KMeans

    amount = min(round(np.sqrt(len(x))), len(np.unique(x, axis=0)))
    with _thread_pools().limit(limits=1):  # On data this small, threads only wait for each other.
        means = KMeans(amount, n_init=3, random_state=seed).fit(x)
    members = [means.labels_ == cluster for cluster in range(amount)]
    costs = np.array([cases.loss[own | (own.sum() < _SMALLEST_CLUSTER)].mean(axis=0) for own in members])
    return Model(lambda new: costs[means.predict(new)])


def pairwise(x: np.ndarray, cases: Cases, seed: int) -> Model:
    """The duels lost, with a forest for each pair in which an instance weighs what the wrong choice would cost."""
    from sklearn.tree import DecisionTreeRegressor

    loss, pairs = cases.loss, list(itertools.combinations(range(cases.loss.shape[1]), 2))
    size, state = int(np.clip(_PAIR_TREES // len(pairs), _FEWEST_TREES, _TREES)), np.random.RandomState(seed)

    def judge(lead: np.ndarray) -> Any:
        drawn = state.multinomial(np.count_nonzero(lead), abs(lead) / abs(lead).sum()) * (lead != 0)
        return _grown(DecisionTreeRegressor(max_features="sqrt", random_state=state), x, np.sign(lead), drawn)

    leads = (((a, b), loss[:, b] - loss[:, a]) for a, b in pairs)
    judges = {pair: [judge(lead) for _ in range(size if lead.any() else 0)] for pair, lead in leads}

    def predict(new: np.ndarray) -> np.ndarray:
        lost = np.zeros((len(new), loss.shape[1]))
        for (a, b), trees in judges.items():
            first_wins = (1 + np.sign(_total(trees, new))) / 2
            lost[:, a] += 1 - first_wins
            lost[:, b] += first_wins
        return lost

    return Model(predict)


def survival(x: np.ndarray, cases: Cases, seed: int, risk: float | None = None) -> Model:
    """The expected loss under each algorithm's survival curve, from a forest that splits on log-rank scores.

    The curve is Kaplan-Meier's, with the weights of the instances that share a leaf. Every unsolved run is censored at
    its cutoff, so its expected loss is the weighted mean of the runs' losses.
    """
    from sklearn.ensemble import RandomForestRegressor

    trees = RandomForestRegressor(_TREES, max_features="sqrt", min_samples_leaf=2, random_state=seed)
    trees.fit(x, logrank_scores(cases))
    starts = np.cumsum([0, *(tree.tree_.node_count for tree in trees.estimators_)])

    def leaves(new: np.ndarray) -> sparse.csr_array:
        nodes = (trees.apply(new) + starts[:-1]).ravel()
        return sparse.csr_array((np.ones(len(nodes)), nodes, np.arange(len(new) + 1) * _TREES), (len(new), starts[-1]))

    slowest = cases.runs.max(where=np.isfinite(cases.runs), initial=0) or 1.0
    longest = np.where(np.isinf(cases.limits), slowest, cases.limits)[:, None, None]
    loss = cases.loss if risk is None else cases.mean(np.minimum(cases.runs / longest, 1) ** risk)
    members = leaves(x).T
    expected = members @ loss / np.maximum(members.sum(axis=1), 1)[:, None]
    return Model(lambda new: leaves(new) @ expected / _TREES)


def logrank_scores(cases: Cases) -> np.ndarray:
    """Successes less those expected by then. Their sum over a group of instances is the log-rank statistic."""
    scores = np.zeros(cases.runs.shape)
    for member in range(cases.runs.shape[1]):
        own = cases.runs[:, member]
        time = np.sort(own[~np.isnan(own)])
        steps = Steps.of(time, np.isfinite(time))
        hazard = np.append(0, steps.cumulative_hazard)[np.searchsorted(steps.times, own, side="right")]
        scores[:, member] = np.isfinite(own) - hazard
    return cases.mean(scores)


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes longer than k-means does."""
    return ThreadpoolController()


def _grown(tree: Any, x: np.ndarray, y: np.ndarray, drawn: np.ndarray) -> Any:
    """On each instance as often as it was `drawn`. scikit-learn's forests spend longer on checks than on trees."""
    import sklearn

    with sklearn.config_context(skip_parameter_validation=True):
        return tree.fit(x[drawn > 0], y[drawn > 0], drawn[drawn > 0], check_input=False)


def _total(trees: list[Any], x: np.ndarray) -> Any:
    return sum(tree.predict(x, check_input=False) for tree in trees if len(x))


def _unit(values: np.ndarray) -> np.ndarray:
    """Trees stop splitting below a fixed variance, which would make the unit of the measure matter."""
    return (values - values.mean()) / (np.ptp(values) or 1)
