import json

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
import statsmodels.api as sm
from hypothesis import given, settings, strategies as st
from pytest import approx
from scipy import optimize, stats

from expkit._core.errors import InputError
from expkit.plots.survival import regression as plots
from expkit.survival import accelerated_failure, beran, cox, fit, heavy_tail
from expkit.survival.regression.likelihood import clustered
from tests.support import paths
from tests.support.comparing import warns_of

REFERENCE = paths.REFERENCE / "survival"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())
RUNS = pd.read_csv(REFERENCE / "runs.csv")
MODELS = ("exponential", "weibull", "lognormal")
REGRESSIONS = pytest.mark.parametrize("regression", [cox, accelerated_failure])
# From R's survival 3.5.3: coxph and survreg of algorithm + size, with cluster = instance.
CLUSTERED = {
    "efron": [0.237336909848, 0.326661112006, 0.046138861316],
    "breslow": [0.2351267540479, 0.3246748175455, 0.0445219594438],
    "exponential": [0.2452790158562, 0.3213511306380, 0.0365058996018],
    "weibull": [0.2564108641275, 0.3272866612789, 0.0469312931577],
    "lognormal": [0.2501587768465, 0.3491634836030, 0.0827814957404],
}


def table(time, limit=np.inf, **columns):
    time = np.asarray(time, dtype=float)
    return pd.DataFrame({"algorithm": "A", "time": np.minimum(time, limit), "solved": time <= limit, **columns})


def never(name):
    runs = RUNS.assign(solved=RUNS.solved * (RUNS.algorithm != name), time=RUNS.time.mask(RUNS.algorithm == name, 150))
    return runs.assign(cutoff=runs.time.where(runs.solved == 0, 150))


@pytest.mark.parametrize("model", MODELS)
def test_fits_agree_with_r(model):
    frame = fit(RUNS).to_frame()
    for name, expected in EXPECTED["fit"].items():
        own, row = expected[model], frame.loc[name, model]
        assert [np.log(row["scale"]), row["scale error"] / row["scale"]] == approx([own["coef"][0], own["se"][0]])
        assert row["shape"] == approx(own["sigma"] ** (1 if model == "lognormal" else -1))
        assert row["shape error"] / row["shape"] == approx(sum(own["se"][1:]))
        assert [row["log likelihood"], row["aic"]] == approx([own["loglik"], own["aic"]], abs=1e-8)
        assert row["best"] == (model == min(expected, key=lambda each: expected[each]["aic"]))


@pytest.mark.parametrize(("model", "family"), [("weibull", stats.weibull_min), ("lognormal", stats.lognorm)])
def test_fitted_curves_and_gaps_agree_with_scipy(model, family):
    runs = table(family.rvs(1.7, scale=30, size=300, random_state=1))
    fits = fit(runs)
    row = fits.to_frame().loc["A", model]
    fitted = family(row["shape"], scale=row["scale"])
    assert fits.best == {"A": model}
    assert fits.solved_by([0, 5, 50]) == approx(fitted.cdf([0, 5, 50]))
    assert [row["median"], row["gap"]] == approx([fitted.median(), stats.kstest(runs.time, fitted.cdf).statistic])
    assert fits.caveats == ()
    assert (
        f"{'Weibull' if model == 'weibull' else 'log-normal'} for B"
        in fit(pd.concat([runs, runs.assign(algorithm="B")])).summary
    )


def test_a_flat_curve_is_told_from_one_that_is_cut_off():
    time = np.random.default_rng(1).exponential(10, 400)
    stuck = fit(table(np.where(np.arange(400) % 2, time, np.inf), 1000))
    assert warns_of(stuck, "flattens for A (at 50%)") and warns_of(stuck, "Even the best model misses")
    short = fit(table(time, 4))
    assert not warns_of(short, "flattens") and not warns_of(short, "misses")
    assert "(extrapolated)" in short.summary and list(short.extrapolated([4, 5])) == [False, True]
    traces = plots.fit_traces(short, {"A": "#000000"}, 0.1, 20, True, None)
    assert [(trace["line"]["dash"], trace["x"][-1]) for trace in traces] == [("dash", 4), ("dot", 20)]
    assert traces[1]["y"] == approx(short.solved_by(traces[1]["x"]))


