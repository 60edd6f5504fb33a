"""The failed runs of each level, and which levels fail too often to be called best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from expkit._core import groups
from expkit._core.outcomes import failure_counts

# A failure rate that is so much higher counts even in a sample too small to prove it.
_CLEAR_EXCESS = 0.2


@dataclass(frozen=True, eq=False)
class Failures:
    """An entry for each run that was made."""

    factors: pd.DataFrame
    instance: np.ndarray
    # Those that are left out, and those that count as their limit.
    lost: np.ndarray
    censored: np.ndarray

    def sentences(self, factor: str | None) -> str:
        """The counts by level, to stand before a verdict."""
        level, names = np.zeros(len(self.lost), dtype=int), ["all"]
        if factor is not None:
            level, names = groups.levels_of(self.factors[factor])
            names = names if factor == "algorithm" else [f"{factor} = {name}" for name in names]
        fates = {
            "failed. The means are those of the valid runs.": self.lost,
            "did not finish. The means count each as its instance's limit, and so are lower bounds.": self.censored,
        }
        parts = [(failure_counts(names, level, rows), fate) for fate, rows in fates.items() if rows.any()]
        return "".join(f"{counts if factor else counts.removesuffix(' of all')} {fate} " for counts, fate in parts)

    def tally(self, factor: str, levels: Sequence[str], where: tuple[str, str] | None) -> tuple[np.ndarray, np.ndarray]:
        """The runs made and lost, as instances by levels; `where` a second factor has one level."""
        level, names = groups.levels_of(self.factors[factor])
        level = pd.Index(levels).get_indexer(pd.Index(names))[level]
        rows = level >= 0
        if where is not None:
            panel, names = groups.levels_of(self.factors[where[0]])
            rows &= panel == names.index(where[1])
        shape = groups.count_of(self.instance), len(levels)
        cell = (self.instance * len(levels) + level)[rows]
        made, lost = (np.bincount(cell, each, shape[0] * shape[1]).reshape(shape) for each in (None, self.lost[rows]))
        return made, lost


def fails_more(made: np.ndarray, lost: np.ndarray, alpha: float) -> np.ndarray:
    """Which levels fail more often than some other on the instances that both ran, by Mantel and Haenszel's test."""
    found, rates = np.zeros(made.shape[1], dtype=bool), lost / np.maximum(made, 1)
    for j in np.flatnonzero(lost.any(axis=0)):
        total = np.maximum(made[:, [j]] + made, 2)
        weights, pooled = made[:, [j]] * made / total, (lost[:, [j]] + lost) / total
        excess = (weights * (rates[:, [j]] - rates)).sum(axis=0)
        spread = np.sqrt((weights * pooled * (1 - pooled) * total / (total - 1)).sum(axis=0))
        is_shown = excess - 0.5 > -special.ndtri(alpha / max(len(found) - 1, 1)) * spread
        found[j] = (is_shown | ((excess > 0) & (excess >= _CLEAR_EXCESS * weights.sum(axis=0) - 1e-9))).any()
    return found
