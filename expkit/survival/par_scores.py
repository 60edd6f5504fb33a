"""Is the winner really better? PAR scores, their paired differences, and the stability of the ranking."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from expkit._core import tables
from expkit._core.arguments import Seed, check_alpha, drawn_seed, finite, whole
from expkit._core.errors import InputError
from expkit._core.formatting import rounded
from expkit._core.result import Result
from expkit._core.text import confidence, count, interval_name, listing, number, p_value, percent, rough
from expkit._stats import ranks as ties
from expkit._stats.bootstrap import percentile_interval
from expkit._stats.multitest import adjust
from expkit.survival.leads import SCORE, SOLVED, SPENT, Samples, has_unlike_limits, pair_leads, unbeaten_first
from expkit.survival.nonparametric.logrank import LogRank, covered, family, require_rivals
from expkit.survival.runtimes import Runtimes, runtimes_of

_FEW_UNITS = 15
_MOST_RESAMPLES = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Standings(Result):
    """Algorithms by their PAR score. Made by `standings`."""

    # The time limit; the largest, where `limits` differ between instances.
    cutoff: float
    penalty: float
    alpha: float
    control: str | None
    resamples: int
    # How many such analyses the corrected p-values allow for.
    slices: int
    # The runs that the scores rest on, and those for the pairs, which include instances that some algorithm lacks.
    _times: Runtimes
    _all: Runtimes
    _seed: int
    probability_columns = ("first", "pvalue", "adjusted pvalue")

    @property
    def measure(self) -> str:
        """The name of the score and of its column, such as PAR2."""
        return f"PAR{self.penalty:g}"

    @property
    def limits(self) -> pd.Series:
        """By instance, the time limit that its score rests on. Infinite where there is none."""
        return pd.Series(self._times.limits, pd.Index(self._times.instances, name="instance"), name="limit", copy=True)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """By algorithm, best first: score, number solved, and over resamples the share `first` and the ranks.

        These are of the instances that all ran. Where `pairs` have more instances, their leads give the order.
        If there are none, the numbers are missing, and the order is that of the mean leads in the pairs.
        """
        if not self._has_scores:
            index = pd.Index(self._names, name="algorithm")
            return pd.DataFrame(np.nan, index, [self.measure, "solved", "first", "rank low", "rank high"])
        drawn = self._samples.resampled_means(self.resamples, np.random.default_rng(self._seed))
        ranks = ties.settle(drawn[..., SCORE], drawn[..., SCORE] * 1e-12)[1]
        is_first = ranks == ranks.min(axis=1, keepdims=True)
        means = self._samples.means
        low, high = percentile_interval(ranks, self.alpha, "inverted_cdf")
        columns = {
            self.measure: means[:, SCORE],
            "solved": (means[:, SOLVED] * [own.shape[1] for own in self._samples.values]).round(9),
            "first": (is_first / is_first.sum(axis=1, keepdims=True)).mean(axis=0),
            **{"rank low": low, "rank high": high},
        }
        if not self._samples.is_paired:
            low, high = percentile_interval(_ert(drawn), self.alpha, "inverted_cdf")
            columns |= {"ERT": _ert(means), "ERT low": low, "ERT high": high}
        return pd.DataFrame(columns, pd.Index(self._times.algorithms, name="algorithm")).iloc[self._order]

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The `lead` in score of `a` over `b`, and how many more it solves, each with its uncorrected interval.

        `a` is the earlier in the ranking. A pair is compared on the `instances` that both ran, at their own limits.
        """
        columns, place = {name: each.to_numpy() for name, each in self._leads.items()}, np.argsort(self._order)
        a, b = place[columns["a"]], place[columns["b"]]
        for middle, low, high in (("lead", "low", "high"), ("solved more", "solved low", "solved high")):
            turned = {middle: middle, low: high, high: low}
            columns |= {name: np.where(a > b, 0 - columns[other], columns[name]) for name, other in turned.items()}
        a, b, names = np.minimum(a, b), np.maximum(a, b), np.array(self._names, dtype=object)
        order = np.lexsort((b, a))
        return pd.DataFrame({name: each[order] for name, each in (columns | {"a": names[a], "b": names[b]}).items()})

    @cached_property
    def logrank(self) -> LogRank:
        """The other question, on the same runs: who is faster more often?"""
        return LogRank(("instance",), 0.0, self.alpha, self.control, self._all, self._all.instance)

    def to_frame(self) -> pd.DataFrame:
        return self.ranking.copy()

    def display_frame(self) -> pd.DataFrame:
        frame = self.ranking
        if not self._has_scores:
            return pd.DataFrame({"instances": self._all.ran.sum(axis=0)[self._order]}, frame.index)
        columns = {
            self.measure: rounded(frame[self.measure], 5),
            "solved": frame["solved"].round(1),
            "first in resamples": [percent(share) for share in frame["first"]],
            f"rank, {confidence(self.alpha)} of resamples": [
                f"{low:g}" + f" to {high:g}" * bool(high > low)
                for low, high in frame[["rank low", "rank high"]].to_numpy()
            ],
        }
        if "ERT" in frame:
            spans = frame[["ERT", "ERT low", "ERT high"]].to_numpy()
            columns["ERT"] = [f"{rough(ert)} ({rough(low)} to {rough(high)})" for ert, low, high in spans]
        return pd.DataFrame(columns, frame.index)

    @property
    def summary(self) -> str:
        return f"{self._verdict()} {self._all.untested}".rstrip()

    def _verdict(self) -> str:
        times, winner, best = self._times, self._names[0], self.ranking.iloc[0]
        if not self._has_successes:
            return f"No run was solved within {number(self.cutoff)}, so there is no winner."
        if self._pairs_differ:
            return self._summary_by_pairs()
        pair, level = self._own_pairs.iloc[0], interval_name(self.alpha)
        limit = f"the cutoff at {number(self.cutoff)}" if times.limit < np.inf else "every run solved"
        limit = limit if times.has_one_limit else "each instance's own limit"
        setting = f"{times.scope[0].upper()}{times.scope[1:]} and with {limit},"
        lowest = f"the lowest {self.measure} ({rough(best[self.measure], 4)})"
        if abs(pair["lead"]) <= 1e-12 * best[self.measure]:
            return f"{setting} {winner} and {pair['b']} tie for {lowest}."
        if np.isinf(pair["high"]):
            return f"{setting} {winner} has {lowest}, but a single run cannot show whether its lead is real."
        corrected = f", corrected {p_value(pair['adjusted pvalue'])}" * (len(self.pairs) * self.slices > 1)
        verdict = "not significant" + " after correction" * bool(pair["pvalue"] <= self.alpha)
        verdict = "significant" if pair["significant"] else verdict
        lead = (
            f"its lead of {rough(pair['lead'])} over {pair['b']} is {verdict} "
            f"({level} {rough(pair['low'])} to {rough(pair['high'])}, {p_value(pair['pvalue'])}{corrected})"
        )
        unit = "instances" if self._samples.is_paired else "runs"
        more, low, high = (pair[f"solved {end}"] for end in ("more", "low", "high"))
        shown = (lambda value: f"{value:+z,.1f}".removesuffix(".0")) if unit == "instances" else "{:+z.0%}".format
        solved = f"the difference in solved {unit} is {shown(more)} ({shown(low)} to {shown(high)})"
        stable = f"it stays first in {percent(best['first'])} of resamples of the {unit}"
        link = "and" if pair["significant"] else "but"
        return f"{setting} {winner} has {lowest}, {link} {lead}; {solved}, and {stable}."

    @property
    def caveats(self) -> tuple[str, ...]:
        found = list(self._times.caveats)
        if not self._has_successes:
            return tuple(found)
        if self._pairs_differ:
            found.append("Each pair is tested on all instances that both ran, and at the limits that both had.")
        if len(self._names) > 2:
            beaten = self._own_pairs["significant"]
            found.append(
                f"{self._names[0]} is significantly ahead of {beaten.sum()} of {count(len(beaten), 'tested rival')}. "
                f"The correction (Holm) covers {covered(self._names, self.control)}; intervals are not corrected."
            )
        found += self._disagreement()
        if not self._pairs_differ:
            found += self._other_winners()
        if (units := min(own.shape[1] for own in self._samples.values)) < _FEW_UNITS:
            few = count(units, "instance" if self._samples.is_paired else "run")
            found.append(f"Runtimes are skewed, so with only {few} the intervals and resamples are rough.")
        return tuple(found)

    def _summary_by_pairs(self) -> str:
        """Where the pairs know more than the scores, they give the verdict."""
        winner, pair, times = self._names[0], self._own_pairs.iloc[0], self._times
        beaten = self._own_pairs["b"][self._own_pairs["significant"] & (self._own_pairs["lead"] > 0)]
        text = f"{winner} ranks first"
        if len(beaten):
            text += f", and is significantly ahead of {listing(beaten, most=4, quote=False)}"
        if not pair["significant"]:
            text += f", but not of {pair['b']}" if len(beaten) else f", but is not significantly ahead of {pair['b']}"
        elif pair["lead"] < 0:
            text += f", but {pair['b']} beats it significantly, and no algorithm is unbeaten"
        text += f". On the {count(pair['instances'], 'instance')} that it shares with {pair['b']}, its {self.measure} "
        text += f"is {'lower' if pair['lead'] >= 0 else 'higher'} by {rough(abs(pair['lead']))}"
        if np.isfinite(pair["high"]):
            text += f" (corrected {p_value(pair['adjusted pvalue'])})"
        if not self._has_scores:
            return f"{text}. No instance has runs of every algorithm, so only pairs are compared."
        scores = self._samples.means[:, SCORE]
        limit = f" within {number(self.cutoff)}" if times.has_one_limit and times.limit < np.inf else ""
        return (
            f"{text}. On the {count(len(times.instances), 'instance')} that all ran, "
            f"{times.algorithms[scores.argmin()]} has the lowest {self.measure}{limit} ({rough(scores.min(), 4)})."
        )

    @property
    def _has_scores(self) -> bool:
        return bool(self._all.shared.any())

    @property
    def _has_successes(self) -> bool:
        return bool((self._all if self._pairs_differ else self._times).solved.any())

    @cached_property
    def _pairs_differ(self) -> bool:
        """Whether some pair has more instances or other limits than all have in common."""
        times = self._all
        if not times.ran.all() or len(times.algorithms) == 2:
            return not times.ran.all()
        if has_unlike_limits(times) or times.guessed_from is None:
            return has_unlike_limits(times)
        a, b = family(times.algorithms, self.control)
        scores = self._samples.means[:, SCORE]
        return not np.allclose(self._own_leads["lead"], scores[b] - scores[a], rtol=1e-9, atol=0)

    @cached_property
    def _own_leads(self) -> dict[str, np.ndarray]:
        return pair_leads(self._all, self.penalty, *family(self._all.algorithms, self.control), self.alpha)

    @cached_property
    def _samples(self) -> Samples:
        return Samples.of(self._times, self.penalty, len(self._all.instances) > 1)

    @cached_property
    def _leads(self) -> pd.DataFrame:
        """The pairs, by their positions among the algorithms."""
        a, b = family(self._all.algorithms, self.control)
        columns = dict(self._own_leads) if self._pairs_differ else self._samples.leads(a, b, self.alpha)
        instances, frame = columns.pop("instances"), pd.DataFrame({"a": a, "b": b, **columns})
        frame.insert(6, "adjusted pvalue", np.minimum(adjust(frame["pvalue"]) * self.slices, 1))
        return frame.assign(significant=frame["adjusted pvalue"] <= self.alpha, instances=instances)

    @cached_property
    def _order(self) -> np.ndarray:
        if self._has_scores:
            order = np.lexsort((-self._samples.means[:, SOLVED], self._samples.means[:, SCORE]))
        else:
            members, lead, met = (self._leads[names].to_numpy() for names in (["a", "b"], ["lead"], ["instances"]))
            totals = np.bincount(members.ravel(), (lead * met * [1, -1]).ravel())
            order = np.argsort(-totals / np.maximum(np.bincount(members.ravel(), met.repeat(2)), 1), kind="stable")
        # Pairs with more instances than the scores overrule them, and significant ones overrule the rest.
        for rule in ((self._leads["lead"] != 0) & self._pairs_differ, self._leads["significant"]):
            a, b, lead = (self._leads[name][rule].to_numpy() for name in ("a", "b", "lead"))
            order = unbeaten_first(order, *np.where(lead > 0, [a, b], [b, a]))
        return order

    @cached_property
    def _names(self) -> list[str]:
        return [self._times.algorithms[place] for place in self._order]

    @cached_property
    def _own_pairs(self) -> pd.DataFrame:
        """The winner against each rival that it met; all if it met none."""
        own = self.pairs[self.pairs["a"] == self._names[0]]
        return own[own["instances"] > 0] if own["instances"].any() else own

    def _disagreement(self) -> list[str]:
        """Where the log-rank test and the score tell different stories about the winner."""
        winner, tests, nearest = self._names[0], self.logrank.pairs, self._own_pairs.iloc[0]
        faster = tests[tests["pvalue"] <= self.alpha].set_index(["a", "b"])
        rivals = [name for name in self._names if (name, winner) in faster.index]
        if not rivals and (nearest["significant"] or (winner, nearest["b"]) not in faster.index):
            return []
        a, b = (rivals[0], winner) if rivals else (winner, nearest["b"])
        test = faster.loc[(a, b)]
        corrected = f", corrected {p_value(test['adjusted pvalue'])}" * (len(tests) > 1)
        place = f", in place {self._names.index(a) + 1}," * bool(rivals)
        text = f"By the log-rank test {a}{place} is faster more often than {b} ({p_value(test['pvalue'])}{corrected})."
        text += f" That test counts who finishes first, while {self.measure} adds up by how much, timeouts above all."
        first, second = (self._samples.values[self._times.algorithms.index(name)][SCORE] for name in (a, b))
        if self._samples.is_paired and not self._pairs_differ and (first < second).any() and (first > second).any():
            won, lost = (second - first)[first < second], (first - second)[first > second]
            text += (
                f" {a} is ahead on {count(len(won), 'instance')}, by {rough(won.mean())} on average, and behind on "
                f"{len(lost):,}, by {rough(lost.mean())}."
            )
        return [text + f" The same holds for {listing(rivals[1:], most=3, quote=False)}." * (len(rivals) > 1)]

    def _other_winners(self) -> list[str]:
        times, names, own = self._times, self._times.algorithms, self._samples.means[:, SCORE]
        lost = np.where(times.solved, 0, times.run_limits) * times.weight
        lost, others = np.bincount(times.algorithm, lost) / times.sizes.sum(axis=0), []
        for penalty in (1, 2, 10):
            scores = own + (penalty - self.penalty) * lost
            if scores.min() < scores[self._order[0]] * (1 - 1e-9):
                others.append(f"by PAR{penalty} {names[scores.argmin()]} wins")
        return [f"The winner depends on the penalty: {listing(others, quote=False)}."] if others else []


