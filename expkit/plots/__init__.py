"""Results -> plotly figures, in one theme."""

import functools
from collections.abc import Callable
from typing import ParamSpec, get_args, get_type_hints

import plotly.graph_objects as go

from expkit._core.errors import InputError
from expkit.plots import extremes, mixed
from expkit.plots.attainment import difference, many_objectives, moments, permutation, surfaces
from expkit.plots.compare import distributions, pairs, performance, planning, rankings
from expkit.plots.doe import (
    designs,
    effects,
    instance_validation,
    metamodels,
    response_surfaces,
    sequential,
    surface_checks,
)
from expkit.plots.files import save
from expkit.plots.raster import rasterised
from expkit.plots.selection import methods, scenario
from expkit.plots.survival import curves, par_scores, portfolios, races, regression
from expkit.plots.theme import Spec
from expkit.plots.tuning import coordinates, draws, entropy, history, racing

__all__ = [
    "added_variable",
    "algorithm_contributions",
    "alias_map",
    "attainment_bias",
    "attainment_difference",
    "attainment_null",
    "attainment_second_order",
    "attainment_slice",
    "attainment_surface_3d",
    "attainment_surfaces",
    "attainment_vorobev",
    "bifurcation_groups",
    "box_cox_profile",
    "cactus",
    "confirmation_intervals",
    "constrained_path",
    "convergence",
    "critical_difference",
    "cumulative_incidence",
    "descent_path",
    "design_map",
    "design_points",
    "design_power",
    "ecdfs",
    "entropy_curves",
    "factor_interactions",
    "fit_diagnostics",
    "gamble_allocators",
    "gamble_curve",
    "gamble_shares",
    "half_normal",
    "heavy_tail",
    "instance_checks",
    "instance_distributions",
    "instance_panels",
    "instance_scatter",
    "interaction",
    "kernel_curves",
    "kriging_slices",
    "kriging_steps",
    "kriging_validation",
    "local_slopes",
    "main_effects",
    "mixed_residuals",
    "msd_intervals",
    "pair_differences",
    "pair_matrix",
    "paired_comparisons",
    "parallel_coordinates",
    "parameter_importance",
    "performance_profiles",
    "portfolio_curves",
    "portfolio_shares",
    "power_by_split",
    "power_curve",
    "race_bias",
    "race_course",
    "race_standings",
    "random_effects",
    "rank_stability",
    "ranked_terms",
    "ranking_by_slice",
    "residuals",
    "restart_curves",
    "restart_cutoffs",
    "ridge_path",
    "robust_front",
    "runtime_ratios",
    "save",
    "scaling_fits",
    "score_leads",
    "selector_gaps",
    "severity_curve",
    "signal_to_noise_ratios",
    "success_over_time",
    "success_rates",
    "surface_contours",
    "surface_diagnostics",
    "survival_curves",
    "tail_fit",
    "tail_quantiles",
    "threshold_stability",
    "tree_diagram",
    "tree_importance",
    "tuning_configurations",
    "tuning_incumbents",
    "tuning_samples",
    "variance_shares",
    "win_tie_loss",
    "winner_map",
]

_Arguments = ParamSpec("_Arguments")


