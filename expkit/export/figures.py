"""The figures of a report as files for a paper."""

import re
from collections.abc import Sequence
from pathlib import Path

import plotly.graph_objects as go

from expkit.export.chapters import chapters_of
from expkit.plots._base.raster import rasterised
from expkit.plots.files import save_all
from expkit.views._base.blocks import Figure
from expkit.views._base.settings import Given
from expkit.views._base.view import View


def save_figures(views: Sequence[tuple[View, Given]], folder: Path) -> int:
    """Write each figure, as the report opens with it, as SVG and PDF. Returns how many there are."""
    drawn = [
        (chapter.heading, block)
        for chapter in chapters_of(views)[0]
        for section in chapter.sections()
        for block in chapter.view.draw(section, chapter.settings)
        if isinstance(block, Figure)
    ]
    files: dict[Path, go.Figure] = {}
    for number, (heading, block) in enumerate(drawn, 1):
        # Only signs that every file system and LaTeX take.
        words = re.findall(r"[a-z0-9]+", f"{heading[:60]} {block.name}".lower())
        figure = go.Figure(rasterised(block.spec))
        files |= {folder / f"{number:02}-{'-'.join(words)}.{kind}": figure for kind in ("svg", "pdf")}
    if files:
        folder.mkdir(parents=True, exist_ok=True)
        save_all(files)
    return len(drawn)