def standings(
    runs: pd.DataFrame,
    *,
    penalty: float = 2,
    cutoff: float | None = None,
    instance: str | None = None,
    algorithms: Sequence[str] | None = None,
    control: str | None = None,
    alpha: float = 0.05,
    slices: int = 1,
    resamples: int = 2000,
    rng: Seed = None,
) -> Standings:
    """Ranks algorithms by PAR-k: the mean runtime when an unsolved run counts as `penalty` times its instance's limit.

    cutoff: by default the runs' own limits. Where these differ on an instance, its runs are cut to the smallest.
    control: tests the others against this algorithm, in place of all pairs.
    slices: if these runs are one of so many slices or instances that get a verdict each, corrects for that number too.
    """
    check_alpha(alpha)
    if whole("resamples", resamples, 100) > _MOST_RESAMPLES:
        raise InputError(f"resamples= is {resamples:,}, but the limit is {_MOST_RESAMPLES:,}.")
    times = runtimes_of(runs, cutoff=cutoff, instance=instance, algorithms=algorithms)
    times = times.tested(control).among_rivals()
    require_rivals(times)
    control = None if control is None else tables.choose("algorithm", control, times.algorithms)
    if not times.contested.any():
        times.require_shared()
    shared = times.comparable().within_limits()
    cutoff = shared.limit if shared.limit < np.inf else float(shared.time[-1])
    seed = drawn_seed(rng)
    penalty, slices = finite("penalty", penalty, 1), whole("slices", slices, 1)
    return Standings(cutoff, penalty, alpha, control, resamples, slices, shared, times, seed)


def _ert(means: np.ndarray) -> np.ndarray:
    solved = means[..., SOLVED]
    return np.divide(means[..., SPENT], solved, out=np.full(solved.shape, np.inf), where=solved > 0)
