"""Targets whose true regret is known, for tests and benchmarks of tuners."""

import math
import zlib

import numpy as np

from expkit.tuning import Categorical, Integer, Real, Space

INSTANCES = range(1, 101)
_FIVE = {
    "a": Real(0, 5),
    "b": Real(1e-4, 1, log=True),
    "n": Integer(1, 100),
    "op": Categorical(["A", "B", "C", "D"]),
    "ls": Categorical(["off", "on"]),
}
P5 = Space(_FIVE)
P10 = Space(
    _FIVE
    | {"depth": Integer(1, 20, when="ls == 'on'"), "x": Real(0, 1), "y": Real(0, 1), "z": Real(0, 1)}
    | {"init": Categorical(["p", "q", "r"])}
)


def own_rng(configuration, instance, seed):
    """Noise that differs between the configurations of a block, so that it does not cancel."""
    return np.random.default_rng([seed, instance, zlib.crc32(repr(sorted(configuration.items())).encode())])


def smooth_regret(c):
    """Of P5 and P10."""
    d1, d2, d3 = c["a"] / 5 - 0.3, (math.log10(c["b"]) + 4) / 4 - 0.25, (c["n"] - 70) / 99
    regret = 4 * d1**2 + 3 * (d2 - d1) ** 2 + 2 * d3**2 + {"A": 0.3, "B": 0, "C": 0.1, "D": 0.6}[c["op"]]
    regret += 0.2 * (c["ls"] == "off")
    if "x" not in c:
        return regret
    regret += 3 * ((c["depth"] - 15) / 19) ** 2 if c["ls"] == "on" else 0
    regret += (c["x"] - 0.8) ** 2 + 0.15 * (1 - math.cos(6 * math.pi * (c["x"] - 0.8)))
    return regret + 0.5 * abs(c["y"] - 0.1) + {"p": 0.05, "q": 0.15, "r": 0}[c["init"]]


def smooth(c, instance, seed):
    noise = 0.2 * own_rng(c, instance, seed).standard_normal()
    twist = (c["a"] / 5 - 0.3) * math.sin(2 * math.pi * 13 * instance / 100)
    return (1 + 0.5 * math.cos(2 * math.pi * 7 * instance / 100)) * (2 + smooth_regret(c) + twist + noise)
