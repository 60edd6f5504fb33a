"""Markup, quotes and formula signs in the names of algorithms, instances, columns and files stay text."""

import csv
import io
import re
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

import expkit as ek
from expkit import views
from expkit.cli import app
from expkit.export.serialization import Packer
from expkit.readers.options import Options
from expkit.readers.pipeline import read
from tests.support.browsing import CHROMIUM, open_offline

MARK = "=<b>$x_1$\"'&%{y}"
# What plotly would obey, and what LaTeX would.
IN_PLOTLY, IN_LATEX = re.compile(r"=<b>|\$x_|&%\{y\}"), re.compile(r"<b>|\$x_|&%")
KEPT = {"algorithm", "instance", "run", "time", "solved", "cutoff", "best", "iteration", "block", "incumbent", "order"}
SAMPLES = {
    "colouring": ("run <= 2 and vertices <= 100", {"by": MARK + "class", "size": MARK + "vertices"}),
    "sat_mix": ("index < 320", {}),
    "sat": ("run <= 12 and variables == 100", {}),
    "qap": ("run <= 4", {"goal": (3.6e6, 3.9e6)}),
    "tsp3": ("run <= 3", {}),
    "traces": ("run <= 4", {}),
    "ants": ("run > 0", {}),
    "ants_tuning": ("order <= 300", {}),
    "continuous": ("run <= 60 and instance == 'sphere'", {}),
}


def marked(name):
    table = pd.read_csv(ek.sample_path(name)).query(SAMPLES[name][0]).drop(columns="feature_cost", errors="ignore")
    for key in {"algorithm", "instance", "class", "update", "incumbent"} & set(table):
        table[key] = MARK + table[key]
    return table.rename(columns=lambda column: column if column in KEPT else MARK + column)


def texts(value):
    """The strings of a spec that plotly may show."""
    if isinstance(value, dict):
        return [text for key, item in value.items() if key not in ("meta", "legendgroup") for text in texts(item)]
    return (
        [text for item in value for text in texts(item)]
        if isinstance(value, list)
        else [value] * isinstance(value, str)
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_in_every_sentence_table_and_figure_of_every_view(name):
    reading = read([marked(name)], None, Options())
    for kind in views.fitting(reading):
        view = kind(reading)
        given = {key: value for key, value in SAMPLES[name][1].items() if key in view.controls()}
        settings = view.settle(given)
        drawn = [block for section in view.sections if section.applies(view) for block in view.draw(section, settings)]
        blocks = Packer().blocks(drawn)
        html = "".join(block.get("html", "") for block in blocks)
        assert "=&lt;b&gt;$x_1$" in html and "=<b>" not in html, kind
        for block in blocks:
            assert not [text for text in texts(block.get("figure")) if IN_PLOTLY.search(text)], block["name"]
            assert not IN_LATEX.search(block.get("tex", "")), block["name"]
            cells = [cell for row in csv.reader(io.StringIO(block.get("csv", ""))) for cell in row]
            assert not [cell for cell in cells if cell.startswith("=")], block["name"]
        compile("\n".join([*view.prelude(settings), *(block.code for block in drawn)]), kind.title, "exec")


def test_in_a_report_its_downloads_and_its_figure_files(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER_PATH", CHROMIUM)
    table = marked("colouring").query("run == 1").iloc[:, [0, 1, 5]]
    table = table[table["algorithm"].isin([MARK + "RLF", MARK + "Greedy"])]
    table.to_csv(data := tmp_path / "$x_1$ &amp; '%.csv", index=False)
    flags = ["report", data, "-o", tmp_path / "report.html", "--figures", tmp_path / "figures"]
    assert CliRunner().invoke(app, list(map(str, flags))).exit_code == 0
    page = open_offline(browser, tmp_path / "report.html")
    for text in (MARK + "RLF", MARK + "uniform-25-1", MARK + "colours", data.name):
        assert text in page.inner_text("main")
    expect(page.locator(".ek-findings")).to_contain_text(f"{MARK}RLF is significantly better")
    assert page.title() == f"Results of {MARK}Greedy and {MARK}RLF"
    assert MARK + "RLF" in page.locator(".ek-plot").first.text_content()
    saved = {}
    for button in ("SVG", "CSV", "LaTeX"):
        home = ".ek-figure" if button == "SVG" else ".ek-table-row:has-text('±'), .ek-table-row:has-text('mean rank')"
        with page.expect_download() as download:
            page.locator(home).get_by_role("button", name=button).first.click()
        saved[button] = download.value.path().read_text("utf-8-sig")
    assert f"'{MARK}RLF" in [row[0] for row in csv.reader(io.StringIO(saved["CSV"]))]
    assert r"=\textless{}b\textgreater{}\$x\_1\$" in saved["LaTeX"]
    drawing = min((tmp_path / "figures").glob("*.svg"))
    for svg in (saved["SVG"], drawing.read_text("utf-8")):
        assert MARK + "RLF" in "".join(ElementTree.fromstring(svg).itertext())
    pdf = drawing.with_suffix(".pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/Font" in pdf and b"/Image" not in pdf.replace(b"/ImageB /ImageC /ImageI", b"")
    page.get_by_role("button", name="PDF").first.click()
    assert MARK + "RLF" in page.frame_locator(".ek-printer").locator("svg").text_content()
    assert page.requests_made == page.errors == []


def test_in_a_run_sheet(tmp_path):
    design = ek.doe.full_factorial({MARK + "a": (1, 2), "b": [MARK + "x", "y"]})
    design.run_sheet(rng=1).save(path := tmp_path / "sheet.xlsx")
    cells = [cell for row in openpyxl.load_workbook(path).active for cell in row if MARK in str(cell.value)]
    assert len(cells) == 3 and {cell.data_type for cell in cells} == {"s"}
