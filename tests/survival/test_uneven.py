"""Runtimes with crashes, holes, unequal runs and limits that differ by instance."""

import html
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg

import expkit as ek
from expkit.survival import (
    accelerated_failure,
    allocate,
    competing_risks,
    cox,
    fit,
    heavy_tail,
    kaplan_meier,
    logrank,
    portfolio,
    race,
    restarts,
    standings,
)
from expkit.survival.runtimes import runtimes_of
from tests.support import uneven
from tests.support.comparing import report, sections, texts

SEEDS = pytest.mark.parametrize("seed", range(3))
ANALYSES = {
    "curves": lambda runs: kaplan_meier(runs, band="log-log").to_frame(),
    "ranking": lambda runs: standings(runs, resamples=100).ranking[["PAR2", "solved"]],
    "leads": lambda runs: standings(runs).pairs.set_index(["a", "b"]),
    "log-rank": lambda runs: logrank(runs).pairs.set_index(["a", "b"]),
    "Cox": lambda runs: cox(runs).to_frame(),
    "Cox in strata": lambda runs: cox(runs, strata="instance").to_frame(),
    "accelerated failure": lambda runs: accelerated_failure(runs).to_frame(),
    "fits": lambda runs: fit(runs, models="weibull").to_frame(),
    "portfolio": lambda runs: portfolio(runs).to_frame(),
    "races": lambda runs: competing_risks(runs).to_frame(),
}


def timed(rng, **design):
    design = {"instances": 12, "runs": (2, 4), "skewed": True, "failures": 0.15, "shifts": [0, 0.4]} | design
    runs = uneven.experiment(rng, **design)
    late = (runs["cost"] >= 6) & (runs["status"] == "ok")
    runs = runs.assign(time=runs["cost"].clip(upper=6), status=runs["status"].mask(late, "timeout"), cutoff=6.0)
    return runs.assign(solved=runs["status"] == "ok").drop(columns="cost")


def table(rows, columns="algorithm instance time"):
    return pd.DataFrame(rows, columns=columns.split())


def assert_same(first, second):
    for name, analysis in ANALYSES.items():
        pd.testing.assert_frame_equal(analysis(first), analysis(second), obj=name, rtol=1e-6)


def pvalues(runs):
    """Of A against B, in each default test."""
    frames = standings(runs).pairs, logrank(runs).pairs
    return [frame["pvalue"][frame[["a", "b"]].isin(["A", "B"]).all(axis=1)].item() for frame in frames]


def by_class():
    """The limit is 10 on 8 small instances, where B is faster, and 1,000 on 32 large ones, where A is."""
    rng, rows = np.random.default_rng(1), []
    for i in range(40):
        limit = 10 if i < 8 else 1000
        times = rng.uniform([5, 0.5], [15, 3]) if i < 8 else rng.uniform([50, 900], [300, 3000])
        rows += [(name, f"i{i}", min(t, limit), t < limit, limit) for name, t in zip("AB", times, strict=True)]
    return table(rows, "algorithm instance time solved cutoff")


@pytest.mark.parametrize("is_stated", [True, False])
def test_the_time_of_a_failed_run_changes_nothing(is_stated):
    runs = timed(rng := np.random.default_rng(0))
    runs = runs if is_stated else runs.drop(columns="cutoff")
    assert_same(runs, uneven.with_other_failed_values(runs, rng, "time"))


def test_synonyms_row_order_and_a_lone_instance_change_nothing():
    runs = timed(rng := np.random.default_rng(1))
    assert_same(runs, uneven.shuffled(uneven.with_synonyms(uneven.with_lone_instance(runs, "time"), rng), rng))


def test_a_flag_says_what_a_status_does():
    runs = timed(np.random.default_rng(2))
    flagged = runs.assign(found=runs["status"] != "error", timed_out=runs["status"] == "timeout")
    assert_same(runs, flagged.drop(columns=["status", "solved"]))