def _figure(build: Callable[_Arguments, Spec]) -> Callable[_Arguments, go.Figure]:
    expected = next(iter(get_type_hints(build).values()))

    @functools.wraps(build)
    def draw(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> go.Figure:
        if not args:
            raise TypeError(f"{build.__name__} takes the result to draw first, by position.")
        if not isinstance(args[0], expected):
            kinds = " or ".join(kind.__name__ for kind in get_args(expected) or [expected])
            raise InputError(f"{build.__name__} draws a result of type {kinds}, not {type(args[0]).__name__}.")
        return go.Figure(rasterised(build(*args, **kwargs)))

    return draw


added_variable = _figure(effects.added_variable)
algorithm_contributions = _figure(scenario.algorithm_contributions)
alias_map = _figure(designs.alias_map)
attainment_bias = _figure(moments.attainment_bias)
attainment_difference = _figure(difference.attainment_difference)
attainment_null = _figure(permutation.attainment_null)
attainment_second_order = _figure(moments.attainment_second_order)
attainment_slice = _figure(surfaces.attainment_slice)
attainment_surface_3d = _figure(many_objectives.attainment_surface_3d)
attainment_surfaces = _figure(surfaces.attainment_surfaces)
attainment_vorobev = _figure(moments.attainment_vorobev)
bifurcation_groups = _figure(sequential.bifurcation_groups)
box_cox_profile = _figure(surface_checks.box_cox_profile)
power_by_split = _figure(mixed.power_by_split)
cactus = _figure(curves.cactus)
confirmation_intervals = _figure(surface_checks.confirmation_intervals)
constrained_path = _figure(sequential.constrained_path)
convergence = _figure(surfaces.convergence)
critical_difference = _figure(rankings.critical_difference)
cumulative_incidence = _figure(races.cumulative_incidence)
descent_path = _figure(response_surfaces.descent_path)
design_map = _figure(designs.design_map)
design_points = _figure(designs.design_points)
design_power = _figure(designs.design_power)
ecdfs = _figure(distributions.ecdfs)
entropy_curves = _figure(entropy.entropy_curves)
factor_interactions = _figure(effects.factor_interactions)
fit_diagnostics = _figure(regression.fit_diagnostics)
gamble_allocators = _figure(methods.gamble_allocators)
gamble_curve = _figure(methods.gamble_curve)
gamble_shares = _figure(methods.gamble_shares)
half_normal = _figure(effects.half_normal)
heavy_tail = _figure(regression.heavy_tail)
instance_checks = _figure(instance_validation.instance_checks)
instance_distributions = _figure(distributions.instance_distributions)
instance_panels = _figure(mixed.instance_panels)
instance_scatter = _figure(scenario.instance_scatter)
interaction = _figure(mixed.interaction)
kernel_curves = _figure(regression.kernel_curves)
kriging_slices = _figure(metamodels.kriging_slices)
kriging_steps = _figure(sequential.kriging_steps)
kriging_validation = _figure(metamodels.kriging_validation)
local_slopes = _figure(performance.local_slopes)
main_effects = _figure(effects.main_effects)
mixed_residuals = _figure(mixed.mixed_residuals)
msd_intervals = _figure(rankings.msd_intervals)
pair_differences = _figure(pairs.pair_differences)
pair_matrix = _figure(pairs.pair_matrix)
paired_comparisons = _figure(mixed.paired_comparisons)
parallel_coordinates = _figure(many_objectives.parallel_coordinates)
parameter_importance = _figure(history.parameter_importance)
performance_profiles = _figure(distributions.performance_profiles)
portfolio_curves = _figure(portfolios.portfolio_curves)
portfolio_shares = _figure(portfolios.portfolio_shares)
power_curve = _figure(planning.power_curve)
race_bias = _figure(races.race_bias)
race_course = _figure(racing.race_course)
race_standings = _figure(racing.race_standings)
random_effects = _figure(mixed.random_effects)
rank_stability = _figure(par_scores.rank_stability)
ranked_terms = _figure(effects.ranked_terms)
ranking_by_slice = _figure(rankings.ranking_by_slice)
residuals = _figure(distributions.residuals)
restart_curves = _figure(portfolios.restart_curves)
restart_cutoffs = _figure(portfolios.restart_cutoffs)
ridge_path = _figure(response_surfaces.ridge_path)
robust_front = _figure(metamodels.robust_front)
runtime_ratios = _figure(regression.runtime_ratios)
scaling_fits = _figure(performance.scaling_fits)
score_leads = _figure(par_scores.score_leads)
selector_gaps = _figure(methods.selector_gaps)
severity_curve = _figure(planning.severity_curve)
signal_to_noise_ratios = _figure(metamodels.signal_to_noise_ratios)
success_over_time = _figure(performance.success_over_time)
success_rates = _figure(performance.success_rates)
surface_contours = _figure(response_surfaces.surface_contours)
surface_diagnostics = _figure(surface_checks.surface_diagnostics)
survival_curves = _figure(curves.survival_curves)
tail_fit = _figure(extremes.tail_fit)
tail_quantiles = _figure(extremes.tail_quantiles)
threshold_stability = _figure(extremes.threshold_stability)
tree_diagram = _figure(metamodels.tree_diagram)
tree_importance = _figure(metamodels.tree_importance)
tuning_configurations = _figure(coordinates.tuning_configurations)
tuning_incumbents = _figure(history.tuning_incumbents)
tuning_samples = _figure(draws.tuning_samples)
variance_shares = _figure(mixed.variance_shares)
win_tie_loss = _figure(pairs.win_tie_loss)
winner_map = _figure(scenario.winner_map)


def __dir__() -> list[str]:
    return list(__all__)
