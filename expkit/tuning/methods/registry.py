"""The tuning methods by name. A new one is a generator, as trials.py describes, and one line here."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from expkit._core.arguments import one_of
from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.tuning.methods import guided
from expkit.tuning.methods.iterated_frace import iterated_race
from expkit.tuning.methods.revac import revac
from expkit.tuning.methods.single_race import single_race
from expkit.tuning.methods.spo import sko, spo
from expkit.tuning.trials import Search

# Each is called with the trials, and with the user's options by keyword.
METHODS: dict[str, Callable[..., Search]] = {
    "iterated": iterated_race,
    "race": single_race,
    "guided": guided.search,
    "spo": spo,
    "sko": sko,
    "revac": revac,
}


def method_named(name: str, options: Mapping[str, Any]) -> Callable[..., Search]:
    method = METHODS[one_of("method", name, list(METHODS))]
    known = list(inspect.signature(method).parameters)[1:]
    if unknown := [each for each in options if each not in known]:
        choices = f"Its options are {listing(known, most=20)}" if known else "It takes none"
        raise InputError(f"The method {name!r} has no option {unknown[0]}=. {choices}.")
    return method
