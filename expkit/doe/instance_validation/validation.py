"""Whether a set of generated instances is what it was meant to be, judged apart from any experiment on it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from expkit._core.arguments import check_alpha, finite
from expkit._core.errors import InputError
from expkit._core.result import Result
from expkit._core.text import count, listing
from expkit._stats.multitest import adjust
from expkit.doe.instance_validation import counts
from expkit.doe.instance_validation import significance as tests
from expkit.doe.instance_validation.table import Describe, Instances, InstanceTable, instance_table

# Each check, and what it needs.
CHECKS = {
    "target": f"target_<measure> for {tests.FEWEST} instances",
    "drift": f"{tests.FEWEST} instances of a class, in several sizes",
    "position": f"sequences of elements from {tests.FEWEST} instances",
    "correlation": f"two measures that vary, for {tests.FEWEST} instances",
    "coverage": "plan=",
    "duplicates": "a hash",
    "infeasible": "a column 'infeasible'",
    "trivial": "a column 'trivial'",
    "rejected": "a column 'rejected'",
    "real": "real=",
}


@dataclass(frozen=True, eq=False, repr=False)
class InstanceValidation(Result):
    """What each check found. `coverage` holds the instances in each cell of the plan, if there was one."""

    alpha: float
    coverage: pd.Series | None
    _findings: tuple[tests.Finding, ...]
    _table: InstanceTable
    _real: InstanceTable | None

    @property
    def flaws(self) -> tuple[str, ...]:
        """The checks that found something, such as `("target", "duplicates")`."""
        return tuple(dict.fromkeys(each.check for each in self._findings if each.flagged))

    @property
    def instances(self) -> pd.DataFrame:
        """A row for each instance, with its class, measures, targets and hash."""
        return self._table.rows.copy()

    @property
    def targets(self) -> pd.DataFrame:
        """By measure and class: the target, and the realised mean with its interval."""
        return self._numbers("target", ["instances", "target", "realised", "low", "high"])

    @property
    def correlations(self) -> pd.DataFrame:
        """Pearson's correlations of the measures that vary."""
        return tests.correlations(self._table)

    @property
    def against_real(self) -> pd.DataFrame:
        """By measure: both means, and the Welch and Kolmogorov-Smirnov tests, not adjusted."""
        columns = ["synthetic", "real", "welch pvalue", "ks distance", "ks pvalue"]
        return self._numbers("real", columns).droplevel("class")

    @property
    def summary(self) -> str:
        instances, checks = count(len(self._table.rows), "instance"), {each.check for each in self._findings}
        if not self.flaws:
            return f"No flaw showed in {count(len(checks), 'check')} of {instances}."
        worst = "; ".join(self._worst(check).text for check in self.flaws[:3])
        return f"The {instances} fail {len(self.flaws)} of {count(len(checks), 'check')}: {worst}."

    @property
    def caveats(self) -> tuple[str, ...]:
        table, done = self._table, {each.check for each in self._findings}
        # A generator that counts its discarded draws has dealt with these.
        done |= {"infeasible", "trivial"} if "rejected" in done else {"rejected"}
        skipped = [f"{check} (needs {needs})" for check, needs in CHECKS.items() if check not in done]
        gaps = {name: np.isnan(table.values(name)).sum() for name in ["size", *table.measures] if name in table.rows}
        gaps |= {
            name: table.rows[name].isna().sum() for name in ("hash", "infeasible", "trivial") if name in table.rows
        }
        missing = [f"{name} for {count(amount, 'instance')}" for name, amount in gaps.items() if amount]
        sizes = table.rows["class"].value_counts()
        small = sizes.index[sizes < tests.FEWEST]
        outside = 0 if self.coverage is None else len(table.rows) - self.coverage.sum()
        notes = {
            f"Not checked: {'; '.join(skipped)}.": skipped,
            f"Left out as missing or infinite: {listing(missing, quote=False)}.": missing,
            f"Too small to be tested alone: the class {listing(small, most=4)}.": len(small),
            f"Outside the plan: {count(outside, 'instance')}.": outside,
            f"Neither numbers nor sequences, and so not checked: {listing(table.unused)}.": table.unused,
            "That no test tells synthetic from real instances does not prove that they match.": (
                "real" in done and "real" not in self.flaws
            ),
        }
        return tuple(note for note, applies in notes.items() if applies)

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

    def _worst(self, check: str) -> tests.Finding:
        own = [each for each in self._findings if each.check == check]
        return min(own, key=lambda each: each.numbers["unadjusted"])

    def _numbers(self, check: str, columns: list[str]) -> pd.DataFrame:
        own = [each for each in self._findings if each.check == check]
        rows = [{"measure": each.subject, "class": each.group, **each.numbers} for each in own]
        return pd.DataFrame(rows, columns=["measure", "class", *columns]).set_index(["measure", "class"])


def validate_instances(
    instances: Instances,
    *,
    describe: Describe | None = None,
    plan: counts.Plan | None = None,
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
    tolerance, table = finite("tolerance", tolerance, 0), instance_table(instances, describe)
    others = None if real is None else instance_table(real, describe)
    if others is not None and not set(others.measures) & set(table.measures):
        raise InputError(f"real= has the measures {listing(others.measures)}, but none of {listing(table.measures)}.")
    cells = None if plan is None else counts.coverage(table, plan)
    found = [
        *tests.target_findings(table, alpha, tolerance),
        *tests.drift_findings(table, tolerance),
        *tests.position_findings(table),
        *tests.correlation_findings(table),
        *([] if cells is None else [counts.coverage_finding(cells)]),
        *counts.count_findings(table),
        *([] if others is None else tests.real_findings(table, others)),
    ]
    if not found:
        needs = "; ".join(f"{check} needs {needs}" for check, needs in CHECKS.items())
        raise InputError(f"No check applies to these instances: {needs}.")
    judged = (
        replace(
            each, pvalue=p, flagged=each.flagged or bool(p <= alpha), numbers=each.numbers | {"unadjusted": each.pvalue}
        )
        for each, p in zip(found, adjust([each.pvalue for each in found]), strict=True)
    )
    return InstanceValidation(alpha, cells, tuple(judged), table, others)
