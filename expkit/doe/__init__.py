"""Design of experiments: plans, response surfaces, and sequential search."""

from expkit.doe.adequacy import FitTest
from expkit.doe.bifurcation import Bifurcation, sequential_bifurcation
from expkit.doe.boxcox import BoxCox
from expkit.doe.canonical import CanonicalAnalysis, RidgePath
from expkit.doe.composites import box_behnken, central_composite, minimum_resolution_v
from expkit.doe.confirmation import Confirmation
from expkit.doe.constrained_models import constrained_kriging
from expkit.doe.constrained_steps import constrained_search
from expkit.doe.constraints import ConstrainedSearch
from expkit.doe.design import Design
from expkit.doe.desirabilities import Desirability, desirability
from expkit.doe.factorials import fractional_factorial, full_factorial, plackett_burman
from expkit.doe.factors import Factor
from expkit.doe.hypercubes import latin_hypercube
from expkit.doe.kriging_design import SequentialKriging, sequential_kriging
from expkit.doe.kriging_model import Kriging, kriging
from expkit.doe.optima import SurfaceOptimum
from expkit.doe.optimal import d_optimal
from expkit.doe.powers import DesignPower
from expkit.doe.returns import read_sheet
from expkit.doe.robustness import RobustSettings, robust_settings
from expkit.doe.sheets import RunSheet
from expkit.doe.stored import read_design
from expkit.doe.surface_fitting import response_surface
from expkit.doe.surfaces import ResponseSurface
from expkit.doe.taguchi import SignalToNoise, crossed_design, signal_to_noise
from expkit.doe.trees import RegressionTree, regression_tree
from expkit.doe.validation import InstanceValidation, validate_instances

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
