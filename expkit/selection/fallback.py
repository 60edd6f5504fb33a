"""Whether a model gains clearly over the single best, judged on training instances that it has not seen."""

import numpy as np

from expkit.selection.cases import Cases

# In standard errors: a one-sided test at level 0.1. The stricter, at 0.01, is for a plan tuned on the instances.
CLEAR, CLEAR_IF_TUNED = 1.28, 2.33
# Another seed can move a forest's clarity by this much.
NOISE = 0.75


def clarity(cases: Cases, chosen: np.ndarray, loss: np.ndarray, rival: np.ndarray) -> float:
    """The gain of the picks' `loss` over a `rival`'s, in standard errors.

    As in the interval of the gap closed, the worst and the best that a pick could have done join as half an instance.
    """
    gains, stakes = rival - loss, rival[:, None] - cases.loss[:, np.unique(chosen)]
    error = np.sqrt(len(gains) * gains.var() + (stakes.min() ** 2 + stakes.max() ** 2) / 2)
    return float(gains.sum() / error) if error else 0.0
