"""Features as numbers on one scale, learned from the training instances alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit._core.errors import InputError

_MOST_LEVELS = 30
# Below every rank, so that a tree can split off the instances on which a feature could not be computed.
_MISSING = -0.25


@dataclass(frozen=True, eq=False)
class _Ranks:
    values: np.ndarray
    ranks: np.ndarray
    missing: float

    @classmethod
    def of(cls, column: pd.Series) -> "_Ranks":
        numbers = _numbers(column)
        values, amounts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        ranks = (np.cumsum(amounts) - amounts / 2) / max(amounts.sum(), 1)
        return cls(values, ranks, _MISSING if np.isnan(numbers).any() else 0.5)

    def __call__(self, column: pd.Series) -> np.ndarray:
        numbers = _numbers(column)
        ranks = np.interp(numbers, self.values, self.ranks) if len(self.values) else self.missing
        return np.where(np.isnan(numbers), self.missing, ranks)[:, None]


@dataclass(frozen=True, eq=False)
class _Levels:
    levels: np.ndarray

    @classmethod
    def of(cls, column: pd.Series) -> "_Levels":
        amounts = column.dropna().astype("str").value_counts().sort_index()
        return cls(amounts.nlargest(_MOST_LEVELS).index.to_numpy(object))

    def __call__(self, column: pd.Series) -> np.ndarray:
        return column.astype("str").to_numpy(object)[:, None] == self.levels


class Encoder:
    """Numbers become their rank between 0 and 1, since features span many magnitudes; words get a column each."""

    def __init__(self, features: pd.DataFrame) -> None:
        self._codes = {
            name: (_Ranks if pd.api.types.is_numeric_dtype(column) else _Levels).of(column)
            for name, column in features.items()
        }
        columns = self._all(features)
        self._varying = np.ptp(columns, axis=0) > 0
        self.training = columns[:, self._varying]

    def __call__(self, features: pd.DataFrame) -> np.ndarray:
        return self._all(features)[:, self._varying]

    def _all(self, features: pd.DataFrame) -> np.ndarray:
        columns = [code(features[name]) for name, code in self._codes.items()]
        return np.hstack([np.empty((len(features), 0)), *columns]).astype(np.float32)


def _numbers(column: pd.Series) -> np.ndarray:
    if not pd.api.types.is_numeric_dtype(column):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        if (wrong := (numbers.isna() & column.notna()).to_numpy()).any():
            raise InputError(
                f"The feature {column.name!r} is {column.iloc[wrong.argmax()]!r} for {column.index[wrong.argmax()]!r}. "
                "Give a number, or leave the value missing."
            )
        column = numbers
    return np.clip(column.to_numpy(float, na_value=np.nan), -1e300, 1e300)
