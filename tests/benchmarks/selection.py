"""The gap that each selector closes on ASlib scenarios: `python tests/benchmarks/selection.py [SCENARIO[:VALUE] ...]`.

Prints the table of docs/selection.md. It needs ../shared/data; a scenario may also be the path of any other.
"""

import sys
import time
from pathlib import Path

import numpy as np

import expkit as ek

ASLIB = Path(__file__).resolve().parents[3] / "shared" / "data" / "aslib"
SCENARIOS = ("SAT11-HAND", "QBF-2011", "MIP-2016", "CSP-Minizinc-Obj-2016", "CSP-Minizinc-Obj-2016:time")
METHODS = ("forest", "regression", "pairwise", "survival", "clustering", "schedule", "fixed", "gamble")
# The PAR10 of the regression forest on ASlib's scenario pages.
ASLIB_FOREST = {"SAT11-HAND": 17097.651, "QBF-2011": 9300.812, "SAT12-INDU": 2832.076}
# Normalised PAR10 in the result files of Tornede et al. (2020), who drop the instances that no algorithm solves.
TORNEDE = {
    "Run2Survive": {"SAT11-HAND": 0.362, "QBF-2011": 0.193, "SAT12-INDU": 0.745},
    "pairwise, as SATzilla 2011": {"SAT11-HAND": 0.454, "QBF-2011": 0.166, "SAT12-INDU": 0.642},
    "regression": {"SAT11-HAND": 0.454, "QBF-2011": 0.196, "SAT12-INDU": 0.817},
    "clustering, as ISAC": {"SAT11-HAND": 0.626, "QBF-2011": 0.326, "SAT12-INDU": 0.993},
}


def measured(scenario, method):
    """The evaluation with each seed, and the CPU time of one."""
    if scenario.cutoff is None and method in ("survival", "schedule", "gamble"):
        return [], 0
    start, seeds = time.process_time(), range(3 if method == "forest" else 1)
    found = [ek.selection.compare(scenario, [method], rng=seed).evaluations[method] for seed in seeds]
    return found, (time.process_time() - start) / len(seeds)


def row(label, cells):
    print(f"| {label} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    wanted = [name.partition(":") for name in sys.argv[1:] or SCENARIOS]
    scenarios = [ek.selection.read_scenario(ASLIB / name, value=value or None) for name, _, value in wanted]
    sample = ek.selection.scenario(ek.read_runs(ek.sample_path("sat")), "variables")
    ek.selection.compare(sample, ["forest", "clustering", "gamble"], folds=2, rng=0)  # Imports are not timed.
    row("", [f"{each.name}, {each.measure}" for each in scenarios])
    print("|---" * (len(scenarios) + 1) + "|")
    row("single best", [f"{each.single_best:.6g}" for each in scenarios])
    row("virtual best", [f"{each.virtual_best:.6g}" for each in scenarios])
    for method in METHODS:
        results = [measured(each, method) for each in scenarios]
        found = [([each.hindsight_gap_closed for each in own], seconds) for own, seconds in results]
        row(f"`{method}`", [f"{np.mean(gaps):z.2f} ({seconds:.1f} s)" if gaps else "" for gaps, seconds in found])
        if method == "forest":
            row("its three seeds", [f"{min(gaps):z.2f} to {max(gaps):z.2f}" for gaps, _ in found])
            row("its `gap_closed`", [f"{np.mean([each.gap_closed for each in own]):z.2f}" for own, _ in results])
    gaps = [(s.single_best - ASLIB_FOREST.get(s.name, np.nan)) / (s.single_best - s.virtual_best) for s in scenarios]
    row("ASlib: regression forest", ["" if np.isnan(gap) else f"{gap:.2f}" for gap in gaps])
    for label, own in TORNEDE.items():
        row(f"Tornede et al.: {label}", [f"{1 - own[s.name]:.2f}" if s.name in own else "" for s in scenarios])