@pytest.mark.parametrize("dropped", [[], ["status"], ["cutoff"], ["status", "cutoff"]])
@pytest.mark.parametrize("spread", [0, 1])
def test_a_solver_that_gives_up_is_unsolved_up_to_the_limit(dropped, spread):
    runs = timed(rng := np.random.default_rng(3), failures=[0.4, 0])
    quits = runs["status"] == "error"
    early = runs["time"].mask(quits, 0.2 + spread * rng.random(len(runs)))
    given_up = runs.assign(time=early, status=runs["status"].mask(quits, "unknown")).drop(columns=dropped)
    assert_same(runs, given_up)


@pytest.mark.parametrize("with_flag", [True, False])
def test_an_empty_time_and_nothing_else_is_not_run(with_flag):
    runs = timed(np.random.default_rng(4), failures=0).drop(columns="status")
    blank = (runs["algorithm"] == "A") & runs["instance"].isin(["i1", "i2", "i3"])
    blanked = runs.assign(time=runs["time"].mask(blank), solved=runs["solved"].astype(float).mask(blank))
    blanked = blanked if with_flag else blanked.drop(columns="solved")
    assert_same(runs[~blank], blanked)
    assert "6 of 72 runs have no time and no outcome" in standings(blanked).caveats[0]


@SEEDS
@pytest.mark.parametrize(
    "design", [{"runs": (1, 1)}, {"runs": (2, 4), "holes": 0.1}, {"instances": 1, "runs": (8, 20)}]
)
def test_a_third_algorithm_changes_no_pair(seed, design):
    runs = timed(rng := np.random.default_rng(seed), **design)
    more = uneven.with_third(runs, rng, "time", share=0.5)
    short = more.assign(cutoff=more["cutoff"].mask(more["algorithm"] == "third", 1.5))
    doubled = pd.concat([more, more[more["algorithm"] == "third"]])
    for other in (more, short, doubled):
        assert pvalues(other) == pytest.approx(pvalues(runs))


@SEEDS
def test_names_and_the_unit_of_one_instance_change_no_logrank_test(seed):
    runs = timed(np.random.default_rng(seed))
    unit = np.where(runs["instance"] == "i1", 1024, 1)
    scaled = runs.assign(time=runs["time"] * unit, cutoff=runs["cutoff"] * unit)
    assert logrank(uneven.renamed(scaled)[0]).pvalue == pytest.approx(logrank(runs).pvalue)


@pytest.mark.parametrize("seed", range(8))
def test_summary_ranking_pairs_and_figure_agree(seed):
    design = {"runs": (1, 2, 3), "shifts": [0.8, 0, 0.3], "holes": [0, 0, 0.8], "interaction": 0.5}
    runs = timed(np.random.default_rng(seed), instances=60, **design)
    scores, test = standings(runs, resamples=100), logrank(runs)
    for result in (scores, test):
        order, clear = list(result.to_frame().index), result.pairs[result.pairs["significant"]]
        assert all(order.index(a) < order.index(b) for a, b in clear[["a", "b"]].to_numpy())
        assert f"{order[0]} " in result.summary and (result is test or result.summary.startswith(order[0]))
    assert (scores.pairs["lead"][scores.pairs["significant"]] > 0).all()
    assert [trace.x[0] for trace in ek.plots.score_leads(scores).data[::2]] == scores.pairs["lead"][:2].tolist()
    assert [trace.x[0] for trace in ek.plots.rank_stability(scores).data] == [1, 2, 3]


def test_a_third_algorithm_on_few_instances_does_not_put_the_beaten_one_first():
    rows = [(name, i, t + i / 50) for i in range(40) for name, t in (("A", 3 if i < 8 else 1), ("B", 2))]
    runs = table(rows + [("C", i, 9 - i) for i in range(8)]).assign(solved=True)
    scores, curves = standings(runs), kaplan_meier(runs)
    assert scores.ranking.index[0] == curves.algorithms[0] == "A"
    assert scores.summary.startswith("A ranks first, and is significantly ahead of B")
    assert "On the 8 instances that all ran, B has the lowest PAR2" in scores.summary
    assert curves.summary.startswith("A is significantly faster than B on the 40 instances that both ran")
    a, b = (runs["time"][runs["algorithm"] == name] for name in "AB")
    assert scores.pairs.loc[0, ["pvalue", "instances"]].tolist() == pytest.approx([stats.ttest_rel(a, b).pvalue, 40])