def test_algorithms_without_a_fit_leave_the_others_standing():
    fits = fit(pd.concat([never("B"), table([7] * 6, algorithm="D", instance=RUNS.instance.unique())]))
    assert fits.algorithms == ("A", "C") and warns_of(fits, "B solved none of 60") and warns_of(fits, "D has only one")
    assert fits.to_frame().loc["A", "aic"].tolist() == approx([EXPECTED["fit"]["A"][each]["aic"] for each in MODELS])
    with pytest.raises(InputError, match="B solved none"):
        fits.solved_by(1, algorithm="B")
    assert "No distribution can be fitted" in fit(table([9, 9], 5))._repr_html_()


def test_zero_times_become_half_a_tick():
    fits = fit(table([0, 0, 0.03, 0.04, 0.5]))
    assert warns_of(fits, "in 2 runs, is taken as 0.005")
    pd.testing.assert_frame_equal(fits.to_frame(), fit(table([0.005, 0.005, 0.03, 0.04, 0.5])).to_frame())


def test_fits_count_instances_equally():
    runs = table([1] * 10 + [9], instance=["easy"] * 10 + ["hard"])
    assert fit(runs, models="exponential").to_frame()["scale"].item() == approx(5)


def test_pareto_index_agrees_with_r():
    tail = heavy_tail(RUNS.assign(algorithm="all", instance="all", cutoff=RUNS.time), threshold=40)
    assert [tail.index, tail.by_threshold.loc[40, "index"]] == approx([EXPECTED["pareto"]["alpha"]] * 2)
    assert tail.standard_error == approx(tail.index / np.sqrt(RUNS.solved[RUNS.time > 40].sum()))
    assert tail.running_mean.tolist() == approx(RUNS.time.expanding().mean().tolist())


@pytest.mark.parametrize(("name", "family"), [("Weibull", stats.weibull_min), ("log-normal", stats.lognorm)])
def test_rival_tails_agree_with_a_direct_search(name, family):
    runs = table(np.random.default_rng(2).lognormal(0, 1, 600), 6)
    above = runs[runs.time > 1]

    def loss(logs):
        fitted = family(np.exp(logs[0]), scale=np.exp(logs[1]))
        return -np.sum(np.where(above.solved, fitted.logpdf(above.time), fitted.logsf(above.time)) - fitted.logsf(1))

    best = optimize.minimize(loss, [0, 0], method="Nelder-Mead")
    assert heavy_tail(runs, threshold=1).aic[name] == approx(4 + 2 * best.fun, abs=1e-3)


def test_heavy_and_light_tails_are_told_apart():
    rng = np.random.default_rng(3)
    heavy = heavy_tail(table(1 + rng.pareto(0.7, 4000), 1000))
    assert (
        heavy.interval[0] < 0.7 < heavy.interval[1] and "consistent with a heavy tail of infinite mean" in heavy.summary
    )
    assert "lighter than any power" in heavy_tail(table(rng.exponential(1, 4000))).summary
    assert "finite mean and variance" in heavy_tail(table(1 + rng.pareto(5, 4000))).summary


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_agrees_with_r(ties):
    result, expected = cox(RUNS, ["size"], ties=ties), EXPECTED["cox"][ties]
    frame = result.to_frame()
    assert list(frame.index) == ["algorithm: B", "algorithm: C", "size"]
    assert frame["coefficient"].tolist() == approx(expected["coef"], rel=1e-8)
    assert frame["standard_error"].tolist() == approx(expected["se"], rel=1e-8)
    assert [result.null_log_likelihood, result.log_likelihood] == approx(expected["loglik_null_and_fit"])
    assert result.estimates.clustered.plain / result.design.scales == approx(CLUSTERED[ties])
    assert frame.loc["size", "reading"] == "slower" and frame.loc["size", "high"] < 1


def test_strata_absorb_the_features_of_instances():
    result, expected = cox(RUNS, ["size"], strata="instance"), EXPECTED["cox"]["efron_strata"]
    assert result.to_frame()["coefficient"].tolist() == approx(expected["coef"])
    assert result.to_frame()["standard_error"].tolist() == approx(expected["se"])
    assert result.estimates.clustered.plain / result.design.scales == approx([0.224611485412, 0.346361773097])
    assert warns_of(result, "'size': absorbed by the strata")


def test_proportionality_agrees_with_cox_zph():
    alone = RUNS.rename(columns={"instance": "group"})
    assert cox(alone, "size").proportionality.tolist() == approx([0.517481715291, 0.223228330001, 0.516092100509])
    assert cox(alone, strata="group").proportionality.tolist() == approx([0.370204092570, 0.217941949193])


