"""A mixed model in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from expkit._core import groups
from expkit._core.text import confidence, listing, p_value, percent
from expkit.mixed.by_instance import is_too_even
from expkit.mixed.formula import label_of

if TYPE_CHECKING:
    from expkit.mixed.model import MixedModel

_FEW_LEVELS = 5


def summary(model: "MixedModel", method: str = "satterthwaite") -> str:
    if (failures := model._failures) is None:
        return _finding(model, method)
    names = sorted(failures.factors, key=lambda name: name != "algorithm")
    factor = next((name for name in names if failures.factors[name].nunique() > 1), None)
    return failures.sentences(factor) + _finding(model, method)


def method_note(model: "MixedModel") -> str:
    """Which tests are not the fitted model's own, and why."""
    if model._by_instance is None or not model._own_tests:
        return ""
    is_all = len(model._own_tests) == len(model._hypotheses)
    terms = "Each term" if is_all else "Each term with an algorithm factor"
    return (
        f"{terms} is tested against how its own effect varies between instances, with Huynh and Feldt's correction. "
        f"That is because {model._by_instance.reasons[0]}."
    )


def _finding(model: "MixedModel", method: str) -> str:
    pvalues, shares = model.anova(method)["pvalue"], model._components["share"]
    spread = ""
    if len(shares) > 1:
        largest = shares.iloc[:-1].idxmax()
        spread = f" Of the variance that is left, {percent(shares.iloc[:-1].max())} is that of {largest}."
    if pvalues.empty:
        mean, error, _, low, high = model.coefficients.iloc[0, :5]
        mean, low, high = (_to_error(each, error) for each in (mean, low, high))
        bounds = f"{confidence(model.alpha)} interval {low} to {high}"
        return f"The mean of {model.response} is {mean} ({bounds}).{spread.replace(' that is left', '')}"
    found = pvalues[pvalues <= model.alpha]
    if found.empty:
        least = (
            f"the least {p_value(pvalues.min())}, for {pvalues.idxmin()}"
            if len(pvalues) > 1
            else p_value(pvalues.iloc[0])
        )
        what = "No term" if len(pvalues) > 1 else f"No effect of {pvalues.index[0]}"
        return f"{what} is significant for {model.response} at level {model.alpha:g} ({least}).{spread}"
    with_p = [f"{term} ({p_value(p)})" for term, p in found.items()]
    named = listing(with_p if len(found) <= 3 else found.index, most=6, quote=False)
    rest = pvalues.index.difference(found.index, sort=False)
    others = f", but not significantly on {listing(rest, most=4, quote=False)}" if len(rest) else ""
    return f"At level {model.alpha:g}, {model.response} depends on {named}{others}.{spread}"


def caveats(model: "MixedModel") -> tuple[str, ...]:
    own = (*_of_variances(model), *_of_fixed_effects(model))
    checks, moot = model.diagnostics(), set[str]()
    if model._own_tests:
        moot = {checks._determinism(), checks._lack_of_fit()}
    elif model._by_instance and model._by_instance.spares_residual:
        moot = {checks._lack_of_fit()}
    doubts = [text for text in checks.caveats if text not in moot]
    return (*model._notes, *model._estimation.sample.caveats, *own, *doubts)


def _to_error(value: float, error: float) -> str:
    """With the decimals that show two digits of the standard error."""
    decimals = max(0, 1 - int(np.floor(np.log10(error))))
    if decimals > 6 and abs(value) < 1e-4:
        return f"{value:.{max(1, decimals + 1 + int(np.floor(np.log10(abs(value) or error))))}g}"
    return f"{value:,.{decimals}f}"


def _of_variances(model: "MixedModel") -> Iterator[str]:
    estimation = model._estimation
    if not estimation.is_converged:
        yield "The optimiser did not converge, so these numbers may be off. Try fewer random terms."
    if estimation.is_deterministic:
        role = f", and {label_of(estimation.as_residual)} serves as the error" if estimation.as_residual else ""
        yield f"Repeated runs all give the same value, as deterministic algorithms do. So each cell counts once{role}."
    fit, names = estimation.likelihood, list(map(label_of, model._terms))
    zeros = [name for t, name in enumerate(names) if not fit.ratios[t]]
    if zeros and model._own_tests:
        yield f"The variance of {listing(zeros, quote=False)} is estimated at zero, a singular fit."
        zeros = []
    even = [name for name in zeros if is_too_even(fit, names.index(name))]
    zeros = [name for name in zeros if name not in even]
    if even:
        yield (
            f"The variance of {listing(even, quote=False)} is estimated at zero, and its levels are far more alike "
            "than chance explains, as when values are ranked or scaled within each. The estimates are usable, but the "
            "tests may find too much."
        )
    if zeros:
        yield (
            f"The variance of {listing(zeros, quote=False)} is estimated at zero, a singular fit: its levels differ no "
            "more than chance explains. The estimates and tests are usable, and are those of the model without it. "
            "Kenward-Roger's degrees of freedom still allow for it, and are the more cautious."
        )
    for term, levels in estimation.sample.random.items():
        if (amount := groups.count_of(levels)) < _FEW_LEVELS:
            yield f"{label_of(term)} has only {amount} levels, which tell little about its variance."
    if not estimation.likelihood.reml:
        yield "Maximum likelihood underestimates variances, so its tests find too much. REML is the better for tests."


def _of_fixed_effects(model: "MixedModel") -> Iterator[str]:
    fixed = model._estimation.sample.fixed
    kept = np.bincount(fixed.coding.term, minlength=len(fixed.terms))
    constant = [each.label for each, own in fixed.predictors.items() if not np.ptp(own.values)]
    if constant:
        yield f"There is only one value of {listing(constant, quote=False)}, so no effect of it can be tested."
    lost, reduced = list[str](), list[str]()
    for term, has, wanted in zip(fixed.terms, kept, fixed.coding.wanted, strict=True):
        if has < wanted and not any(each.label in constant for each in term):
            (reduced if has else lost).append(label_of(term) + (f" ({has} of {wanted} df)" if has else ""))
    if lost:
        yield (
            f"{listing(lost, most=6, quote=False)} is aliased: it cannot be told from earlier terms. "
            "It is left out, and their tests include whatever effect it has."
        )
    if reduced:
        yield (
            f"Some combinations were not run, so only a part of {listing(reduced, most=6, quote=False)} can be tested. "
            "The tests of terms that it involves then depend on which cells are empty; read them with care."
        )
