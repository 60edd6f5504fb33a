"""The tuning methods by name. A new one is a generator, as trials.py describes, and one entry here."""

import inspect
from collections.abc import Callable
from typing import Literal

from expkit._core.arguments import one_of
from expkit.tuning.methods import frace, guided, iterated_frace, revac, spo
from expkit.tuning.trials import Search

Method = Literal["iterated", "race", "guided", "spo", "sko", "revac"]
# Each is called with the trials, and with the user's options by keyword.
METHODS: dict[Method, Callable[..., Search]] = {
    "iterated": iterated_frace.iterated_race,
    "race": frace.single_race,
    "guided": guided.guided,
    "spo": spo.spo,
    "sko": spo.sko,
    "revac": revac.revac,
}


def options_of(method: str) -> list[str]:
    return list(inspect.signature(METHODS[one_of("method", method, list(METHODS))]).parameters)[1:]
