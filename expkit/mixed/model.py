"""A fitted linear mixed model, and the questions that it answers."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from expkit._core import tables
from expkit._core.arguments import check_alpha, finite, one_of
from expkit._core.errors import InputError
from expkit._core.formatting import rounded_to_error, table_html
from expkit._core.result import Result
from expkit._core.text import count
from expkit.mixed import _text, inference
from expkit.mixed.by_instance import ByInstance
from expkit.mixed.diagnostics import faults_of, residuals_of, shape_of
from expkit.mixed.emmeans import MarginalMeans, marginal_means
from expkit.mixed.estimation import Estimation
from expkit.mixed.formula import label_of
from expkit.mixed.inference import DF_METHODS, DfMethod
from expkit.mixed.planning import Plan, plan_from_pilot


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics(Result):
    """Made by `MixedModel.diagnostics`. Conditional values use the predicted random effects; marginal ones do not."""

    response: str
    # A row for each run that was fitted, under its label in the table.
    residuals: pd.DataFrame
    caveats: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        if self.caveats:
            return f"The residuals of {self.response} raise {count(len(self.caveats), 'doubt')} about the model."
        return f"The residuals of {self.response} show no skew, heavy tails, uneven spread or lack of fit."

    def to_frame(self) -> pd.DataFrame:
        """The shape of both kinds of residuals. A normal distribution has no skewness and no excess kurtosis."""
        return shape_of(self.residuals)


@dataclass(frozen=True, repr=False, eq=False)
class MixedModel(Result):
    """Made by `fit` and `analyze`."""

    formula: str
    alpha: float
    estimation: Estimation
    # None where the model's own tests always stand.
    _by_instance: ByInstance | None
    # Which of the four designs `analyze` found, as in "<2, 5(1), 3>", the same in words, and its doubts about that.
    design: str = ""
    description: str = ""
    _design_notes: tuple[str, ...] = ()
    # The tests by their method or ratio. They do not depend on alpha, and are shared with the fit at other levels.
    _tables: dict[DfMethod | float, pd.DataFrame] = field(default_factory=dict)
    probability_columns = ("pvalue", "pvalue if fixed", "share")

    @property
    def response(self) -> str:
        """Its name, with its transformation."""
        return self.estimation.frame.response_name

    @property
    def variances(self) -> pd.Series:
        """By random term, and lastly `"residual"`."""
        return self.estimation.components["variance"]

    @property
    def is_singular(self) -> bool:
        """Whether a variance is estimated at zero."""
        return not self.estimation.likelihood.ratios.all()

    # One of these two takes a second fit, which few callers need.
    @cached_property
    def reml_criterion(self) -> float:
        """Minus twice the restricted log likelihood at its optimum, with sum-to-zero contrasts."""
        return self.estimation.refitted(reml=True).criterion

    @cached_property
    def log_likelihood(self) -> float:
        """At the maximum likelihood fit, which serves to compare models with other fixed effects."""
        return -self.estimation.refitted(reml=False).criterion / 2

    @property
    def coefficients(self) -> pd.DataFrame:
        """With sum-to-zero contrasts: a level's effect is its distance from the mean of all levels."""
        return inference.coefficients(self.estimation, self._by_instance, self.alpha)

    @property
    def summary(self) -> str:
        return self.summary_by("satterthwaite")

    @property
    def method_note(self) -> str:
        """Which tests are not the fitted model's own, and why."""
        return _text.method_note(self._by_instance)

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        faults = faults_of(self.estimation, residuals_of(self.estimation))
        return (*self._design_notes, *_text.model_caveats(self.estimation, self._by_instance, faults))

    def summary_by(self, method: DfMethod) -> str:
        """The summary of the F table with these degrees of freedom."""
        lead = _text.failures_of(self.estimation.frame.failures)
        if self.estimation.hypotheses:
            return lead + _text.effects_summary(self.estimation, self.anova(method)["pvalue"], self.alpha)
        return lead + _text.mean_summary(self.estimation, self.coefficients.iloc[0], self.alpha)

    def anova(self, method: DfMethod = "satterthwaite") -> pd.DataFrame:
        """The type III F test of each fixed term, with the df of `"satterthwaite"` or `"kenward-roger"`.

        After `analyze` of uneven data, a term is tested against how its own effect varies between the instances.
        """
        if (method := _df_method(method)) not in self._tables:
            self._tables[method] = inference.anova(self.estimation, self._by_instance, method)
        return self._tables[method].copy()

    def instances_as_fixed(self, method: DfMethod = "satterthwaite") -> pd.DataFrame:
        """The F table, beside the one that takes every random term as fixed and so speaks only of these instances."""
        as_fixed = inference.anova_as_fixed(self.estimation)
        return self.anova(method).join(as_fixed.drop(columns="num_df").add_suffix(" if fixed"))

    def variance_tests(self, *, ratio: float = 0.0) -> pd.DataFrame:
        """Each variance, its share, and the test that it is zero: an exact F test if there is one, else by likelihood.

        ratio: test instead whether the variance is at most this many times the residual one. That takes a balanced
            design with one random term.
        """
        if (ratio := finite("ratio", ratio, 0)) not in self._tables:
            self._tables[ratio] = inference.variance_tests(self.estimation, self._by_instance, ratio)
        return self._tables[ratio].copy()

    def means(
        self, factor: str | None = None, *, by: str | None = None, method: DfMethod = "satterthwaite"
    ) -> MarginalMeans:
        """The marginal means of a factor, with Tukey's comparisons; with `by`, within each level of another."""
        factors = self.estimation.frame.fixed.factors
        if not factors:
            raise InputError("The model has no fixed factor, so there are no means to compare. See .coefficients.")
        factor = tables.choose("factor", factor, factors)
        by = None if by is None else tables.choose("factor for by=", by, [name for name in factors if name != factor])
        method = _df_method(method)
        pvalues = self.anova()["pvalue"]
        return marginal_means(
            self.estimation, self._by_instance, factor, by, method=method, alpha=self.alpha, term_pvalues=pvalues
        )

    def effects(self, term: str | None = None) -> pd.Series:
        """The predicted effect of each level of a random term, by default of the instance."""
        estimation = self.estimation
        if estimation.instance_term is None:
            raise InputError("The model has no random term left whose effects could be predicted.")
        names = list(map(label_of, estimation.terms))
        t = names.index(label_of(estimation.instance_term) if term is None else tables.choose("term", term, names))
        levels = pd.Index(estimation.frame.level_names(estimation.terms[t]), name=names[t])
        return pd.Series(estimation.likelihood.effects()[t], levels, name="effect")

    def diagnostics(self) -> Diagnostics:
        """The conditional and marginal residuals, and what they say against the model."""
        residuals = residuals_of(self.estimation)
        caveats = _text.residual_caveats(faults_of(self.estimation, residuals), self.response)
        return Diagnostics(self.response, residuals, tuple(caveats))

    def plan(
        self, budget: int, *, factor: str | None = None, difference: float | None = None, instance_cost: float = 0
    ) -> Plan:
        """The best split of a new experiment into instances and runs, with this fit as its pilot. See `ek.mixed.plan`.

        It is to detect `difference` between two levels of `factor`; without a factor, the variance of the instances.
        """
        return plan_from_pilot(
            self.estimation, budget, factor=factor, difference=difference, instance_cost=instance_cost, alpha=self.alpha
        )

    def at_level(self, alpha: float) -> "MixedModel":
        """The same fit, read at another level."""
        check_alpha(alpha)
        return replace(self, alpha=alpha)

    def to_frame(self) -> pd.DataFrame:
        """The F table; without fixed terms, the variances."""
        return self.anova() if self.estimation.hypotheses else self.estimation.components

    def display_frame(self) -> pd.DataFrame:
        return rounded_to_error(self.to_frame())

    def _preamble(self) -> dict[str, str]:
        return {"note": f"{self.description} {self.method_note}".strip(), "formula": self.formula}

    def _html_tables(self) -> list[str]:
        frames = [self.anova(), self.estimation.components]
        return [table_html(rounded_to_error(frame), self.probability_columns) for frame in frames if len(frame)]


def _df_method(name: str) -> DfMethod:
    return one_of("method", name.replace("_", "-") if isinstance(name, str) else name, DF_METHODS)
