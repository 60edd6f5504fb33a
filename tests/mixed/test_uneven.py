"""Mixed models of experiments with failures, time limits, holes and unequal spread."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import expkit as ek
from expkit._core.errors import InputError, Question
from expkit.mixed import analyze, fit
from tests.support import uneven
from tests.support.comparing import said


def drawn(seed=0, **options):
    return uneven.experiment(np.random.default_rng(seed), **options)


def cell_means(runs, value="cost"):
    return runs[runs["status"] != "error"].pivot_table(value, "instance", "algorithm")


def pair(means, a, b):
    return means.pairs.set_index(["a", "b"]).loc[a, b]


def test_a_crash_does_not_win():
    runs = drawn(shifts=(0, 2), failures=(0, 0.4))
    means = analyze(runs, "cost").means()
    lost = (runs["status"] == "error").sum()
    assert means.summary.startswith(f"{lost} of 100 runs of B failed.") and "A has the lowest mean" in means.summary
    assert list(means.to_frame()["failed"]) == [0, lost]
    assert means.to_frame()["mean"]["B"] == approx(22, abs=0.5)
    assert f"{lost}% failed" in str(ek.plots.paired_comparisons(means))


@pytest.mark.parametrize("others", [1, 2])
def test_survivors_are_not_crowned(others):
    runs = drawn(runs=(5,) * (1 + others), shifts=(-3, 0, 2)[: 1 + others], failures=(0.5, 0, 0)[: 1 + others])
    text = analyze(runs, "cost").means().summary
    assert "A fails more often" in text and "A has the lowest" not in text
    assert ("B has the lowest mean" in text) == (others == 2)


def test_one_crash_or_equal_rates_take_no_crown():
    runs = drawn(shifts=(-3, 0))
    runs.loc[0, "status"] = "error"
    for table in (runs, drawn(shifts=(-3, 0), failures=0.3)):
        text = analyze(table, "cost").means().summary
        assert text.index("failed") < text.index("A has the lowest mean")


def test_failures_on_instances_that_the_rival_never_ran_are_no_excess():
    runs = drawn(runs=(5, 5, 5), shifts=(-3, 0, 0))
    is_hard = runs["instance"].str[1:].astype(int) >= 10
    runs = runs.assign(status=np.where(is_hard & (runs["run"] > 1), "error", "ok"))
    assert "A has the lowest mean" in analyze(runs[~is_hard | (runs["algorithm"] != "C")], "cost").means().summary


def test_an_algorithm_whose_runs_all_failed_is_named():
    assert "100 of 100 runs of C failed" in analyze(drawn(runs=(5, 5, 5), failures=(0, 0, 1)), "cost").means().summary
    with pytest.raises(InputError, match="100 of 100 runs of B failed"):
        analyze(drawn(failures=(0, 1)), "cost").means()


def test_times_at_a_limit_count_as_the_limit_of_their_instance():
    runs = drawn(skewed=True, shifts=(0, 0.8), spreads=(0.2, 2)).rename(columns={"cost": "time"})
    runs["cutoff"] = np.where(runs["instance"] < "i5", 4, 8)
    is_late = runs["time"] > runs["cutoff"]
    recorded = runs.assign(time=runs["time"].mask(is_late), status=np.where(is_late, "timeout", "ok"))
    means = analyze(recorded, "time", "algorithm").means()
    expected = runs["time"].clip(upper=runs["cutoff"]).groupby(runs["algorithm"]).mean()
    assert list(means.to_frame()["mean"]) == approx(list(expected))
    assert means.summary.index("did not finish") < means.summary.index("A has the lowest mean")


def test_each_tested_term_interacts_with_the_instance():
    runs = drawn(runs=(5,) * 4, interaction=1)
    runs = runs.assign(p=runs["algorithm"].isin(["A", "B"]), q=runs["algorithm"].isin(["A", "C"]))
    for table in (runs, runs[runs["instance"] < "i15"]):
        expected = stats.ttest_1samp(cell_means(table) @ [1, -1, -1, 1], 0).pvalue
        assert analyze(table, "cost", ["p", "q"]).anova()["pvalue"]["p:q"] == approx(expected)
    assert "instance:p:q" not in analyze(runs, "cost", ["p", "q"], random_order=1).formula


def test_so_does_each_where_the_formula_would_grow_too_large():
    rng = np.random.default_rng(0)
    instance, *levels = np.indices((8, *[2] * 6)).reshape(7, -1)
    runs = pd.DataFrame(dict(zip("abcdef", levels, strict=True))).assign(instance=instance)
    signs = (2 * runs["a"] - 1) * (2 * runs["b"] - 1)
    runs["y"] = rng.normal(size=len(runs)) + rng.normal(size=8)[instance] * signs
    expected = stats.ttest_1samp((runs["y"] * signs).groupby(instance).mean(), 0).pvalue
    assert analyze(runs, "y", list("abcdef"), classes=[]).anova()["pvalue"]["a:b"] == approx(expected)


@pytest.mark.parametrize("name", ["relative error", "invariant error"])
def test_errors_with_references_from_the_runs_get_the_paired_test(name):
    runs = drawn(3, interaction=2)
    by_instance = runs.groupby("instance")["cost"]
    best, worst = by_instance.transform("min"), by_instance.transform("max")
    runs["gap"] = (runs["cost"] - best) / (best if name == "relative error" else worst - best)
    expected = stats.ttest_rel(*cell_means(runs, "gap").to_numpy().T).pvalue
    for model in (
        analyze(runs, "cost", transformation=name),
        analyze(runs, "gap"),
        fit("cost ~ algorithm + (1 | instance / algorithm)", runs, transformation=name),
    ):
        assert [model.anova()["pvalue"].iloc[0], model.means().pairs["pvalue"][0]] == approx([expected] * 2)


def test_a_pair_is_tested_on_the_instances_that_both_ran():
    runs = drawn(runs=(3, 3, 3), shifts=(0, 4, 8), units=4)
    sizes = runs.groupby("instance")["cost"].transform("mean")
    runs = runs[(runs["algorithm"] != "C") | (sizes < sizes.median())]
    means, cells = analyze(runs, "cost").means(), cell_means(runs).dropna()
    found, test = pair(means, "B", "C"), stats.ttest_rel(cells["B"], cells["C"])
    assert (found["instances"], found["difference"]) == approx((10, (cells["B"] - cells["C"]).mean()))
    assert found["difference"] < 0 and found["pvalue"] == approx(1 - (1 - test.pvalue) ** 3)
    assert "shared instances" in means.summary


def test_a_wild_third_algorithm_hides_no_difference():
    runs = drawn(runs=(5, 5, 5), shifts=(0, 1, 30), spreads=(1, 1, 50))
    model, cells = analyze(runs, "cost"), cell_means(runs)
    means = model.means()
    assert pair(means, "A", "B")["standard_error"] == approx(stats.sem(cells["A"] - cells["B"]))
    assert pair(means, "A", "B")["significant"]
    assert list(means.to_frame()["standard_error"]) == approx(list(cells.sem()))
    # Huynh and Feldt's test, from the covariance of the centred columns.
    centred, (n, k) = cells.sub(cells.mean(axis=1), axis=0), cells.shape
    covariance = centred.cov().to_numpy()
    seen, f = covariance.trace() ** 2 / (covariance**2).sum(), n * (centred.mean() ** 2).sum() / covariance.trace()
    df = (n * seen - 2) / (n - 1 - seen)
    assert 1 < df < k - 1 and model.anova()["pvalue"].iloc[0] == approx(stats.f.sf(f, df, df * (n - 1)))


def test_classes_of_unequal_spread_get_welch_s_error():
    rng, is_small = np.random.default_rng(0), np.arange(50) < 12
    values = rng.normal(0, np.where(is_small, 8, 1))
    runs = pd.DataFrame({"instance": range(50), "kind": is_small, "y": values}).loc[np.arange(50).repeat(2)]
    runs["y"] += np.tile([-0.1, 0.1], 50)
    expected = stats.ttest_ind(values[is_small], values[~is_small], equal_var=False).statistic
    assert analyze(runs, "y", "kind").anova()["statistic"].iloc[0] == approx(expected**2)


def test_unequal_spread_is_no_interaction():
    tests = [
        analyze(drawn(seed, runs=(12, 3), spreads=(1, 4), interaction=size), "cost").variance_tests().iloc[1]
        for size in (0, 4)
        for seed in range(8)
    ]
    none, real = np.split(pd.DataFrame(tests)[["statistic", "pvalue"]].to_numpy(float), 2)
    assert none[:, 0].mean() == approx(1, abs=0.3) and (none[:, 1] < 0.05).sum() <= 1 and (real[:, 1] < 0.05).all()


def test_the_interval_of_a_skewed_mean_leans_into_the_tail():
    runs = drawn(1, skewed=True, spreads=1.5, instances=40)
    for sign in (1, -1):
        table = analyze(runs.assign(cost=sign * runs["cost"]), "cost").means().to_frame()
        assert (sign * (table["high"] + table["low"] - 2 * table["mean"]) > 0.2 * table["standard_error"]).all()


def test_even_data_keep_the_model_s_own_tests():
    model = analyze(runs := drawn(runs=(5, 5, 5), interaction=0.5), "cost")
    textbook = fit(model.formula, runs)
    pd.testing.assert_frame_equal(model.anova(), textbook.anova())
    pd.testing.assert_frame_equal(model.means().pairs, textbook.means().pairs)


def test_directions_come_from_the_name_or_from_each_instance():
    runs = drawn(shifts=(0, 2))
    assert "B has the highest mean" in analyze(runs.rename(columns={"cost": "accuracy"})).means().summary
    is_up = runs["instance"] < "i5"
    both = runs.assign(cost=np.where(is_up, 40 - runs["cost"], runs["cost"]), maximize_cost=is_up)
    assert pair(analyze(both, "cost").means(), "A", "B")["difference"] == approx(-2, abs=0.4)


def test_what_is_open_is_asked():
    runs = drawn()
    for change in (
        {"status": np.where(runs.index % 9, "ok", "wobbly")},
        {"algorithm": runs["algorithm"].replace("B", "a")},
    ):
        with pytest.raises(Question):
            analyze(runs.assign(**change), "cost")
    chosen = runs.assign(status=np.where(runs["algorithm"] == "A", "warm", "cold"))
    assert len(fit("cost ~ status + (1 | instance)", chosen).anova()) == 1


@pytest.mark.parametrize("seed", range(3))
def test_invariants(seed):
    rng = np.random.default_rng(seed)
    runs = uneven.experiment(
        rng, runs=(2, 4, 6), shifts=(0, 1, 1), failures=(0, 0.3, 0.1), holes=(0, 0, 0.4 * (seed > 0))
    )
    base = analyze(runs, "cost")
    means = base.means()
    renamed, back = uneven.renamed(runs)
    for changed in (
        uneven.with_other_failed_values(runs, rng),
        uneven.with_synonyms(runs, rng),
        uneven.with_lone_instance(runs),
        uneven.negated(runs),
        uneven.shuffled(runs, rng),
        renamed,
    ):
        model = analyze(changed, "cost")
        assert model.anova()["statistic"].iloc[0] == approx(base.anova()["statistic"].iloc[0], rel=1e-5)
        assert sorted(model.means().pairs["pvalue"]) == approx(sorted(means.pairs["pvalue"]), rel=1e-4)
    assert "lone" in said(analyze(uneven.with_lone_instance(runs), "cost"))
    best = analyze(renamed, "cost").means().summary.split(" has the lowest")[0].split()[-1]
    assert back[best] == means.to_frame()["mean"].idxmin() == "A"
    assert not means.pairs.query("a == 'A' and significant and difference > 0").size
