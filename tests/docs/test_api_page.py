"""The manual names all that is public and nothing that is not, and its links lead somewhere."""

import re
from collections import Counter
from types import ModuleType

import pytest

import expkit as ek
from tests.support import paths

ROOT = paths.ROOT
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
API = (ROOT / "docs/api.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^## `(ek[.\w]*)`\n(.*?)(?=^## |\Z)", API, re.DOTALL | re.MULTILINE))
PACKAGES = {"ek": ek} | {f"ek.{name}": it for name in ek.__all__ if isinstance(it := getattr(ek, name), ModuleType)}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def names(text):
    return set(re.findall(r"`(\w+)`", text))


def is_public(dotted):
    first, _, second = dotted.partition(".")
    package = PACKAGES.get(f"ek.{first}")
    return first in ek.__all__ and (not second or package is None or second in package.__all__)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    targets = re.findall(r"\]\(([^)\s]+)\)", text) + re.findall(r"^\[[^]]+\]: (\S+)", text, re.MULTILINE)
    return [target for target in targets if "://" not in target]


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{i}" if i else slug for slug, times in slugs.items() for i in range(times)}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    file = page.parent / path if path else page
    return file.exists() and (not anchor or anchor in anchors(file))


def test_each_package_has_a_section():
    assert set(SECTIONS) == set(PACKAGES)


@pytest.mark.parametrize("package", PACKAGES)
def test_a_section_names_all_that_is_public(package):
    public = {name for name in PACKAGES[package].__all__ if f"{package}.{name}" not in PACKAGES}
    assert public - names(SECTIONS[package]) == set()


@pytest.mark.parametrize("package", PACKAGES)
def test_a_section_lists_only_what_is_public(package):
    calls, classes = zip(*re.findall(r"^\|(.*?)\|(.*?)\|", SECTIONS[package], re.MULTILINE), strict=True)
    assert names("".join(calls)) - set(PACKAGES[package].__all__) == set()
    assert names("".join(classes)).difference(*(each.__all__ for each in PACKAGES.values())) == set()


def test_each_command_is_listed():
    from typer.main import get_command

    from expkit.cli import app

    assert set(re.findall(r"^\| `expkit (\w+)`", API, re.MULTILINE)) == set(get_command(app).commands)


@each_page
def test_a_page_names_nothing_that_does_not_exist(page):
    used = re.findall(r"\bek\.([a-zA-Z]\w*(?:\.\w+)?)", page.read_text("utf-8"))
    assert [dotted for dotted in used if not is_public(dotted)] == []


@each_page
def test_links_lead_somewhere(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []
