"""From a table of runs to a response surface: its blocks, its scale and its order."""

from collections.abc import Sequence
from typing import Any, Literal

import pandas as pd

from expkit._core import tables
from expkit._core.arguments import check_alpha, finite, flag
from expkit._core.errors import InputError
from expkit._core.groups import partition
from expkit._core.text import count, listing
from expkit.doe.designs.factors import Factor
from expkit.doe.designs.terms import Term, label, require_distinct_labels, terms_of
from expkit.doe.observations import Observations, in_company, observe, shared_conditions
from expkit.doe.rsm import stepwise
from expkit.doe.rsm.box_cox import box_cox
from expkit.doe.rsm.least_squares import Columns, Fit, columns_of
from expkit.doe.rsm.scales import Scale, power_of
from expkit.doe.rsm.surface import ResponseSurface

Block = str | Sequence[str] | Literal[False] | None


def response_surface(
    data: pd.DataFrame,
    response: str,
    factors: Any,
    *,
    model: str | Sequence[str | Term] = "quadratic",
    transformation: str | float | None = "none",
    shift: float = 0,
    block: Block = None,
    pooled: bool = False,
    maximize: tables.Maximize = None,
    alpha: float = 0.05,
) -> ResponseSurface:
    """Fit a polynomial in the coded factors to a response, by least squares.

    `factors` maps names to ranges or levels; a design, or a list of columns, will do too. `model` is "linear",
    "interactions", "quadratic", "auto" or a list of terms. `transformation` is "log", "square root", "inverse", a power
    or "box-cox", and applies to the response plus `shift`. `block` names columns; by default instances and common
    seeds are blocks, and False turns that off.

    A term is tested against how it varies between the instances, or without those against the runs' errors, whose
    spread may differ. `pooled=True` or `block=False` tests all terms against the residual, as R's `lm` does.
    Failed runs are left out, times that met a limit count as that limit, and the optimum avoids both.
    """
    check_alpha(alpha)
    power, automatic = power_of(transformation), isinstance(model, str) and model.lower() == "auto"
    scale, notes = Scale(1 if power is None else power, finite("shift", shift)), []
    seen = observe(data, response, factors, maximize)
    if flag("pooled", pooled) or block is False:
        seen = seen.changed(is_pooled=True)
    require_distinct_labels(seen.factors)
    wanted = terms_of(seen.factors | dict.fromkeys(seen.constants, Factor()), "linear" if automatic else model)
    columns, blocking = _blocked(seen, [term for term in wanted if set(term) <= set(seen.factors)], block)
    columns.require_estimable()
    fits = stepwise.fits_by_order(columns.seen, scale) if automatic else {"linear": Fit(columns, scale)}
    if power is None:
        # A model that is too small would have the power make up for the terms that it lacks.
        profile = box_cox(next((fit for fit in reversed(fits.values()) if fit.df), fits["linear"]), alpha)
        fits = {order: Fit(fit.columns, Scale(profile.recommended, scale.shift)) for order, fit in fits.items()}
        notes.append(f"Box-Cox: {profile.summary}")
    order = str(stepwise.compare_orders(fits, alpha)["chosen"].idxmax()) if automatic else "linear"
    if automatic:
        notes.append(f"The order, {order}, was chosen by F tests on these runs.")
    fit = fits[order]
    if abs(fit.values).max() > 1e150:
        raise InputError(f"{response} is too large to square. Rescale it, or pass transformation='log'.")
    return ResponseSurface(fit, alpha, _notes=(*blocking, *notes))


def _blocked(seen: Observations, terms: list[Term], block: Block) -> tuple[Columns, list[str]]:
    """The model's columns within the blocks asked for, or else those that the table shows; and what to say of it."""
    shared, table = shared_conditions(seen), seen.table
    notes = []
    if "seed" in table and table["seed"].nunique() == 1:
        notes.append("All runs have the same seed, so the surface describes that seed alone.")
    instances = table["instance"].nunique() if "instance" in table and "instance" not in seen.factors else 1
    if block is None:
        # If instance and seed together take too much, instances alone may still do.
        for names in dict.fromkeys([shared, tuple(name for name in shared if name != "seed")]):
            if not names:
                break
            blocked = seen.changed(block=names)
            if (blocked.block_sizes > 1).sum() < 2:  # One replicate, whose extra centre points are all its error.
                notes.append(f"Most runs share one {listing(names, quote=False)}. Replicate the design to vary it.")
                break
            columns = columns_of(blocked, terms)
            if not (lost := columns.aliased(terms)):
                return columns, [*notes, _blocks_note(columns.seen, instances)]
            note = (
                f"Runs that share their {listing(names, quote=False)} are not blocked, since that would absorb "
                f"{listing(map(label, lost), most=4, quote=False)}."
            )
            if seen.instances is None:
                note += " They are correlated, so the p-values may be too small for those terms."
            notes.append(note)
    elif block is not False:
        names = tuple(block) if isinstance(block, list | tuple) else (str(block),)
        if missing := [name for name in names if name not in table]:
            raise InputError(f"block= names {listing(missing)}, but the columns are {listing(table.columns)}.")
        if gaps := [name for name in names if table[name].isna().any()]:
            raise InputError(f"block= names {listing(gaps)}, which is empty for some runs. Fill it in.")
        seen = seen.changed(block=names)
        if len(seen.block_sizes) > 1:
            notes.append(_blocks_note(seen, instances))
        else:
            seen = seen.changed(block=())
            notes.append("All runs are in one block, so block= changes nothing.")
    if block is not None:
        own = in_company(seen, partition(table, shared))
        if varying := [
            name for name in shared if table[name][own].groupby(seen.blocks[own]).nunique().max() > 1 or not seen.block
        ]:
            notes.append(
                f"Design points share their {listing(varying, quote=False)}, which the blocks do not follow, so the "
                "standard errors may be wrong. Leave block= out to allow for it."
            )
    if instances > 1 and "instance" not in shared and "instance" not in seen.block:
        notes.append(f"The {instances:,} instances are pooled: few design points share one, so they cannot be blocks.")
    return columns_of(seen, terms), notes


def _blocks_note(seen: Observations, instances: int) -> str:
    reason = " (common random numbers)" * ("seed" in seen.block)
    scope = " The p-values hold for these instances, not for their class." if instances > 1 and seen.is_pooled else ""
    if alone := int(seen.alone.sum()):
        scope += f" Alone in a block, and so of no use to the terms, the error or PRESS: {count(alone, 'run')}."
    return (
        f"Blocked by {listing(seen.block, quote=False)}{reason}: settings are compared within each of "
        f"{count(len(seen.block_sizes), 'block')}, and predictions are for the average one.{scope}"
    )
