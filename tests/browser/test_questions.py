"""Questions in a real JupyterLab."""

from playwright.sync_api import expect

from tests.support.browsing import in_kernel, lasting
from tests.widgets.test_questions import ANSWERS, doubtful


def test_each_question_is_answered_by_a_button_before_there_is_a_verdict(lab, page):
    doubtful().to_csv(lab.folder / "doubtful.csv", index=False)
    lab.run(page, "import expkit as ek\nexplorer = ek.explore('doubtful.csv')\nexplorer")
    verdict = page.locator(".ek-verdict:visible")
    for label, word in zip(ANSWERS, ["stalled, twice", "rejected", "letter case", "accuracies"], strict=True):
        expect(page.locator(".ek-question")).to_contain_text(word)
        expect(verdict).to_have_count(0)
        page.get_by_role("button", name=label).click()
    expect(verdict.first).to_contain_text("GA")
    expect(page.locator(".ek-question")).to_be_hidden()
    assert in_kernel(page, "explorer.settings['better']") == "larger"
    page.get_by_role("button", name="Show the Python").click()
    expect(page.locator(".ek-text pre")).to_contain_text("{'stalled, twice': 'timeout', 'rejected': 'error'}")
    assert not lasting(page.errors)
