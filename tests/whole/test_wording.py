"""Sentences say what the numbers beside them show."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import expkit as ek
from expkit._core.text import listing, natural_order


def one_instance(**samples):
    rows = [(name, "i", run, y) for name, own in samples.items() for run, y in enumerate(own)]
    return pd.DataFrame(rows, columns=["algorithm", "instance", "run", "y"])


def test_a_list_names_a_last_item_rather_than_count_it():
    assert listing("abc", most=2, quote=False) == "a, b and c"
    assert listing("abcd", most=2, quote=False) == "a, b and 2 more"


def test_names_of_one_number_have_one_order():
    assert sorted(["1", "01"], key=natural_order) == sorted(["01", "1"], key=natural_order)


def test_a_confidence_level_is_not_rounded():
    runs = one_instance(a=[1, 2, 3], b=[2, 4, 5])
    assert "97.5% interval" in ek.compare.analyze(runs, family="parametric", alpha=0.025).summary


def test_an_interval_that_excludes_zero_beside_an_undecided_pair_is_explained():
    a = np.arange(5.0)
    assert 0.025 < stats.ttest_ind(a, a + 2.5).pvalue < 0.05
    runs = one_instance(a=a, b=a + 2.5, c=a + 2.6)
    assert "not corrected for the 3 pairs" in ek.compare.analyze(runs, family="parametric").summary
    for correction in ("none", "tukey"):
        assert "unlike" not in ek.compare.analyze(runs, family="parametric", correction=correction).summary
    few = one_instance(a=[1, 2, 3], b=[11, 12, 13])
    assert "unlike the test assumes normal errors" in ek.compare.analyze(few, family="permutation").summary
    assert "no width" in ek.compare.analyze(one_instance(a=[1, 1], b=[2, 2]), family="parametric").summary


def test_skew_is_not_called_heavy_tails():
    errors = stats.beta.ppf((np.arange(200) + 0.5) / 200, 0.4, 1.6)
    assert stats.skew(errors) > 1 and stats.kurtosis(errors) < 1
    runs = pd.concat(one_instance(a=errors + shift).assign(instance=f"i{shift}") for shift in range(6))
    said = " ".join(ek.mixed.fit("y ~ 1 + (1 | instance)", runs).caveats)
    assert "are skewed" in said and "heavy" not in said


def test_all_missing_cells_are_counted():
    runs = pd.DataFrame({"algorithm": "a", "instance": [f"i{i}" for i in range(10_100)], "run": 1, "y": 1.0})
    runs = pd.concat([runs, runs.head(2).assign(algorithm="b", y=2.0)])
    assert "Left out: 10,098 instances" in ek.compare.analyze(runs, "y").summary


@pytest.mark.parametrize(
    "name",
    [
        "attainment",
        "compare",
        "doe",
        "course",
        "experiment",
        "plots",
        "selection",
        "widgets",
        "extremes",
        "mixed",
        "solvers",
        "survival",
        "tuning",
    ],
)
def test_a_package_lists_only_its_public_names(name):
    package = getattr(ek, name)
    assert dir(package) == sorted(package.__all__)


def test_a_constrained_search_takes_no_dict_for_true():
    with pytest.raises(ek.InputError, match="maximize= is True or False"):
        ek.doe.constrained_search(min, {"x": (0, 1)}, limits={"time": 1}, budget=99, maximize={"cost": False})


def test_means_without_degrees_of_freedom_are_explained():
    model = ek.mixed.analyze(ek.read_runs(ek.sample_path("continuous")), "cost", ["algorithm"])
    with pytest.raises(ek.InputError, match="next to no degrees of freedom"):
        model.means("algorithm")
