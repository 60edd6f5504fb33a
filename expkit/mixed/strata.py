"""The exact F tests of variances that a balanced design allows."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from expkit._core import groups
from expkit.mixed.blocks import Blocks


@dataclass(frozen=True)
class ExactTest:
    statistic: float
    df: tuple[int, int]


def exact_tests(blocks: Blocks, means: np.ndarray, within: float) -> dict[int, ExactTest]:
    """For each term whose mean square differs from another one, in expectation, by only its own variance.

    Balanced here means that each term's levels have equally many runs, and that averaging over any two terms, or over
    a term and fitting the fixed effects, can be done in either order. One random vector tells that.
    """
    terms, weights = blocks.terms, blocks.weights
    if any(np.ptp(np.bincount(term, weights)) for term in terms):
        return {}

    def project(t: int, values: np.ndarray) -> np.ndarray:
        if t >= 0:
            return groups.means(terms[t], values, weights)[terms[t]]
        return (blocks.basis @ (np.bincount(blocks.row, values * weights) @ blocks.basis))[blocks.row]

    def is_nothing(values: np.ndarray) -> bool:
        return bool(abs(values).max() < 1e-9)

    probe = np.random.default_rng(0).normal(size=len(weights))
    order = sorted(range(len(terms)), key=lambda t: groups.count_of(terms[t]))
    probed = {t: project(t, probe) for t in (-1, *order)}
    if not all(is_nothing(project(t, probed[s]) - project(s, probed[t])) for t, s in combinations(probed, 2)):
        return {}
    dfs, left, probe = _dimensions(blocks, order), means - project(-1, means), probe - probed[-1]
    # By the terms whose variance enters its expectation: the stratum's term, mean square and df.
    strata: dict[frozenset[int], tuple[int | None, float, int]] = {}
    for t in order:
        own, trace = project(t, left), project(t, probe)
        left, probe = left - own, probe - trace
        holders = frozenset(s for s in order if is_nothing(project(s, trace) - trace))
        if dfs[t] and all(is_nothing(project(s, trace)) for s in order if s not in holders):
            strata[holders] = (t, own**2 @ weights / dfs[t], dfs[t])
    if df := int(blocks.n) - blocks.basis.shape[1] - sum(dfs.values()):
        strata[frozenset()] = (None, (left**2 @ weights + within) / df, df)
    tests = {}
    for holders, (term, square, df) in strata.items():
        if term is not None and (below := strata.get(holders - {term})) and below[1] > 0:
            tests[term] = ExactTest(square / below[1], (df, below[2]))
    return tests


def _dimensions(blocks: Blocks, order: list[int]) -> dict[int, int]:
    """What each term adds to the rank of the fixed effects and the terms before it, by inclusion and exclusion."""
    found: dict[int, int] = {}
    # The projection on the terms so far, as a signed sum of averages over partitions.
    spanned: dict[bytes, tuple[np.ndarray, int]] = {}
    for t in order:
        added = [
            (blocks.terms[t], 1),
            *((_joined(part, blocks.terms[t]), -sign) for part, sign in spanned.values() if sign),
        ]
        found[t] = round(sum(sign * _rank_beside_fixed(blocks, part) for part, sign in added))
        for part, sign in added:
            key = groups.crossed([part], len(part)).tobytes()
            spanned[key] = (part, sign + spanned.get(key, (part, 0))[1])
    return found


def _joined(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The finest partition that both lie within."""
    size = groups.count_of(a) + groups.count_of(b)
    links = sparse.coo_array((np.ones(len(a)), (a, b + groups.count_of(a))), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1][a]


def _rank_beside_fixed(blocks: Blocks, part: np.ndarray) -> float:
    sums = sparse.csr_array((blocks.weights, (part, blocks.row))) @ blocks.basis
    return groups.count_of(part) - float((sums**2).sum(axis=1) @ (1 / np.bincount(part, blocks.weights)))
