"""Mixed models beside lmerTest, mixedlm and statsmodels: `python tests/benchmarks/mixed.py [agreement] [speed]`.

It needs R with lmerTest, pbkrtest and jsonlite, and `pip install mixedlm`.
"""

import json
import resource
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from run import row, seconds

import expkit as ek

DESIGNS = 240
FORMULAS = [
    "y ~ a + (1 | instance) + (1 | instance:a)",
    "y ~ a * type + (1 | instance / a)",
    "y ~ (a + b + type)^2 + (1 | instance) + (1 | instance:a) + (1 | instance:b)",
    "y ~ a * b * type + (1 | instance) + (1 | instance:a) + (1 | instance:b) + (1 | instance:a:b)",
    "y ~ a * b + (1 | instance) + (1 | machine)",
    "y ~ a + type + (1 | instance) + (1 | instance:a) + (1 | machine) + (1 | machine:b)",
    "y ~ a * x + b + (1 | instance) + (1 | instance:b)",
    "y ~ type * a + (1 | instance:a) + (1 | instance:b)",
]
GENERAL = (
    "y ~ type * density * weights + c * n * k + (1 | instance) + (1 | instance:c) + (1 | instance:n) + (1 | instance:k)"
)


def labelled(**codes):
    return pd.DataFrame(
        {name: pd.Categorical(own).rename_categories(f"{name}{{:04}}".format) for name, own in codes.items()}
    )


def random_design(rng):
    """Unequal classes and replicates, empty cells, and variances from zero to fifty times the residual one."""
    instance, a, b, _ = np.indices(rng.integers([6, 2, 2, 2], [16, 5, 4, 4])).reshape(4, -1)
    kind, machine = np.minimum(instance // 2, rng.integers(1, 3)), rng.integers(5, size=len(a))
    x, y = rng.normal(size=(2, len(a)))
    y += 0.3 * (a + b + kind + x)
    for group in (instance, instance * 5 + a, instance * 5 + b, instance * 25 + a * 5 + b, machine):
        y += rng.normal(0, rng.choice([0, 0.3, 1, 2, 7]), group.max() + 1)[group]
    is_kept = rng.random(len(y)) > rng.uniform(0.05, 0.4)
    if rng.random() < 0.2 and a.max() > 1:
        is_kept &= (a != 1) | (b != 1)
    return labelled(instance=instance, a=a, b=b, type=kind, machine=machine).assign(x=x, y=y)[is_kept]


def general_design(instances):
    """18 classes of that many instances, 27 algorithms and 5 runs, of which a tenth are missing."""
    rng = np.random.default_rng(0)
    kind, density, weights, number, c, n, k, _ = np.indices((3, 3, 2, instances, 3, 3, 3, 5)).reshape(8, -1)
    instance = ((kind * 3 + density) * 2 + weights) * instances + number
    y = rng.normal(0.5 * kind + 0.2 * density + 0.3 * weights + 0.3 * c + 0.2 * n + 0.05 * k, 0.35)
    for group, sd in ((instance, 0.8), (instance * 3 + c, 0.3), (instance * 3 + n, 0.4), (instance * 3 + k, 0.2)):
        y += rng.normal(0, sd, group.max() + 1)[group]
    runs = labelled(type=kind, density=density, weights=weights, instance=instance, c=c, n=n, k=k).assign(y=y)
    return runs[rng.random(len(y)) > 0.1].astype(dict.fromkeys(runs.columns[:-1], "str")).reset_index(drop=True)


def in_r(cases, mode):
    with tempfile.TemporaryDirectory() as folder:
        for i, (_, runs) in enumerate(cases):
            runs.to_csv(Path(folder, f"{i}.csv"), index=False)
        Path(folder, "cases.tsv").write_text("".join(f"{i}.csv\t{formula}\n" for i, (formula, _) in enumerate(cases)))
        subprocess.run(["Rscript", Path(__file__).with_name("lmer.R"), folder, mode], check=True)
        return json.loads(Path(folder, "answers.json").read_text())


def differences(formula, runs, answer):
    model = ek.mixed.fit(formula, runs)
    theirs = {
        frozenset(term.lower().split(":")): value
        for term, value in zip(answer["term"], answer["variance"], strict=True)
    }
    expected = np.array([theirs[frozenset(term.split(":"))] for term in model.variances.index])
    found = {
        "REML criterion": model.reml_criterion - answer["criterion"][0],
        "ML criterion": -2 * model.log_likelihood - answer["ml"][0],
        # A variance at zero has no relative difference.
        "variances": abs((model.variances - expected) / np.maximum(expected, 1e-4 * expected[-1])).max(),
    }
    for method in ("satterthwaite", "kenward-roger"):
        ours, expected = model.anova(method), pd.DataFrame(answer[method]).set_index("term").dropna()
        found[f"F and df, {method}"] = abs((ours[expected.columns] / expected).to_numpy(float) - 1).max()
    return found


def agreement():
    rng = np.random.default_rng(1)
    cases = [(FORMULAS[i % len(FORMULAS)], random_design(rng)) for i in range(DESIGNS)]
    found = pd.DataFrame([differences(*case, answer) for case, answer in zip(cases, in_r(cases, "exact"), strict=True)])
    is_better = found[["REML criterion", "ML criterion"]] < -1e-6
    counts = ", ".join(f"{amount} by {name.split()[0]}" for name, amount in is_better.sum().items())
    row(f"Of {DESIGNS} random designs, those in which lme4 stopped at a worse optimum", counts)
    for name, values in found.items():
        values = values[~is_better["ML criterion" if name == "ML criterion" else "REML criterion"]]
        row(
            f"Worst difference from lmerTest: {name}",
            f"{abs(values).max(skipna=False):.1e}",
            "1e-6" if "criterion" in name else "1e-3",
        )


def with_a_million_runs():
    runs = general_design(460)
    (time,) = seconds(lambda: ek.mixed.fit(GENERAL, runs).anova("kenward-roger"), repeats=1)
    return time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def speed():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        time, gigabytes = pool.submit(with_a_million_runs).result()
    row(
        "Mixed model with Kenward-Roger, a million runs",
        f"{time:.1f} s; {gigabytes:.2f} GB for the whole process",
        "2 GB",
    )
    import mixedlm
    import statsmodels.formula.api as smf

    warnings.simplefilter("ignore")
    parts = {name: f"0 + {name}" for name in "cnk"}
    for runs in map(general_design, (5, 50)):
        (ours,) = seconds(lambda runs=runs: ek.mixed.fit(GENERAL, runs).anova())
        peers = seconds(
            lambda runs=runs: mixedlm.anova_type3(mixedlm.lmer(GENERAL, runs)),
            lambda runs=runs: smf.mixedlm(GENERAL.split(" + (")[0], runs, "1", parts, groups="instance").fit(),
            repeats=1,
        )
        times = {"lmerTest": in_r([(GENERAL, runs)], "timed")[0]["seconds"][0]} | dict(
            zip(("mixedlm", "statsmodels"), peers, strict=True)
        )
        ratios = "; ".join(f"{time / ours:.0f} times faster than {name} ({time:.3g} s)" for name, time in times.items())
        row(
            f"Mixed model and F table, {len(runs):,} runs",
            f"{ours:.3f} s: {ratios}",
            "10 times lmerTest, aiming for 30",
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("agreement", "speed"):
        {"agreement": agreement, "speed": speed}[name]()
