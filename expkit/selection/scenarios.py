"""What there is to gain by choosing an algorithm for each instance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core.formatting import rounded
from expkit._core.result import Result
from expkit._core.status import SLACK
from expkit._core.text import count, rough
from expkit.selection.cases import Cases


@dataclass(frozen=True, eq=False, repr=False)
class Scenario(Result):
    """Every algorithm's cost on every instance, and the instances' features. Made by `scenario` or `read_scenario`."""

    name: str
    algorithms: tuple[str, ...]
    # What costs are in: PAR10, or the column of a quality.
    measure: str
    maximize: bool
    # By instance; None where the table has none.
    folds: pd.Series | None
    # The feature steps that are paid for, in order.
    steps: tuple[str, ...]
    _cases: Cases
    # What is said before a winner is named.
    _preface: tuple[str, ...]
    _caveats: tuple[str, ...]

    @property
    def cutoff(self) -> float | None:
        """The largest of `cutoffs`. None where the measure is a quality, and infinite where runs had no limit."""
        return None if self._cases.cutoff is None else self._cases.limit

    @property
    def cutoffs(self) -> pd.Series | None:
        """The time limit of each instance. None where the measure is a quality."""
        return None if self.cutoff is None else pd.Series(self._cases.limits, self.instances, name="cutoff")

    @property
    def instances(self) -> pd.Index:
        return self._cases.features.index

    @property
    def costs(self) -> pd.DataFrame:
        """Instances by algorithms, averaged over repetitions."""
        return pd.DataFrame(self._sign * self._cases.loss, self.instances, pd.Index(self.algorithms, name="algorithm"))

    @property
    def runtimes(self) -> pd.DataFrame | None:
        """As `costs`, but an unsolved run counts as the cutoff; infinite if no run succeeded. None for a quality."""
        if (cases := self._cases).cutoff is None:
            return None
        times = np.where(cases.solved > 0, cases.mean(np.minimum(cases.runs, cases.limits[:, None, None])), np.inf)
        return pd.DataFrame(times, self.instances, pd.Index(self.algorithms, name="algorithm"))

    @property
    def features(self) -> pd.DataFrame:
        """By instance, with missing values as they are."""
        return self._cases.features.copy()

    @property
    def feature_costs(self) -> pd.Series:
        return pd.Series(self._cases.feature_cost, self.instances, name="feature cost")

    @property
    def presolved(self) -> pd.Series:
        """Whether computing the features solves the instance."""
        return pd.Series(self._cases.presolved, self.instances, name="presolved")

    @property
    def winners(self) -> pd.Series:
        """The best algorithm on each instance; of tied ones the better overall. Missing where all are equal."""
        loss, order = self._cases.loss, self._cases.order
        names = np.array(self.algorithms)[order[loss[:, order].argmin(axis=1)]]
        return pd.Series(names, self.instances, name="winner").where(np.ptp(loss, axis=1) > 0)

    @property
    def single_best_algorithm(self) -> str:
        return self.algorithms[self._cases.order[0]]

    @property
    def single_best(self) -> float:
        """The mean cost of the algorithm that is best over all instances."""
        return self._sign * float(self._single.mean())

    @property
    def virtual_best(self) -> float:
        """The mean cost of the best algorithm on each instance."""
        return self._sign * float(self._virtual.mean())

    @property
    def has_gap(self) -> bool:
        """Whether the virtual best is better than the single best, by more than rounding."""
        return bool((self._single - self._virtual > 1e-12 * abs(self._virtual)).any())

    def _in_words(self, score: float) -> str:
        """A mean cost for a sentence, as in `a PAR10 of 25,589`."""
        if self.cutoff is None:
            measure = f"mean {self.measure} ({'larger' if self.maximize else 'smaller'} is better)"
        else:
            measure = "mean time" if self.measure == "time" else self.measure
        return f"a {measure} of {rough(score, 4)}"

    def to_frame(self) -> pd.DataFrame:
        """By algorithm, best first. Without it the virtual best is worse by its `marginal contribution`."""
        cases = self._cases
        order = np.argsort(cases.loss, axis=1, kind="stable")
        steps = np.diff(np.take_along_axis(cases.loss, order, axis=1), axis=1)
        # Each step down from an instance's worst cost is owed equally to the algorithms that reach it.
        owed = np.cumsum((steps / np.arange(1, order.shape[1]))[:, ::-1], axis=1)[:, ::-1]
        amount = len(self.algorithms)
        columns = {self.measure: self._sign * cases.loss.mean(axis=0)}
        if self.cutoff is not None:
            columns["solved"] = cases.solved.sum(axis=0).round(9)
        columns |= {
            "sole wins": np.bincount(order[steps[:, 0] > 0, 0], minlength=amount),
            "marginal contribution": np.bincount(order[:, 0], steps[:, 0], amount) / len(cases),
            "Shapley value": np.bincount(order[:, :-1].ravel(), owed.ravel(), amount) / len(cases),
        }
        return pd.DataFrame(columns, pd.Index(self.algorithms, name="algorithm")).iloc[cases.order]

    @property
    def summary(self) -> str:
        opening = " ".join(
            [*self._preface, f"Over {count(len(self._cases), 'instance')}, {self.single_best_algorithm}"]
        )
        if not self.has_gap:
            return f"{opening} is beaten on none{self._direction}, so selection has nothing to gain."
        table = self.to_frame()["marginal contribution"]
        needed = f"; it would lose most without {table.idxmax()} ({rough(table.max())})" if table.max() > 0 else ""
        return (
            f"{opening} is the single best of {len(self.algorithms)} algorithms, with "
            f"{self._in_words(self.single_best)}, and the virtual best has {rough(self.virtual_best, 4)}{needed}."
        )

    @property
    def _direction(self) -> str:
        return f" (larger {self.measure} is better)" if self.maximize else ""

    @property
    def caveats(self) -> tuple[str, ...]:
        notes = list(self._caveats)
        if hopeless := int((self._cases.solved.max(axis=1) == 0).sum()):
            notes.append(f"No algorithm solves {count(hopeless, 'instance')}, which stay in every score.")
        if (limits := self._cases.limits).max() > limits.min() * (1 + SLACK):
            notes.append("Limits differ between instances. An unsolved run pays by the limit of its own instance.")
        if self._cases.counts.max() > 1:
            notes.append("Costs are means over repetitions. Where those are few, luck flatters the virtual best.")
        return tuple(notes)

    def display_frame(self) -> pd.DataFrame:
        frame = self.to_frame()
        return frame.assign(**{name: rounded(frame[name], 4) for name in frame if name != "sole wins"})

    @property
    def _sign(self) -> int:
        return -1 if self.maximize else 1

    @property
    def _single(self) -> np.ndarray:
        return self._cases.loss[:, self._cases.order[0]]

    @property
    def _virtual(self) -> np.ndarray:
        return self._cases.loss.min(axis=1)
