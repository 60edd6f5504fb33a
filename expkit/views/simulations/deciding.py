"""Random experiments on tests: how often they reject, rightly and wrongly.

A difference between two algorithms on one instance is normal with a standard deviation of 1.
"""

import numpy as np
import pandas as pd
from scipy import stats

from expkit._core.text import count
from expkit.views.simulations.outcome import REPEATS, Average, Outcome, rate
from expkit.views.simulations.student import critical_t, standard_errors, t_power

MOST_INSTANCES = 100
MOST_TESTS = 100
MOST_RUNS = 100
# How many standard errors a real difference measures, among multiple tests.
REAL_SHIFT = 3


def sign_test(rng: np.random.Generator, *, win_chance: float, instances: int, alpha: float) -> Outcome:
    possible = np.arange(instances + 1)
    pvalues = np.minimum(2 * stats.binom.cdf(np.minimum(possible, instances - possible), instances, 0.5), 1)
    chances, rejecting = stats.binom.pmf(possible, instances, win_chance), pvalues <= alpha
    wins = (rng.random((instances, REPEATS)) < win_chance).sum(axis=0)
    rejected = Average.of(rejecting[wins], chances[rejecting].sum())
    if rejecting.any():
        losses = possible[~rejecting][0] - 1
        rule = f"It takes {instances - losses} wins of {instances}, for either side."
    else:
        rule = f"Even {instances} wins of {instances} give p = {pvalues[-1]:.3g}, which is above alpha."
    truth = "With evenly matched algorithms" if win_chance == 0.5 else f"With a win chance of {win_chance:g}"
    return Outcome(
        f"{truth}, the share of simulated experiments in which the sign test rejects is {rejected.as_rate()}. {rule}",
        {"rejected": rejected},
        pd.DataFrame({"wins": wins, "pvalue": pvalues[wins], "rejects": rejecting[wins]}),
        pd.DataFrame({"chance": chances, "rejects": rejecting}, index=possible),
    )


def errors(rng: np.random.Generator, *, alpha: float, difference: float, instances: int) -> Outcome:
    noise = rng.standard_normal((2, instances, REPEATS))
    alike, apart = (each.mean(axis=0) / standard_errors(each) for each in (noise[0], noise[1] + difference))
    critical = float(critical_t(alpha, instances - 1))
    alarms, misses = np.abs(alike) > critical, np.abs(apart) <= critical
    first = Average.of(alarms, alpha)
    second = Average.of(misses, 1 - float(t_power(difference * np.sqrt(instances), instances - 1, alpha)))
    return Outcome(
        f"In the simulated experiments, the t test raises a false alarm in {first.as_rate()} of those without a "
        f"difference, and misses a difference of {difference:g} in {second.as_rate()} of those with one.",
        {"false alarms": first, "misses": second},
        pd.DataFrame({"t_alike": alike, "false_alarm": alarms, "t_apart": apart, "miss": misses}),
    )


def power(rng: np.random.Generator, *, difference: float, instances: int, alpha: float) -> Outcome:
    """Each experiment is tested as its instances accumulate, which gives the whole curve at once."""
    noise = rng.standard_normal((MOST_INSTANCES, REPEATS))
    amounts = np.union1d(np.arange(5, MOST_INSTANCES + 1, 5), [3, instances])
    n = amounts[:, None]
    included = (np.arange(MOST_INSTANCES) < n).astype(float)
    sums, squares = included @ noise, included @ noise**2
    means = difference + sums / n
    rejects = means**2 > critical_t(alpha, n - 1) ** 2 * (squares - sums**2 / n) / (n * (n - 1))
    theory = t_power(difference * np.sqrt(n), n - 1, alpha)
    curves = pd.DataFrame({"simulated": rejects.mean(axis=1), "theory": theory[:, 0]}, index=amounts)
    row = np.searchsorted(amounts, instances)
    found = Average.of(rejects[row], theory[row, 0])
    return Outcome(
        f"With {instances} instances and a true difference of {difference:g}, the share of simulated experiments in "
        f"which the t test rejects is {found.as_rate()}. Those report a difference of size "
        f"{np.abs(means[row, rejects[row]]).mean():.2f} on average.",
        {"rejected": found},
        pd.DataFrame({"difference": means[row], "rejects": rejects[row]}),
        curves,
    )


