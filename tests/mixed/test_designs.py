"""Whether `analyze` reads tables as people have them, and whether what it says of them is true."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import expkit as ek
from expkit._core.errors import InputError
from expkit.mixed import analyze, fit, plan
from tests.mixed.test_fit import PAIR, runs_of
from tests.support.comparing import said


def table(*sizes, **options):
    return runs_of(*sizes, **options).drop(columns="machine")


def with_repeated_names(runs):
    return runs.assign(instance=runs["instance"].str[1:].astype(int) // 2)


def test_a_class_tells_instances_apart_also_when_it_is_no_factor():
    runs = table(8)
    model = analyze(with_repeated_names(runs), "y", "k")
    pd.testing.assert_frame_equal(model.anova(), analyze(runs, "y", "k").anova())
    result = runs.assign(size=np.random.default_rng(0).integers(3, size=len(runs)))
    assert analyze(result, "y", "k").formula == PAIR


@pytest.mark.parametrize("name", ["k", "algorithm"])
def test_a_class_of_any_name_is_asked_about(name):
    runs = table(20, sd=(3, 0.5, 0.5), seed=1).rename(columns={"type": "topology", "k": name})
    assert "classes=['topology']" in said(analyze(with_repeated_names(runs)))
    for model in (analyze(runs), analyze(with_repeated_names(runs), classes=[])):
        assert "classes=" not in said(model)


def test_a_numeric_setting_is_found_although_runs_were_lost():
    runs = table(12, runs=5, kept=0.85).assign(k=lambda runs: runs["k"].str[1].astype(int))
    assert "factor(k)" in analyze(runs, "y").formula


def test_a_setting_that_is_not_taken_is_named():
    runs = table()
    assert "Runs that differ in k are pooled" in said(analyze(runs.assign(k=runs["k"].where(runs.index != 3))))
    assert analyze(runs.assign(k=runs["k"] == "k0")).formula == analyze(runs).formula  # One level has twice the runs.
    assert "pooled" not in said(analyze(runs))


def test_odd_columns_are_borne_or_explained():
    runs, expected = table(), approx(fit(PAIR, table()).reml_criterion)
    assert analyze(runs.rename(columns={"k": 0, "y": 1}), 1, 0).reml_criterion == expected
    assert analyze(runs.assign(tour=[[1, 2]] * len(runs)).astype({"y": object}), "y", "k").reml_criterion == expected
    twice = runs["k"].astype(object).where(runs["k"] != "k1", pd.Series([1, "1"] * 27))
    assert analyze(runs.assign(k=twice), "y", "k").anova()["num_df"]["k"] == 2
    with pytest.raises(InputError, match="two columns called 'type'"):
        analyze(pd.concat([runs, runs["type"]], axis=1))
    with pytest.raises(InputError, match="cannot be called 'residual'"):
        analyze(runs.rename(columns={"instance": "residual"}), instance="residual")


def test_errors_are_relative_to_the_instance_of_the_model():
    runs = table(8).assign(y=lambda runs: runs["y"] + np.where(runs["type"] == "odd", 100, 20))
    best = runs.groupby("instance")["y"].transform("min")
    expected = approx(fit(PAIR, runs.assign(y=runs["y"] / best - 1)).reml_criterion)
    options = {"transformation": "relative error"}
    for model in (
        analyze(with_repeated_names(runs), "y", "k", **options),
        analyze(runs.assign(graph=runs["instance"], instance="unnamed"), "y", "k", instance="graph", **options),
        fit(PAIR.replace("instance", "type:instance"), with_repeated_names(runs), **options),
        fit(PAIR, runs, **options),
    ):
        assert model.reml_criterion == expected


def test_values_with_one_mean_on_all_instances_are_refused_or_doubted():
    runs = table(12)
    for name in ("rank", "standard score"):
        with pytest.raises(InputError, match="same mean on every instance"):
            analyze(runs, transformation=name)
    text = said(fit(PAIR, runs.assign(y=runs.groupby("instance")["y"].rank())))
    assert "far more alike than chance" in text and "tests are usable" not in text


def test_a_stopped_run_counts_if_it_has_an_incumbent():
    runs = table().assign(status=lambda runs: np.where(runs.index % 9, "ok", "timeout"))
    pd.testing.assert_frame_equal(analyze(runs).anova(), analyze(table()).anova())
    model = analyze(runs.assign(y=runs["y"].where(runs["status"] == "ok")))
    assert model.summary.startswith("6 of 18 runs of k = k0 failed.")
    assert model.reml_criterion == approx(analyze(runs[runs["status"] == "ok"]).reml_criterion)


def test_a_deterministic_level_among_others_is_named():
    runs = table()
    steady = runs["y"].where(runs["k"] != "k1", runs.groupby(["instance", "k"])["y"].transform("mean"))
    assert "never differ where k is k1," in said(analyze(runs.assign(y=steady)))


def test_the_description_is_of_the_model_that_was_fitted():
    runs = table()
    assert "0 to 3 runs of each level" in analyze(runs.query("instance != 'i0' or k != 'k0'")).description
    assert "tested against the residual" in analyze(runs, random_order=0).description
    alone = analyze(runs.assign(type=runs["instance"] + "'s"), "y", ["k", "type"])
    once = analyze(runs.drop_duplicates("instance"), "y", [])
    assert "nothing shows how" in alone.description and "cannot be told from" in once.description


def test_the_mean_keeps_the_digits_of_its_interval():
    runs = table(8).assign(y=lambda runs: runs["y"] + 1e9)
    assert f"is {runs['y'].mean():,.2f} (" in analyze(runs, "y", []).summary


def test_a_nested_factor_counts_evenly_within_its_own_level():
    runs = table(10, kept=0.8)
    runs["part"] = runs["type"] + (runs["instance"].str[1].astype(int) // np.where(runs["type"] == "odd", 4, 5)).astype(
        str
    )
    model = fit(PAIR + " + type / part", runs)
    parts = model.means("part").to_frame()["mean"]
    types = parts.groupby(parts.index.str[:-1]).mean()
    assert len(parts) == 5 and model.means("type").to_frame()["mean"].to_dict() == approx(types.to_dict())
    assert model.means("k").to_frame()["mean"].mean() == approx(types.mean())


def test_differences_are_given_where_only_they_are_determined():
    runs = table(12, effect=-3).assign(large=lambda runs: runs["instance"].str[1:].astype(int) % 4 == 3)
    runs["dense"] = runs["instance"].isin(["i0", "i1", "i3", "i4"])
    means = fit(PAIR + " + large * dense * type", runs).means("k")
    assert means.to_frame()["mean"].isna().all() and "k2 has the lowest mean" in means.summary
    assert list(means.pairs["pvalue"]) == approx(list(fit(PAIR, runs).means().pairs["pvalue"]))
    with pytest.raises(InputError, match="only the differences"):
        ek.plots.paired_comparisons(means)


def test_a_pilot_without_replicates_promises_nothing_of_them():
    pilot = analyze(table(10, runs=1), "y", "k")
    expected = plan(300, var_instance=pilot.variances["residual"], var_run=0, difference=1, levels=3, instance_cost=10)
    pd.testing.assert_frame_equal(pilot.plan(300, difference=1, instance_cost=10).to_frame(), expected.to_frame())


def test_the_instance_need_not_be_the_first_random_term():
    model = fit("y ~ k + (1 | machine) + (1 | instance) + (1 | instance:k)", runs_of())
    expected = plan(30, var_instance=model.variances["instance"], var_run=model.variances["residual"])
    assert model.effects().index.name == "instance" and model.plan(30).power == expected.power


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: analyze(table(), ["y", "k"]), "the one column"),
        (lambda: analyze(table(), []), "the one column"),
        (lambda: fit(PAIR, table(), reml="ML"), "reml= is True or False"),
        (lambda: plan(300, var_instance=1, difference=1, classes=4), "classes= is True or False"),
    ],
)
def test_an_option_of_the_wrong_kind_is_not_guessed_at(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_latex_has_the_digits_that_are_shown():
    model = analyze(table(), "y", "k")
    for result in (model, model.means()):
        cells = result.to_latex().splitlines()[4].removesuffix(r" \\").split(" & ")
        assert all(f">{cell}<" in result._repr_html_() for cell in cells)
