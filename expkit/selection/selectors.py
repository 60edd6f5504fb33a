"""Selectors: forests for regression, pairwise duels and survival, k-means clustering, and their fit to a scenario."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import ThreadpoolController

from expkit._core.arguments import Seed, finite, one_of, whole
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import listing
from expkit.selection import _text, schedules
from expkit.selection.features import Encoder
from expkit.selection.performance import Expectation, PerformanceData, Schedule
from expkit.selection.scenarios import Scenario, as_scenario
from expkit.survival.steps import StepCurve

if TYPE_CHECKING:
    from sklearn.tree import BaseDecisionTree

Learner = Literal["forest", "regression", "clustering", "pairwise", "survival"]
Method = Literal[Learner, "schedule", "fixed"]
# From instances by encoded features to scores, instances by algorithms, of which the least is chosen.
Model = Callable[[np.ndarray], np.ndarray]

LEARNERS: tuple[Learner, ...] = get_args(Learner)
METHODS: tuple[Method, ...] = get_args(Method)
TIMED: tuple[Method, ...] = ("survival", "schedule")
MOST_PAIRWISE = 40
MOST_LEARNED_CELLS = 1_000_000
_TREES = 100
# All pairs share this many trees, but each gets a few.
_PAIR_TREES, _FEWEST_TREES = 500, 7
_SMALLEST_CLUSTER = 5
_INNER_FOLDS, _MOST_FORESTS = 3, 3
# A clear gain in standard errors: a one-sided test at level 0.1. The stricter, at 0.01, is for tuned pre-solvers.
_CLEAR, _CLEAR_IF_TUNED = 1.28, 2.33
# Another seed can move a forest's gain by this many standard errors.
_NOISE = 0.75


@dataclass(frozen=True, eq=False)
class Policy:
    """Run `schedule`; then, on the cores, the algorithms that `prefer` gives for the features, or the `fixed` ones."""

    schedule: Schedule = ()
    fixed: Sequence[int] = ()
    prefer: Callable[[pd.DataFrame], np.ndarray] | None = None
    # The policy with a model that this one replaces, for lack of a clear gain.
    declined: "Policy | None" = None

    def choose(self, features: pd.DataFrame) -> np.ndarray:
        """Instances by cores. A schedule alone names the algorithm that gets the remaining time."""
        if self.prefer:
            return self.prefer(features)
        return np.tile(self.fixed or [self.schedule[-1][0]], (len(features), 1))

    def run(self, data: PerformanceData, chosen: np.ndarray) -> Expectation:
        if self.schedule:
            return data.in_turn(self.schedule, chosen[:, 0] if self.prefer else None)
        return data.at_once(chosen, pays=self.prefer is not None)


@dataclass(frozen=True)
class SelectorOptions:
    method: Method
    presolver: bool
    cores: int
    risk: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Selector(Result):
    """A method fitted to all of a scenario's instances. Made by `fit`."""

    method: Method
    scenario: Scenario
    policy: Policy

    probability_columns = ("picked",)

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that `pick` needs."""
        return tuple(self.scenario.data.features) if self.policy.prefer else ()

    @property
    def schedule(self) -> pd.DataFrame:
        """The turns to run in order, until one succeeds: the pre-solvers, or all of method "schedule"."""
        turns = [(self.scenario.algorithms[member], budget) for member, budget in self.policy.schedule]
        return pd.DataFrame(turns, columns=["algorithm", "budget"])

    def pick(self, instances: pd.DataFrame | pd.Series | Mapping[str, Any]) -> Any:
        """The algorithm for one instance, given as a dict of features; or a Series of them for the rows of a table.

        A column `instance` names the rows, so a runs table will do. With several cores, each pick is a tuple.
        """
        if isinstance(instances, Mapping | pd.Series):
            if any(np.ndim(value) for _, value in instances.items()):
                raise InputError("A dict holds one value for each feature. Give several instances as a DataFrame.")
            return self.pick(pd.DataFrame([dict(instances)], index=["the instance"])).iloc[0]
        if not isinstance(instances, pd.DataFrame):
            raise InputError(f"pick takes a DataFrame or a dict of named features, not {type(instances).__name__}.")
        if unclear := [name for name in self.features if list(instances).count(name) != 1]:
            raise InputError(
                f"The selector needs one column for each of {listing(unclear)}, but the columns are "
                f"{listing(instances)}. A value that is not known may be missing (NaN)."
            )
        if "instance" in instances:
            instances = instances[["instance", *self.features]].drop_duplicates().set_index("instance")
            if (again := instances.index.duplicated()).any():
                raise InputError(f"The instance {instances.index[again][0]!r} has rows with different features.")
        chosen = self.policy.choose(instances) if len(instances) else np.empty((0, 1), dtype=int)
        return named_picks(self.scenario, chosen, instances.index)

    def to_frame(self) -> pd.DataFrame:
        """The schedule if there is nothing else; otherwise the share of the training instances for each algorithm."""
        if self.method == "schedule":
            return self.schedule
        picks = self.pick(self.scenario.data.features)
        return (picks.explode().value_counts() / len(picks)).rename("picked").to_frame()

    @property
    def summary(self) -> str:
        return _text.selector_summary(
            self.scenario.overview,
            self.method,
            self.scenario.algorithms,
            schedule=self.policy.schedule,
            fixed=self.policy.fixed,
            features=len(self.features),
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        if self.method in LEARNERS and not self.policy.prefer:
            return ("The features bring no clear gain here, so every pick is the same.",)
        return ("Its picks on these instances flatter it; ek.selection.evaluate tells how it does on others.",)


def fit(
    scenario: Scenario | pd.DataFrame,
    method: Method = "forest",
    *,
    presolver: bool | None = None,
    cores: int = 1,
    risk: float | None = None,
    rng: Seed = None,
) -> Selector:
    """A selector that has learned from all instances. The options are those of `evaluate`."""
    scenario = as_scenario(scenario)
    options = checked_options(scenario, method, presolver=presolver, cores=cores, risk=risk)
    return Selector(options.method, scenario, fit_policy(scenario.data, options, np.random.default_rng(rng)))


def named_picks(scenario: Scenario, chosen: np.ndarray, index: pd.Index) -> pd.Series:
    names = np.array(scenario.algorithms, dtype=object)[chosen]
    return pd.Series(names[:, 0] if chosen.shape[1] == 1 else list(map(tuple, names)), index, name="algorithm")


def checked_options(
    scenario: Scenario, method: Method, *, presolver: bool | None = None, cores: int = 1, risk: float | None = None
) -> SelectorOptions:
    method = one_of("method", method, METHODS)
    cores = whole("cores", cores)
    amount = len(scenario.algorithms)
    if presolver not in (None, True, False):
        raise InputError(f"presolver= is True or False, not {presolver!r}.")
    if not scenario.is_timed and (method in TIMED or presolver):
        option = f"method={method!r}" if method in TIMED else "presolver="
        raise InputError(f"{option} needs runtimes, but the measure is {scenario.measure!r}.")
    if cores > amount:
        raise InputError(f"cores= is {cores}, but there are only {amount} algorithms.")
    if cores > 1 and (method == "schedule" or presolver):
        raise InputError("Schedules and pre-solvers run on one core. Leave cores= out.")
    if presolver and method not in LEARNERS:
        raise InputError(f"A pre-solver runs before the features, and method={method!r} uses none.")
    if risk is not None and (method != "survival" or finite("risk", risk, 0) == 0):
        raise InputError(f"risk= is a power above 0, and belongs to method='survival'; got {risk!r}.")
    if method in LEARNERS and scenario.data.features.columns.empty:
        raise InputError(
            f"method={method!r} needs features: columns that are constant on each instance. Join them with "
            "ek.read_runs(..., instances=), name text columns with ek.selection.scenario(runs, features), or use "
            f"method={'schedule' if scenario.is_timed else 'fixed'!r}."
        )
    if method == "pairwise" and amount > MOST_PAIRWISE:
        raise InputError(f"method='pairwise' takes at most {MOST_PAIRWISE} algorithms, not {amount}. Use 'forest'.")
    if method in LEARNERS and scenario.data.loss.size > MOST_LEARNED_CELLS:
        raise InputError(f"Models take at most {MOST_LEARNED_CELLS:,} instances times algorithms. Take a sample.")
    by_default = method == "forest" and scenario.is_timed and cores == 1
    return SelectorOptions(method, by_default if presolver is None else bool(presolver), cores, risk)


def fit_policy(data: PerformanceData, options: SelectorOptions, rng: np.random.Generator) -> Policy:
    seed = int(rng.integers(2**31))
    if options.method == "schedule":
        return Policy(schedules.greedy_schedule(data))
    if options.method == "fixed" or not (encoder := Encoder(data.features)).training.size:
        return Policy(fixed=schedules.greedy_set(data, options.cores))
    if options.method == "forest":
        return _forest_or_fixed(data, encoder, options, seed)
    learners: dict[str, Callable[[np.ndarray, PerformanceData, int], Model]] = {
        "regression": regression,
        "clustering": clustering,
        "pairwise": pairwise,
        "survival": partial(survival, risk=options.risk),
    }
    learn, x = learners[options.method], encoder.training
    schedule: Schedule = ()
    if options.presolver:
        folds = np.random.default_rng(seed).permutation(len(x)) % _INNER_FOLDS
        held_out = np.empty(data.loss.shape)
        for test in (folds == fold for fold in np.unique(folds)):
            held_out[test] = learn(x[~test], data.take(~test), seed)(x[test])
        schedule = schedules.presolvers(data, _preferred(held_out, data.order, 1)[:, 0])
    return _policy(schedule, [learn(x, data, seed)], encoder, data.order, options.cores)


def _forest_or_fixed(data: PerformanceData, encoder: Encoder, options: SelectorOptions, seed: int) -> Policy:
    """Features that do not clearly pay their way on unseen instances are not worth computing."""
    fixed = Policy(fixed=schedules.greedy_set(data, options.cores))
    rival = fixed.run(data, fixed.choose(data.features)).loss
    forests = []
    for more in range(_MOST_FORESTS):  # In a close call the seed would decide.
        forests.append(forest(encoder.training, data, seed + more))
        chosen = _preferred(np.mean([held_out for _, held_out in forests], axis=0), data.order, options.cores)
        gain = _standardised_gain(data, chosen, data.at_once(chosen, pays=True).loss, rival)
        if abs(gain - _CLEAR) > _NOISE:
            break
    schedule = schedules.presolvers(data, chosen[:, 0]) if options.presolver else ()
    policy = _policy(schedule, [model for model, _ in forests], encoder, data.order, options.cores)
    tuned_gain = _standardised_gain(data, chosen, policy.run(data, chosen).loss, rival)
    return policy if gain > _CLEAR or tuned_gain > _CLEAR_IF_TUNED else replace(fixed, declined=policy)


def _standardised_gain(data: PerformanceData, chosen: np.ndarray, loss: np.ndarray, rival: np.ndarray) -> float:
    """The gain of the picks' `loss` over a `rival`'s, in standard errors.

    As in the interval of the gap closed, the worst and the best that a pick could have done join as half an instance.
    """
    gains = rival - loss
    stakes = rival[:, None] - data.loss[:, np.unique(chosen)]
    error = np.sqrt(len(gains) * gains.var() + (stakes.min() ** 2 + stakes.max() ** 2) / 2)
    return float(gains.sum() / error) if error else 0.0


def _policy(schedule: Schedule, models: list[Model], encoder: Encoder, order: np.ndarray, cores: int) -> Policy:
    def prefer(features: pd.DataFrame) -> np.ndarray:
        x = encoder(features)
        return _preferred(np.sum([model(x) for model in models], axis=0), order, cores)

    return Policy(schedule, prefer=prefer)


def _preferred(scores: np.ndarray, order: np.ndarray, cores: int) -> np.ndarray:
    """Ties go to the better algorithm overall."""
    return order[np.argsort(scores[:, order], axis=1, kind="stable")[:, :cores]]


def forest(x: np.ndarray, data: PerformanceData, seed: int) -> tuple[Model, np.ndarray]:
    """One forest for how much each algorithm loses against the others, and its predictions out of bag.

    An instance's hardness has no bearing on the choice, but would draw most splits. Without it, the squared error is
    that of the differences between all pairs of algorithms.
    """
    from sklearn.tree import ExtraTreeRegressor

    relative = _unit(data.loss - data.loss.mean(axis=1, keepdims=True))
    state = np.random.RandomState(seed)
    trees = []
    held_out, votes = np.zeros(relative.shape), np.zeros((len(x), 1))
    for _ in range(_TREES):
        drawn = np.bincount(state.randint(len(x), size=len(x)), minlength=len(x))
        trees.append(_grown(ExtraTreeRegressor(max_features=1 / 3, random_state=state), x, relative, drawn))
        held_out[drawn == 0] += _total(trees[-1:], x[drawn == 0])
        votes[drawn == 0] += 1
    return lambda new: _total(trees, new) / len(trees), held_out / np.maximum(votes, 1)


def regression(x: np.ndarray, data: PerformanceData, seed: int) -> Model:
    """One random forest for all algorithms' costs."""
    from sklearn.ensemble import RandomForestRegressor

    return RandomForestRegressor(_TREES, max_features="sqrt", random_state=seed).fit(x, _unit(data.loss)).predict


