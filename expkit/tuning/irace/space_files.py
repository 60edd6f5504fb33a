"""A space from irace's files."""

import warnings

from expkit._core.errors import InputError, InputWarning
from expkit.tuning.irace.lines import FilePath, located
from expkit.tuning.irace.parameter_file import Declaration, read_forbidden, read_parameters
from expkit.tuning.space.conditions import RuleError
from expkit.tuning.space.parameters import Categorical, Integer, Ordinal, Parameter, Real
from expkit.tuning.space.space import MOST_PARAMETERS, Space

_IRACE_DIGITS = 4


def read_space(path: FilePath, *, forbidden: FilePath | None = None, digits: int | None = None) -> Space:
    """The space in a parameter file of irace 3 or 4. Levels are text, as they are in irace. See docs/tuning.md.

    forbidden: irace 3's separate file of forbidden combinations.
    digits: the decimal places of reals; by default those of the file's [global] section, or else 4.
    """
    file = read_parameters(path, MOST_PARAMETERS)
    lines = file.forbidden + ([] if forbidden is None else read_forbidden(forbidden))
    digits = (file.digits or _IRACE_DIGITS) if digits is None else digits
    parameters = {name: _parameter(each) for name, each in file.parameters.items()}

    def where(subject: str | int) -> str:
        return lines[subject].where if isinstance(subject, int) else file.parameters[subject].where

    try:
        with warnings.catch_warnings(action="ignore", category=InputWarning):  # They follow, each with its line.
            space = Space(parameters, forbidden=[line.text for line in lines], digits=digits)
    except RuleError as error:
        raise InputError(f"{where(error.subject)}: {error}") from None
    for doubt in [*file.doubts, *(f"{where(subject)}: {text}" for subject, text in space._rules.doubts)]:
        warnings.warn(doubt, InputWarning, stacklevel=2)
    return space


def _parameter(line: Declaration) -> Parameter:
    with located(line.where):
        if line.kind in "co":
            return (Categorical if line.kind == "c" else Ordinal)(line.values, when=line.condition, label=line.label)
        low, high = line.values
        return (Integer if line.kind == "i" else Real)(low, high, log=line.log, when=line.condition, label=line.label)
