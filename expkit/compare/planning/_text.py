"""The power of a test in words."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from expkit._core.text import count, number, percent
from expkit.compare.planning.power_model import LARGEST_SIMULATED, PowerModel


def summary(model: PowerModel, n: int, power: float, wanted: float | None) -> str:
    test = f"{model.test_name} at alpha = {model.alpha:g}"
    if model.test != "f":
        test = f"two-sided {test}" if model.alternative == "two-sided" else f"one-sided {test}"
    if model.difference is None:
        effect = f"a chance of winning of {model.p_win:g}"
    else:
        among = f" between the best and the worst of {model.algorithms} algorithms" if model.test == "f" else ""
        effect = f"a difference of {number(model.difference)}{among} (sd {number(model.sd)})"
    size = count(n, "instance") if model.is_paired else f"{count(n, 'run')} of each algorithm"
    if wanted is None:
        return f"With {size}, the {test} detects {effect} with power {power:.3f}."
    return f"The {test} needs {size} to detect {effect} with power {wanted:g}; they give {power:.3f}."


def caveats(model: PowerModel, n: int, power: float, wanted: float | None, holds_from: int | None) -> Iterator[str]:
    if model.effect != 0 and not model.is_detectable:
        yield f"The effect lies on the side that alternative={model.alternative!r} does not test."
    if model.comparisons > 1:
        yield (
            f"Each of the {model.comparisons:,} pairs is planned at alpha = {model.level:.3g} (Bonferroni), and the "
            "power is that of one pair. Holm's correction has at least as much."
        )
    if model.test == "sign":
        yield from _of_sign_test(model, n, wanted, holds_from)
    elif model.is_simulated:
        yield from _of_simulation(model, n, power)
    elif model.test == "f":
        yield "The other means are put midway between the best and the worst, where power is lowest."
    if model.is_paired and model.difference is not None:
        yield "The sd is that of the differences between two algorithms, from instance to instance."


def _of_sign_test(model: PowerModel, n: int, wanted: float | None, holds_from: int | None) -> Iterator[str]:
    yield "Tied instances do not count towards n."
    if holds_from is not None and wanted is not None and holds_from > n:
        lost = n + int(np.argmax(model.power(np.arange(n, holds_from)) < wanted))
        yield (
            f"The sign test's power does not rise steadily: it is {model.power(lost):.3f} at n = {lost:,}, and stays "
            f"at {wanted:g} or more from n = {holds_from:,}."
        )
    elif wanted is None and model.is_detectable:
        if model.power(n) == 0:
            yield f"With {count(n, 'instance')}, no number of wins is significant."
        else:
            following = model.power(n + 1)
            yield f"The sign test's power does not rise steadily with n; at n = {n + 1:,} it is {following:.3f}."
    if model.difference is not None:
        yield f"With normal differences, the chance of winning is {model.p_win:.3f}."


def _of_simulation(model: PowerModel, n: int, power: float) -> Iterator[str]:
    source = "normal values" if model.pilot is None else f"values shaped like the {len(model.pilot):,} of the pilot"
    error = max(math.sqrt(power * (1 - power) / model.simulations), 1 / model.simulations)
    simulations = count(model.simulations, "simulation")
    yield f"The power comes from {simulations} with {source}; its standard error is about {error:.1g}."
    if n > LARGEST_SIMULATED:
        yield f"It is extrapolated from samples of {LARGEST_SIMULATED} by the normal approximation."
    if model.pilot is not None and (tied := pd.Series(model.pilot).duplicated(keep=False).mean()) > 0.2:
        yield (
            f"Of the pilot's values, {percent(tied)} are tied. A shift wins all such ties, so a difference "
            "smaller than the step between values gets too much power."
        )