@pytest.mark.parametrize("instances", [1, 40])
def test_crossing_curves_are_not_proportional(instances):
    time = np.random.default_rng(4).weibull(np.repeat([0.5, 2], 200))
    runs = table(time, algorithm=np.repeat(["A", "B"], 200), instance=np.arange(400) % instances)
    assert warns_of(cox(runs), "not proportional") and not warns_of(cox(RUNS, "size"), "not proportional")


@pytest.mark.parametrize("model", MODELS)
def test_accelerated_failure_agrees_with_r(model):
    result, expected = accelerated_failure(RUNS, ["size"], model=model), EXPECTED["aft"][model]
    frame = result.to_frame()
    assert [result.intercept, *frame["coefficient"]] == approx(expected["coef"], rel=1e-8)
    assert frame["standard_error"].tolist() == approx(expected["se"][1:4], rel=1e-8)
    assert [result.sigma, result.log_likelihood, result.aic] == approx(
        [expected[k] for k in ("sigma", "loglik", "aic")]
    )
    assert result.estimates.clustered.plain / result.design.scales == approx(CLUSTERED[model])
    assert frame.loc["size", "reading"] == "slower" and frame.loc["size", "low"] > 1
    scale, sigma = np.exp(np.dot(expected["coef"], [1, 0, 1, 2])), expected["sigma"]
    fitted = stats.lognorm(sigma, scale=scale) if model == "lognormal" else stats.weibull_min(1 / sigma, scale=scale)
    predicted = result.predict({"size": 2}, t=30).loc["C"]
    assert [predicted["median"], predicted["solved"]] == approx([fitted.median(), fitted.cdf(30)])
    assert not predicted["extrapolated"] and result.predict({"size": 0})["extrapolated"].all()


def test_corrected_errors_of_a_group_difference_are_welchs():
    rng, cluster = np.random.default_rng(5), np.repeat(np.arange(9), 4)
    x, y = sm.add_constant(1.0 * (cluster < 3)), rng.normal(size=36)
    found = clustered(x * sm.OLS(y, x).fit().resid[:, None], x, cluster, np.linalg.inv(x.T @ x))
    means = y.reshape(9, 4).mean(axis=1)
    assert found.errors[1] == approx(np.hypot(stats.sem(means[:3]), stats.sem(means[3:])))
    assert found.degrees[1] == approx((1 / 3 + 1 / 6) ** 2 / (1 / 18 + 1 / 180))


