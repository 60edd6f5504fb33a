"""Greedy schedules, pre-solvers and parallel portfolios: what runs without features."""

import numpy as np

from expkit.selection.performance import PerformanceData, Schedule

_ROUND = (1, 1.5, 2, 3, 5, 7)
_SHORTEST = 1e-6
_MOST_ENDINGS = 12
# A pre-solver takes at most this share of the cutoff, in so many turns.
_PRESOLVING, _MOST_PRESOLVERS = 0.1, 3


def budgets_of(data: PerformanceData) -> np.ndarray:
    """Round numbers across the runtimes. The runtimes themselves would be budgets that just fit the training runs."""
    times = data.runs[np.isfinite(data.runs) & (data.runs > 0)]
    top = data.limit if data.limit < np.inf else times.max(initial=0)
    if not top:
        return np.empty(0)
    least = max(times.min(initial=top), top * _SHORTEST)
    powers = range(int(np.floor(np.log10(least))), int(np.ceil(np.log10(top))) + 1)
    grid = np.array([float(f"{digits}e{power}") for power in powers for digits in _ROUND])
    return grid[(grid >= least) & (grid < top)]


def greedy_growth(data: PerformanceData, budgets: np.ndarray) -> list[np.ndarray]:
    """Each algorithm's budget after each step, which buys the most instances still unsolved per second added."""
    members, places = data.runs.shape[1], len(budgets) + 1
    row, member, _ = np.nonzero(np.isfinite(data.runs))
    needed = np.searchsorted(budgets, data.runs[np.isfinite(data.runs)])
    left = data.counts.copy()
    unsolved = np.ones(len(data))
    growth = [given := np.zeros(members)]
    while len(row) and len(budgets):
        gains = np.bincount(member * places + needed, unsolved[row] / left[row, member], members * places)
        gains = gains.reshape(members, places).cumsum(axis=1)[:, :-1]
        price = budgets - given[:, None]
        affordable = (price > 0) & (price <= data.limit - given.sum())
        rate = np.divide(gains, price, out=np.zeros(price.shape), where=affordable)
        if not rate.any():
            break
        best, place = divmod(int(rate.argmax()), len(budgets))
        growth.append(given := np.where(np.arange(members) == best, budgets[place], given))
        done = (member == best) & (needed <= place)
        found = np.bincount(row[done], minlength=len(data))
        unsolved *= 1 - found / np.maximum(left[:, best], 1)
        left[:, best] -= found
        kept = ~done & (unsolved[row] > 0)
        row, member, needed = row[kept], member[kept], needed[kept]
    return growth


def greedy_schedule(data: PerformanceData) -> Schedule:
    """The best of the greedy schedule's stages, short turns first, with the remaining time given to one algorithm.

    Quick gains can use up the time that long runs need. The empty stage is the single best, so this is never worse.
    """
    growth = greedy_growth(data, budgets_of(data))
    totals = np.array([given.sum() for given in growth])
    marks = np.geomspace(totals[1], totals[-1], _MOST_ENDINGS) if len(growth) > 1 else totals
    stages = {0, len(growth) - 1, *np.searchsorted(totals[:-1], marks).tolist()}
    candidates = []
    for given in (growth[stage] for stage in sorted(stages)):
        turns = [(int(member), float(given[member])) for member in np.argsort(given, kind="stable") if given[member]]
        for last in data.order.tolist():
            for before in dict.fromkeys([tuple(turn for turn in turns if turn[0] != last), tuple(turns)]):
                if (rest := data.limit - sum(budget for _, budget in before)) > given[last]:
                    candidates.append([*before, (last, rest)])
    return min(candidates, key=lambda schedule: data.in_turn(schedule).loss.mean())


def presolvers(data: PerformanceData, chosen: np.ndarray) -> Schedule:
    """The short turns before the features that most lower the cost of `chosen`; none if none helps.

    `chosen` must be predictions for instances that the model has not seen, or it would seem to need no help.
    """
    budgets = budgets_of(data)
    allowed = _PRESOLVING * (data.limit if data.limit < np.inf else budgets.max(initial=0))
    schedule: list[tuple[int, float]] = []
    for _ in range(_MOST_PRESOLVERS):
        room = allowed - sum(budget for _, budget in schedule)
        longer = (
            sorted([*schedule, (member, budget)], key=lambda turn: turn[1])
            for member in data.order.tolist()
            if member not in dict(schedule)
            for budget in budgets[budgets <= room].tolist()
        )
        best = min([schedule, *longer], key=lambda turns: data.in_turn(turns, chosen).loss.mean())
        if best is schedule:
            break
        schedule = best
    return schedule


def greedy_set(data: PerformanceData, cores: int) -> list[int]:
    """Keep adding the algorithm that most lowers the mean cost of all running at once."""
    members: list[int] = []

    def cost(member: int) -> float:
        return data.at_once(np.tile([*members, member], (len(data), 1)), pays=False).loss.mean()

    for _ in range(cores):
        members.append(min((member for member in data.order.tolist() if member not in members), key=cost))
    return members
