"""A fitted mixed model, and all that is read from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from expkit._core import groups, tables
from expkit._core.arguments import check_alpha, finite, one_of
from expkit._core.errors import InputError
from expkit._core.formatting import rounded_to_error, table_html
from expkit._core.result import Result
from expkit._stats.cluster_errors import ErrorTerm
from expkit._stats.pvalues import SMALLEST_P
from expkit.mixed import _text
from expkit.mixed.by_instance import ByInstance
from expkit.mixed.diagnostics import Diagnostics
from expkit.mixed.emmeans import MarginalMeans, marginal_means
from expkit.mixed.estimation import Estimation
from expkit.mixed.failures import Failures
from expkit.mixed.formula import Term, Variable, label_of
from expkit.mixed.inference import METHODS, Inference, wald
from expkit.mixed.optimum import minimise
from expkit.mixed.planning import Plan, plan
from expkit.mixed.reml import Likelihood
from expkit.mixed.strata import exact_tests
from expkit.mixed.threads import one_thread

RESIDUAL = "residual"
_F_COLUMNS = ["statistic", "num_df", "den_df", "pvalue"]


@dataclass(frozen=True, repr=False, eq=False)
class MixedModel(Result):
    """Made by `fit` and `analyze`."""

    formula: str
    # The name of the response, with its transformation.
    response: str
    alpha: float
    _estimation: Estimation
    _is_maximised: bool = False
    _notes: tuple[str, ...] = ()
    # Which of the four designs `analyze` found, as in "<2, 5(1), 3>", and the same in words.
    design: str = ""
    description: str = ""
    _failures: Failures | None = None
    # None where the model's own tests always stand.
    _by_instance: ByInstance | None = None
    # What does not depend on alpha, shared with the same fit at other levels.
    _tables: dict[object, pd.DataFrame] = field(default_factory=dict)
    probability_columns = ("pvalue", "pvalue if fixed", "share")

    @property
    def variances(self) -> pd.Series:
        """By random term, and lastly `"residual"`."""
        estimation, fit = self._estimation, self._estimation.likelihood
        names, values = list(map(label_of, self._terms)), [*(fit.ratios * fit.variance), fit.variance]
        if estimation.as_residual:
            names, values = [*names, label_of(estimation.as_residual)], [*values, 0.0]
        return pd.Series(values, pd.Index([*names, RESIDUAL], name="term"), name="variance")

    @property
    def is_singular(self) -> bool:
        """Whether a variance is estimated at zero."""
        return not self._estimation.likelihood.ratios.all()

    @cached_property
    def reml_criterion(self) -> float:
        """Minus twice the restricted log likelihood at its optimum, with sum-to-zero contrasts."""
        return self._estimation.by(reml=True).criterion

    @cached_property
    def log_likelihood(self) -> float:
        """At the maximum likelihood fit, which serves to compare models with other fixed effects."""
        return -self._estimation.by(reml=False).criterion / 2

    @property
    def coefficients(self) -> pd.DataFrame:
        """With sum-to-zero contrasts: a level's effect is its distance from the mean of all levels."""
        estimation = self._estimation
        estimate, error, df = self._inference(METHODS[0]).each(estimation.to_basis)
        if self._by_instance:
            error, df = self._by_instance.errors(estimation.to_basis, error, df)
        estimate[0] += estimation.offset
        margin, t = special.stdtrit(df, 1 - self.alpha / 2) * error, estimate / error
        columns = {"estimate": estimate, "standard_error": error, "df": df, "low": estimate - margin}
        columns |= {
            "high": estimate + margin,
            "statistic": t,
            "pvalue": np.maximum(2 * special.stdtr(df, -abs(t)), SMALLEST_P),
        }
        return pd.DataFrame(columns, pd.Index(estimation.sample.fixed.coding.names, name="coefficient"))

    @property
    def summary(self) -> str:
        return _text.summary(self)

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        return _text.caveats(self)

    @one_thread()
    def anova(self, method: str = "satterthwaite") -> pd.DataFrame:
        """The type III F test of each fixed term, with the df of `"satterthwaite"` or `"kenward-roger"`.

        After `analyze` of uneven data, a term is tested against how its own effect varies between the instances.
        """
        if (method := _method(method)) not in self._tables:
            inference = self._inference(method)
            tests = {term: (len(rows), *inference.together(rows)) for term, rows in self._hypotheses.items()}
            table = _f_table({term: (f, q, df) for term, (q, f, df) in tests.items()})
            for term, (f, error) in self._own_tests.items():
                pvalue = max(error.pvalue(f, len(self._hypotheses[term])), SMALLEST_P)
                table.loc[term, ["statistic", "den_df", "pvalue"]] = [f, error.df, pvalue]
            self._tables[method] = table
        return self._tables[method].copy()

    def instances_as_fixed(self, method: str = "satterthwaite") -> pd.DataFrame:
        """The F table, beside the one that takes every random term as fixed and so speaks only of these instances."""
        blocks = self._estimation.blocks
        _, squares, df = blocks.as_fixed()
        if not df:
            raise InputError("With the random terms taken as fixed, no degrees of freedom are left for the error.")
        # Fixed effects are random ones of unbounded variance. Crossed terms bear less before rounding sets in.
        ratio = (1e4 if blocks.crossed else 1e8) / blocks.n
        limit = Likelihood(blocks, np.array([ratio * groups.count_of(term) for term in blocks.terms]), True)
        estimates, covariance = self._estimation.start + limit.estimates, limit.residual_covariance() * squares / df
        tests = {
            term: (wald(rows @ estimates, rows @ covariance @ rows.T), len(rows), df)
            for term, rows in self._hypotheses.items()
        }
        return self.anova(method).join(_f_table(tests).drop(columns="num_df").add_suffix(" if fixed"))

    def variance_tests(self, *, ratio: float = 0.0) -> pd.DataFrame:
        """Each variance, its share, and the test that it is zero: an exact F test if there is one, else by likelihood.

        ratio: test instead whether the variance is at most this many times the residual one. That takes a balanced
            design with one random term.
        """
        if (ratio := finite("ratio", ratio, 0)) not in self._tables:
            self._tables[ratio] = self._test_variances(ratio)
        return self._tables[ratio].copy()

    def means(
        self, factor: str | None = None, *, by: str | None = None, method: str = "satterthwaite"
    ) -> MarginalMeans:
        """The marginal means of a factor, with Tukey's comparisons; with `by`, within each level of another."""
        factors = self._estimation.sample.fixed.factors
        if not factors:
            raise InputError("The model has no fixed factor, so there are no means to compare. See .coefficients.")
        factor = tables.choose("factor", factor, factors)
        by = None if by is None else tables.choose("factor for by=", by, [name for name in factors if name != factor])
        return marginal_means(self, self._inference(_method(method)), factor, by)

    def effects(self, term: str | None = None) -> pd.Series:
        """The predicted effect of each level of a random term, by default of the instance."""
        names = list(map(label_of, self._terms))
        if self._instance is None:
            raise InputError("The model has no random term left whose effects could be predicted.")
        place = names.index(label_of(self._instance) if term is None else tables.choose("term", term, names))
        levels = pd.Index(self._estimation.sample.names(self._terms[place]), name=names[place])
        return pd.Series(self._estimation.likelihood.effects()[place], levels, name="effect")

    def diagnostics(self) -> Diagnostics:
        """The conditional and marginal residuals, and what they say against the model."""
        return Diagnostics(self._estimation, self.response)

    def plan(
        self, budget: int, *, factor: str | None = None, difference: float | None = None, instance_cost: float = 0
    ) -> Plan:
        """The best split of a new experiment into instances and runs, with this fit as its pilot. See `ek.mixed.plan`.

        It is to detect `difference` between two levels of `factor`; without a factor, the variance of the instances.
        """
        sample, variances = self._estimation.sample, self.variances
        if (instance := self._instance) is None:
            raise InputError("The model has no random term left, so it does not tell how instances vary.")
        own: dict[str, Any] = {
            "var_instance": variances.iloc[self._terms.index(instance)],
            "var_run": variances.iloc[-1],
        }
        if factor is not None or difference is not None:
            factor = tables.choose("factor", factor, sample.fixed.factors)
            if difference is None:
                raise InputError(f"Say with difference= how large a difference between levels of {factor} matters.")
            levels = sample.factors[factor]
            own |= {"levels": levels.width, "classes": groups.is_within(sample.random[instance], levels.values)}
            # Further runs on an instance average out none of the terms within it that bear on the difference.
            wanted = {each.column for each in instance} | (set() if own["classes"] else {factor})
            terms = [*self._terms, *filter(None, [self._estimation.as_residual])]
            own["var_instance"] = sum(
                variances[label_of(term)] for term in terms if {each.column for each in term} >= wanted
            )
            if len(sample.cell) == len(sample.row):  # Without replicates, the residual may be all interaction.
                own |= {"var_instance": own["var_instance"] + own["var_run"], "var_run": 0.0}
        own |= {"difference": difference, "instance_cost": instance_cost, "alpha": self.alpha}
        return plan(budget, **own)

    def at_level(self, alpha: float) -> "MixedModel":
        """The same fit, read at another level."""
        check_alpha(alpha)
        return replace(self, alpha=alpha)

    def to_frame(self) -> pd.DataFrame:
        """The F table; without fixed terms, the variances."""
        return self.anova() if self._hypotheses else self._components

    def _preamble(self) -> dict[str, str]:
        return {"note": f"{self.description} {_text.method_note(self)}".strip(), "formula": self.formula}

    def display_frame(self) -> pd.DataFrame:
        return rounded_to_error(self.to_frame())

    def _html_tables(self) -> list[str]:
        frames = [self.anova()] * bool(self._hypotheses) + [self._components]
        return [table_html(rounded_to_error(frame), self.probability_columns) for frame in frames]

    @property
    def _terms(self) -> list[Term]:
        return list(self._estimation.sample.random)

    @property
    def _instance(self) -> Term | None:
        """The first of the random terms with the fewest columns, among those with the instance if there are any."""
        return min(self._terms, key=lambda term: (Variable("instance") not in term, len(term)), default=None)

    @property
    def _components(self) -> pd.DataFrame:
        variances = self.variances
        return pd.DataFrame({"variance": variances, "sd": np.sqrt(variances), "share": variances / variances.sum()})

    @property
    def _hypotheses(self) -> dict[str, np.ndarray]:
        estimation = self._estimation
        return {
            term: rows @ estimation.to_basis for term, rows in estimation.sample.fixed.hypotheses.items() if len(rows)
        }

    @cached_property
    def _own_tests(self) -> dict[str, tuple[float, ErrorTerm]]:
        """The terms that are tested instance by instance."""
        if self._by_instance is None:
            return {}
        factors = {label_of(term): {each.label for each in term} for term in self._estimation.sample.fixed.terms}
        tests = {term: self._by_instance.test(factors[term], rows) for term, rows in self._hypotheses.items()}
        return {term: test for term, test in tests.items() if test}

    def _inference(self, method: str) -> Inference:
        estimation = self._estimation.by(reml=True) if method == "kenward-roger" else self._estimation
        return Inference.of(estimation.likelihood, estimation.estimates, method)

    @one_thread()
    def _test_variances(self, ratio: float) -> pd.DataFrame:
        estimation, fit = self._estimation, self._estimation.likelihood
        exact = exact_tests(estimation.blocks, estimation.means, estimation.within)
        rows: dict[int, tuple[str, float, float, float, float]] = {}
        if ratio and (len(self._terms) > 1 or not exact):
            raise InputError("The test of a ratio takes a balanced design with one random term.")
        for t in range(len(self._terms)):
            fewer = self._by_instance.concentration(self._terms[t]) if self._by_instance else 1.0
            if self._by_instance and (own := self._by_instance.interaction_test(self._terms[t])):
                rows[t] = _f_row("approximate F", own[0], own[1] / fewer, own[2] / fewer)
                continue
            if t in exact:
                runs = estimation.blocks.n / groups.count_of(estimation.blocks.terms[t])
                statistic, df = exact[t].statistic / (1 + runs * ratio), exact[t].df
                rows[t] = _f_row("exact F" if fewer == 1 else "approximate F", statistic, df[0] / fewer, df[1] / fewer)
                continue
            without = minimise(estimation.blocks, fit.ratios, fit.reml, without=t)[0] if fit.ratios[t] else fit
            statistic = max(0.0, without.criterion - fit.criterion) / fewer
            # Zero is on the boundary, where half of the estimates end up.
            pvalue = max(special.chdtrc(1, statistic) / 2, SMALLEST_P) if statistic else 1.0
            rows[t] = ("likelihood ratio", statistic, 1, np.nan, pvalue)
        tests = pd.DataFrame(list(rows.values()), columns=["test", *_F_COLUMNS]).reindex(range(len(self.variances)))
        return pd.concat([self._components, tests.set_axis(self.variances.index)], axis=1)


def _method(name: str) -> str:
    return one_of("method", name.replace("_", "-") if isinstance(name, str) else name, METHODS)


def _f_row(name: str, statistic: float, num_df: float, den_df: float) -> tuple[str, float, float, float, float]:
    return name, statistic, num_df, den_df, max(special.fdtrc(num_df, den_df, statistic), SMALLEST_P)


def _f_table(tests: Mapping[str, tuple[float, int, float]]) -> pd.DataFrame:
    rows = [(f, q, float(df), np.maximum(special.fdtrc(q, df, f), SMALLEST_P)) for f, q, df in tests.values()]
    return pd.DataFrame(rows, pd.Index(list(tests), name="term"), _F_COLUMNS)
