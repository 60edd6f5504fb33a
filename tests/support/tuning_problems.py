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


def timed(c, instance, seed):
    """P5 as a runtime, stopped at the cutoff."""
    time = smooth({name: c[name] for name in P5.parameters}, instance, seed) ** 2
    return {"time": min(time, c["cutoff"]), "solved": time <= c["cutoff"]}


CLIFFS = Space({name: Real(0, 1) for name in "uvwxyz"} | {"mode": Categorical(["a", "b", "c"])})


def cliffs_regret(c):
    """Terraces that fall towards an edge, beyond which the cost leaps. Only one mode has the lowest terrace."""
    regret = 0.25 * math.floor(abs(c["u"] - 0.7) * 8) + 0.2 * math.floor(abs(c["v"] - c["w"]) * 6)
    regret += 4 if c["x"] > 0.62 else 0.3 * math.floor((0.62 - c["x"]) * 10)
    regret += 3 * (c["y"] + c["v"] < 0.5)
    return regret + (0 if c["mode"] == "c" and c["y"] < 0.25 else {"a": 0.3, "b": 0.4, "c": 0.8}[c["mode"]])


def cliffs(c, instance, seed):
    noise = 0.3 * own_rng(c, instance, seed).standard_normal()
    return (1 + 0.5 * math.cos(2 * math.pi * 7 * instance / 100)) * (2 + cliffs_regret(c) + noise)


def heavy(c, instance, seed):
    """P10 on instances whose scales span four orders of magnitude, with noise of mean 1 and no variance."""
    noise = 0.5 + 0.25 * own_rng(c, instance, seed).pareto(1.5)
    return 10 ** (4 * (37 * instance % 100) / 100) * (2 + smooth_regret(c)) * noise
