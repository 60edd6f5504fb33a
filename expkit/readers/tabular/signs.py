"""Signs that a file of bare numbers is not the set of independent runs that it looks like."""

import numpy as np

_MOST_SETS, _MOST_POINTS = 200, 500
# In standard deviations of Kendall's statistic. Independent runs pass it in fewer than 1 column of 15,000.
_DRIFT = 4.0


def of_snapshots(values: np.ndarray, entry: np.ndarray) -> str | None:
    """Independent runs come in no order, whereas a snapshot resembles the one before it."""
    starts = np.searchsorted(entry, np.arange(min(entry[-1] + 1, _MOST_SETS) + 1))
    sets = [points for points in np.split(values, starts[1:])[:-1] if np.isfinite(points).all()]
    if len(sets) < 4 or not values.shape[1]:
        return None
    with np.errstate(all="ignore"):
        weights = np.sqrt(np.arange(2, values.shape[1] + 2) + np.pi)
        marks = [set((points[:_MOST_POINTS] * weights).sum(axis=1).tolist()) for points in sets]
        means = np.array([points.mean(axis=0) for points in sets])
        trend = sum(np.sign(means[i + 1 :] - means[i]).sum(axis=0) for i in range(len(sets) - 1))
    near, far = (_shared(marks, lag) for lag in (1, (len(sets) + 1) // 2 + 1))
    if sum(map(len, marks)) >= 40 and near >= 0.2 + 1.2 * far:
        return f"neighbours share {near:.0%} of their points, but distant ones {far:.0%}"
    spread = np.sqrt(len(sets) * (len(sets) - 1) * (2 * len(sets) + 5) / 18)
    return "their values drift from first to last" if (np.abs(trend) > _DRIFT * spread).any() else None


def _shared(marks: list[set[float]], lag: int) -> float:
    pairs = list(zip(marks, marks[lag:], strict=False))
    return sum(len(early & late) for early, late in pairs) / sum(len(early | late) for early, late in pairs)


def of_variables(values: np.ndarray, entry: np.ndarray) -> tuple[str | None, slice]:
    """Why some columns are hardly objectives, and the likely ones. Objectives follow variables, and make a front."""
    width = values.shape[1]
    points = values[entry == np.bincount(entry).argmax()][:_MOST_POINTS]
    if width < 4 or len(points) < 20 or not np.isfinite(points).all():
        return None, slice(-2, None)
    import moocore

    def on_front(columns: slice) -> float:
        return float(moocore.is_nondominated(points[:, columns], keep_weakly=True).mean())

    end = width
    while end > 2 and not points[:, end - 1].any():
        end -= 1
    for size in range(2, min(end - 1, 10) + 1):
        if on_front(last := slice(end - size, end)) == 1:
            if on_front(slice(size)) < 0.7:
                return f"f{end - size + 1} to f{end} alone make a front, so the others may be variables", last
            break
    if end < width:
        return "its last column is 0 throughout, as a constraint would be", slice(end)
    return None, slice(-2, None)
