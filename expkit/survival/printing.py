"""Estimates as the explorer of runtimes prints them."""

from collections.abc import Iterable

from expkit._core import formatting


def rounded(values: Iterable[float], digits: int = 4) -> list[float]:
    return formatting.rounded(values, digits)