@REGRESSIONS
def test_clustered_tests_keep_their_level(regression):
    rng, pvalues, naive = np.random.default_rng(6), [], []
    instance, algorithm = np.divmod(np.arange(200) // 10, 2)
    for _ in range(100):
        logs = rng.normal(size=10)[instance] + rng.normal(0, 0.7, (10, 2))[instance, algorithm] + rng.normal(size=200)
        runs = table(np.exp(logs), 4, instance=instance, algorithm=algorithm, size=rng.normal(size=10)[instance])
        frame = regression(runs, "size").to_frame()
        pvalues += list(frame["pvalue"])
        naive += list(frame["coefficient"] / frame["standard_error"])
    assert 0.015 <= np.mean(np.array(pvalues) < 0.05) <= 0.09 and np.mean(np.abs(naive) > 1.96) > 0.25


@REGRESSIONS
@settings(max_examples=10)
@given(power=st.integers(-12, 12), seed=st.integers(0, 99))
def test_units_and_row_order_change_nothing(regression, power, seed):
    changed = RUNS.assign(size=(RUNS["size"] + 1000) * 10.0**power, time=RUNS.time * 10.0**-power)
    frame, plain = (regression(runs, "size").to_frame() for runs in (changed.sample(frac=1, random_state=seed), RUNS))
    assert frame["coefficient"].to_numpy() * [1, 1, 10.0**power] == approx(plain["coefficient"].to_numpy())
    assert frame["pvalue"].tolist() == approx(plain["pvalue"].tolist())
    assert 0.1 < frame.loc["size", "ratio"] < 10


@REGRESSIONS
def test_useless_features_are_named(regression):
    runs = RUNS.assign(twice=2 * RUNS["size"] + 1, flat=0.1, kind=np.where(RUNS.run % 2, "odd", "even"))
    runs.loc[:2, "kind"] = None
    result = regression(runs, ["size", "twice", "flat", "kind"], baseline="C")
    assert (
        warns_of(result, "'twice': aliased")
        and warns_of(result, "'flat': constant")
        and warns_of(result, "3 of 180 runs")
    )
    coded = regression(runs[3:].assign(kind=RUNS.run % 2), ["size", "kind"], baseline="C").to_frame()
    assert list(result.to_frame().index) == ["algorithm: A", "algorithm: B", "size", "kind: odd"]
    assert result.to_frame()["coefficient"].tolist() == approx(coded["coefficient"].tolist())


@REGRESSIONS
@pytest.mark.parametrize("name", ["A", "C"])
def test_an_algorithm_that_solves_nothing_leaves_the_other_terms(regression, name):
    result = regression(never(name), "size")
    frame, rest = result.to_frame(), regression(RUNS[RUNS.algorithm != name], "size").to_frame()
    pd.testing.assert_frame_equal(frame.iloc[:2], rest)
    assert frame.loc[f"algorithm: {name}", "ratio"] == (0 if regression is cox else np.inf)
    assert warns_of(result, f"No run is solved for 'algorithm: {name}'")
    assert plots.runtime_ratios.spec(result)["layout"]["annotations"][0]["text"] == "never solved"


@REGRESSIONS
def test_a_numeric_feature_can_have_an_infinite_coefficient(regression):
    result = regression(never("C").assign(algorithm="A", hard=1.0 * (RUNS.algorithm == "C")), ["size", "hard"])
    rest = regression(RUNS[RUNS.algorithm != "C"].assign(algorithm="A"), "size").to_frame()
    frame = result.to_frame()
    assert frame.loc["hard", "reading"] == "slower, without bound" and warns_of(result, "'hard' is infinite")
    columns = ["coefficient", "standard_error", "instance error"]
    assert frame.loc["size", columns].tolist() == approx(rest.loc["size", columns].tolist(), rel=1e-3)


@REGRESSIONS
def test_a_class_of_one_instance_has_no_error_over_instances(regression):
    result = regression(RUNS.assign(special=RUNS.instance == "i3"), "special")
    row = result.to_frame().loc["special: True"]
    assert (
        warns_of(result, "'special: True' rests on a single instance")
        and row["instance error"] == row["standard_error"]
    )


@REGRESSIONS
def test_an_order_that_turns_with_a_feature_or_with_time_gets_a_caveat(regression):
    rng, (instance, algorithm) = np.random.default_rng(8), np.divmod(np.arange(600) // 5, 2)
    columns = {"instance": instance, "algorithm": np.array(["A", "B"])[algorithm], "size": instance}
    noise, large = rng.normal(0, 0.5, 600), instance >= 30
    runs = table(np.exp(noise + algorithm * (4 * large - 2)), kind=np.where(large, "large", "small"), **columns)
    assert warns_of(regression(runs, "kind"), "B is faster than A where kind is small, but slower where it is large")
    assert warns_of(regression(runs, "size"), "where size is at most 20, but slower where it is at least 39")
    assert warns_of(regression(runs), "The curves of B and A cross")
    assert not warns_of(regression(table(np.exp(noise + algorithm + large), **columns), "size"), "misleads")


def test_beran_agrees_with_r():
    expected, runs = EXPECTED["beran_A"], RUNS[RUNS.algorithm == "A"]
    result = beran(runs, ["size"], {"size": 2}, bandwidth=0.5 / runs["size"].std())
    assert 1 - result.solved_by(expected["time"]) == approx(expected["surv"])
    weight = stats.norm.pdf(runs["size"], 2, 0.5)
    assert result.to_frame()["effective runs"].item() == approx(weight.sum() ** 2 / (weight**2).sum())


def test_neighbours_include_equally_near_runs():
    result = beran(RUNS, "size", {"size": [2, 9]}, neighbours=3)
    for point, size in enumerate([2, 3.5]):
        own = RUNS[(RUNS.algorithm == "B") & (RUNS["size"] == size)]
        curve = stats.ecdf(stats.CensoredData.right_censored(own.time, own.solved == 0)).cdf
        assert result.solved_by([9, 55], algorithm="B", point=point) == approx(curve.evaluate([9, 55]))
    assert warns_of(result, "'size = 9' lies outside the range of size, 1 to 3.5") and warns_of(
        result, "effectively fewer"
    )


def test_cross_validation_is_not_fooled_by_repeated_runs():
    rng, instance = np.random.default_rng(7), np.arange(3000) // 20
    size, noise = rng.uniform(0, 6, (2, 150))[:, instance]
    runs = table(rng.lognormal(2 * np.sin(size), 0.5), 8, instance=instance, size=size, noise=noise)
    useful, useless = beran(runs, "size", {"size": 3}), beran(runs, "noise", {"noise": 3})
    assert useful.bandwidth < 0.2 and useless.bandwidth > 0.5
    assert useful.solved_by(np.exp(2 * np.sin(3))) == approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fit(RUNS, models=["gamma"]), "choices are 'exponential'"),
        (lambda: fit(RUNS).solved_by(-1, algorithm="A"), "0 or more"),
        (lambda: heavy_tail(RUNS), "Choose one with algorithm="),
        (lambda: heavy_tail(never("A"), algorithm="A", instance="i1"), "solved 0 of 10"),
        (lambda: heavy_tail(RUNS, algorithm="A", instance="i1", threshold=149), "Lower threshold="),
        (lambda: cox(RUNS, "time"), "no feature 'time'"),
        (lambda: cox(RUNS, algorithms=["A"]), "needs a term"),
        (lambda: cox(never("A"), baseline="A"), "baseline 'A' solved no run"),
        (lambda: cox(RUNS.assign(solved=0)), "nothing to model"),
        (lambda: cox(table(range(300), name=list(map(str, range(300)))), "name"), "299 terms"),
        (lambda: accelerated_failure(table([1, 1, 2, 2], algorithm=list("AABB"))), "leave no spread"),
        (lambda: accelerated_failure(RUNS, "size").predict(), "no value for the feature 'size'"),
        (lambda: beran(RUNS, "size", {"size": 2}, bandwidth=1, neighbours=5), "not both"),
        (lambda: beran(RUNS, "size", {"sise": 2}), "the features are 'size'"),
        (lambda: beran(RUNS, "size", {"size": 3}).solved_by(151, algorithm="C"), "nothing is known past 150"),
    ],
)
def test_refusals_name_the_cause(call, words):
    with pytest.raises(InputError, match=words):
        call()


