"""What is said of a tuning, and of its winner on held-out runs."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from expkit._core.text import count, number, rough
from expkit.tuning.driver import Driver

_FEW_RUNS = 5


def tuning_summary(driver: Driver, runs: pd.DataFrame, elites: pd.DataFrame, best: Mapping[str, object]) -> str:
    tried = f"{count(runs['algorithm'].nunique(), 'configuration')} in {count(len(runs), 'run')}"
    if elites.empty:
        return f"Of {tried}, none works."
    goal = driver.trials.goal
    aim = f"{'largest' if goal.maximize else 'smallest'} {goal.name}"
    values = (f"{name}={number(each) if isinstance(each, float) else each}" for name, each in best.items())
    return f"Of {tried}, the best ({aim}) is {elites.index[0]}: {', '.join(values)}."


def tuning_caveats(driver: Driver, elites: list[int], shared: list[int], *, is_tested: bool) -> Iterator[str]:
    """`shared` are the blocks on which all elites worked."""
    trials = driver.trials
    yield f"It stopped because {driver.stopped}." if driver.stopped else "It has not stopped yet."
    yield from trials.caveats
    if failures := driver.failures():
        yield (
            f"{len(failures):,} of {count(trials.used, 'run')} failed, and a failure counts as worse than any cost. "
            f"The first gave: {failures[0]}"
        )
    if trials.time_budget is not None and trials.used_time > trials.time_budget * (1 + 1e-9):
        why = "the target ran past its cutoff" if trials.goal.cutoff else "no cutoff bounds a run"
        yield f"The runs took {number(trials.used_time)} of a time budget of {number(trials.time_budget)}, as {why}."
    if not elites:
        yield "A log keeps failed runs too, so delete it once the target is mended."
        return
    costs = trials.costs[elites[0]]
    if failed := sum(map(math.isinf, costs.values())):
        yield f"The winner failed in {failed:,} of its {count(len(costs), 'run')}, which its mean leaves out."
    if trials.goal.cutoff and all((elites[0], block) in trials.censored for block in costs):
        yield "No run of the winner ended before its cutoff, so the choice means nothing. Raise the cutoff."
    if len(shared) < len(costs) - failed:
        where = f"the {count(len(shared), 'block')} that all elites share" if shared else "different blocks"
        yield f"The means are over {where}."
    if len(costs) < _FEW_RUNS and len(costs) < trials.used:
        yield f"The winner had only {count(len(costs), 'run')}, so it may owe its place to luck."
    if not is_tested:
        yield "The winner was chosen for these runs, so its mean flatters it. held_out= gives a fair one."


def held_out_summary(table: pd.DataFrame, value: str, blocks: int, *, are_new: bool) -> str:
    """`table` has the winner's row first."""
    where = count(blocks, "held-out instance") if are_new else f"{count(blocks, 'run')} with fresh seeds"
    winner, *others = table.index
    mean, low, high = table.loc[winner, ["mean", "low", "high"]]
    if math.isnan(mean):
        return f"{winner} failed on all {where}."
    text = f"On {where}, {winner} has a mean {value} of {_with_interval(mean, low, high)}"
    if others and not math.isnan((row := table.loc[others[0]])["difference"]):
        difference = _with_interval(row["difference"], row["difference low"], row["difference high"])
        text += f"; that of {others[0]}, the first one given, differs by {difference}"
    return text + "."


def held_out_caveats(driver: Driver, table: pd.DataFrame) -> Iterator[str]:
    if failures := driver.failures():
        yield (
            f"{len(failures):,} of {count(driver.trials.used, 'held-out run')} failed, and the means leave them out. "
            f"The first gave: {failures[0]}"
        )
    if table["runs"].iloc[0] == 1:
        yield "One run gives no interval. Hold out more instances."


def _with_interval(mean: float, low: float, high: float) -> str:
    """With the digits that tell the ends apart."""
    if math.isnan(low):
        return number(mean)
    digits = 3 + int(math.log10(max(abs(mean) / (high - low), 1))) if high > low else 6
    return f"{rough(mean, digits)} (95% interval {rough(low, digits)} to {rough(high, digits)})"
