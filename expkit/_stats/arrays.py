"""Division that allows for zero, and ways through large arrays."""

from collections.abc import Iterator

import numpy as np

_BATCH = 1_000_000


def ratio(numerator: np.ndarray, denominator: np.ndarray | float) -> np.ndarray:
    """Where the denominator is zero: infinite, or zero if the numerator is too."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == 0, 0.0, np.divide(numerator, denominator))


def ratio_or(above: np.ndarray, below: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    """`otherwise` where the denominator is not above zero."""
    return np.divide(above, below, out=np.full(np.shape(above), float(otherwise)), where=below > 0)


def batches(total: int, width: int) -> Iterator[slice]:
    """Slices of rows that each take a bounded amount of memory."""
    step = max(1, _BATCH // width)
    return (slice(start, min(total, start + step)) for start in range(0, total, step))


def grouped_order(groups: np.ndarray) -> np.ndarray:
    """A stable order by group number. NumPy sorts 16-bit keys in linear time."""
    return np.argsort(groups.astype(np.uint16) if groups.max(initial=0) < 2**16 else groups, kind="stable")


def order_within(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The order by group, then by value."""
    order = np.argsort(values)
    return order[grouped_order(group[order])]
