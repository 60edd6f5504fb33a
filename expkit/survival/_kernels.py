"""The hot loops: the sums of the log-rank test, and the product of a portfolio's survival curves.

For the log-rank test, runs come sorted by stratum and time; each loop costs runs x algorithms.
"""

import numpy as np

from expkit._core.jit import compiled


@compiled
def _next_time(time: np.ndarray, start: int, end: int) -> int:
    stop = start + 1
    while stop < end and time[stop] == time[start]:
        stop += 1
    return stop


@compiled
def global_sums(
    time: np.ndarray, solved: np.ndarray, group: np.ndarray, bounds: np.ndarray, groups: int, rho: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Observed and expected successes by group, and the covariance of their difference.

    Two runs are at risk together until the first of them ends. So each run, as it ends, adds the running sum of the
    variance weights once for every run that is left, which avoids a groups x groups update at each time.
    """
    observed, expected, shared = np.zeros(groups), np.zeros(groups), np.zeros((groups, groups))
    left = np.zeros(groups)
    for stratum in range(len(bounds) - 1):
        start, end = bounds[stratum], bounds[stratum + 1]
        for run in range(start, end):
            left[group[run]] += 1
        survival, hazard, variance = 1.0, 0.0, 0.0
        while start < end:
            stop = _next_time(time, start, end)
            at_risk = float(end - start)
            events = 0.0
            for run in range(start, stop):
                events += solved[run]
            weight = survival**rho
            hazard += weight * events / at_risk
            if at_risk > 1:
                variance += weight**2 * events * (at_risk - events) / (at_risk - 1) / at_risk**2
            survival *= 1 - events / at_risk
            for run in range(start, stop):
                own = group[run]
                observed[own] += weight * solved[run]
                expected[own] += hazard
                left[own] -= 1
                for other in range(groups):
                    shared[own, other] += variance * left[other]
            start = stop
    covariance = -(shared + shared.T)
    for own in range(groups):
        covariance[own, own] = 0
        covariance[own, own] = -covariance[own].sum()
    return observed, expected, covariance


@compiled
def pair_sums(
    time: np.ndarray, solved: np.ndarray, group: np.ndarray, bounds: np.ndarray, groups: int, rho: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each two groups on their own: observed less expected successes of the row's group, and the variance."""
    excess, variance, survival = np.zeros((groups, groups)), np.zeros((groups, groups)), np.ones((groups, groups))
    left, events = np.zeros(groups), np.zeros(groups)
    for stratum in range(len(bounds) - 1):
        start, end = bounds[stratum], bounds[stratum + 1]
        for run in range(start, end):
            left[group[run]] += 1
        if rho:
            survival[:] = 1
        while start < end:
            stop = _next_time(time, start, end)
            for run in range(start, stop):
                events[group[run]] += solved[run]
            for run in range(start, stop):
                own = group[run]
                if events[own] <= 0:
                    continue
                for other in range(groups):
                    if other == own or left[other] == 0 or events[other] < 0:
                        continue
                    at_risk, both = left[own] + left[other], events[own] + events[other]
                    share = left[own] / at_risk
                    weight = 1.0
                    if rho:
                        weight = survival[own, other] ** rho
                        survival[own, other] = survival[other, own] = survival[own, other] * (1 - both / at_risk)
                    excess[own, other] += weight * (events[own] - both * share)
                    variance[own, other] += weight**2 * both * (at_risk - both) / (at_risk - 1) * share * (1 - share)
                events[own] = -1  # Its pairs are done for this time.
            for run in range(start, stop):
                left[group[run]] -= 1
                events[group[run]] = 0
            start = stop
    return excess - excess.T, variance + variance.T


@compiled
def clustered_sums(
    time: np.ndarray, solved: np.ndarray, group: np.ndarray, bounds: np.ndarray, groups: int, rho: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """What `global_sums` and `pair_sums` give, with each stratum as one observation.

    A pair's score in a stratum is the mean log-rank score of one run against one run, which is Gehan's. The plain
    score would favour the group with more runs wherever the stratum suits one of the two. Variances are those under
    random swaps of the groups within each stratum.
    """
    observed, expected, covariance = np.zeros(groups), np.zeros(groups), np.zeros((groups, groups))
    excess, variance, wins = np.zeros((groups, groups)), np.zeros((groups, groups)), np.zeros((groups, groups))
    left = np.zeros(groups)
    for stratum in range(len(bounds) - 1):
        start, end = bounds[stratum], bounds[stratum + 1]
        for run in range(start, end):
            left[group[run]] += 1
        sizes = left.copy()
        present = np.flatnonzero(left)
        while start < end:
            stop = _next_time(time, start, end)
            # Runs that succeed together tie, but they beat those that are censored then.
            for run in range(start, stop):
                left[group[run]] -= solved[run]
            for run in range(start, stop):
                own = group[run]
                if solved[run] and rho:
                    for other in present:
                        unsolved = ((left[own] + 1) / sizes[own] + left[other] / sizes[other]) / 2
                        wins[own, other] += left[other] * min(unsolved, 1.0) ** rho
                elif solved[run]:
                    row = wins[own]
                    for rival in range(groups):
                        row[rival] += left[rival]
            for run in range(start, stop):
                left[group[run]] -= not solved[run]
            start = stop
        rivals = max(len(present) - 1, 1)
        spread = 0.0
        for own in present:
            score = 0.0
            for other in present:
                if other != own:
                    meetings = sizes[own] * sizes[other]
                    lead = (wins[own, other] - wins[other, own]) / meetings / 2
                    excess[own, other] += lead
                    variance[own, other] += lead**2
                    observed[own] += wins[own, other] / meetings / rivals
                    expected[own] += (wins[own, other] + wins[other, own]) / meetings / rivals / 2
                    score += lead / rivals
            spread += score**2 / rivals
        for own in present:
            for other in present:
                covariance[own, other] += spread * ((own == other) - 1 / len(present))
                wins[own, other] = 0
    return observed, expected, covariance, excess, variance


@compiled
def successes(
    starts: np.ndarray,
    times: np.ndarray,
    factors: np.ndarray,
    known: np.ndarray,
    weight: np.ndarray,
    shares: np.ndarray,
    horizons: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Up to each instance's horizon: unsorted moments of success, their masses, its rest, and where the data end."""
    members = len(shares)
    active = np.flatnonzero(shares)
    moments, masses = np.empty(len(times)), np.empty(len(times))
    place, due = np.empty(len(active), np.int64), np.empty(len(active))
    found = 0
    rest = np.zeros(len(weight))
    known_until = np.inf
    for instance in range(len(weight)):
        unsolved = weight[instance]
        end = np.inf
        for slot in range(len(active)):
            member = active[slot]
            cell = instance * members + member
            place[slot] = starts[cell]
            due[slot] = times[starts[cell]] / shares[member] if starts[cell] < starts[cell + 1] else np.inf
            end = min(end, known[instance, member] / shares[member])
        while unsolved > 0:
            slot = 0
            for other in range(1, len(active)):
                if due[other] < due[slot]:
                    slot = other
            if due[slot] == np.inf or due[slot] > min(end, horizons[instance]):
                break
            member, step = active[slot], place[slot]
            moments[found], masses[found] = due[slot], unsolved * (1 - factors[step])
            found += 1
            unsolved *= factors[step]
            place[slot] += 1
            more = step + 1 < starts[instance * members + member + 1]
            due[slot] = times[step + 1] / shares[member] if more else np.inf
        if unsolved > 0:
            rest[instance] = unsolved
            known_until = min(known_until, end)
    return moments[:found], masses[:found], rest, known_until