def unstated(rng, shown, **design):
    """With no stated limit, which timeouts show or not."""
    runs = timed(rng, **design).drop(columns="cutoff")
    return runs if shown else runs[runs["status"] != "timeout"]


@pytest.mark.parametrize("shown", [True, False])
@pytest.mark.parametrize("status", ["ok", "timeout"])
def test_a_lone_instance_has_no_say_in_an_inferred_limit(shown, status):
    runs = unstated(np.random.default_rng(1), shown)
    lone = runs.head(1).assign(instance="lone", time=3000.0, status=status, solved=status == "ok")
    more = pd.concat([runs, lone], ignore_index=True)
    assert_same(runs, more)
    assert not any("3,000" in text or "3000" in text for text in standings(more).caveats)


@SEEDS
@pytest.mark.parametrize("shown", [True, False])
@pytest.mark.parametrize("share", [0.7, 1])
def test_a_third_algorithm_has_no_say_in_the_guessed_limit_of_a_pair(seed, shown, share):
    runs = unstated(rng := np.random.default_rng(seed), shown)
    more = uneven.with_third(runs, rng, "time", share=share)
    more.loc[more["algorithm"] == "third", "time"] *= 50
    assert pvalues(more) == pytest.approx(pvalues(runs))
    assert standings(more, algorithms=["A", "B"], rng=1).summary == standings(runs, rng=1).summary


def test_scores_and_models_guess_the_limit_from_the_shared_instances():
    runs = unstated(np.random.default_rng(2), False, runs=(2, 2, 2), shifts=0)
    extra = runs[(runs["instance"] == "i0") & (runs["algorithm"] < "C")]
    more = pd.concat([runs, extra.assign(instance="long", time=3000.0, status="ok", solved=True)], ignore_index=True)
    for name in ("curves", "ranking", "Cox", "accelerated failure"):
        pd.testing.assert_frame_equal(ANALYSES[name](runs).sort_index(), ANALYSES[name](more).sort_index())


@pytest.mark.parametrize("shown", [True, False])
@pytest.mark.parametrize("recorded", [0.01, 6, 9, 1e6])
def test_a_failed_runs_time_is_no_limit(shown, recorded):
    runs = unstated(np.random.default_rng(3), shown)
    failed = runs["status"] == "error"
    other = runs.assign(time=runs["time"].mask(failed, recorded))
    for given in (other, ek.read_runs(other.drop(columns="solved"))):
        assert standings(given).limits.to_numpy() == pytest.approx(runs["time"][~failed].max())


@pytest.mark.slow
def test_an_algorithm_with_too_few_instances_is_named_and_shrinks_nothing(tmp_path):
    pair = timed(np.random.default_rng(0), instances=16, shifts=[0, 1.5])
    few = pair[pair["instance"].isin(["i0", "i1", "i2"]) & (pair["algorithm"] == "A")]
    runs = pd.concat([pair, few.assign(algorithm="C", time=0.01, status="ok", solved=True)], ignore_index=True)
    said = "C ran 3 of the 16 instances, and is left out: too few are shared for a verdict."
    runs.to_csv(path := tmp_path / "runs.csv", index=False)
    discussion, shown = report(tmp_path, path).split("The verdicts, at the settings")[1], sections(ek.explore(path))
    alone = standings(pair, rng=1), kaplan_meier(pair), logrank(pair)
    for title, result in zip(("Verdict", "Curves", "Faster more often"), alone, strict=True):
        assert texts(shown[title], "verdict") == f"{result.summary} {said}"
        assert f"{result.summary} {said}" in html.unescape(discussion)
    assert not any(texts(blocks, "error") for blocks in shown.values())
    for name in ("Cox", "accelerated failure", "fits"):
        pd.testing.assert_frame_equal(ANALYSES[name](runs), ANALYSES[name](pair))
    assert kaplan_meier(runs, algorithms=["A", "C"]).algorithms == ("C", "A")
    assert "C" in standings(runs, control="C").ranking.index


