"""Sequential parameter optimisation: fit a model, choose new points by it, and run them against the incumbent."""

import numpy as np

from expkit._core.arguments import flag, one_of, whole
from expkit._core.errors import InputError
from expkit.tuning.evidence import STATISTICS
from expkit.tuning.methods.intensifiers import Intensifier
from expkit.tuning.surrogates.acquisition import NO_NEW_POINT, Adviser, evidence_of, first_design
from expkit.tuning.surrogates.expected_improvement import CRITERIA
from expkit.tuning.surrogates.models import MODELS
from expkit.tuning.trials import Search, Trials

_OLD_CHALLENGERS = 5
_RUNS_PER_BLOCK = 10


def spo(
    trials: Trials,
    *,
    variant: str = "+",
    model: str = "kriging",
    criterion: str = "ei2",
    statistic: str = "mean",
    design: int | None = None,
    repeats: int = 2,
    max_repeats: int | None = None,
    batch: int | None = None,
    log: bool = True,
    interpolate: bool = False,
) -> Search:
    """SPO+, 0.3 or 0.4. The options are listed in docs/model-based-tuning.md."""
    variant = one_of("variant", str(variant), ("+", "0.3", "0.4"))
    criterion, statistic = one_of("criterion", criterion, CRITERIA), one_of("statistic", statistic, STATISTICS)
    adviser = Adviser(trials, one_of("model", model, MODELS), criterion, _size("batch", batch))
    repeats, design = whole("repeats", repeats), _size("design", design, 2)
    max_repeats, log = _size("max_repeats", max_repeats, repeats), flag("log", log)
    noisy = not flag("interpolate", interpolate) and trials.most_blocks > 1
    if criterion == "exp" and not log:
        raise InputError("The criterion 'exp' needs a model of the logarithm, so leave out log=False.")
    repeats = int(min(repeats, trials.most_blocks))
    first = yield from first_design(trials, design, repeats)
    yield from trials.run((each, block) for block in range(repeats) for each in first)
    rule = Intensifier(trials, statistic, repeats, max_repeats, first)
    exhausted = None
    while True:
        trials.iteration += 1
        cube, used = trials.cube, trials.used
        evidence = evidence_of(trials, log).level()
        costs = evidence.costs(statistic)
        points = np.empty((0, cube.size))
        if cube is not exhausted:
            values = np.log(costs) if evidence.is_log else costs
            adviser.fit(evidence, values, noisy)
            means = adviser.model.predict(adviser.points(evidence))[0] if noisy else values
            points = adviser.propose(evidence, means, means[evidence.numbers == rule.incumbent][0], evidence.numbers)
        if criterion == "exp" and not evidence.is_log:
            _note(trials, "Not all costs were positive, so the criterion 'ei' stood in for 'exp'.")
        if not len(points):
            exhausted = cube
        if variant == "+":
            for place in range(max(len(points), 1)):
                new = trials.add(points[[place]]) if len(points) else []
                for challenger in [*new, *rule.old_points(evidence.numbers, costs, _OLD_CHALLENGERS)]:
                    if challenger != rule.incumbent:
                        yield from rule.challenge(challenger)
                if trials.cube is not cube:  # The rest of the batch may lie outside the new region.
                    break
        elif len(points):
            yield from rule.repeat(trials.add(points), doubling=variant == "0.3")
        else:
            yield from rule.revisit(rule.old_points(evidence.numbers, costs, _OLD_CHALLENGERS))
        if trials.used == used:
            return NO_NEW_POINT
        if not len(points):
            _note(trials, "It found no new configuration at some point, and went on with the old ones.")


def sko(trials: Trials, *, design: int | None = None, batch: int | None = None, log: bool = True) -> Search:
    """Sequential Kriging optimisation: one run at a time, where the augmented expected improvement is largest.

    The options are listed in docs/model-based-tuning.md.
    """
    adviser = Adviser(trials, "kriging", "augmented", _size("batch", batch))
    log, noisy = flag("log", log), trials.most_blocks > 1
    chosen = yield from first_design(trials, _size("design", design, 2), 1)
    yield from trials.run(_next_runs(trials, chosen))
    evidence = evidence_of(trials, log)
    means = evidence.level().means()
    leaders = evidence.numbers[np.argsort(means, kind="stable")[: trials.cube.size]].tolist()
    trials.elites = leaders[:1]
    yield from trials.run(_next_runs(trials, leaders))
    was_log = None
    while True:
        trials.iteration += 1
        evidence = evidence_of(trials, log)
        points = adviser.points(evidence)
        # Few points run twice, so only the last model can tell a hard instance from bad points.
        if was_log == evidence.is_log and len(points) > len(means):
            means = np.append(means, adviser.model.predict(points[len(means) :])[0])
        evidence.level(means if was_log == evidence.is_log else np.zeros(len(points)))
        was_log = evidence.is_log
        adviser.fit(evidence, evidence.means(), noisy, pure_error=evidence.pure_error())
        means, stds = adviser.model.predict(points) if noisy else (evidence.means(), np.zeros(len(points)))
        has_worked = np.bincount(evidence.owners, evidence.worked) > 0
        place = np.where(has_worked, means + stds, np.inf).argmin()
        trials.elites = [int(evidence.numbers[place])]
        complete = evidence.numbers[evidence.counts >= trials.most_blocks]
        found = adviser.propose(evidence, means, means[place], complete)
        if not (wanted := _next_runs(trials, trials.add(found) if len(found) else [])):
            return NO_NEW_POINT
        yield from trials.run(wanted)


def _next_runs(trials: Trials, configurations: list[int]) -> list[tuple[int, int]]:
    """A run for each. Several in a row share an instance, so that its hardness can be estimated."""
    runs = []
    for place, each in enumerate(configurations, trials.used):
        if len(trials.costs[each]) < trials.most_blocks:
            block = int(place // (_RUNS_PER_BLOCK if len(trials.instances) > 1 else 1) % trials.most_blocks)
            while block in trials.costs[each]:
                block = int((block + 1) % trials.most_blocks)
            runs.append((each, block))
    return runs


def _size(option: str, value: object, least: int = 1) -> int | None:
    return None if value is None else whole(option, value, least)


def _note(trials: Trials, caveat: str) -> None:
    if caveat not in trials.caveats:
        trials.caveats.append(caveat)
