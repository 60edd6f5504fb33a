"""Whether a set of generated instances is what it was meant to be, judged apart from any experiment on it."""

from dataclasses import dataclass, replace

import pandas as pd

from expkit._core.arguments import check_alpha, finite
from expkit._core.errors import InputError
from expkit._core.result import RoundedResult
from expkit._core.text import listing
from expkit._stats.multitest import adjust
from expkit.doe.instance_validation import _text, checks
from expkit.doe.instance_validation.checks import CHECKS, Describe, Instances, InstanceTable, instance_table


@dataclass(frozen=True, eq=False, repr=False)
class InstanceValidation(RoundedResult):
    """What each check found. `coverage` holds the instances in each cell of the plan, if there was one."""

    alpha: float
    coverage: pd.Series | None
    table: InstanceTable  # With the sequences of elements, which `instances` lacks.
    real: InstanceTable | None
    _findings: list[checks.Finding]

    @property
    def flaws(self) -> tuple[str, ...]:
        """The checks that found something, such as `("target", "duplicates")`."""
        return checks.flaws(self._findings)

    @property
    def instances(self) -> pd.DataFrame:
        """A row for each instance, with its class, measures, targets and hash."""
        return self.table.rows.copy()

    @property
    def targets(self) -> pd.DataFrame:
        """By measure and class: the target, and the realised mean with its interval."""
        return self._numbers("target", ["instances", "target", "realised", "low", "high"])

    @property
    def correlations(self) -> pd.DataFrame:
        """Pearson's correlations of the measures that vary."""
        return checks.correlations(self.table)

    @property
    def against_real(self) -> pd.DataFrame:
        """By measure: both means, and the Welch and Kolmogorov-Smirnov tests, not adjusted."""
        columns = ["synthetic", "real", "welch pvalue", "ks distance", "ks pvalue"]
        return self._numbers("real", columns).droplevel("class")

    def to_frame(self) -> pd.DataFrame:
        """Every finding. The p-values are Holm-adjusted over the whole report; a count has none."""
        rows = [(each.check, each.subject, each.group, each.text, each.pvalue, each.flagged) for each in self._findings]
        return pd.DataFrame(rows, columns=["check", "subject", "class", "finding", "pvalue", "flagged"])

    def display_frame(self) -> pd.DataFrame:
        rows = []
        for check, own in self.to_frame().groupby("check", sort=False):
            verdict = f"flawed in {own['flagged'].sum()} of {len(own)}" if len(own) > 1 else "flawed"
            rows.append((check, verdict if check in self.flaws else "passed", self._worst(str(check)).text))
        return pd.DataFrame(rows, columns=["check", "verdict", "strongest finding"]).set_index("check")

    def _worst(self, check: str) -> checks.Finding:
        return checks.strongest(self._findings, check)

    def _numbers(self, check: str, columns: list[str]) -> pd.DataFrame:
        own = [each for each in self._findings if each.check == check]
        rows = [{"measure": each.subject, "class": each.group, **each.numbers} for each in own]
        return pd.DataFrame(rows, columns=["measure", "class", *columns]).set_index(["measure", "class"])


def validate_instances(
    instances: Instances,
    *,
    describe: Describe | None = None,
    plan: checks.PlannedLevels | None = None,
    real: Instances | None = None,
    alpha: float = 0.05,
    tolerance: float = 0.01,
) -> InstanceValidation:
    """Check instances against their targets, their plan and real ones. `alpha` is the risk of any false alarm.

    instances: a list or a dict by name, or a DataFrame with a row for each. A numeric column is a measure, and
        `target_<measure>` what it should be on average. A column of arrays holds like elements in their order.
        The columns `instance`, `class`, `size`, `hash`, `infeasible`, `trivial`, `rejected` and `seed` are no measures.
        Without `class`, instances with the same targets form one.
    describe: a function from an instance to such a row, as a dict. Those of `expkit.solvers` describe themselves.
    plan: the levels of features, as in `{"size": [50, 100], "tightness": [0.25, 0.75]}`. Each combination should occur.
    real: real instances, given in the same way.
    tolerance: a miss of the target or a drift below this share of a measure's size is no flaw.
    """
    check_alpha(alpha)
    if describe is not None and all(each is None or isinstance(each, pd.DataFrame) for each in (instances, real)):
        raise InputError("describe= is for a list of instances. A table already holds their measures.")
    tolerance = finite("tolerance", tolerance, 0)
    table = instance_table(instances, describe)
    others = None if real is None else instance_table(real, describe)
    if others is not None and not set(others.measures) & set(table.measures):
        raise InputError(f"real= has the measures {listing(others.measures)}, but none of {listing(table.measures)}.")
    cells = None if plan is None else checks.coverage(table, plan)
    found = [
        *checks.target_findings(table, alpha, tolerance),
        *checks.drift_findings(table, tolerance),
        *checks.position_findings(table),
        *checks.correlation_findings(table),
        *([] if cells is None else [checks.coverage_finding(cells)]),
        *checks.count_findings(table),
        *([] if others is None else checks.real_findings(table, others)),
    ]
    if not found:
        needs = "; ".join(f"{check} needs {needs}" for check, needs in CHECKS.items())
        raise InputError(f"No check applies to these instances: {needs}.")
    judged = []
    for each, pvalue in zip(found, adjust([each.pvalue for each in found]), strict=True):
        numbers = each.numbers | {"unadjusted": each.pvalue}
        judged.append(replace(each, pvalue=pvalue, flagged=each.flagged or bool(pvalue <= alpha), numbers=numbers))
    summary, caveats = _text.summary(table, judged), tuple(_text.caveats(table, judged, cells))
    return InstanceValidation(alpha, cells, table, others, judged, summary=summary, caveats=caveats)