def test_cox_within_instances_favours_no_number_of_runs():
    """Each instance has a mirror image, on which the other algorithm is as far ahead."""
    rows = [("A", i, 5.5 + side * by) for i, (side, by) in enumerate(itertools.product([-1, 1], [1, 3, 5, 5]))]
    runs = table(rows + [("B", i, t) for i in range(8) for t in range(1, 11)]).assign(solved=True)
    assert cox(runs, strata="instance").to_frame()["ratio"].item() == pytest.approx(1)
    theirs = PHReg(runs["time"], (runs[["algorithm"]] == "B") * 1.0, strata=runs["instance"], ties="efron").fit()
    plain = cox(runs, strata="instance", balance=False).to_frame()["coefficient"].item()
    assert plain == pytest.approx(theirs.params[0]) and plain > 0.25


def test_balanced_cox_finds_a_true_ratio():
    runs = uneven.experiment(rng := np.random.default_rng(0), instances=2000, runs=(1, 10))
    time = rng.exponential(np.where(runs["algorithm"] == "A", 2, 1))
    runs = runs.assign(time=time.clip(max=2), solved=time < 2)
    assert cox(runs, strata="instance").to_frame()["ratio"].item() == pytest.approx(2, rel=0.08)


def test_restart_intervals_are_open_where_the_optimum_lies_below_the_runs():
    time = stats.lognorm.ppf((np.arange(30) + 0.5) / 30, 2.5)
    found = restarts(pd.DataFrame({"time": time, "solved": True}), rng=1)
    # The true optimum is at 0.005, where 2% of the runs end.
    assert found.cutoff_interval[0] == found.expected_interval[0] == 0 < 0.291 < found.expected_interval[1] < np.inf
    assert ek.plots.restart_cutoffs(found).layout.shapes[0].x0 > 0


def test_pairs_give_the_verdict_where_no_instance_is_shared_by_all():
    runs = timed(np.random.default_rng(0), instances=40, runs=(1, 1, 1, 1), shifts=[2, -1, 1, 1], failures=0)
    is_early = runs["instance"].str.len() == 2
    runs = runs[~((runs["algorithm"] == "C") & is_early) & ~((runs["algorithm"] == "D") & ~is_early)]
    result = standings(runs)
    assert result.summary.startswith("B ranks first, and is significantly ahead of") and "nan" not in repr(result)
    assert result.ranking["PAR2"].isna().all() and sorted(result.pairs["instances"]) == [0, 10, 10, 30, 30, 40]
    assert pvalues(runs) == pytest.approx(pvalues(runs[runs["algorithm"] < "C"]))


def test_curves_and_models_use_the_instances_that_all_ran():
    rows = [("fast", i, 2.0**i) for i in range(10)] + [("slow", i, (3 + i / 9) * 2.0**i) for i in range(3)]
    runs = table(rows).assign(solved=True)
    assert kaplan_meier(runs).summary.startswith("On the 3 instances that all ran, each counting equally, fast solves")
    assert accelerated_failure(runs).to_frame()["ratio"].item() == pytest.approx(3.11, abs=0.01)
    assert cox(runs).to_frame()["ratio"].item() < 1
    apart = runs[(runs["algorithm"] == "slow") | (runs["instance"] > 2)]
    assert kaplan_meier(apart).summary.startswith("These curves cannot be compared")
    with pytest.raises(ek.InputError, match="No instance has runs of every algorithm"):
        cox(apart)


