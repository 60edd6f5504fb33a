"""The conditions of a space, told from a table: which parameter switches another on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Switch(NamedTuple):
    """`child` is active where the nearest of the `seen` values of `parent` had it active."""

    child: int
    parent: int
    seen: np.ndarray
    is_on: np.ndarray


def switches_of(places: np.ndarray, is_ordered: Sequence[bool]) -> list[Switch]:
    """Of the columns with NaN, those that one other column explains. Parents come before their children."""
    active = ~np.isnan(places)
    order, found = np.argsort(-active.sum(axis=0), kind="stable").tolist(), []
    for rank, child in enumerate(order):
        if not active[:, child].all():
            candidates = (_switch(places, child, parent, is_ordered[parent]) for parent in order[:rank])
            found += sorted(filter(None, candidates), key=lambda each: len(each.seen))[:1]
    return found


def switched(points: np.ndarray, switches: Sequence[Switch]) -> np.ndarray:
    """With NaN for the parameters that are inactive."""
    points = points.copy()
    for child, parent, seen, is_on in switches:
        nearest = np.searchsorted((seen[1:] + seen[:-1]) / 2, points[:, parent])
        points[~is_on[nearest] | np.isnan(points[:, parent]), child] = np.nan
    return points


def _switch(places: np.ndarray, child: int, parent: int, is_ordered: bool) -> Switch | None:
    known, active = ~np.isnan(places[:, parent]), ~np.isnan(places[:, child])
    seen, level = np.unique(places[known, parent], return_inverse=True)
    is_on = np.bincount(level, active[known]) > 0
    # A number that is new in each configuration would explain anything, so it has to be on in one range or two.
    is_simple = not is_ordered or np.count_nonzero(np.diff(is_on)) <= 2
    is_exact = not active[~known].any() and np.array_equal(is_on[level], active[known])
    return Switch(child, parent, seen, is_on) if is_simple and is_exact else None
