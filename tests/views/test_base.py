"""Typed settings, the cache that follows what was read, and the controls that views share."""

from collections import defaultdict

import pytest

import expkit as ek
from expkit.views import VIEWS
from expkit.views._base.controls import Choice, Toggle, Whole
from expkit.views._base.settings import Settings, cached


class Base(Settings):
    size = Whole(label="Size", help="", default=3)
    colour = Choice(label="Colour", help="", domain=lambda view, settings: ["red", "green", "blue"][: settings.size])


class Extended(Base, first=("loud",)):
    seed = Whole(label="Seed", help="", default=1)
    loud = Toggle(label="Loud", help="")


class Counting:
    def __init__(self):
        self.calls = []

    @cached
    def inner(self, settings, factor=1):
        self.calls.append("inner")
        if not settings.size:
            raise ek.InputError("No size.")
        return settings.size * factor

    @cached
    def outer(self, settings):
        self.calls.append("outer")
        return self.inner(settings) + (settings.seed if settings.loud else 0)


def settled(**given):
    return Extended.settled(None, given, strict=True)


def test_controls_are_settled_in_order_and_read_as_attributes():
    settings = settled(size=2, colour="green")
    assert list(settings.items()) == [("loud", False), ("size", 2), ("colour", "green"), ("seed", 1)]
    assert (settings.colour, settings.domains["colour"]) == ("green", ["red", "green"])
    with pytest.raises(ek.InputError, match="no colour 'blue'"):
        settled(size=2, colour="blue")
    assert Extended.settled(None, {"size": 2, "colour": "blue"}, strict=False).colour == "red"


def test_a_computation_runs_again_only_if_what_it_read_has_changed():
    view = Counting()
    assert [view.outer(settled(seed=seed)) for seed in (1, 2)] == [3, 3]
    assert view.calls == ["outer", "inner"]
    assert [view.outer(settled(loud=True, seed=seed)) for seed in (1, 2, 1)] == [4, 5, 4]
    assert view.calls[2:] == ["outer", "outer"]
    # The outer ones got the inner value from the cache, and depend on its size all the same.
    assert view.outer(settled(loud=True, size=2)) == 3
    assert view.inner(settled(), factor=2) == 6


def test_a_value_from_the_cache_counts_as_reading_its_settings():
    view, settings = Counting(), settled()
    view.outer(settings)
    watched = settings.unread()
    view.outer(watched)
    assert watched.read == {"size": 3, "loud": False}


def test_a_refusal_is_kept():
    view = Counting()
    for _ in range(2):
        with pytest.raises(ek.InputError, match="No size"):
            view.inner(settled(size=0))
    assert view.calls == ["inner"]


def test_views_that_share_a_flag_agree_on_its_help_and_its_syntax():
    meanings = defaultdict(set)
    for view in VIEWS:
        for name, control in view.controls().items():
            meanings[name].add((control.help, type(control).parse, isinstance(control, Toggle)))
    assert [name for name, found in meanings.items() if len(found) > 1] == []


@pytest.mark.parametrize("view", VIEWS, ids=lambda view: view.__name__)
def test_sections_and_controls_name_only_settings_that_exist(view):
    named = {name for section in view.sections for name in (*section.offline, *section.controls)}
    assert named <= set(view.controls())
