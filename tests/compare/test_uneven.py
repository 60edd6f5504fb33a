"""Comparisons on experiments with failures, limits, holes, unequal runs and unlike scales."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import expkit as ek
from expkit.compare import analyze, best_of, floor_and_ceiling, performance, scaling, transform
from expkit.views._base.blocks import Figure
from tests.support import uneven
from tests.support.comparing import runs_of, sections, texts

SEEDS = range(12)


def messy(seed, **fixed):
    rng = np.random.default_rng(seed)
    options = {
        "instances": int(rng.choice([1, 4, 15, 60])),
        "runs": [(3, 3, 3), (1, 6, 3), (1, 1, 1), (12, 5, 12)][seed % 4],
        "shifts": (0, 0.6, 1.5),
        "skewed": True,
        "ties": seed % 3 == 0,
        "failures": (0.3, 0, 0.1 * (seed % 2)),
        "units": 4,
    }
    options |= fixed
    options.setdefault("holes", (0, 0, 0.4) if options["instances"] > 4 else 0)
    return uneven.experiment(rng, **options), rng


def pvalues(result, names=None):
    pairs = result.pairs.replace(names or {})
    return {frozenset(row[:2]): (row[2], row[3]) for row in pairs[["a", "b", "pvalue", "test"]].to_numpy()}


def assert_same(first, second, names=None):
    expected, found = pvalues(first), pvalues(second, names)
    assert all(found[pair] == (approx(p), test) for pair, (p, test) in expected.items())
    assert second.pvalue == approx(first.pvalue)
    ranks = second.ranking["mean rank"].rename(names or {})
    assert ranks.to_dict() == approx(first.ranking["mean rank"].to_dict())


def everything(runs):
    sized = runs.assign(size=runs["instance"].str[1:].astype(int) % 3 + 1)
    results = [
        analyze(runs, "cost"),
        analyze(runs, "cost", family="parametric"),
        analyze(runs, "cost", transformation="relative error", pair_test="wilcoxon"),
        analyze(runs, "cost", by="instance"),
        analyze(runs, "cost").results_table(),
        performance(runs, "cost"),
        performance(runs, "cost", target=30, per_instance=True),
        floor_and_ceiling(runs, "cost", target=30),
        scaling(sized, "cost", size="size", resamples=100, rng=1),
    ]
    tables = [best_of(runs, "cost", n=1), transform(runs, "cost", "invariant error")[["invariant_error"]]]
    return [repr(each) for each in results], [*(each.to_frame() for each in results), *tables]


@pytest.mark.parametrize("seed", range(4))
def test_what_failed_runs_recorded_and_their_words_change_nothing(seed):
    runs, rng = messy(seed, instances=15)
    words, frames = everything(runs)
    for changed in (uneven.with_other_failed_values(runs, rng), uneven.with_synonyms(runs, rng)):
        other_words, other_frames = everything(changed)
        assert other_words == words
        for other, frame in zip(other_frames, frames, strict=True):
            pd.testing.assert_frame_equal(other, frame)


@pytest.mark.parametrize(("seed", "failures"), list(product(SEEDS, (0, 0.2))))
def test_a_third_algorithm_changes_no_pair(seed, failures):
    runs, rng = messy(seed, failures=(failures, 0, 0))
    expected, found = pvalues(analyze(runs)), pvalues(analyze(uneven.with_third(runs, rng)))
    assert all(found[pair] == (approx(p), test) for pair, (p, test) in expected.items())


@pytest.mark.parametrize(("seed", "failures"), list(product(SEEDS, (0, 0.2))))
def test_units_lone_instances_direction_names_and_order_change_nothing(seed, failures):
    runs, rng = messy(seed, instances=25, failures=(failures, 0, 0))
    result = analyze(runs)
    for changed in (
        uneven.with_other_unit(runs, rng),
        uneven.with_lone_instance(runs),
        uneven.negated(runs),
        uneven.shuffled(runs, rng),
    ):
        assert_same(result, analyze(changed))
    renamed, names = uneven.renamed(runs)
    assert_same(result, analyze(renamed), names)


@pytest.mark.parametrize("seed", range(24))
def test_summary_ranking_pairs_table_and_figures_agree(seed):
    result = analyze(messy(seed)[0])
    order, pairs = list(result.ranking.index), result.pairs
    decided = pairs[pairs["significant"]]
    beats = {(won, a if won == b else b) for a, b, won in decided[["a", "b", "better"]].to_numpy()}
    assert all(order.index(won) < order.index(lost) for won, lost in beats)
    assert result.best == [name for name in order if (order[0], name) not in beats]
    assert result.ranking["beats"].to_dict() == {name: sum(won == name for won, _ in beats) for name in order}
    if len(result.best) == 1:
        assert f"{order[0]} is significantly better than all others" in result.summary
    bars = [trace.meta["group"] for trace in ek.plots.critical_difference(result).data if trace.meta]
    joined = {frozenset(pair) for bar in bars for pair in combinations(bar, 2)}
    assert joined == {frozenset(pair) for pair in combinations(order, 2)} - set(map(frozenset, beats))
    assert list(result.results_table().to_frame()) == order
    assert list(ek.plots.pair_matrix(result).layout.meta["pairs"]) == order


def edges(runs, a, b):
    costs = runs.assign(cost=runs["cost"].where(runs["status"] == "ok", 1e300))
    cells = {key: rows["cost"].to_numpy() for key, rows in costs.groupby(["instance", "algorithm"])}
    shared = [name for name in runs["instance"].unique() if (name, a) in cells and (name, b) in cells]
    return np.array([np.sign(cells[name, b] - cells[name, a][:, None]).mean() / 2 for name in shared])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("design", [{"runs": (4, 4, 4)}, {"runs": (2, 7, 3), "failures": 0}])
def test_sign_flips_are_those_of_enumeration(seed, design):
    runs = messy(seed, instances=11, ties=False, **design)[0]
    pairs = analyze(runs).pairs
    flipped = pairs[pairs["test"] == "sign-flip test of A12"]
    assert len(flipped) >= 2
    for row in flipped.to_dict("records"):
        d = edges(runs, row["a"], row["b"])
        sums = np.array(list(product((-1, 1), repeat=len(d)))) @ d
        assert row["pvalue"] == approx(np.mean(abs(sums) >= abs(d.sum()) - 1e-12))
        assert (row["statistic"], row["a12"]) == approx((d.mean(), d.mean() + 0.5))
        assert (row["wins"], row["ties"], row["losses"]) == ((d > 0).sum(), (d == 0).sum(), (d < 0).sum())


def test_many_sign_flips_are_normal():
    runs = messy(0, instances=200, runs=(4, 4, 4), shifts=(0, 0.1, 0), failures=0.2, ties=False)[0]
    d = edges(runs, "A", "B")
    assert pvalues(analyze(runs))[frozenset("AB")][0] == approx(2 * stats.norm.sf(abs(d.sum()) / np.linalg.norm(d)))


def test_relative_differences_are_those_of_scipy():
    runs = messy(1, instances=30, runs=(2, 2), shifts=(0, 0.3), failures=0, holes=0, ties=False)[0]
    a, b = runs.pivot_table("cost", "algorithm", "instance").to_numpy()
    assert analyze(runs).pvalue == approx(stats.wilcoxon((a - b) / (a + b)).pvalue)
    assert analyze(runs, pair_test="wilcoxon").pvalue == approx(stats.wilcoxon(a - b).pvalue)


def test_unequal_runs_on_one_instance_take_brunner_munzel():
    runs = uneven.experiment(np.random.default_rng(2), instances=1, runs=(50, 12), spreads=(1, 5), shifts=(0, 2))
    a, b = (rows["cost"] for _, rows in runs.groupby("algorithm"))
    result = analyze(runs)
    textbook, share = stats.brunnermunzel(a, b), np.less.outer(a.to_numpy(), b.to_numpy()).mean()
    by_logit = 2 * stats.norm.sf(abs(special.logit(share) * share * (1 - share) * textbook.statistic / (share - 0.5)))
    assert (result.test, abs(result.statistic)) == ("Brunner-Munzel test", approx(abs(textbook.statistic)))
    assert result.pvalue == approx(max(textbook.pvalue, by_logit))
    assert analyze(runs, pair_test="wilcoxon").pvalue == approx(stats.mannwhitneyu(a, b).pvalue)


def test_skillings_mack_is_that_of_its_paper():
    # Brady's dysfluency counts, which Skillings and Mack (1981) analyse: their statistic is 13.28.
    counts = [[3, 5, 15], [1, 3, 18], [5, 4, 21], [2, np.nan, 6], [0, 2, 17], [0, 2, 10], [0, 3, 8], [0, 2, 13]]
    result = analyze(runs_of(np.array(counts)[..., None]))
    assert (result.test, result.statistic, result.df) == ("Skillings-Mack test", approx(13.28, abs=0.005), (2,))


def test_adjusted_means_are_least_squares():
    runs = messy(2, instances=15, failures=0, units=0)[0]
    design = pd.get_dummies(runs[["algorithm", "instance"]]).astype(float)
    fit = pd.Series(np.linalg.lstsq(design, runs["cost"])[0], design.columns)
    expected = fit.filter(like="algorithm").to_numpy() + fit.filter(like="instance").mean()
    assert list(analyze(runs, family="parametric").ranking["mean"].sort_index()) == approx(expected)


def test_a_stopped_solver_wins_with_its_incumbent_but_not_with_a_placeholder():
    runs = runs_of([[[100 + i], [150 + i]] for i in range(20)], ["mip", "greedy"])
    runs["status"] = np.where((runs["algorithm"] == "mip") & (runs["cost"] > 102), "TIME_LIMIT", "OPTIMAL")
    result = analyze(runs)
    assert (result.best, result.pairs["wins"][0], result.ranking["mean"]["mip"]) == (["mip"], 20, 109.5)
    for placeholder in (0, -1, np.nan):
        assert analyze(runs.assign(cost=runs["cost"].where(runs["status"] == "OPTIMAL", placeholder))).best == [
            "greedy"
        ]
    assert analyze(transform(runs.assign(status="timeout"), "cost", "relative error"), "relative_error").best == ["mip"]


def test_a_third_on_few_instances_reverses_nothing():
    costs = np.array([[100, 98 if i < 10 else 120, 150 if i < 10 else np.nan] for i in range(40)], dtype=float)
    result = analyze(runs_of(costs[..., None]).dropna())
    assert list(result.ranking.index) == ["a", "b", "c"] and result.best == ["a"]
    assert list(result.ranking["instances"]) == [40, 40, 10] and "c ran 10 of the 40 instances" in result.summary


def test_one_that_won_its_only_instance_has_neither_lost_nor_won():
    costs = np.array([[2, 3, 1 if i == 0 else np.nan] for i in range(12)], dtype=float)
    result = analyze(runs_of(costs[..., None]).dropna())
    assert result.best == ["a", "c"] and result.ranking["beaten"]["c"] == 0
    assert "a is significantly better than b" in result.summary and "c ran too few instances" in result.summary


def test_one_with_very_few_instances_shrinks_no_score_or_curve():
    costs = np.array([[9, 3, 1] if i == 0 else [2, 3, np.nan] for i in range(12)], dtype=float)
    runs = runs_of(costs[..., None]).dropna()
    result, measures = analyze(runs), performance(runs)
    assert list(result.ranking["mean"][["a", "b"]]) == list(measures.to_frame()["MBF"]) == approx([31 / 12, 3])
    assert "c ran 1 of the 12 instances, and is left out" in measures.summary
    assert [max(trace.y[:2]) for trace in ek.plots.performance_profiles(result).data if trace.name == "a"] == approx(
        [11 / 12]
    )
    assert result.effect_sizes(rng=1).summary.startswith("The mean of a less that of b")


def test_the_first_is_not_one_that_is_beaten():
    costs = np.array([[1, 2, 5, 5.1, 5.2]] * 70 + [[9, 8.5, 8.6, 8.7, 8.8]] * 30)
    result = analyze(runs_of((costs + np.random.default_rng(1).normal(0, 0.01, costs.shape))[..., None]))
    assert result.ranking["mean rank"].idxmin() == "b"
    assert result.best == ["a"] and "a is significantly better than all others" in result.summary


def test_limits_are_common_within_an_instance_and_not_across():
    # On the first six `b` is only slow; on the last six `a` was stopped at 10, sooner than `b` finished.
    runs = runs_of([[[100], [500]]] * 6 + [[[10], [50]]] * 6).rename(columns={"cost": "time"})
    runs = runs.assign(cutoff=np.where(runs["time"] == 10, 10, 1000), solved=runs["time"] != 10)
    assert analyze(runs).pairs[["a", "wins", "ties", "losses"]].to_numpy().tolist() == [["a", 6, 6, 0]]


@pytest.mark.parametrize("instances", [1, 12])
def test_a_third_with_a_short_limit_does_not_cut_the_other_two(instances):
    times = np.random.default_rng(0).uniform([[100], [500], [10]], [[400], [1200], [10]], (instances, 3, 8))
    runs = runs_of(times.clip(max=1000)).rename(columns={"cost": "time"})
    runs = runs.assign(cutoff=np.where(runs["algorithm"] == "c", 10, 1000), solved=~runs["time"].isin([10, 1000]))
    result, alone = analyze(runs), analyze(runs, algorithms=["a", "b"]).pairs
    same = [name for name in ("a", "b", "a12", "wins", "pvalue", "better") if name in alone]
    pd.testing.assert_frame_equal(result.pairs[same].head(1), alone[same])
    assert result.best == ["a", "c"] and "a ranks first" in result.summary
    assert result.results_table().to_latex() and ek.plots.pair_matrix(result)


def test_every_route_cuts_times_to_the_common_limit():
    need = np.geomspace(3, 150, 30)[:, None, None] * np.array([[0.8], [1]])
    runs = runs_of(np.minimum(need, [[15], [200]])).rename(columns={"cost": "time"}).assign(cutoff=[15, 200] * 30)
    runs = runs.assign(status=np.where(runs["time"] == 15, "timeout", "ok"), size=np.repeat(np.arange(30), 2))
    columns = ["a", "wins", "ties", "losses"]
    expected = analyze(runs).pairs[columns]
    assert expected.to_numpy().tolist() == [["a", 14, 16, 0]]
    for result in (analyze(best_of(runs, n=1)), analyze(transform(runs, "time", "log"), "log")):
        pd.testing.assert_frame_equal(result.pairs[columns], expected)
    assert performance(runs).to_frame().index[0] == "a"
    assert "a is beaten on none" in ek.selection.scenario(runs).summary
    assert performance(ek.read_runs(runs)).to_frame()["ERT"].idxmin() == "a"


def test_the_best_of_runs_that_mostly_crash_has_crashed():
    runs = runs_of(np.tile([[1] * 5, [2] * 5], (12, 1, 1))).assign(status=(["ok"] + ["crash"] * 4 + ["ok"] * 5) * 12)
    assert [analyze(best_of(runs, n=n)).best for n in (1, 2, 5)] == [["b"], ["b"], ["a"]]
    means = analyze(runs, family="parametric")
    assert means.pairs[["a", "wins", "a12"]].to_numpy().tolist() == [["a", 12, 1]]
    assert list(means.ranking["mean rank"]) == [1, 2]


def test_algorithms_that_never_met_are_not_compared():
    costs = np.array([[1, 2, np.nan] if i < 9 else [np.nan, 2, 3] for i in range(18)], dtype=float)
    summary = analyze(runs_of(costs[..., None]).dropna()).summary
    assert "a is significantly better than b;" in summary and "a shares no instance with c" in summary


def test_a_budget_that_one_never_had_is_doubted():
    rows = [
        (name, "i", run, t, 100 / t + run) for name, end in (("a", 10), ("b", 20)) for run in range(5) for t in (1, end)
    ]
    traces = pd.DataFrame(rows, columns=["algorithm", "instance", "run", "time", "best"])
    assert "Most runs of a ended before" in analyze(ek.at_budget(traces, 20), "best").caveats[0]


def test_a_success_rate_does_not_reward_the_larger_budget():
    times = np.array([20, 60, 300, 700])
    runs = runs_of([[np.minimum(times, 100), times]]).rename(columns={"cost": "time"})
    runs = runs.assign(cutoff=np.repeat([100, 1000], 4), solved=runs["time"] != 100)
    table = performance(runs).to_frame().sort_index()
    assert list(table["SR"]) == [0.5, 0.5] and list(table["ERT"]) == [280 / 2, 1080 / 4]


def test_a_verdict_in_an_explorer_names_its_filters():
    runs = uneven.experiment(np.random.default_rng(0), runs=(2, 2, 2))
    runs["class"] = np.where(runs["instance"].str.len() == 2, "easy", "hard")
    explorer = ek.widgets.compare(runs, where="class", among=["easy"], algorithms=["A", "B"])
    verdict = texts(sections(explorer)["Ranking"], "verdict")
    assert "Filter on class: only easy." in verdict and verdict.count("Not compared: C.") == 1


def test_means_speak_of_failures_before_they_name_a_winner():
    runs = uneven.experiment(np.random.default_rng(0), shifts=(0, -2), failures=(0, 0.7))
    assert analyze(runs).best == ["A"]
    for result in (analyze(runs, family="parametric"), performance(runs)):
        assert result.summary.split(". ")[0].count("of B failed") == 1
    valid = runs[runs["status"] == "ok"]
    assert analyze(runs, family="parametric").pvalue == approx(analyze(valid, family="parametric").pvalue)
    assert list(best_of(runs, n=1)["cost"].dropna()) == approx(list(best_of(valid, n=1)["cost"]))


def test_claims_on_instances_are_corrected_for_their_number():
    runs = uneven.experiment(np.random.default_rng(4), instances=60, runs=(10, 10))
    sliced = analyze(runs, by="instance")
    assert sliced.pvalue.min() < 0.05
    assert list(sliced.pairs["adjusted pvalue"]) == approx(ek.compare.adjust(sliced.pvalue))
    assert (
        "significantly better" not in sliced.summary and (sliced.to_frame()["not significantly behind"] != "none").all()
    )
    assert (analyze(runs).results_table().marks != "").all(axis=None)
    assert "significantly better" in analyze(runs, by="instance", correction="none").summary


def test_where_no_pair_can_be_significant_the_instances_lead():
    runs = uneven.experiment(np.random.default_rng(0), instances=10, runs=(20,) * 8, shifts=[-5, *[0] * 7])
    summary = analyze(runs).summary
    assert summary.startswith("On i0, i1, i2, i3 and 6 more, A is significantly better than all others")
    assert "no pair can be significant over the class. It takes more instances, or a control" in summary
    first = next(block for block in sections(ek.widgets.compare(runs))["Ranking"] if isinstance(block, Figure))
    assert first.name == "ranking_by_slice"


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_tab_shows_a_messy_experiment(seed):
    runs = messy(seed, failures=(0.3, 0, 1 if seed % 3 == 0 else 0.1))[0]
    explorer = ek.widgets.compare(runs)
    for options in ({}, {"family": "parametric", "algorithms": ["A", "B"]}, {"family": "permutation"}):
        if options and runs["instance"].nunique() == 1 and runs["run"].max() < 4:
            continue
        explorer.set(**options)
        for blocks in sections(explorer).values():
            assert not texts(blocks, "error") and "nan" not in texts(blocks).replace(",", " ").split()
