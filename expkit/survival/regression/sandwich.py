"""Sandwich errors for runs that share instances, with Bell and McCaffrey's correction for few instances."""

from dataclasses import dataclass

import numpy as np

from expkit._stats.arrays import grouped_order

# With more instances than this, the correction is negligible.
_MOST_CORRECTED = 500


@dataclass(frozen=True, eq=False)
class Clustered:
    """One entry for each estimate."""

    # As R's `cluster=` gives them.
    plain: np.ndarray
    errors: np.ndarray
    degrees: np.ndarray
    # Whether one instance alone determines much of the estimate, so that no spread between instances can be seen.
    lonely: np.ndarray


def cluster_sums(values: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(cluster, column) for column in values.T])


def clustered(scores: np.ndarray, roots: np.ndarray, cluster: np.ndarray, effects: np.ndarray) -> Clustered:
    """`effects @ score` is a run's influence on the estimates. `roots.T @ roots` is about the information."""
    sums = cluster_sums(scores, cluster)
    amount, plain = len(sums), np.linalg.norm(sums @ effects.T, axis=0)
    if amount > _MOST_CORRECTED:
        errors = plain * np.sqrt(amount / (amount - 1))
        return Clustered(plain, errors, np.full(len(plain), amount - 1.0), np.zeros(len(plain), dtype=bool))
    members = np.split(grouped_order(cluster), np.cumsum(np.bincount(cluster))[:-1])
    blocks = np.array([(own := roots[rows]).T @ own for rows in members])
    # In coordinates where the information is the identity, an instance's block is its leverage.
    sizes, axes = np.linalg.eigh(blocks.sum(axis=0))
    sizes = np.sqrt(np.maximum(sizes, 1e-12 * sizes.max()))
    leverage = (axes / sizes).T @ blocks @ (axes / sizes)
    shares, directions = np.linalg.eigh(leverage)
    stretch = np.where(shares < 1 - 1e-6, np.maximum(1 - shares, 1e-6) ** -0.5, 0)
    contrasts = (effects @ (axes * sizes)).T
    adjusted = (directions * stretch[:, None, :]) @ directions.transpose(0, 2, 1) @ contrasts
    errors = np.linalg.norm(np.einsum("gp,gpk->gk", sums @ (axes / sizes), adjusted), axis=0)
    # Satterthwaite's degrees of freedom, from the covariance of the instances' adjusted influences.
    pulled = leverage @ adjusted
    own, shared = (adjusted * pulled).sum(axis=1), (pulled**2).sum(axis=1)
    trace = (own - shared).sum(axis=0)
    cross = pulled.transpose(2, 1, 0) @ pulled.transpose(2, 0, 1)
    squares = (own**2 - 2 * own * shared).sum(axis=0) + (cross**2).sum(axis=(1, 2))
    degrees = np.clip(trace**2 / np.maximum(squares, 1e-300), 1, amount - 1)
    return Clustered(plain, errors, degrees, trace < 0.9 * (contrasts**2).sum(axis=0))
