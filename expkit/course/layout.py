"""Put the course into a folder."""

import os
import re
import shutil
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from expkit._core.samples import bundled, sample_files

_SOLUTION = re.compile(r"\s*<details>\s*<summary>Solution</summary>.*?</details>", re.DOTALL)


def notebooks() -> list[Path]:
    return sorted(bundled("notebooks").glob("*.ipynb"))


def lay_out(folder: Path, *, for_students: bool = False) -> list[str]:
    """Copy the notebooks and sample data. Returns the notebooks that were there already, and stay as they are."""
    (folder / "sample_data").mkdir(parents=True, exist_ok=True)
    for sample in sample_files().values():
        if not os.path.lexists(copy := folder / "sample_data" / sample.name):
            shutil.copyfile(sample, copy)
    kept = []
    for path in notebooks():
        if os.path.lexists(copy := folder / path.name):
            kept.append(path.name)
        elif for_students:
            notebook = nbformat.read(path, as_version=4)
            remove_solutions(notebook, leave_room=True)
            nbformat.write(notebook, copy)
        else:
            shutil.copyfile(path, copy)
    return kept


def has_solutions(path: Path) -> bool:
    return path.is_file() and b"<summary>Solution</summary>" in path.read_bytes()


def remove_solutions(notebook: NotebookNode, *, leave_room: bool = False) -> None:
    """With `leave_room`, an empty cell follows each exercise, unless code does already."""
    cells = []
    for cell, following in zip(notebook.cells, [*notebook.cells[1:], None], strict=False):
        cells.append(cell)
        if cell.cell_type == "markdown":
            cell.source, found = _SOLUTION.subn("", cell.source)
            if found and leave_room and (following is None or following.cell_type != "code"):
                cells.append(nbformat.v4.new_code_cell())
    notebook.cells = cells
