import itertools
import json
import math

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from hypothesis import given, settings, strategies as st
from pytest import approx
from scipy import stats

import expkit as ek
from expkit._core.errors import InputError
from expkit.compare import best_of, floor_and_ceiling, performance, scaling, success_curves
from expkit.plots import local_slopes, scaling_fits, success_over_time, success_rates
from expkit.plots._base import theme
from expkit.plots._base.series import assign_colours
from tests.support.comparing import warns_of

SIZES = np.array([10, 20, 40, 80, 160])


def table(cells, **columns):
    """From {"a/x": costs}, for algorithm a on instance x."""
    rows = [(*key.split("/"), run, cost) for key, costs in cells.items() for run, cost in enumerate(costs, 1)]
    return pd.DataFrame(rows, columns=["algorithm", "instance", "run", "cost"]).assign(**columns)


def runtimes(times, solved, **columns):
    return table({"a/x": times}, solved=np.array(solved, dtype=bool), **columns).rename(columns={"cost": "time"})


def traces_of(hits):
    """Runs that fall from 1 to 0 at these times, or never for None, and stop at time 10."""
    runs = table(hits).rename(columns={"cost": "time"}).astype({"time": float})
    ends = runs.assign(time=10.0, best=runs["time"].isna().astype(float))
    return pd.concat([runs.assign(time=0.0, best=1.0), runs.dropna().assign(best=0.0), ends], ignore_index=True)


