"""Results -> plotly figures, in one theme."""

from expkit.plots._base import registry
from expkit.plots.attainment.difference import attainment_difference, attainment_null
from expkit.plots.attainment.moments import attainment_bias, attainment_second_order, attainment_vorobev
from expkit.plots.attainment.surfaces import (
    attainment_slice,
    attainment_surface_3d,
    attainment_surfaces,
    convergence,
    parallel_coordinates,
)
from expkit.plots.compare.distributions import ecdfs, instance_distributions, performance_profiles, residuals
from expkit.plots.compare.performance import local_slopes, scaling_fits, success_over_time, success_rates
from expkit.plots.compare.planning import power_curve, severity_curve
from expkit.plots.compare.rankings import (
    critical_difference,
    msd_intervals,
    pair_differences,
    pair_matrix,
    ranking_by_slice,
    win_tie_loss,
)
from expkit.plots.doe.designs import alias_map, design_map, design_points, design_power
from expkit.plots.doe.effects import added_variable, factor_interactions, half_normal, main_effects, ranked_terms
from expkit.plots.doe.instance_validation import instance_checks
from expkit.plots.doe.metamodels import (
    bifurcation_groups,
    constrained_path,
    kriging_slices,
    kriging_steps,
    kriging_validation,
    robust_front,
    signal_to_noise_ratios,
    tree_diagram,
    tree_importance,
)
from expkit.plots.doe.response_surfaces import (
    box_cox_profile,
    confirmation_intervals,
    descent_path,
    ridge_path,
    surface_contours,
    surface_diagnostics,
)
from expkit.plots.extremes import tail_fit, tail_quantiles, threshold_stability
from expkit.plots.files import save
from expkit.plots.mixed import (
    instance_panels,
    interaction,
    mixed_residuals,
    paired_comparisons,
    power_by_split,
    random_effects,
    variance_shares,
)
from expkit.plots.selection import (
    algorithm_contributions,
    gamble_allocators,
    gamble_curve,
    gamble_shares,
    instance_scatter,
    selector_gaps,
    winner_map,
)
from expkit.plots.survival.curves import cactus, survival_curves
from expkit.plots.survival.par_scores import rank_stability, score_leads
from expkit.plots.survival.portfolios import portfolio_curves, portfolio_shares
from expkit.plots.survival.races import cumulative_incidence, race_bias
from expkit.plots.survival.regression import fit_diagnostics, heavy_tail, kernel_curves, runtime_ratios
from expkit.plots.survival.restarts import restart_curves, restart_cutoffs
from expkit.plots.tuning.history import (
    entropy_curves,
    parameter_importance,
    tuning_configurations,
    tuning_incumbents,
    tuning_samples,
)
from expkit.plots.tuning.racing import race_course, race_standings

__all__ = sorted([*registry.NAMES, "save"])


def __dir__() -> list[str]:
    return list(__all__)
