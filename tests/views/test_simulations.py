import math
import re

import numpy as np
import plotly.graph_objects as go
import pytest
from scipy import stats

import expkit as ek
from expkit.export import kernel
from expkit.export.serialization import Packer
from expkit.views._base.controls import Scale
from expkit.views.simulations import TOPICS
from expkit.views.simulations.experiments import MOST_INSTANCES, POPULATIONS, REAL_SHIFT, REPEATS
from expkit.widgets.simulations import simulation


def outcome(topic, **settings):
    view = TOPICS[topic]()
    return view.result(view.settle(settings))


def noise(*shape):
    """What an experiment draws first under the default seed."""
    return np.random.default_rng(1).standard_normal((*shape, REPEATS))


def is_near(average, expected):
    return abs(average.simulated - expected) <= 4 * average.standard_error


@pytest.mark.parametrize(
    ("topic", "settings"),
    [
        ("sign test", {}),
        ("sign test", {"win_chance": 0.3, "instances": 37, "alpha": 0.1}),
        ("central limit", {"population": "normal", "runs": 3}),
        *(("estimators", {"population": name, "runs": runs}) for name in POPULATIONS for runs in (1, 20)),
        ("intervals", {"runs": 2}),
        ("intervals", {"runs": 30, "confidence": 70}),
        ("errors", {}),
        ("errors", {"instances": 3, "difference": 1.5, "alpha": 0.2}),
        ("power", {"instances": 4, "difference": 1}),
        ("power", {"difference": 0}),
        ("multiple testing", {}),
        ("multiple testing", {"real": 0, "tests": 3, "alpha": 0.2}),
        ("fixed instances", {}),
        ("fixed instances", {"runs": 2, "interaction": 0.3, "instances": 30}),
        ("severity", {}),
        ("severity", {"claim": 0.6, "instances": 5}),
        ("regression", {}),
        ("regression", {"sizes": 3, "exponent": 1, "alpha": 0.2}),
    ],
)
def test_simulation_and_theory_agree(topic, settings):
    for name, average in outcome(topic, **settings).averages.items():
        if math.isnan(average.theory):
            assert name.endswith("Holm")
        else:
            assert is_near(average, average.theory), name


@pytest.mark.parametrize("instances", [5, 6, 20, 51])
def test_the_sign_test_is_scipy_s(instances):
    result = outcome("sign test", instances=instances, win_chance=0.7)
    for wins, pvalue, rejects in result.experiments.drop_duplicates().itertuples(index=False):
        assert pvalue == pytest.approx(stats.binomtest(wins, instances).pvalue)
        assert rejects == (pvalue <= 0.05)
    needed = int(stats.binom.ppf(0.975, instances, 0.5)) + 1
    assert (f"It takes {needed} wins" if needed <= instances else "above alpha") in result.summary


def test_means_of_skewed_runs_have_the_tails_of_a_gamma_distribution():
    averages = outcome("central limit", population="skewed", runs=10).averages
    exact = stats.gamma(10, scale=1)
    low, high = stats.norm.interval(0.95, exact.mean(), exact.std())
    assert is_near(averages["lower tail"], exact.cdf(low)) and is_near(averages["upper tail"], exact.sf(high))
    assert not is_near(averages["lower tail"], 0.025)


@pytest.mark.parametrize("name", POPULATIONS)
def test_the_variance_of_a_mean_falls_with_the_runs_whatever_the_shape(name):
    variance = outcome("central limit", population=name, runs=40).averages["variance of the mean"]
    assert is_near(variance, variance.theory)


def test_the_expected_best_run_matches_closed_forms():
    assert POPULATIONS["skewed"].expected_best(100) == pytest.approx(10 / 100, rel=1e-4)
    assert POPULATIONS["normal"].expected_best(2) == pytest.approx(10 - 2 / math.sqrt(math.pi), rel=1e-4)


def test_intervals_hold_too_seldom_under_a_long_tail():
    result = outcome("intervals", population="long tail")
    assert result.averages["coverage"].simulated < 0.85
    assert (result.experiments["high"] < 10).sum() > 10 * (result.experiments["low"] > 10).sum()


def test_t_tests_and_their_power_are_scipy_s():
    expected = stats.ncf.sf(stats.f.isf(0.05, 1, 22), 1, 22, 0.5**2 * 23)  # The square of t is an F.
    errors, power = outcome("errors", instances=23), outcome("power", instances=23)
    assert errors.averages["misses"].theory == pytest.approx(1 - expected)
    assert power.averages["rejected"].theory == pytest.approx(expected)
    assert errors.experiments["t_apart"].to_numpy() == pytest.approx(stats.ttest_1samp(noise(2, 23)[1], -0.5).statistic)
    rejects = stats.ttest_1samp(noise(MOST_INSTANCES)[:23], -0.5).pvalue < 0.05
    assert (power.experiments["rejects"] == rejects).all()


@pytest.mark.parametrize("method", ["bonferroni", "holm"])
def test_corrections_reject_what_adjusted_p_values_do(method):
    z = noise(6)[:, :200] + np.array([REAL_SHIFT] * 4 + [0] * 2)[:, None]
    expected = [(ek.compare.adjust(p, method)[4:] <= 0.2).sum() for p in 2 * stats.norm.sf(np.abs(z.T))]
    found = outcome("multiple testing", tests=2, real=4, alpha=0.2).experiments[f"false_alarms_{method}"]
    assert found[:200].tolist() == expected and any(expected)


def test_holm_finds_more_than_bonferroni_and_keeps_the_level():
    rates = outcome("multiple testing", tests=5, real=30).to_frame()["simulated"]
    assert rates["found, Holm"] > rates["found, Bonferroni"] + 0.03
    assert rates["any false alarm, Bonferroni"] < rates["any false alarm, Holm"] < 0.05


def test_severity_at_no_difference_is_one_minus_the_one_sided_p_value():
    result = outcome("severity", claim=0, observed=0.1, instances=100)
    assert result.averages["severity"].theory == pytest.approx(1 - 0.1587, abs=1e-4)


def test_the_slope_and_its_error_are_scipy_s():
    result = outcome("regression", sizes=4)
    line = stats.linregress(np.log(result.curves.index), np.log(result.curves["first"]))
    assert result.experiments.loc[0, ["slope", "standard_error"]].tolist() == pytest.approx([line.slope, line.stderr])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("topic", TOPICS)
def test_every_corner_of_the_sliders_draws(topic):
    view = TOPICS[topic]()
    domains = view.settle({}).domains
    corners = [{}]
    for name, domain in domains.items():
        if domain:
            ends = (domain.low, domain.high) if isinstance(domain, Scale) else domain
            corners = [corner | {name: end} for corner in corners for end in ends]
    for corner in corners:
        verdict, figure, _ = blocks = view.draw(view.sections[0], view.settle(corner))
        assert "simulated" in verdict.text.lower() and not re.search(r"\b(nan|inf)\b", verdict.text), corner
        packer = Packer()
        packer.compressed(packer.blocks(blocks))  # Refuses an axis whose range is not finite.
    go.Figure(figure.spec)  # Refuses what plotly does not know.


def test_the_seed_decides_the_experiments():
    first, again, other = (outcome("intervals", seed=seed).experiments for seed in (3, 3, 4))
    assert first.equals(again) and not first.equals(other)


def test_controls_and_settings_follow_each_other():
    live = simulation("Sign test", instances=10)
    board = live._board
    board.inputs["instances"].widget.value = 19.999999999999996  # As a browser sends it.
    live.set(win_chance=0.7)
    assert live.settings == {"win_chance": 0.7, "instances": 20, "alpha": 0.05, "seed": 1}
    assert board.inputs["win_chance"].widget.value == 0.7
    assert next(iter(board.panels.values())).blocks[0].text == live.result.summary
    board.inputs["seed"].widget.value = "soon"
    assert "seed must be a whole number" in live.error and live.settings["seed"] == 1


@pytest.mark.parametrize(
    ("topic", "settings", "message"),
    [
        ("bootstrap", {}, "topic= is 'bootstrap'. The choices are 'sign test'"),
        (None, {}, "topic= is None"),
        ("power", {"n": 5}, "no setting 'n'. The settings are 'difference', 'instances'"),
        ("power", {"instances": 10**6}, "instances must be from 3 to 100"),
        ("power", {"instances": 7.5}, "instances must be a whole number, not 7.5"),
        ("power", {"alpha": math.nan}, "alpha must be a number"),
        ("intervals", {"confidence": 0.95}, "confidence must be from 50 to 99"),
        ("intervals", {"population": "cauchy"}, "no population 'cauchy'"),
        ("severity", {"seed": -1}, "seed must be a whole number"),
    ],
)
def test_bad_input_is_explained(topic, settings, message):
    with pytest.raises(ek.InputError, match=re.escape(message)):
        simulation(topic, **settings)


def test_an_export_holds_the_main_slider_and_records_the_settings(monkeypatch):
    monkeypatch.setattr(kernel, "record", kernel.Record())
    live = simulation("central limit", runs=6, seed=9)
    html = live._repr_mimebundle_()["text/html"]
    assert live.result.summary in html and "Fixed here: population: skewed; seed: 9." in html
    assert kernel.record.settings == [
        ("Simulation of the central limit theorem", "runs: 6; population: skewed; seed: 9")
    ]
    assert len(html) < 100_000
