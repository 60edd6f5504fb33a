"""The start notebook and the timed lab in JupyterLab."""

import nbformat
import pytest
from playwright.sync_api import expect

import expkit as ek
from tests.support.browsing import drop, in_kernel, lasting, open_offline
from tests.support.lessons import solve_timed_lab


def test_the_start_notebook_offers_what_fits_the_dropped_files(lab, page):
    lab.open(page, "00_start.ipynb")
    expect(page.locator(".ek-explorer")).to_contain_text("Which algorithm attains which trade-offs?")
    drop(page, ek.sample_path("sat"))
    expect(page.locator(".ek-explorer")).to_contain_text("Notebook 6 of the course")
    expect(page.locator(".ek-verdict").first).to_contain_text("DPLL has the lowest PAR2")
    page.locator(".ek-analyses").get_by_role("button", name="Mixed model").click()
    expect(page.locator(".ek-explorer")).to_contain_text("Notebook 5 of the course")
    assert lasting(page.errors) == []


@pytest.mark.journey
def test_the_timed_lab_s_solutions_pass_and_the_hand_in_has_the_explorers_as_left(browser, lab, page, tmp_path):
    notebook = nbformat.read(lab.folder / "14_timed_lab.ipynb", as_version=4)
    solve_timed_lab(notebook.cells, "<i>4711")
    nbformat.write(notebook, lab.folder / "mine.ipynb")
    lab.open(page, "mine.ipynb")
    assert in_kernel(page, "lab.to_frame()['state'].value_counts().to_dict()") == {"right": 7, "written": 3}
    page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(4)")
    page.locator(".ek-explorer").first.get_by_label("Tests").select_option("parametric")
    expect(page.locator(".ek-verdict").first).to_contain_text("F test")
    page.evaluate("(last) => jupyterapp.shell.currentWidget.content.scrollToItem(last)", len(notebook.cells) - 1)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save and download the hand-in").click()
    download.value.save_as(path := tmp_path / "hand-in.html")
    assert path.read_bytes() == (lab.folder / download.value.suggested_filename).read_bytes()
    saved = open_offline(browser, path)
    expect(saved.locator("h1")).to_have_text("Timed lab of <i>4711")
    expect(saved.locator(".ek-answer")).to_have_count(10)
    assert "restricted_mean" in saved.locator("main").text_content()
    expect(saved.locator(".ek-verdict").first).to_contain_text("F test")
    expect(saved.locator("input[name=level]")).to_have_count(1)
    assert saved.requests_made == saved.errors == lasting(page.errors) == []
