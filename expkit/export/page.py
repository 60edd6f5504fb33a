"""The page around a report or an exported notebook, with the record of how it was made."""

import platform
import tempfile
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

import expkit
from expkit._core.errors import InputError
from expkit.export.serialization import asset, panel_script
from expkit.readers.sources import Input, size_text

_LIBRARIES = ("numpy", "pandas", "numba", "plotly", "pyarrow")


def page(
    title: str,
    body: str,
    *,
    inputs: Iterable[Input] = (),
    settings: Sequence[tuple[str, str]] = (),
    seed: str = "",
    style: str = "",
) -> str:
    """`body` and `style` are trusted; all else is escaped."""
    versions = {"expkit": expkit.__version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    template = jinja2.Environment(autoescape=True).from_string(asset("page.html"))
    return template.render(
        title=title,
        body=body,
        inputs=[(each.name, size_text(each.size), each.sha256) for each in dict.fromkeys(inputs)],
        settings=settings,
        seed=seed,
        versions=", ".join(f"{name} {number}" for name, number in versions.items()),
        made=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        style=asset("blocks.css", "page.css") + style,
        plotly=get_plotlyjs() if "ek-group" in body else "",
        script=panel_script() + asset("page.js"),
    )


def check_target(path: Path) -> None:
    """Refuse early what `write` could not or should not replace."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: give a file's name in a folder that exists.")
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} exists and is not an HTML file, so it is left alone. Give another name.")


def write(path: Path, html: str) -> None:
    """Replace `path` whole or not at all."""
    check_target(path)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".expkit-") as folder:
            draft = Path(folder, "page.html")
            draft.write_text(html, encoding="utf-8", errors="replace")
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
