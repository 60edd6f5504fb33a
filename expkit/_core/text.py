"""Numbers, counts and lists as they appear in sentences."""

import math
import re
from collections.abc import Iterable

COMPILING = "expkit: compiling"


def number(value: float) -> str:
    """Whole numbers in full, others to six digits."""
    if abs(value) < 1e15 and (value == int(value) or abs(value) >= 1e6):
        return f"{value + 0.0:,.0f}"
    return f"{value:,.6g}"


def exact_name(value: float) -> str:
    """A number as the name of a level: short, unless distinct values would then share a name."""
    short = number(value).replace(",", "") if math.isfinite(value) else str(value)
    return short if float(short) == value else str(value)


def to_digits(value: float, digits: int) -> float:
    """Rounded to a few digits, but keeping all those before the point."""
    return round(float(value), 0) if abs(value) >= 10**digits else float(f"{value:.{digits}g}")


def rough(value: float, digits: int = 3) -> str:
    """An estimate: a few digits, but all those before the point."""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return number(to_digits(value, digits) if abs(value) < 1e15 else float(f"{value:.{digits}g}"))


def percent(share: float) -> str:
    """A share as a percentage that shows 0% and 100% only when they are exact."""
    whole = f"{share:.0%}"
    return f"{100 * share:.4g}%" if whole in ("0%", "100%") else whole


def confidence(alpha: float) -> str:
    """`95%`, or `97.5%`: the coverage of an interval, which is never rounded to a whole percentage."""
    return f"{100 * (1 - alpha):g}%"


def interval_name(alpha: float) -> str:
    return f"{confidence(alpha)} interval"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listing(items: Iterable[object], *, most: int = 12, quote: bool = True) -> str:
    """`'a', 'b' and 'c'`, cut short after `most` items where two or more follow."""
    names = [repr(str(item)) if quote else str(item) for item in items]
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    if len(names) <= 1:
        return "".join(names) or "none"
    return f"{', '.join(names[:-1])} and {names[-1]}"


def natural_order(name: str) -> tuple[list[int | str], str]:
    """Sort key that puts `run2` before `run10`, and `01` before `1`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]{1,18})", name))], name


def p_value(value: float) -> str:
    """Two digits, or more where those would round to a usual level."""
    if value < 1e-300:
        return "p < 1e-300"
    if value < 1e-5:
        return f"p = {value:.1e}"
    rounded = float(f"{value:.2g}")
    digits = 4 if rounded in (0.001, 0.005, 0.01, 0.025, 0.05, 0.1) else 2
    return f"p = {float(f'{value:.{digits}g}'):.10f}".rstrip("0").rstrip(".")
