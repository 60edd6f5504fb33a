import gc
import importlib
import os
import pkgutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, max_examples=80, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

# Each core has a worker already. Set before NumPy loads, and inherited by kernels and other child processes.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ[f"{library}_NUM_THREADS"] = "1"


def pytest_xdist_auto_num_workers():
    """The cores that we may use. xdist would count the host's physical ones, even in a container."""
    from joblib import cpu_count

    return cpu_count()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """A file stays on one worker, which shares its fixtures. Notebooks take long and share little, so they spread."""
    from xdist.scheduler import LoadFileScheduling

    class Scheduling(LoadFileScheduling):
        def _split_scope(self, nodeid):
            file = super()._split_scope(nodeid)
            return nodeid if file.endswith("_notebooks.py") else file

    return Scheduling(config, log) if config.getvalue("dist") == "loadfile" else None


def pytest_itemcollected(item):
    if "browser" in item.fixturenames:
        item.add_marker("browser")


def pytest_collection_finish(session):
    # Hypothesis draws on the constants of loaded modules. Its examples must not depend on what a worker ran before.
    if hasattr(session.config, "workerinput"):
        for module in pkgutil.walk_packages(importlib.import_module("expkit").__path__, "expkit."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
    gc.freeze()  # What has been imported stays, so the collector need not go through it again and again.


def unavailable(reason):
    """Skip, except in CI, where a skip would hide that a test never runs."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """Other people's real run files, which may not be part of this repository."""
    if not SHARED_DATA.is_dir():
        unavailable("the real run files are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def alg_files(shared):
    return [shared / "mo-sets" / f"ALG_{number}_dat.xz" for number in (1, 2)]


@pytest.fixture(scope="session")
def browser():
    from tests.support import browsing

    if browsing.CHROMIUM is None:
        unavailable("browser tests need chromium on PATH, or its path in BROWSER_PATH")
    with browsing.chromium() as instance:
        yield instance


@pytest.fixture(autouse=True)
def _close_pages(request):
    """Each page that a test leaves open would hold a process until the session ends."""
    browser = request.getfixturevalue("browser") if "browser" in request.fixturenames else None
    before = set(browser.contexts) if browser else set()
    yield
    for context in set(browser.contexts) - before if browser else ():
        context.close()


@pytest.fixture(scope="session")
def lab(browser, tmp_path_factory):
    from tests.support import browsing

    with browsing.jupyterlab(tmp_path_factory.mktemp("jupyter")) as running:
        yield running


@pytest.fixture(scope="module")
def lab_page(browser, lab):
    from tests.support import browsing

    page = browsing.new_page(browser)
    yield page
    browsing.close_notebooks(page)
    page.context.close()


@pytest.fixture
def page(lab_page):
    """A page for `lab.open`. The tests of a file share it, so that JupyterLab loads once."""
    lab_page.errors.clear()
    return lab_page


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="results.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file
