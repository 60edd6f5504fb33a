"""Performance measures, floors and ceilings, and scaling in words."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from expkit._core.cells import MOST_NAMED, Cells
from expkit._core.text import count, interval_name, listing, number, percent, rough

_FEW_RUNS = 5
_SCALING_DOUBTS = {
    "no fit": "There is no fit for {}, with fewer than two usable sizes.",
    "two sizes": "Both laws pass through the two sizes of {}, so there is no error and no trend.",
    "few sizes": "The fits of {} rest on fewer than five sizes; add some.",
    "no intervals": "There are no intervals for {}: they need three instances of every size.",
    "few instances": "The intervals of {} may be too narrow, as some size has fewer than five instances.",
    "unbounded": "The intervals of {} are unbounded: in many resamples a median is unfinished or 0.",
    "unclear": "For {}, the residuals and the held-out size favour different laws.",
    "rising": "The local slopes of {} rise with size, so the exponent may be too low.",
    "falling": "The local slopes of {} fall with size, so the exponent may be too high.",
}


def _some(names: Iterable[object]) -> str:
    return listing(names, most=MOST_NAMED, quote=False)


def pooled_finding(table: pd.DataFrame, alpha: float) -> str:
    """Of the performance measures by algorithm."""
    if "SR" not in table:
        parts = [f"{'none' if np.isnan(mean) else number(mean)} for {name}" for name, mean in table["MBF"].items()]
        return f"The mean best value is {_some(parts)}"
    if not table["SR"].any():
        return "No run succeeds"
    parts = [f"{percent(rate)} for {name}" for name, rate in table["SR"].items()]
    best = table.iloc[0]
    parts[0] += f" ({interval_name(alpha)} {percent(best['SR low'])} to {percent(best['SR high'])})"
    text = f"The success rate is {_some(parts)}"
    if "ERT" in table:
        text += f"; the lowest ERT is {number(table['ERT'].min())}, for {table['ERT'].idxmin()}"
    return text


def finding_by_instance(is_best: pd.DataFrame, measure: str, cells: Cells) -> str:
    """`is_best` is of the instances that count, by algorithm."""
    if is_best.empty:
        return "No instance has runs of two algorithms, so none can be called better"
    ran = dict(zip(cells.algorithms, cells.ran[cells.contested].sum(axis=0), strict=True))
    parts = [
        f"{name} on {amount:,}" if ran[name] in (0, len(is_best)) else f"{name} on {amount:,} of its {ran[name]:,}"
        for name, amount in is_best.sum().sort_values(ascending=False, kind="stable").items()
        if amount or ran[name]
    ]
    return f"Of {count(len(is_best), 'instance')}, the best {measure}, alone or tied, is that of {_some(parts)}"


def performance_caveats(table: pd.DataFrame, pooled_instances: int) -> Iterator[str]:
    if pooled_instances > 1:
        yield f"Each of the {pooled_instances:,} instances has the same weight, whatever its number of runs."
        if "MBF" in table:
            yield "MBF averages raw values, so instances with large values dominate it. See per_instance=True."
        if "SR" in table:
            yield "The interval of SR speaks of new runs on these instances, not of other instances."
    if "AES" in table:
        never = [name if isinstance(name, str) else " on ".join(name[::-1]) for name in table.index[table["SR"] == 0]]
        if never:
            yield f"There is no success of {_some(never)}: AES does not exist, and SP1, SP2 and ERT are infinite."
        if table["SR"].between(0, 1, "neither").any():
            yield "AES ignores failures and so flatters an unreliable algorithm; ERT counts them."


def floor_summary(verdicts: pd.Series, floor: float, ceiling: float, success: str | None) -> str:
    instances = count(len(verdicts), "instance")
    context = f" (success is {success})" if success else ""
    if not (flagged := int((verdicts != "informative").sum())):
        flaws = "a floor, a ceiling or only tied values" if success else "only tied values"
        return f"Of {instances}, none has {flaws}{context}."
    meanings = {
        "floor": f"at the floor, where no success rate is above {100 * floor:g}%",
        "ceiling": f"at the ceiling, where no success rate is below {100 * ceiling:g}%",
        "no information": "on which all values tie",
    }
    amounts = verdicts.value_counts()
    parts = "; ".join(f"{amounts[verdict]:,} {meaning}" for verdict, meaning in meanings.items() if verdict in amounts)
    return f"Of {instances}, {flagged:,} ({percent(flagged / len(verdicts))}) may hide differences: {parts}{context}."


def floor_caveats(table: pd.DataFrame, cells: Cells, value: str) -> Iterator[str]:
    is_flagged = table["verdict"] != "informative"
    if "lowest SR" not in table:
        yield "Without target= or a column 'solved' there are no success rates, so only ties are flagged."
    else:
        if varied := (is_flagged & ~table["all tie"]).sum():
            yield f"On {count(varied, 'flagged instance')}, {value} still varies and may separate algorithms."
        if crowded := (~is_flagged & (table["algorithms at the ceiling"] > 1)).sum():
            yield (
                f"On {count(crowded, 'unflagged instance')}, two or more algorithms are at the ceiling, so success "
                "cannot tell the best apart."
            )
        if (fewest := cells.sizes[cells.ran].min()) < _FEW_RUNS:
            yield f"Some success rates rest on only {count(fewest, 'run')}, so a flag may be chance."
    if is_flagged.any():
        yield "No instance was dropped. The cure is another budget, target or set of instances."
    if not cells.ran.all():
        yield f"There is no run of {cells.name_cells(~cells.ran)}; verdicts speak of the algorithms that ran."


def growth_laws(fits: pd.DataFrame, alpha: float) -> str:
    """`n^2.01 (95% interval 1.9 to 2.1) for A`, and so on."""
    parts = []
    for name, fit in fits.iterrows():
        is_exponential = fit["better fit"] == "exponential"
        term, digits = ("rate", ".3g") if is_exponential else ("exponent", ".2f")
        estimate, low, high = (f"{each:z{digits}}" for each in fit[[term, f"{term} low", f"{term} high"]])
        law = f"exp({estimate} n)" if is_exponential else f"n^{estimate}"
        interval = "" if low == "nan" else f" ({interval_name(alpha)} {low} to {high})"
        parts.append(f"{law}{interval} for {name}")
    return _some(parts)


def scaling_caveats(medians: pd.DataFrame, doubts: Mapping[str, pd.Series], crossovers: pd.DataFrame) -> Iterator[str]:
    """Each of the `doubts` marks the algorithms that it concerns."""
    yield "The fits describe the measured sizes and prove nothing about complexity."
    if unused := [f"{name} at {number(size)}" for name, size in medians.index[~medians["used"]]]:
        yield f"Sizes are left out where the median is 0, or unknown because too few runs finished: {_some(unused)}."
    for doubt, concerned in doubts.items():
        if concerned.any():
            yield _SCALING_DOUBTS[doubt].format(_some(concerned.index[concerned]))
    clear = crossovers[~crossovers["doubtful"] & np.isfinite(crossovers["size"])]
    # A crossing below the first size is no news.
    is_beyond = ~clear["within range"] & (clear["size"] > medians.index[medians["used"]].get_level_values("size").min())
    for where, chosen in (("within the measured sizes", clear["within range"]), ("by extrapolation only", is_beyond)):
        if chosen.any():
            rows = clear[chosen].itertuples(index=False)
            pairs = (f"{after} falls below {before} at {rough(size)}" for before, after, size, *_ in rows)
            yield f"The power laws cross {where}: {_some(pairs)}."
