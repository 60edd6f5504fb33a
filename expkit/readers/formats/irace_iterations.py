"""irace's iterations, told from which configurations ran on which instances.

Rows and configurations are numbered as they came. Each iteration starts on a new row, on which all its candidates
run. An elitist race then goes through the old rows in a random order, and only after those to further new ones.
"""

import numpy as np


def told(ran: np.ndarray, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """For each cell, its iteration and its place in that race; None if the gaps are not those of iterated races.

    `ran` has no empty row or column. `parents` are positions, or -1.
    """
    height, width = ran.shape
    starts, rows = _without_elitism(ran) or _with_elitism(ran, parents)
    born = np.searchsorted(starts, np.arange(width), side="right") - 1
    if not ran[np.array(rows)[born], np.arange(width)].all() or (born[parents] >= born)[parents >= 0].any():
        return None
    iteration = np.maximum(born, np.searchsorted(rows, np.arange(height), side="right")[:, None] - 1)
    place = np.zeros(ran.shape, dtype=int)
    for each, row in enumerate(rows):
        # Candidates only leave, so the rows that more of them saw came earlier.
        field = ran[:, born == each]
        order = np.lexsort((-field.sum(axis=1), np.arange(height) != row))
        stayers = field[order][:, (iteration[:, born == each] == each).all(axis=0, where=field)]
        if (stayers[1:] > stayers[:-1]).any():
            return None
        place = np.where(iteration == each, np.argsort(order)[:, None], place)
    return iteration + 1, place


def _without_elitism(ran: np.ndarray) -> tuple[list[int], list[int]] | None:
    """The first configuration and the first row of each iteration, if none went back to an old row."""
    first = ran.argmax(axis=0)
    rows, starts = np.unique(first, return_index=True)
    return (starts.tolist(), rows.tolist()) if len(rows) > 1 and (np.diff(first) >= 0).all() else None


def _with_elitism(ran: np.ndarray, parents: np.ndarray) -> tuple[list[int], list[int]]:
    last = len(ran) - 1 - ran[::-1].argmax(axis=0)
    # The latest row that this configuration and all younger ones reached.
    reached = np.minimum.accumulate(last[::-1])[::-1]
    left_on_an_old_row = (ran.sum(axis=0) <= last) & (last == reached)
    starts, rows = [0], [0]
    for own, row in enumerate(reached.tolist()):
        if own > starts[-1] and row > rows[-1] and (left_on_an_old_row[own] or parents[own] >= starts[-1]):
            # Those just before it are its siblings if they ran on its first row, and are nobody's parent there.
            elites, start = set(parents[own:][reached[own:] == row].tolist()), own
            while start - 1 > starts[-1] and ran[row, start - 1] and start - 1 not in elites:
                parent = parents[start - 1]
                if not (ran[row, parent] if parent >= 0 else parents[own] < 0):
                    break
                start -= 1
            starts.append(start)
            rows.append(row)
    return starts, rows
