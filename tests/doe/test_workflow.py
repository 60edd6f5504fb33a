"""From a design through the runner to a surface, with every option at its default."""

import numpy as np
import pytest

import expkit as ek
from tests.support.comparing import report

FACTORS = {"ants": (10, 50), "rho": (0.1, 0.9)}


def bowl(configuration, instance, seed):
    a, b = (configuration["ants"] - 36) / 20, (configuration["rho"] - 0.4) / 0.4
    noise = np.random.default_rng([seed, int(configuration["ants"]), int(10 * configuration["rho"])]).normal(0, 0.01)
    return 1 + a**2 + b**2 + noise


@pytest.mark.parametrize("replicates", [1, 3])
def test_a_composite_design_gives_the_minimum_with_press_and_a_test_of_fit(replicates):
    design = ek.doe.central_composite(FACTORS)
    runs = ek.experiment.run(bowl, design, ["only"], runs=replicates, workers=0, rng=1)
    surface = ek.doe.response_surface(runs, "cost", FACTORS)
    assert surface.stationary_point.to_dict() == pytest.approx({"ants": 36, "rho": 0.4}, rel=0.02)
    assert 0 < surface.press < 0.02
    assert surface.lack_of_fit().pvalue > 0.01
    assert surface.diagnostics()["order"].tolist() == runs["order"].tolist() != sorted(runs["order"])


def test_the_parameters_of_a_runners_table_are_not_taken_for_measures():
    runs = ek.experiment.run(bowl, ek.doe.full_factorial(FACTORS), ["only"], runs=4, workers=0, rng=1)
    assert ek.compare.analyze(runs).summary == ek.compare.analyze(runs, "cost").summary


def test_a_report_takes_a_filled_in_run_sheet_for_runs(tmp_path):
    sheet = ek.doe.central_composite(FACTORS).run_sheet(["cost"], replicates=2, rng=1).to_frame()
    sheet["cost"] = [bowl(row, None, row["order"]) for row in sheet.to_dict("records")]
    sheet.to_csv(path := tmp_path / "sheet.csv", index=False)
    assert "The quadratic model explains" in report(tmp_path, path, "--response", "cost")
