"""Design of experiments: plans, response surfaces, and sequential search."""

from expkit.doe.designs.composite import box_behnken, central_composite, minimum_resolution_v
from expkit.doe.designs.design import Design, RunSheet
from expkit.doe.designs.factorial import fractional_factorial, full_factorial, plackett_burman
from expkit.doe.designs.factors import Factor
from expkit.doe.designs.filled_sheet import read_design, read_sheet
from expkit.doe.designs.optimal import d_optimal, latin_hypercube
from expkit.doe.designs.power import DesignPower
from expkit.doe.instance_validation.validation import InstanceValidation, validate_instances
from expkit.doe.metamodels.ordinary_kriging import Kriging, kriging
from expkit.doe.metamodels.trees import RegressionTree, regression_tree
from expkit.doe.robust import RobustSettings, SignalToNoise, crossed_design, robust_settings, signal_to_noise
from expkit.doe.rsm.diagnostics import BoxCox, Confirmation, FitTest
from expkit.doe.rsm.multiresponse import Desirability, desirability
from expkit.doe.rsm.optimize import CanonicalAnalysis, RidgePath, SurfaceOptimum
from expkit.doe.rsm.surface import ResponseSurface, response_surface
from expkit.doe.sequential.bifurcation import Bifurcation, sequential_bifurcation
from expkit.doe.sequential.constrained import ConstrainedSearch, constrained_kriging, constrained_search
from expkit.doe.sequential.kriging_design import SequentialKriging, sequential_kriging

__all__ = [
    "Bifurcation",
    "BoxCox",
    "CanonicalAnalysis",
    "Confirmation",
    "ConstrainedSearch",
    "Design",
    "DesignPower",
    "Desirability",
    "Factor",
    "FitTest",
    "InstanceValidation",
    "Kriging",
    "RegressionTree",
    "ResponseSurface",
    "RidgePath",
    "RobustSettings",
    "RunSheet",
    "SequentialKriging",
    "SignalToNoise",
    "SurfaceOptimum",
    "box_behnken",
    "central_composite",
    "constrained_kriging",
    "constrained_search",
    "crossed_design",
    "d_optimal",
    "desirability",
    "fractional_factorial",
    "full_factorial",
    "kriging",
    "latin_hypercube",
    "minimum_resolution_v",
    "plackett_burman",
    "read_design",
    "read_sheet",
    "regression_tree",
    "response_surface",
    "robust_settings",
    "sequential_bifurcation",
    "sequential_kriging",
    "signal_to_noise",
    "validate_instances",
]


def __dir__() -> list[str]:
    return list(__all__)