def clustering(x: np.ndarray, data: PerformanceData, seed: int) -> Model:
    """The mean costs in the nearest of k-means clusters, or over all instances where that is very small."""
    from sklearn.cluster import KMeans

    amount = min(round(np.sqrt(len(x))), len(np.unique(x, axis=0)))
    with _thread_pools().limit(limits=1):  # On data this small, threads only wait for each other.
        means = KMeans(amount, n_init=3, random_state=seed).fit(x)
    members = [means.labels_ == cluster for cluster in range(amount)]
    costs = np.array([data.loss[own | (own.sum() < _SMALLEST_CLUSTER)].mean(axis=0) for own in members])
    return lambda new: costs[means.predict(new)]


def pairwise(x: np.ndarray, data: PerformanceData, seed: int) -> Model:
    """The duels lost, with a forest for each pair in which an instance weighs what the wrong choice would cost."""
    from sklearn.tree import DecisionTreeRegressor

    pairs = list(itertools.combinations(range(data.loss.shape[1]), 2))
    size = int(np.clip(_PAIR_TREES // len(pairs), _FEWEST_TREES, _TREES))
    state = np.random.RandomState(seed)

    def judge(lead: np.ndarray) -> "BaseDecisionTree":
        drawn = state.multinomial(np.count_nonzero(lead), abs(lead) / abs(lead).sum()) * (lead != 0)
        return _grown(DecisionTreeRegressor(max_features="sqrt", random_state=state), x, np.sign(lead), drawn)

    leads = (((a, b), data.loss[:, b] - data.loss[:, a]) for a, b in pairs)
    judges = {pair: [judge(lead) for _ in range(size if lead.any() else 0)] for pair, lead in leads}

    def predict(new: np.ndarray) -> np.ndarray:
        lost = np.zeros((len(new), data.loss.shape[1]))
        for (a, b), trees in judges.items():
            first_wins = (1 + np.sign(_total(trees, new))) / 2
            lost[:, a] += 1 - first_wins
            lost[:, b] += first_wins
        return lost

    return predict


def survival(x: np.ndarray, data: PerformanceData, seed: int, risk: float | None = None) -> Model:
    """The expected loss under each algorithm's survival curve, from a forest that splits on log-rank scores.

    The curve is Kaplan-Meier's, with the weights of the instances that share a leaf. Every unsolved run is censored at
    its cutoff, so its expected loss is the weighted mean of the runs' losses.
    """
    from sklearn.ensemble import RandomForestRegressor

    trees = RandomForestRegressor(_TREES, max_features="sqrt", min_samples_leaf=2, random_state=seed)
    trees.fit(x, _logrank_scores(data))
    starts = np.cumsum([0, *(tree.tree_.node_count for tree in trees.estimators_)])

    def leaves(new: np.ndarray) -> sparse.csr_array:
        nodes = (trees.apply(new) + starts[:-1]).ravel()
        return sparse.csr_array((np.ones(len(nodes)), nodes, np.arange(len(new) + 1) * _TREES), (len(new), starts[-1]))

    slowest = data.runs.max(where=np.isfinite(data.runs), initial=0) or 1.0
    longest = np.where(np.isinf(data.limits), slowest, data.limits)[:, None, None]
    loss = data.loss if risk is None else data.mean(np.minimum(data.runs / longest, 1) ** risk)
    members = leaves(x).T
    expected = members @ loss / np.maximum(members.sum(axis=1), 1)[:, None]
    return lambda new: leaves(new) @ expected / _TREES


def _logrank_scores(data: PerformanceData) -> np.ndarray:
    """Successes less those expected by then. Their sum over a group of instances is the log-rank statistic."""
    scores = np.zeros(data.runs.shape)
    for member in range(data.runs.shape[1]):
        own = data.runs[:, member]
        time = np.sort(own[~np.isnan(own)])
        steps = StepCurve.of(time, np.isfinite(time))
        hazard = np.append(0, steps.cumulative_hazard)[np.searchsorted(steps.times, own, side="right")]
        scores[:, member] = np.isfinite(own) - hazard
    return data.mean(scores)


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes longer than k-means does."""
    return ThreadpoolController()


def _grown(tree: "BaseDecisionTree", x: np.ndarray, y: np.ndarray, drawn: np.ndarray) -> "BaseDecisionTree":
    """On each instance as often as it was `drawn`. scikit-learn's forests spend longer on checks than on trees."""
    import sklearn

    with sklearn.config_context(skip_parameter_validation=True):
        return tree.fit(x[drawn > 0], y[drawn > 0], drawn[drawn > 0], check_input=False)


def _total(trees: list["BaseDecisionTree"], x: np.ndarray) -> Any:
    return sum(tree.predict(x, check_input=False) for tree in trees if len(x))


def _unit(values: np.ndarray) -> np.ndarray:
    """Trees stop splitting below a fixed variance, which would make the unit of the measure matter."""
    return (values - values.mean()) / (np.ptp(values) or 1)