def multiple_testing(rng: np.random.Generator, *, tests: int, real: int, alpha: float) -> Outcome:
    """Independent two-sided z tests: `real` of them have a difference to find, and `tests` more have none."""
    total = real + tests
    z = rng.standard_normal((total, REPEATS))
    z[:real] += REAL_SHIFT
    z = np.abs(z)
    # The limits that Holm's procedure sets the largest statistic, the second largest, and so on.
    limits = stats.norm.isf(alpha / 2 / np.arange(total, 0, -1))
    passed = np.logical_and.accumulate(np.sort(z, axis=0)[::-1] >= limits[:, None]).sum(axis=0)
    # Those that passed reach the limit at which it stopped, and the others do not.
    cuts = {"uncorrected": limits[-1], "Bonferroni": limits[0], "Holm": limits[np.minimum(passed, total - 1)]}
    # The level of a single test. Holm's depends on the others, so it has no simple formula.
    levels = {"uncorrected": alpha, "Bonferroni": alpha / total, "Holm": np.nan if real else alpha / total}
    averages, columns = {}, {}
    for name, cut in cuts.items():
        alarms = columns[f"false_alarms_{name.lower()}"] = (z[real:] >= cut).sum(axis=0)
        averages[f"any false alarm, {name}"] = Average.of(alarms > 0, 1 - (1 - levels[name]) ** tests)
        if real:
            limit = stats.norm.isf(levels[name] / 2)
            chance = stats.norm.sf(limit - REAL_SHIFT) + stats.norm.sf(limit + REAL_SHIFT)
            averages[f"found, {name}"] = Average.of((z[:real] >= cut).mean(axis=0), chance)
    plain, bonferroni, holm = (averages[f"any false alarm, {name}"] for name in cuts)
    amounts = np.arange(1, MOST_TESTS + 1)
    return Outcome(
        f"With {count(tests, 'test')} of no difference, the share of simulated experiments with a false alarm is "
        f"{plain.as_rate()}. Bonferroni's correction makes it {bonferroni.as_rate()}, and Holm's "
        f"{rate(holm.simulated)} (theory: at most {rate(alpha)}).",
        averages,
        pd.DataFrame(columns),
        pd.DataFrame(
            {"uncorrected": 1 - (1 - alpha) ** amounts, "Bonferroni": 1 - (1 - alpha / (amounts + real)) ** amounts},
            index=amounts,
        ),
        ("Where some differences are real, theory gives Holm's rates only a bound.",) if real else (),
    )


def severity(rng: np.random.Generator, *, claim: float, observed: float, instances: int) -> Outcome:
    """Experiments in which "the difference exceeds `claim`" is only just false."""
    means = claim + rng.standard_normal((instances, REPEATS)).mean(axis=0)
    error = 1 / np.sqrt(instances)
    passed = Average.of(means < observed, stats.norm.cdf(observed, claim, error))
    claims = np.linspace(-0.5, 1.5, 161)
    return Outcome(
        f"With a true difference of just {claim:g}, the share of simulated experiments that show less than the "
        f"observed {observed:g} is {passed.as_rate()}. That is the severity of “the difference exceeds {claim:g}”.",
        {"severity": passed},
        pd.DataFrame({"difference": means, "shows_less": means < observed}),
        pd.DataFrame({"severity": stats.norm.cdf(observed, claims, error)}, index=claims),
    )


def fixed_instances(
    rng: np.random.Generator, *, runs: int, interaction: float, instances: int, alpha: float
) -> Outcome:
    """Two algorithms that are equally good on the class. A run's noise has a standard deviation of 1."""
    cells = rng.standard_normal((2, instances, REPEATS)) * np.sqrt(interaction**2 + 1 / runs)
    differences, df = cells[0] - cells[1], 2 * instances * (runs - 1)
    error = np.sqrt(rng.chisquare(df, REPEATS) / df * 2 / (instances * runs))
    size = np.abs(differences.mean(axis=0))
    alarms = {
        "fixed": size > critical_t(alpha, df) * error,
        "random": size > critical_t(alpha, instances - 1) * standard_errors(differences),
    }
    amounts = np.arange(2, MOST_RUNS + 1)
    dfs = 2 * instances * (amounts - 1)
    chances = 2 * stats.t.sf(critical_t(alpha, dfs) / np.sqrt(1 + amounts * interaction**2), dfs)
    curves = pd.DataFrame({"fixed": chances, "random": alpha}, index=amounts)
    found = {name: Average.of(own, curves.at[runs, name]) for name, own in alarms.items()}
    return Outcome(
        f"With {runs} runs on each of {instances} instances, taking the instances as fixed finds a difference that is "
        f"not there in {found['fixed'].as_rate()} of the simulated experiments. Taking them as random does so in "
        f"{found['random'].as_rate()}.",
        found,
        pd.DataFrame(alarms),
        curves,
    )
