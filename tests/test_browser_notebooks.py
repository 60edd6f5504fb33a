"""The notebooks of the course in a real JupyterLab: their cells, their explorers and their folded solutions."""

import re

import nbformat
import pytest
from browsing import in_kernel, lasting
from playwright.sync_api import expect

from expkit.samples import bundled

NOTEBOOKS = sorted(bundled("notebooks").glob("*.ipynb"))
# For each notebook, the tab of its last explorer to open, and the control to change there.
DRIVEN = {
    "01_attainment": ("Surfaces", "level"),
    "02_attainment_tests": ("Difference", "alpha"),
    "03_inference": (None, "sizes"),
    "04_comparing_algorithms": ("Ranking", "family"),
    "05_mixed_models": ("Means", "factor"),
    "06_survival": ("Verdict", "cutoff"),
    "07_extremes": ("Endpoint", "tail"),
    "08_design_of_experiments": ("Contours", "transformation"),
    "09_sequential_experiments": ("Contours", "x"),
    "10_racing": ("Race", "iteration"),
    "11_model_based_tuning": ("Configurations", "best_percent"),
    "12_algorithm_selection": ("Algorithms", "penalty"),
    "13_planning_an_experiment": ("Verdict", "cutoff"),
}
SOLUTION = re.compile(r"<details><summary>Solution</summary>\n\n```python\n(.*?)```.*</details>\Z", re.DOTALL)
CELLS = "[...jupyterapp.shell.currentWidget.model.cells].filter((cell) => cell.type == 'code')"
FAILURES = f"""() => {CELLS}.flatMap((cell) => cell.outputs.toJSON())
    .filter((output) => output.output_type == 'error' || output.name == 'stderr' && /Warning/.test(output.text))
    .map((output) => output.traceback?.join('\\n') ?? output.text)"""
# Only what the kernel computed: a control's own readout changes without it.
SHOWN = """(explorer) => JSON.stringify([...explorer.querySelectorAll('.ek-panel')].map((panel) => [
    [...panel.querySelectorAll('.ek-verdict')].map((verdict) => verdict.textContent),
    [...panel.querySelectorAll('.ek-plot')].map((plot) => plot.data)]))"""


def cells_of(name):
    return nbformat.read(bundled("notebooks") / f"{name}.ipynb", as_version=4).cells


def solutions(cells):
    return [found[1] for cell in cells if (found := SOLUTION.search(cell.source))]


def error_of(page, code):
    """The traceback, if the code raises in the notebook's kernel."""
    return page.evaluate(
        """async (code) => {
            const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
            const {content} = await kernel.requestExecute({code}).done;
            return content.status == 'ok' ? null : content.traceback?.join('\\n') ?? content.status;
        }""",
        code,
    )


def change(control):
    """Choose the next option, or move a slider to the left by a good part of its length."""
    if control.locator("select").count():
        chosen, options = control.locator("select").evaluate("(select) => [select.selectedIndex, select.length]")
        control.locator("select").select_option(index=(chosen + 1) % options)
    else:
        control.locator(".noUi-handle").press("PageDown")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert "widgets" not in notebook.metadata


@pytest.mark.parametrize("name", DRIVEN)
def test_a_notebook_states_its_aims_and_gives_each_exercise_a_cell(name):
    cells = cells_of(name)
    assert re.findall(r"^- \*\*(\w+):\*\* ", cells[0].source, re.MULTILINE) == ["Aims", "Prerequisites", "Length"]
    exercises = cells[[cell.source for cell in cells].index("## Exercises") :]
    assert len(solutions(exercises)) == sum(cell.source.count("<details>") for cell in cells) >= 3


@pytest.mark.parametrize("name", DRIVEN)
def test_a_notebook_runs_its_explorer_answers_and_its_solutions_run(lab, page, name):
    page.set_viewport_size({"width": 1280, "height": 600})  # Painting is much of this test's cost.
    lab.open(page, f"{name}.ipynb")
    assert page.evaluate(FAILURES) == []
    assert page.evaluate(f"() => {CELLS}.every((cell) => cell.executionCount)")

    explorers = page.locator(".ek-explorer")
    widgets = sum(bool(re.search(r"^(explorer = )?ek\.widgets\.", cell.source)) for cell in cells_of(name))
    expect(explorers).to_have_count(widgets)
    for explorer in explorers.all():
        explorer.scroll_into_view_if_needed()
        expect(explorer.locator(".ek-verdict, .ek-plot .main-svg").first).to_be_visible()

    explorer, (tab, control) = explorers.last, DRIVEN[name]
    if tab:
        explorer.get_by_role("tab", name=tab, exact=True).click()
    expect(explorer.locator(".widget-tab-contents .ek-plot .main-svg:visible").first).to_be_visible()
    in_kernel(page, "None")  # By its answer, the kernel has sent all that the tab shows.
    before = explorer.evaluate(SHOWN)
    change(explorer.locator(f".ek-control-{control}:visible"))
    page.wait_for_function(
        f"([explorer, before]) => ({SHOWN})(explorer) != before", arg=[explorer.element_handle(), before], polling=200
    )
    assert page.locator(".ek-error, .jupyter-widgets-error-widget").all_text_contents() == []

    for code in solutions(cells_of(name)):
        error = error_of(page, code)
        assert error is None, error
    assert lasting(page.errors) == []
