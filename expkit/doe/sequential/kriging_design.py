"""Sequential Kriging: a design that grows where the prediction is least sure."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc

from expkit._core.arguments import Seed, optional_flag, whole
from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit.doe import _text
from expkit.doe.designs.factors import FactorSpecs, coded, natural, require_free_names, setting_at
from expkit.doe.designs.optimal import latin_hypercube
from expkit.doe.metamodels.ordinary_kriging import MOST_KRIGING_POINTS, Kriging, kriging, kriging_factors
from expkit.doe.sequential.trials import PointTrials, Target

_CANDIDATES = 200


@dataclass(frozen=True, eq=False, repr=False)
class SequentialKriging(RoundedResult):
    """`model` is fitted to all `runs`. The table has each added point, with what was expected there and what came."""

    model: Kriging
    runs: pd.DataFrame
    stopped: str
    _steps: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return self._steps.copy()


def sequential_kriging(
    target: Target,
    factors: FactorSpecs,
    *,
    budget: int,
    initial_points: int | None = None,
    resamples: int = 100,
    nugget: bool | None = None,
    response: str = "cost",
    maximize: bool | None = None,
    instances: Any = None,
    runs: int = 5,
    workers: int = 0,
    rng: Seed = None,
) -> SequentialKriging:
    """Runs a Latin hypercube of `initial_points`, then one by one the candidate with the largest bootstrap variance.

    That serves a model of the whole region, not the search for its optimum. `budget` is a number of runs. Where the
    replicates do not differ, the plug-in variance stands in.
    """
    known = kriging_factors(factors)
    resamples = whole("resamples", resamples, 2)
    optional_flag("nugget", nugget)  # Before any run is spent.
    own = ["predicted", "standard_error", "observed"]
    require_free_names(known, *own)
    trials = PointTrials(
        target, known, [response], instances=instances, runs=runs, budget=budget, workers=workers, rng=rng
    )
    run_first_design(trials, initial_points)
    steps = []
    notes = set()
    while True:
        model = kriging(trials.runs, response, known, nugget=nugget, maximize=maximize)
        candidates = trials.fresh(space_filling(trials, _CANDIDATES))
        if stopped := reason_to_stop(trials, candidates):
            break
        # The model never learns of a point without a value, and so would stay least sure there.
        if not (is_failing := model.seen.is_failing(candidates)).all():
            candidates = candidates[~is_failing]
        table = natural(known, candidates)
        expected = model.predict(table)
        if model.seen.is_noisy:
            expected["standard_error"] = model.bootstrap_variance(table, resamples=resamples, rng=trials.rng) ** 0.5
        else:
            notes.add("No replicates differed, so points were chosen by the plug-in variance, not the bootstrap.")
        row = int(expected["standard_error"].to_numpy().argmax())
        observed = pd.Series(trials.run(candidates[row])[0, 0]).mean()
        steps.append(setting_at(table, row) | setting_at(expected, row) | {"observed": observed})
    added = pd.DataFrame(steps, pd.RangeIndex(1, len(steps) + 1, name="step"), [*known, *own])
    summary = _text.sequential_summary(model.seen, added, len(trials.runs), model.predicted_r_squared)
    # The model's last caveat is of its best setting, which is not the aim here.
    caveats = (f"Stopped because {stopped}.", *notes, *model.caveats[:-1])
    return SequentialKriging(model, trials.runs, stopped, added, summary=summary, caveats=caveats)


def run_first_design(trials: PointTrials, size: int | None) -> None:
    size = 2 * len(trials.factors) + 4 if size is None else whole("initial_points", size, 3)
    if size > MOST_KRIGING_POINTS:
        raise InputError(f"Kriging takes up to {MOST_KRIGING_POINTS} points, but initial_points= is {size:,}.")
    trials.require(size)
    trials.run(coded(trials.factors, latin_hypercube(trials.factors, size, rng=trials.rng).to_frame()).to_numpy())


def space_filling(trials: PointTrials, size: int) -> np.ndarray:
    return trials.snapped(2 * qmc.LatinHypercube(len(trials.factors), rng=trials.rng).random(size) - 1)


def reason_to_stop(trials: PointTrials, candidates: np.ndarray) -> str:
    if not trials.affords(1):
        return trials.spent
    if len(trials.points) >= MOST_KRIGING_POINTS:
        return f"Kriging takes no more than {MOST_KRIGING_POINTS} points"
    return "" if len(candidates) else "every candidate has been run"
