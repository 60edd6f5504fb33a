"""The notebooks and sample data that ship with the package."""

from pathlib import Path

from expkit._core.errors import InputError
from expkit._core.text import listing


def bundled(folder: str) -> Path:
    """`notebooks` or `sample_data`: at the top of a checkout, inside the package once installed."""
    package = Path(__file__).parents[1]
    installed = package / "bundled" / folder
    return installed if installed.is_dir() else package.parent / folder


def sample_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("sample_data").glob("*.csv"))}


def sample_path(name: str) -> Path:
    """The file of a sample data set, such as `"qap"`."""
    files = sample_files()
    if name not in files:
        raise InputError(f"There is no sample called {name!r}. The samples are {listing(files)}.")
    return files[name]
