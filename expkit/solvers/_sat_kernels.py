"""The compiled loops of DPLL and WalkSAT. A step is a visit to a clause; more steps than `cutoff` mean a timeout."""

import math

import numpy as np

from expkit._core.jit import compiled

# Variable v, from 0, has the literals 2v (true) and 2v + 1 (false). In (literals, starts, holders), clause c is
# `literals[c]`, and the clauses that hold literal l are `holders[starts[l] : starts[l + 1]]`.
Formula = tuple[np.ndarray, np.ndarray, np.ndarray]

# For branching, a clause with two open literals counts as this many with three.
_SHORT = 5


@compiled
def backtrack(formula: Formula, noise: float, cutoff: int, rng: np.random.Generator) -> tuple[bool, np.ndarray, int]:
    """Whether there is a model, the model, and the steps."""
    literals, starts, holders = formula
    variables = len(starts) // 2
    is_true = np.zeros(2 * variables, np.bool_)
    # The true literals in the order in which they were set, and where the untried branches start.
    trail, branches = np.empty(variables, np.int64), np.empty(variables, np.int64)
    length = depth = propagated = steps = 0
    while steps <= cutoff:
        conflict = False
        while propagated < length and not conflict:
            falsified = trail[propagated] ^ 1
            propagated += 1
            for place in range(starts[falsified], starts[falsified + 1]):
                steps += 1
                clause, left, last = holders[place], 0, 0
                for k in range(3):
                    if not is_true[literals[clause, k] ^ 1]:
                        left, last = left + 1, literals[clause, k]
                if left == 0:
                    conflict = True
                    break
                if left == 1 and not is_true[last]:
                    is_true[last], trail[length] = True, last
                    length += 1
        if conflict:
            if depth == 0:
                break
            depth -= 1
            for place in range(branches[depth], length):
                is_true[trail[place]] = False
            length = propagated = branches[depth]
            literal = trail[length] ^ 1
        else:
            steps += len(literals)
            literal = _branch(literals, is_true, noise, rng)
            if literal < 0:
                return True, is_true[::2].copy(), steps
            branches[depth] = length
            depth += 1
        is_true[literal], trail[length] = True, literal
        length += 1
    return False, is_true[::2].copy(), steps


@compiled
def _branch(literals: np.ndarray, is_true: np.ndarray, noise: float, rng: np.random.Generator) -> int:
    """The literal to try next, or -1 if every clause is true."""
    weight = np.zeros(len(is_true), np.int64)
    for clause in range(len(literals)):
        a, b, c = literals[clause, 0], literals[clause, 1], literals[clause, 2]
        amount = (1 - (is_true[a] | is_true[b] | is_true[c])) * (
            1 + (_SHORT - 1) * (is_true[a ^ 1] | is_true[b ^ 1] | is_true[c ^ 1])
        )
        weight[a] += amount
        weight[b] += amount
        weight[c] += amount
    # The product prefers a variable that shortens clauses in both branches.
    score = ((weight[::2] + 1) * (weight[1::2] + 1) - 1) * ~(is_true[::2] | is_true[1::2])
    best = score.max()
    if best == 0:
        return -1
    good = np.flatnonzero(score >= max(1.0, (1 - noise) * best))
    return int(2 * good[int(rng.random() * len(good))] + (rng.random() < 0.5))


@compiled
def walk(formula: Formula, noise: float, cutoff: int, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """The last assignment, and the steps."""
    literals, starts, holders = formula
    model = rng.random(len(starts) // 2) < 0.5
    # Each clause's true literals; the false clauses, and the position of each among them.
    support = np.zeros(len(literals), np.int64)
    false, position = np.empty_like(support), np.empty_like(support)
    amount = 0
    steps = len(literals)
    for clause in range(len(literals)):
        for k in range(3):
            support[clause] += model[literals[clause, k] >> 1] != (literals[clause, k] & 1)
        if support[clause] == 0:
            false[amount], position[clause] = clause, amount
            amount += 1
    while amount and steps <= cutoff:
        clause = false[int(rng.random() * amount)]
        chosen, fewest = 0, math.inf
        for k in range(3):
            opposite, breaks = literals[clause, k] ^ 1, 0
            for place in range(starts[opposite], starts[opposite + 1]):
                breaks += int(support[holders[place]] == 1)
            steps += starts[opposite + 1] - starts[opposite]
            untied = breaks + rng.random()
            if untied < fewest:
                chosen, fewest = literals[clause, k], untied
        if fewest >= 1 and rng.random() < noise:
            chosen = literals[clause, int(rng.random() * 3)]
        model[chosen >> 1] = not model[chosen >> 1]
        for place in range(starts[chosen], starts[chosen + 1]):
            clause = holders[place]
            support[clause] += 1
            if support[clause] == 1:
                amount -= 1
                false[position[clause]], position[false[amount]] = false[amount], position[clause]
        for place in range(starts[chosen ^ 1], starts[(chosen ^ 1) + 1]):
            clause = holders[place]
            support[clause] -= 1
            if support[clause] == 0:
                false[amount], position[clause] = clause, amount
                amount += 1
        steps += starts[(chosen | 1) + 1] - starts[chosen & ~1]
    return model, steps
