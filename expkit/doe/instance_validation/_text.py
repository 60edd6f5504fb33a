"""The summary and the caveats of a validation of instances."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from expkit._core.text import count, listing
from expkit.doe.instance_validation.checks import CHECKS, FEWEST, Finding, InstanceTable, flaws, strongest


def summary(table: InstanceTable, findings: Sequence[Finding]) -> str:
    instances, done = count(len(table.rows), "instance"), count(len({each.check for each in findings}), "check")
    if not (failed := flaws(findings)):
        return f"No flaw showed in {done} of {instances}."
    worst = "; ".join(strongest(findings, check).text for check in failed[:3])
    return f"The {instances} fail {len(failed)} of {done}: {worst}."


def caveats(table: InstanceTable, findings: Sequence[Finding], coverage: pd.Series | None) -> Iterator[str]:
    done = {each.check for each in findings}
    # A generator that counts its discarded draws has dealt with these.
    done |= {"infeasible", "trivial"} if "rejected" in done else {"rejected"}
    if skipped := [f"{check} (needs {needs})" for check, needs in CHECKS.items() if check not in done]:
        yield f"Not checked: {'; '.join(skipped)}."
    gaps = {name: np.isnan(table.values(name)).sum() for name in ["size", *table.measures] if name in table.rows}
    gaps |= {name: table.rows[name].isna().sum() for name in ("hash", "infeasible", "trivial") if name in table.rows}
    if missing := [f"{name} for {count(amount, 'instance')}" for name, amount in gaps.items() if amount]:
        yield f"Left out as missing or infinite: {listing(missing, quote=False)}."
    sizes = table.rows["class"].value_counts()
    if len(small := sizes.index[sizes < FEWEST]):
        yield f"Too small to be tested alone: the class {listing(small, most=4)}."
    if coverage is not None and (outside := len(table.rows) - coverage.sum()):
        yield f"Outside the plan: {count(outside, 'instance')}."
    if table.unused:
        yield f"Neither numbers nor sequences, and so not checked: {listing(table.unused)}."
    if "real" in done and "real" not in flaws(findings):
        yield "That no test tells synthetic from real instances does not prove that they match."