def grown(laws, sizes=SIZES, instances=1, runs=1, noise=0.0, rng=0):
    """Times by each algorithm's law, with a lognormal factor for each instance and a smaller one for each run."""
    rng = np.random.default_rng(rng)
    size, instance, run = (axis.ravel() for axis in np.meshgrid(sizes, range(instances), range(runs), indexing="ij"))
    parts = []
    for name, law in laws.items():
        factor = np.exp(noise * (rng.normal(size=len(size) // runs).repeat(runs) + 0.2 * rng.normal(size=len(size))))
        keys = {"algorithm": name, "instance": instance.astype(str), "run": run}
        parts.append(pd.DataFrame({**keys, "n": size, "time": law(size.astype(float)) * factor}))
    return pd.concat(parts, ignore_index=True)


CELLS = st.fixed_dictionaries(
    {f"{a}/{i}": st.lists(st.integers(0, 6), min_size=2, max_size=5) for a in "ab" for i in "xy"}
)
few = settings(max_examples=20)


def test_the_measures_of_a_worked_example():
    runs = runtimes([100, 200, 300, 400, 1000], [1, 1, 1, 0, 0])
    row = performance(runs, budget=1000).to_frame().loc["a"]
    assert list(row[["SR", "AES", "SP1", "SP2", "ERT"]]) == approx([0.6, 200, 1000 / 3, 2600 / 3, 2000 / 3])
    assert warns_of(performance(runs), "largest time")
    assert performance(runs.assign(cutoff=2500)).to_frame().loc["a", "SP2"] == approx(200 + 2500 * 0.4 / 0.6)


def test_a_smaller_budget_cuts_runs_short():
    result = performance(runtimes([100, 200, 300, 400, 1000], [1, 1, 1, 0, 0]), budget=250)
    assert list(result.to_frame().loc["a", ["SR", "ERT"]]) == approx([0.4, (300 + 3 * 250) / 2])
    assert warns_of(result, "1 run whose time exceeds")


@pytest.mark.parametrize(("wins", "runs"), [(874, 1000), (0, 7), (7, 7)])
def test_the_interval_is_wilsons(wins, runs):
    row = performance(table({"a/x": range(runs)}), target=wins - 1, alpha=0.1).to_frame().loc["a"]
    assert (row["SR low"], row["SR high"]) == approx(stats.binomtest(wins, runs).proportion_ci(0.9, "wilson"))


def test_no_success_is_explained():
    result = performance(runtimes([5, 5], [0, 0]))
    row = result.to_frame().loc["a"]
    assert math.isnan(row["AES"]) and list(row[["SP1", "SP2", "ERT"]]) == [math.inf] * 3
    assert result.summary.startswith("No run succeeds") and warns_of(result, "AES does not exist")


def test_a_crash_is_neither_a_success_nor_cheap():
    runs = table({"a/x": [1, 1, 9]}, steps=[10, 1, 40], status=["ok", "error", "timeout"])
    result = performance(runs, target=1, effort="steps", budget=100)
    assert list(result.to_frame().loc["a", ["successes", "ERT"]]) == [1, 10 + 100 + 40]
    assert warns_of(result, "1 of 3 runs of a failed") and warns_of(result, "whole budget to 1 run")


def test_instances_weigh_the_same_whatever_their_runs():
    result = performance(table({"a/x": [0] * 10, "a/y": [4]}), target=0)
    assert list(result.to_frame().loc["a", ["SR", "MBF", "median"]]) == approx([0.5, 2, 2])
    assert warns_of(result, "same weight")


def test_a_missing_cell_drops_its_instance_openly():
    runs = table({"a/x": [2], "b/x": [1], "a/y": [-100]})
    result = performance(runs)
    assert result.summary.startswith("The mean best value is 1 for b and 2 for a (cost minimised).")
    assert "the 1 instance that all ran: b ran 1 of the 2" in result.summary
    assert list(performance(runs, per_instance=True).to_frame().index) == [("x", "a"), ("x", "b"), ("y", "a")]


def test_a_run_without_a_value_fails_only_if_its_status_says_so():
    runs = table({"a/x": [1, None], "b/x": [3, 3], "a/y": [None], "b/y": [50]})
    blank = performance(runs, target=2)
    assert blank.to_frame()[["MBF", "SR"]].to_numpy().tolist() == [[1, 1], [3, 0]]
    assert "2 of 6 runs without a value" in blank.summary
    failed = performance(runs.assign(status=np.where(runs["cost"].isna(), "timeout", "ok")), target=2)
    assert failed.to_frame()[["MBF", "SR", "failed"]].to_numpy().tolist() == [[1, 0.25, 2], [3, 0, 0]]
    assert warns_of(failed, "2 of 3 runs of a failed") and warns_of(failed, "only the 1 instance")


def test_targets_by_number_dict_or_column():
    runs = table({"a/x": [0.1 + 0.2, 1], "a/y": [5, 6]}, known=[0.3, 0.3, 6, 6])
    for target, rates in [(0.3, [0.5, 0]), ({"x": 0.3, "y": 6}, [0.5, 1]), ("known", [0.5, 1])]:
        assert list(performance(runs, target=target, per_instance=True).to_frame()["SR"]) == rates


def test_directions_may_differ_by_instance():
    runs = table({"a/x": [1], "b/x": [2], "a/y": [2], "b/y": [1]}, maximize_cost=[False, False, True, True])
    pooled = performance(runs, target=1.5)
    assert pooled.to_frame()["SR"].to_dict() == {"a": 1, "b": 0} and warns_of(pooled, "no mean of cost")
    assert "a on 2 and b on 0" in performance(runs, per_instance=True).summary


@few
@given(CELLS)
def test_quantiles_weigh_instances_equally(cells):
    levels, columns = [0, 0.25, 0.5, 0.75, 1], ["min", "25%", "median", "75%", "max"]
    pooled, single = (performance(table(cells), per_instance=flag).to_frame()[columns] for flag in (False, True))
    repeated = np.concatenate([np.repeat(cells[key], 60 // len(cells[key])) for key in ("b/x", "b/y")])
    assert list(pooled.loc["b"]) == approx(np.quantile(repeated, levels, method="averaged_inverted_cdf"))
    assert list(single.loc["y", "a"]) == approx(np.quantile(cells["a/y"], levels, method="averaged_inverted_cdf"))


@few
@given(CELLS)
def test_shuffled_and_negated_runs_give_the_same(cells):
    runs = table(cells, steps=lambda runs: runs["run"] * 10)
    mirror = runs.assign(cost=-runs["cost"]).sample(frac=1, random_state=1)
    ours = performance(runs, target=2, effort="steps").to_frame()
    theirs = performance(mirror, target=-2, effort="steps", maximize=True).to_frame()
    pd.testing.assert_frame_equal(ours.loc[:, "SR":], theirs.loc[:, "SR":])
    assert ours[["MBF", "25%", "min"]].to_numpy() == approx(-theirs[["MBF", "75%", "max"]].to_numpy())
    flags = floor_and_ceiling(runs, "cost", target=2), floor_and_ceiling(mirror, "cost", target=-2, maximize=True)
    pd.testing.assert_frame_equal(*(each.to_frame() for each in flags))


@few
@given(CELLS, st.integers(1, 2), st.booleans())
def test_best_of_n_is_the_mean_over_all_subsets(cells, n, maximize):
    found = best_of(table(cells).sample(frac=1, random_state=1), n=n, maximize=maximize)
    subsets = [itertools.combinations(cells[key], n) for key in sorted(cells)]
    assert list(found["cost"]) == approx([np.mean(list(map(max if maximize else min, each))) for each in subsets])
    assert list(found["algorithm"] + "/" + found["instance"]) == sorted(cells)


def test_best_of_n_at_its_edges():
    five = best_of(table({"a/x": [1, 2, 3, 4, 5]}, family="flat", seed=range(5), steps=range(5)), "cost", n=2)
    assert list(five) == ["algorithm", "instance", "run", "family", "cost", "maximize_cost"]
    assert five["cost"][0] == approx(2)
    assert best_of(table({"a/x": range(1, 3001)}), n=1500)["cost"][0] == approx(3001 / 1501)
    assert best_of(table({"a/x": [0.1] * 7}), n=3)["cost"][0] == 0.1
    assert best_of(table({"a/x": [1, 4, None]}), n=1)["cost"][0] == 2.5
    assert best_of(runtimes([2, 5, 5], [1, 0, 0]), n=1)[["time", "failures"]].to_numpy().tolist() == [[4, "2 of 3"]]
    crashes = best_of(table({"a/x": [3, 0, 0], "b/x": [0, 0, 0]}, status=["ok"] + ["crash"] * 5), n=2)
    assert crashes["cost"][0] == 3 and np.isnan(crashes["cost"][1]) and list(crashes["status"]) == ["ok", "error"]


def test_best_of_n_passes_over_a_column_of_lists():
    found = best_of(table({"a/x": [1, 3]}, tour=[[1, 2], [2, 1]], family="flat"), n=1)
    assert list(found) == ["algorithm", "instance", "run", "family", "cost", "maximize_cost"]


def test_unsolved_runs_are_failures_under_another_name_for_the_time():
    runs = runtimes([1, 2, 5], [0, 0, 1], runtime=[1, 2, 5])
    result = performance(runs, "runtime", target=9)
    assert result.to_frame()["successes"].item() == 1 and warns_of(result, "2 of 3 runs of a failed")
    assert best_of(runs, n=1)["failures"].item() == "2 of 3"
    stopped = pd.concat([runs.assign(solved=False), runs.assign(instance="y")])
    assert floor_and_ceiling(stopped, "runtime").to_frame()["all tie"].tolist() == [True, False]


def test_floors_ceilings_and_ties_are_flagged():
    nearly = [0] * 19 + [9]
    cells = {"easy": (nearly, [0] * 20), "fair": (nearly, [0, 9] * 10), "hard": ([0] + [8] * 19, [9] * 20)}
    runs = table({f"{a}/{name}": costs for name, pair in cells.items() for a, costs in zip("ab", pair, strict=True)})
    result = floor_and_ceiling(runs, target=0)
    assert result.to_frame()["verdict"].to_dict() == {"easy": "ceiling", "fair": "informative", "hard": "floor"}
    assert result.share == 2 / 3 and warns_of(result, "cost still varies")
    assert floor_and_ceiling(runs, target=0, floor=0, ceiling=1).flagged == []
    assert floor_and_ceiling(table({"a/x": [0.1 + 0.2], "b/x": [0.3], "a/y": [1], "b/y": [2]})).flagged == ["x"]
    assert floor_and_ceiling(runtimes([5.01, 5.02], [0, 0])).to_frame().loc["x", "all tie"]


def test_a_ceiling_for_only_the_best_is_mentioned():
    result = floor_and_ceiling(table({f"{a}/flat": [20 if a < 6 else 35] * 10 for a in range(9)}), target=20)
    assert result.flagged == [] and warns_of(result, "cannot tell the best apart")


@few
@given(
    st.fixed_dictionaries(
        {f"{a}/{i}": st.lists(st.none() | st.integers(1, 6), min_size=1, max_size=4) for a in "abc" for i in "xy"}
    )
)
def test_success_curves_agree_with_counting(hits):
    def rate(name, budget):
        return np.mean([np.mean([hit is not None and hit <= budget for hit in hits[f"{name}/{i}"]]) for i in "xy"])

    curves = success_curves(traces_of(hits).sample(frac=1, random_state=1), 0)
    counted = np.array([[rate(name, budget) for name in "abc"] for budget in range(7)])
    assert np.array([curves.at(budget) for budget in range(7)]) == approx(counted)
    gaps = np.ptp(counted, axis=1).round(9)
    assert curves.gap == approx(gaps.max())
    assert curves.budget == (gaps.argmax() if gaps.any() else None)


def test_success_curves_say_what_they_cannot_know():
    traces = traces_of({"a/x": [2, 8], "b/x": [3, None]})
    short = traces.assign(time=traces["time"].mask(traces["algorithm"] == "b", traces["time"].clip(upper=5)))
    assert warns_of(success_curves(short, 0), "b ran to time 5 and a to 10")
    assert not warns_of(success_curves(traces, 0), "Budgets differ")
    assert "50% for a against 0% for b" in success_curves(traces.assign(best=-traces["best"]), 0, maximize=True).summary
    nothing = success_curves(traces, -1)
    assert nothing.summary.startswith("No run succeeds") and not success_over_time.spec(nothing)["data"][0]["y"].any()


def test_lower_order_terms_bend_the_exponent():
    triangle = scaling(grown({"a": lambda n: (n**2 + n) / 2}), size="n")
    assert triangle.fits.loc["a", "exponent"] == approx(1.969050, abs=5e-7)
    assert triangle.local_slopes["slope"].iloc[0] == approx(math.log2(210 / 55))
    assert triangle.fits.loc["a", "trend"] == approx(np.polyfit(range(4), triangle.local_slopes["slope"], 1)[0])
    assert warns_of(triangle, "no intervals") and "interval" not in triangle.summary
    sorting = scaling(grown({"a": lambda n: n * np.log(n)}, 100 * SIZES, instances=5), size="n", rng=1)
    assert sorting.fits.loc["a", "exponent"] == approx(1.121538, abs=5e-7)
    assert warns_of(sorting, "fall with size")


def test_the_two_laws_are_told_apart():
    result = scaling(grown({"a": lambda n: 3 * n**2, "b": lambda n: 5 * np.exp(n / 10)}, instances=5), size="n", rng=1)
    fits = result.fits
    assert fits["better fit"].to_dict() == {"a": "power law", "b": "exponential"}
    assert list(fits.loc["a", ["coefficient", "power law held out"]]) == approx([3, 1])
    assert list(fits.loc["b", ["exponential coefficient", "rate", "exponential held out"]]) == approx([5, 0.1, 1])
    line = np.polyfit(np.log(SIZES[:-1]), SIZES[:-1] / 10, 1)
    assert fits.loc["b", "power law held out"] == approx(math.exp(np.polyval(line, math.log(160)) - 16))
    assert result.predict([50], "b", model="exponential") == approx([5 * math.exp(5)])
    assert "n^2.00" in result.summary and "exp(0.1 n)" in result.summary and warns_of(result, "of b rise")


def test_the_interval_covers_the_true_exponent():
    # Runs on an instance are nearly alike: resampling them would cover far less often.
    runs = grown(dict.fromkeys(map(str, range(200)), lambda n: n**1.5), instances=10, runs=5, noise=0.5)
    fits = scaling(runs, size="n", alpha=0.1, resamples=500, rng=1).fits
    assert 0.85 <= ((fits["exponent low"] <= 1.5) & (fits["exponent high"] >= 1.5)).mean() <= 0.96


@pytest.mark.parametrize("instances", [7, 8])
def test_the_interval_is_that_of_a_plain_bootstrap(instances):
    runs = grown({"a": np.square}, instances=instances, noise=0.5)
    rng = np.random.default_rng(1)
    medians = [np.median(rng.choice(times, (20_000, instances)), axis=1) for _, times in runs.groupby("n")["time"]]
    expected = np.quantile(np.polyfit(np.log(SIZES), np.log(medians), 1)[0], [0.025, 0.975])
    fits = scaling(runs, size="n", resamples=20_000, rng=2).fits
    assert list(fits.loc["a", ["exponent low", "exponent high"]]) == approx(expected, abs=0.01)
    shuffled = scaling(runs.sample(frac=1, random_state=1), size="n", resamples=20_000, rng=2).fits
    pd.testing.assert_frame_equal(fits, shuffled)


def test_timeouts_do_not_flatten_the_slope():
    runs = grown({"a": np.square, "b": lambda n: n**4}, instances=21, noise=0.5)
    cut = runs.assign(solved=runs["time"] < 9000, time=runs["time"].clip(upper=9000))
    result = scaling(cut, size="n", rng=1)
    assert 0.5 < result.medians.loc[("a", 80), "finished"] < 1
    assert result.fits.loc["a", "exponent"] == approx(
        scaling(runs[runs["n"] < 160], size="n").fits.loc["a", "exponent"]
    )
    assert warns_of(result, "a at 160") and warns_of(result, "no fit for b")
    assert [trace["name"] for trace in local_slopes.spec(result)["data"]] == ["a"]


def test_a_median_that_barely_exists_leaves_the_interval_open():
    runs = grown({"a": np.square}, instances=5, noise=0.1)
    result = scaling(runs.assign(solved=runs.index < 23), size="n", rng=1)
    assert 1.5 < result.fits.loc["a", "exponent low"] < result.fits.loc["a", "exponent high"] == math.inf
    assert warns_of(result, "unbounded")


def test_crossovers_outside_the_range_are_flagged():
    laws = {"a": np.square, "b": lambda n: 50 * n, "c": lambda n: 1000 * n}
    result = scaling(grown(laws), size="n")
    assert result.crossovers.iloc[:, :4].to_numpy().tolist() == [
        ["a", "b", approx(50), True],
        ["a", "c", approx(1000), False],
    ]
    assert warns_of(result, "extrapolation only: c falls below a at 1,000")
    alike = scaling(grown({"a": np.square, "b": np.square}, instances=9, noise=0.3), size="n", rng=1)
    assert list(alike.crossovers["doubtful"]) == [True] and not warns_of(alike, "cross")
    assert warns_of(scaling(grown(laws, instances=2), size="n"), "no intervals")
    assert warns_of(scaling(grown(laws, SIZES[:2]), size="n"), "two sizes")
    assert warns_of(scaling(grown(laws, SIZES[:3]), size="n"), "fewer than five sizes")


def test_figures_hold_the_numbers_of_their_results():
    result = performance(table({"a/x": [0, 1, 1, 1], "b/x": [0, 0, 0, 1]}), target=0)
    best = success_rates.spec(result)["data"][0]
    assert (best["name"], best["x"] + best["error_x"]["array"]) == ("b", approx(result.to_frame().loc["b", "SR high"]))
    by_instance = performance(table({"a/x": [1], "b/x": [0, 1], "b/y": [0]}), target=0, per_instance=True)
    np.testing.assert_equal(success_rates.spec(by_instance)["data"][0]["z"], [[1, 0.5], [np.nan, 0]])
    line = success_over_time.spec(success_curves(traces_of({"a/x": [2, 8, 8, None]}), 0), log_time=False)["data"][0]
    assert (list(line["x"]), list(line["y"])) == ([0, 2, 8, 10], [0, 0.25, 0.75, 0.75])
    fit, points = scaling_fits.spec(scaling(grown({"a": np.square}), size="n"))["data"]
    assert fit["y"] == approx(fit["x"] ** 2) and list(points["y"]) == list(SIZES**2)


def test_figures_colour_the_chosen_few_and_keep_names_as_text():
    names = ["<b>$a$", *(f"s{i}" for i in range(9))]
    growth = scaling(grown(dict.fromkeys(names, np.square), instances=3, noise=0.1), size="n", rng=1)
    curves = success_curves(traces_of({f"{name}/x": [i, None] for i, name in enumerate(names)}), 0)
    rates = performance(ek.time_to_target(traces_of({f"{name}/x": [1, None] for name in names}), 0))
    for draw, result in [
        (scaling_fits, growth),
        (local_slopes, growth),
        (success_over_time, curves),
        (success_rates, rates),
    ]:
        for chosen, amount in [(None, 8), (["s8"], 1)]:
            spec = draw.spec(result, algorithms=chosen)
            go.Figure(spec)
            text = json.dumps(spec, allow_nan=False, default=lambda array: len(array.astype(float)))
            assert sum(colour in text for colour in theme.PALETTE) == amount
            assert "<b>" not in text and "$" not in text
        assert assign_colours(names, ["s8"])["s8"] in text


TWO = table({"a/x": [1, 2], "b/x": [3, None]})
TIMES = grown({"a": np.square})


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: performance([1, 2]), "Expected a DataFrame"),
        (lambda: performance(TWO.assign(instance=["x", None, "x", "x"])), "Row 1 has no instance"),
        (lambda: performance(TWO, target="best"), "numeric columns are 'cost'"),
        (lambda: performance(TWO, target={"y": 1}), "no entry for the instance 'x'"),
        (lambda: performance(TWO, target=math.nan), "not nan"),
        (lambda: performance(TWO, target=1, budget=5), "effort="),
        (lambda: performance(TWO.assign(steps=1), effort="steps"), "target="),
        (lambda: performance(TWO.assign(steps=-1), target=1, effort="steps"), "holds -1"),
        (lambda: performance(runtimes([1], [1]), budget=0), "above 0"),
        (lambda: performance(TWO.assign(solved="yes")), "true or false"),
        (lambda: performance(table({"a/x": [1], "b/y": [1]})), "per_instance=True"),
        (lambda: best_of(TWO.fillna(4), n=3), "Take n=2"),
        (lambda: best_of(TWO, n=2), "more than the runs of b on x"),
        (lambda: floor_and_ceiling(TWO, ceiling=95), "ceiling= is 95"),
        (lambda: success_curves(TWO, 1), "numeric column 'time'"),
        (lambda: scaling(TIMES, size="vertices"), "'n' and 'time'"),
        (lambda: scaling(TIMES.assign(n=7), size="n"), "7 in every row"),
        (lambda: scaling(TIMES.assign(n=SIZES - 10), size="n"), "holds 0"),
        (lambda: scaling(TIMES.assign(time=0), size="n"), "too coarse"),
        (lambda: success_rates.spec(performance(TWO)), "target="),
        (lambda: local_slopes.spec(scaling(TIMES, size="n"), algorithms=["z"]), "no algorithm 'z'"),
    ],
)
def test_bad_input_says_what_to_do(call, words):
    with pytest.raises(InputError, match=words):
        call()
