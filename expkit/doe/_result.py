"""The base of results whose sentences are written when they are computed."""

from dataclasses import dataclass

from expkit._core.result import RoundedResult


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NarratedResult(RoundedResult):
    # Only a default can take the place of an abstract property.
    summary: str = ""
    caveats: tuple[str, ...] = ()
