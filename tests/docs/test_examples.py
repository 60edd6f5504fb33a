import re

import pytest

from tests.support import paths

ROOT = paths.ROOT
REAL_FILES = [("jmetal", "NRPProblemsStudy"), ("competitions", "sat2020-parallel.csv")]
EXAMPLES = {
    page.name: "\n".join(code)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (code := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_python_in_the_docs_runs(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    for folder, name in REAL_FILES:
        if f'"{name}"' in EXAMPLES[page]:
            (tmp_path / name).symlink_to(request.getfixturevalue("shared") / folder / name)
    scope = {}
    exec(EXAMPLES[page], scope)
    assert scope["ek"].__name__ == "expkit"