@settings(max_examples=20)
@given(st.lists(st.tuples(st.sampled_from("AB"), *[st.integers(0, 3)] * 3, st.booleans()), min_size=1, max_size=14))
def test_tiny_tables_get_a_result_or_a_reason(rows):
    runs = pd.DataFrame(rows, columns=["algorithm", "instance", "size", "time", "solved"])
    for call in (
        lambda: fit(runs),
        lambda: heavy_tail(runs.drop(columns="instance"), algorithm="A"),
        lambda: cox(runs, "size"),
        lambda: cox(runs, "size", strata="instance"),
        lambda: accelerated_failure(runs, "size"),
        lambda: accelerated_failure(runs, "size", model="weibull"),
        lambda: beran(runs, "size", {"size": 1}),
    ):
        try:
            result = call()
        except InputError:
            continue
        assert "nan" not in result._repr_html_()


def test_a_true_model_is_straight_in_its_diagnostic():
    quantiles = (np.arange(5000) + 0.5) / 5000
    families = stats.expon(scale=9), stats.weibull_min(2, scale=9), stats.lognorm(2, scale=9)
    for model, family in zip(MODELS, families, strict=True):
        dots, line = plots.fit_diagnostics.spec(fit(table(family.ppf(quantiles))), model=model)["data"]
        scale = np.asarray if model == "exponential" else np.log
        assert len(dots["x"]) <= 200
        assert dots["y"] == approx(np.interp(scale(dots["x"]), scale(line["x"]), line["y"]), abs=0.02)


def test_figures_are_valid_and_keep_names_as_text():
    runs = RUNS.replace({"algorithm": {"B": "<b>B"}}).rename(columns={"size": "<b>size"})
    for spec in (
        plots.fit_diagnostics.spec(fit(runs)),
        plots.heavy_tail.spec(heavy_tail(runs.drop(columns="instance"), algorithm="<b>B")),
        plots.runtime_ratios.spec(cox(runs, "<b>size")),
        plots.kernel_curves.spec(beran(runs, "<b>size", {"<b>size": [1, 3]})),
    ):
        shown = go.Figure(spec).to_dict()
        for trace in shown["data"]:
            trace.pop("legendgroup", None)
        assert "<b>" not in str(shown) and "&lt;b&gt;B" in str(shown)
