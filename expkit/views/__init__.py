"""What each analysis shows. A new analysis adds its view to this list."""

from expkit.readers.pipeline import Reading
from expkit.views._base.view import View
from expkit.views.attainment import AnytimeView, AttainmentView
from expkit.views.compare import BudgetView, IndicatorView, RunsView
from expkit.views.doe.surface import SurfaceView
from expkit.views.extremes import ExtremesView
from expkit.views.mixed import MixedView
from expkit.views.selection import SelectionView
from expkit.views.survival import SurvivalView, TargetView
from expkit.views.tuning import TuningView

VIEWS: tuple[type[View], ...] = (
    AttainmentView,
    AnytimeView,
    TuningView,
    SurvivalView,
    RunsView,
    IndicatorView,
    BudgetView,
    TargetView,
    SelectionView,
    SurfaceView,
    MixedView,
    ExtremesView,
)


def fitting(reading: Reading) -> list[type[View]]:
    return [view for view in VIEWS if view.suits(reading)]
