"""Design of experiments: plans, response surfaces, and sequential search."""

from expkit.doe.designs.composite import box_behnken, central_composite, minimum_resolution_v
from expkit.doe.designs.d_optimal import d_optimal
from expkit.doe.designs.design import Design
from expkit.doe.designs.factorial import fractional_factorial, full_factorial, plackett_burman
from expkit.doe.designs.factors import Factor
from expkit.doe.designs.filled_sheet import read_sheet
from expkit.doe.designs.io import read_design
from expkit.doe.designs.latin_hypercube import latin_hypercube
from expkit.doe.designs.power import DesignPower
from expkit.doe.designs.run_sheet import RunSheet
from expkit.doe.instance_validation.validation import InstanceValidation, validate_instances
from expkit.doe.metamodels.kriging import Kriging, kriging
from expkit.doe.metamodels.regression_tree import RegressionTree, regression_tree
from expkit.doe.robust.settings import RobustSettings, robust_settings
from expkit.doe.robust.taguchi import SignalToNoise, crossed_design, signal_to_noise
from expkit.doe.rsm.box_cox import BoxCox
from expkit.doe.rsm.canonical import CanonicalAnalysis, RidgePath
from expkit.doe.rsm.confirmation import Confirmation
from expkit.doe.rsm.desirability import Desirability, desirability
from expkit.doe.rsm.diagnostics import FitTest
from expkit.doe.rsm.fitting import response_surface
from expkit.doe.rsm.optimize import SurfaceOptimum
from expkit.doe.rsm.surface import ResponseSurface
from expkit.doe.sequential.bifurcation import Bifurcation, sequential_bifurcation
from expkit.doe.sequential.constrained_kriging import constrained_kriging
from expkit.doe.sequential.constrained_search import constrained_search
from expkit.doe.sequential.constraints import ConstrainedSearch
from expkit.doe.sequential.kriging import SequentialKriging, sequential_kriging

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
