"""The connected regions of the plane in which a difference is significant."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from expkit.attainment.difference import Difference


@dataclass(frozen=True, eq=False)
class Regions:
    """In minimised objectives. An unbounded region ends at infinity."""

    # Rows of left, right, bottom and top; and for each, the algorithm that leads in it.
    rectangles: np.ndarray
    leaders: np.ndarray
    # A row for each region: leader, lead, the goal x, y of that lead, and a bounding box.
    # The two sides take turns, each from its strongest region down.
    table: pd.DataFrame

    @classmethod
    def beyond(cls, difference: Difference, threshold: int, leaders: list[str]) -> "Regions":
        """Where one of `leaders` is ahead by more than `threshold` of the difference's whole units."""
        from expkit.attainment.region_kernel import rectangles_beyond

        pooled = difference._pooled
        found = rectangles_beyond(pooled.points, pooled.run, difference._weights, threshold)
        parts = pd.DataFrame(found, columns=["left", "right", "bottom", "top", "peak", "x", "y", "region"])
        parts["leader"] = np.where(parts["peak"] > 0, difference.a, difference.b)
        parts["lead"] = parts["peak"].abs() / difference._scale
        parts = parts[parts["leader"].isin(leaders)].sort_values("lead", ascending=False, kind="stable")
        firsts = dict.fromkeys(("leader", "lead", "x", "y"), "first")
        table = parts.groupby("region", sort=False).agg(
            firsts | {"left": "min", "right": "max", "bottom": "min", "top": "max"}
        )
        table = table.iloc[np.argsort(table.groupby("leader").cumcount().to_numpy(), kind="stable")]
        return cls(parts.iloc[:, :4].to_numpy(), parts["leader"].to_numpy(), table.reset_index(drop=True))

    def outline(self, leader: str, edge: np.ndarray) -> np.ndarray:
        """Closed paths round one algorithm's regions, cut off at `edge`, with a row of NaN after each.

        Only every other corner is listed: the path goes along x first, then along y.
        """
        own = np.minimum(self.rectangles[self.leaders == leader], np.repeat(edge, 2))
        # Corners that two rectangles share cancel. The others pair off along each row and each column.
        every = (own[:, [0, 0, 1, 1]] + 1j * own[:, [2, 3, 2, 3]]).ravel()
        corners, times = np.unique(every, return_counts=True)
        corners = corners[times % 2 == 1]
        by_row = np.lexsort((corners.real, corners.imag))
        across = np.empty(len(corners), dtype=int)
        across[by_row] = by_row[np.arange(len(corners)) ^ 1]
        sideways, seen, path = across.tolist(), [False] * len(corners), []
        for start in range(len(corners)):
            if not seen[start]:
                corner = start
                while not seen[corner]:
                    path.append(corner)
                    seen[corner] = seen[sideways[corner]] = True
                    corner = sideways[corner] ^ 1
                path += [start, -1]
        points = np.r_[corners, complex(np.nan, np.nan)][np.array(path, dtype=int)]
        return np.column_stack([points.real, points.imag])
