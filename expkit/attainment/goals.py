"""An EAF at one goal, and along one line of goals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from expkit._core.result import Result
from expkit._core.text import count, listing, number, percent
from expkit.attainment.run_arrays import level_of

if TYPE_CHECKING:
    from expkit.attainment.empirical import EAF

_MOST_NAMED = 4


@dataclass(frozen=True, repr=False, eq=False)
class GoalAttainment(Result):
    """Who attains one goal. Made by `EAF.at`."""

    goal: tuple[float, ...]
    # By algorithm, the labels of the runs that attain it.
    runs: Mapping[str, list[Any]]
    _eaf: "EAF"
    probability_columns = ("probability",)

    @property
    def summary(self) -> str:
        frame = self.to_frame().sort_values("probability", ascending=False, kind="stable")
        goal = f"The goal {self._eaf._space.describe_goal(self.goal)}"
        if not frame["attained"].any():
            return f"{goal} is attained by no run."
        shares = [
            f"by {name} in {row['attained']} of {count(row['runs'], 'run')} ({percent(row['probability'])})"
            for name, row in frame.iterrows()
        ]
        return f"{goal} is attained {listing(shares, most=_MOST_NAMED, quote=False)}."

    @property
    def caveats(self) -> tuple[str, ...]:
        time = dict(zip(self._eaf.objectives, self.goal, strict=True)).get("time", 0)
        return (*self._eaf._spent(list(self.runs), time), *self._eaf._caveats(list(self.runs)))

    def to_frame(self) -> pd.DataFrame:
        totals = self._eaf.n_runs
        rows = {
            name: (len(runs) / totals[name], len(runs), totals[name], _ranges(runs)) for name, runs in self.runs.items()
        }
        columns = ["probability", "attained", "runs", "attaining runs"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("algorithm")


@dataclass(frozen=True, repr=False, eq=False)
class Slice(Result):
    """What runs reach in one objective while they hold the other to a value. Made by `EAF.slice`."""

    objective: str
    value: float
    # By algorithm and run, minimised; inf where a run has no point inside the limit.
    _best: Mapping[str, np.ndarray]
    _eaf: "EAF"

    @property
    def other(self) -> str:
        """The objective whose distribution this is."""
        return self._eaf.objectives[1 - self._axis]

    @property
    def values(self) -> pd.DataFrame:
        """Each run's best value of the other objective; missing if it has no point inside the limit."""
        parts = [
            pd.DataFrame({"algorithm": name, "run": self._eaf._runs[name].labels, self.other: self._shown(best)})
            for name, best in self._best.items()
        ]
        return pd.concat(parts, ignore_index=True)

    @property
    def summary(self) -> str:
        space = self._eaf._space
        medians = {name: np.sort(best)[level_of(50, len(best)) - 1] for name, best in self._best.items()}
        parts = [
            f"{number(float(self._shown(median))) if median < np.inf else 'not reached'} for {name}"
            for name, median in sorted(medians.items(), key=lambda item: item[1])
        ]
        if space.objectives == ("time", "best"):
            question = (
                f"time to reach {space.bound(1, self.value)}" if self._axis else f"best at time {number(self.value)}"
            )
            return f"The median {question} is {listing(parts, most=_MOST_NAMED, quote=False)} ({space.context})."
        return (
            f"With {space.bound(self._axis, self.value)}, the median of the best {self.other} "
            f"({'larger' if space.maximize[1 - self._axis] else 'smaller'} is better) is "
            f"{listing(parts, most=_MOST_NAMED, quote=False)}."
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        outside = [
            f"{np.isinf(best).sum()} of {count(len(best), 'run')} of {name}"
            for name, best in self._best.items()
            if np.isinf(best).any()
        ]
        caveats = self._eaf._caveats(list(self._best))
        if self.objective == "time":
            caveats = (*self._eaf._spent(list(self._best), self.value), *caveats)
        if not outside:
            return caveats
        bound = self._eaf._space.bound(self._axis, self.value)
        return (
            f"There is no point with {bound} in {listing(outside, most=_MOST_NAMED, quote=False)}. "
            "Such runs count as worse than all others; a quantile that falls among them is shown as none.",
            *caveats,
        )

    def to_frame(self) -> pd.DataFrame:
        """By algorithm, the quantiles of the other objective. They lie on the attainment surfaces."""
        levels = {"best": 0, "25%": 25, "median": 50, "75%": 75, "worst": 100}
        rows = {}
        for name, best in self._best.items():
            quantiles = np.sort(best)[[level_of(level, len(best)) - 1 for level in levels.values()]]
            rows[name] = [len(best), int(np.isfinite(best).sum()), *self._shown(quantiles)]
        columns = ["runs", "within limit", *levels]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("algorithm")

    @property
    def _axis(self) -> int:
        return self._eaf.objectives.index(self.objective)

    def _shown(self, best: np.ndarray) -> np.ndarray:
        return np.where(np.isinf(best), np.nan, best * self._eaf._space.signs[1 - self._axis] + 0.0)


def _ranges(labels: list[Any]) -> str:
    """`1–3, 7` for runs 1, 2, 3 and 7."""
    if not all(isinstance(label, int) for label in labels):
        return ", ".join(map(str, labels))
    starts = [label for i, label in enumerate(labels) if i == 0 or labels[i - 1] != label - 1]
    ends = [label for i, label in enumerate(labels, 1) if i == len(labels) or labels[i] != label + 1]
    return ", ".join(str(a) if a == b else f"{a}–{b}" for a, b in zip(starts, ends, strict=True)) or "none"
