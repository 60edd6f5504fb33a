"""The seed of each run, from one master seed. Logs depend on this scheme, so it must never change."""

import hashlib
import secrets

import numpy as np

from expkit._core.arguments import Seed, whole

SCHEME = "SHA-256 of the master seed and the instance, plus the run, through a 31-bit bijection"
_MASK = 2**31 - 1


def master_seed(rng: Seed) -> int | None:
    """None leaves the choice to a log that exists, or to `fresh_seed`."""
    if isinstance(rng, np.random.Generator):
        return int(rng.integers(2**53))
    return None if rng is None else whole("rng", rng, 0)


def origin(rng: Seed) -> str | None:
    """A hash of what a generator was seeded with, which drawing from it does not change."""
    source = rng.bit_generator.seed_seq if isinstance(rng, np.random.Generator) else None
    if not isinstance(source, np.random.SeedSequence):
        return None
    return source.generate_state(2).astype("<u4").tobytes().hex()


def fresh_seed() -> int:
    return secrets.randbits(53)  # What every reader of JSON holds exactly.


def run_seed(master: int, instance: str, run: int, stream: str = "") -> int:
    """A seed below 2**31. No two runs on one instance share one; another `stream` gives unrelated ones."""
    key = hashlib.sha256(f"{master}\0{instance}\0{stream}".encode(errors="backslashreplace")).digest()
    seed = (int.from_bytes(key[:4]) + run) & _MASK
    # Neighbouring seeds give related numbers in simple generators. Each step can be undone, so none collide.
    for factor in (0x2C1B3C6D, 0x297A2D39):
        seed = ((seed ^ seed >> 15) * factor) & _MASK
    return seed ^ seed >> 15 ^ (int.from_bytes(key[4:8]) & _MASK)