@pytest.mark.parametrize("told_by", ["column", "status", "piles"])
def test_each_instance_has_its_own_limit(told_by):
    stated = by_class()
    runs = stated if told_by == "column" else stated.drop(columns="cutoff")
    runs = runs.assign(status=np.where(runs["solved"], "ok", "timeout")) if told_by == "status" else runs
    groups, scores, curves = stated.groupby("algorithm"), standings(runs), kaplan_meier(runs)
    par2 = stated["time"].where(stated["solved"], 2 * stated["cutoff"]).groupby(stated["algorithm"]).mean()
    assert scores.ranking["PAR2"].to_dict() == pytest.approx(par2.to_dict())
    assert "each instance's own limit, A has the lowest" in scores.summary
    frame = curves.to_frame()
    assert frame["solved"].to_dict() == pytest.approx(groups["solved"].mean().to_dict())
    assert frame["restricted mean"].to_dict() == pytest.approx(groups["time"].mean().to_dict())
    assert frame["ERT"].to_dict() == pytest.approx((groups["time"].sum() / groups["solved"].sum()).to_dict())
    ends = {trace.name: trace.y[-1] for trace in ek.plots.survival_curves(curves, bands=False).data}
    assert ends == pytest.approx(frame["solved"].to_dict())


def test_limits_that_differ_by_algorithm_are_cut_on_every_instance():
    time = np.random.default_rng(5).exponential(40, 60)
    limit = np.tile([20, 100], 30)
    runs = pd.DataFrame({"algorithm": ["A", "B"] * 30, "instance": np.arange(60) // 2, "time": np.minimum(time, limit)})
    for columns in ({"cutoff": limit}, {}):
        assert (runtimes_of(runs.assign(solved=time < limit, **columns)).limits == 20).all()


def test_portfolios_and_races_end_at_each_instances_limit():
    runs = by_class()
    times = runs["time"].where(runs["solved"], np.inf).to_numpy().reshape(-1, 2)
    limits = runs["cutoff"].to_numpy()[::2]
    assert portfolio(runs).mean == pytest.approx(np.minimum(2 * times.min(axis=1), limits).mean())
    assert portfolio(runs).to_frame().loc["A", "restricted mean"] == pytest.approx(runs["time"][::2].mean())
    best = allocate(runs, dynamic=True)
    begins, rates = best.schedule.index.to_numpy(), best.schedule.to_numpy()
    edges = np.append(begins, 1e6)
    given = np.vstack([[0, 0], np.cumsum(rates * np.diff(edges)[:, None], axis=0)]) + 1e-12 * edges[:, None]
    ends = [np.interp(times[:, j] * (1 - 1e-9), given[:, j], edges, right=np.inf) for j in range(2)]
    assert best.mean == pytest.approx(np.minimum(np.min(ends, axis=0), limits).mean(), rel=1e-6)
    runs = runs.assign(solved=runs["solved"] & ~runs["instance"].isin(["i0", "i1"]))
    assert competing_risks(race(runs)).to_frame()["incidence"].to_dict() == pytest.approx({"A": 0.8, "B": 0.15})


@SEEDS
def test_the_clustered_logrank_test_is_that_of_all_meetings_of_two_runs(seed):
    runs = timed(np.random.default_rng(seed), holes=0.1)
    runs["time"] = np.ceil(runs["time"])
    costs = runs["time"].where(runs["solved"], 99).groupby([runs["instance"], runs["algorithm"]]).agg(list)
    pairs = costs.unstack().dropna().to_numpy()
    leads = np.array([np.mean([np.sign(x - y) for x, y in itertools.product(*pair)]) for pair in pairs])
    test = logrank(runs)
    assert [test.statistic, test.pairs["statistic"].item()] == pytest.approx([leads.sum() ** 2 / (leads**2).sum()] * 2)
    assert test.pairs["a"].item() == ("A" if leads.sum() < 0 else "B")


def test_unequal_runs_on_one_instance_get_the_more_cautious_of_two_tests():
    rng = np.random.default_rng(6)
    for spreads in ((1, 4), (4, 1)):
        a, b = rng.normal(20, spreads[0], 30), rng.normal(22, spreads[1], 12)
        runs = pd.DataFrame({"algorithm": ["A"] * 30 + ["B"] * 12, "time": np.r_[a, b], "solved": True})
        ranks = stats.brunnermunzel(a, b), stats.mannwhitneyu(a, b, use_continuity=False, method="asymptotic")
        assert logrank(runs).pvalue == pytest.approx(max(test.pvalue for test in ranks))
        t = min(abs(stats.ttest_ind(a, b, equal_var=pooled).statistic) for pooled in (True, False))
        df = stats.ttest_ind(a, b, equal_var=False).df
        assert standings(runs).pairs["pvalue"].item() == pytest.approx(2 * stats.t.sf(t, df))


def test_too_few_instances_for_any_significance_are_said():
    assert (
        "With 3 instances no pair could be significant" in logrank(timed(np.random.default_rng(0), instances=3)).summary
    )


@pytest.mark.slow
def test_interaction_and_unequal_runs_keep_the_level():
    rng, rejected = np.random.default_rng(7), np.zeros(3)
    for _ in range(200):
        runs = timed(rng, instances=30, runs=(1, 10), shifts=0, failures=0, interaction=0.7)
        rejected += np.array([*pvalues(runs), logrank(runs, cluster=False).pvalue]) <= 0.05
    assert (rejected[:2] <= 0.09 * 200).all() and rejected[2] > 0.12 * 200


@pytest.mark.parametrize(
    "model", [lambda runs: cox(runs, ties="breslow"), accelerated_failure], ids=["Cox", "accelerated failure"]
)
def test_an_instance_has_the_same_say_however_often_its_runs_are_repeated(model):
    runs = timed(np.random.default_rng(8), runs=(3, 3))
    more = pd.concat([runs, *[runs[runs["instance"] == "i1"]] * 9])
    columns = ["coefficient", "instance error", "pvalue"]
    pd.testing.assert_frame_equal(model(more).to_frame()[columns], model(runs).to_frame()[columns], rtol=1e-6)


def test_slices_are_corrected_for_their_number():
    runs = timed(np.random.default_rng(9), instances=40, shifts=[0, 1], failures=0)
    alone, among = standings(runs).pairs.iloc[0], standings(runs, slices=8).pairs.iloc[0]
    assert among["adjusted pvalue"] == pytest.approx(min(8 * alone["pvalue"], 1)) and alone["pvalue"] < 0.1


def test_a_tail_is_asked_of_one_instance():
    runs = timed(np.random.default_rng(0), runs=(40,), shifts=0)
    with pytest.raises(ek.InputError, match="Choose one with instance="):
        heavy_tail(runs)
    assert "on i1" in heavy_tail(runs, instance="i1").summary


@pytest.mark.parametrize("is_stated", [True, False])
def test_the_explorer_keeps_each_instances_limit_and_corrects_its_slices(is_stated):
    runs = by_class().assign(size=lambda runs: np.where(runs["cutoff"] == 10, "small", "large"))
    explorer = ek.widgets.survival(runs if is_stated else runs.drop(columns="cutoff"), by="size", part="large")
    shown = sections(explorer)
    assert "with each instance's own limit, A has the lowest PAR2" in texts(shown["Verdict"], "verdict")
    assert standings(runs[runs["size"] == "large"], slices=2, rng=1).summary in texts(shown["Slices"], "verdict")


def test_a_limit_on_iterations_is_no_time_limit():
    times = np.random.default_rng(0).uniform([1, 3, 0.3], [2, 6, 0.7], (14, 3))
    table = pd.DataFrame(
        {"algorithm": list("ABC") * 14, "instance": np.repeat(np.arange(14), 3), "time": times.ravel()}
    )
    runs = ek.read_runs(table.assign(status=["optimal", "optimal", "ITERATION_LIMIT"] * 14))
    assert "A solves 100%" in ek.survival.kaplan_meier(runs, rng=1).summary
