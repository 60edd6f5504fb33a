"""Run a notebook, and turn it into one page."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast, get_args

import jinja2
import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbconvert import HTMLExporter
from nbformat import NotebookNode

from expkit._core.errors import InputError, Question
from expkit._core.tables import Kind
from expkit._core.text import COMPILING
from expkit.export.fragments import blocks_html
from expkit.export.markdown import CODE_STYLE, markdown_html
from expkit.export.page import page, with_contents
from expkit.export.serialization import block_html
from expkit.readers.options import Options
from expkit.readers.sources import Input
from expkit.views._base.blocks import Figure, Sentence
from expkit.views.account import reading_code

# With the user's files, a cell tagged `data:fronts` reads them instead, and cells tagged `sample` are left out.
# A cell tagged `optional` may not suit those files, as a comparison does not suit one algorithm.
DATA_TAG, SAMPLE_TAG, OPTIONAL_TAG = "data:", "sample", "optional"
_PLOTLY = "application/vnd.plotly.v1+json"
_WIDGET = "application/vnd.jupyter.widget-view+json"


def read(path: Path) -> NotebookNode:
    try:
        return nbformat.reads(path.read_bytes().decode("utf-8-sig"), as_version=4)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} cannot be read as a notebook: {getattr(error, 'strerror', None) or error}.") from None


def title_of(notebook: NotebookNode, path: Path) -> str:
    sources = (cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    return next((match[1] for source in sources if (match := re.match(r"# (.+)", source))), path.stem)


def export(
    path: Path,
    data: Sequence[str] = (),
    options: Options | None = None,
    *,
    shows_code: bool = True,
    edit: Callable[[NotebookNode], None] = lambda notebook: None,
    navigation: str = "",
) -> str:
    """`edit` changes the notebook before it runs. `navigation` is HTML for the page's top and bottom."""
    options, notebook = options or Options(), read(path)
    content = path.read_bytes()
    edit(notebook)
    if data:
        _point_at(notebook, path, data, options)
    elif options.given():
        raise InputError("Reading options apply to your own files. Name those with --data.")
    record = run(notebook, path)
    for cell in notebook.cells:
        if OPTIONAL_TAG in cell.metadata.get("tags", []) and _has_failed(cell):
            if cell.outputs[-1].ename == Question.__name__:
                raise InputError(f"{path.name} stopped at a question: {cell.outputs[-1].evalue}")
            note = block_html(Sentence(f"This step does not suit the data. {cell.outputs[-1].evalue}", "note"))
            cell.outputs = [nbformat.v4.new_output("display_data", {"text/html": note})]
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if not _is_progress(output)]
        for output in cell.get("outputs", []):
            _make_static(output.get("data", {}))
    exporter = _Exporter(template_name="basic", embed_images=True, exclude_anchor_links=True)
    exporter.exclude_input_prompt = exporter.exclude_output_prompt = True
    exporter.exclude_input = not shows_code
    body, _ = exporter.from_notebook_node(notebook, {"metadata": {"path": str(path.parent)}})
    contents, body = with_contents(body, deepest=2)
    body = body.replace("<h2 ", f"{contents}<h2 ", 1)
    own = Input(path.name, len(content), hashlib.sha256(content).hexdigest())
    return page(
        title_of(notebook, path),
        navigation + body + navigation,
        inputs=[own, *(Input(**each) for each in record["inputs"])],
        settings=[*((name, repr(value)) for name, value in options.given().items()), *record["settings"]],
        seed="as the cells and the settings above give it",
        style=CODE_STYLE,
    )


def _point_at(notebook: NotebookNode, path: Path, data: Sequence[str], options: Options) -> None:
    notebook.cells = [cell for cell in notebook.cells if SAMPLE_TAG not in cell.metadata.get("tags", [])]
    # The kernel runs beside the notebook, so paths must hold from there.
    sources = [repr(Path(source).absolute().as_posix()) for source in map(os.path.expanduser, data)]
    found = False
    for cell in notebook.cells:
        if OPTIONAL_TAG in cell.metadata.get("tags", []):
            cell.metadata["tags"].append("raises-exception")
        for kind in get_args(Kind):
            if DATA_TAG + kind in cell.metadata.get("tags", []):
                cell.source = reading_code(kind, sources, options.given())
                # The page goes to other people: it shows the files' names, not the folders that hold them.
                cell.metadata["shown"] = reading_code(kind, [repr(Path(each).name) for each in data], options.given())
                found = True
    if not found:
        raise InputError(
            f"{path.name} has no cell that --data could replace. Tag the cell that reads the data "
            "with data:fronts, data:runs or data:traces."
        )


def run(notebook: NotebookNode, path: Path) -> dict[str, Any]:
    """Run the cells beside `path`, and return the record of what they read and set."""
    module = "__import__('expkit.export.kernel').export.kernel"  # Leaves no name in the notebook's scope.
    first, last = (nbformat.v4.new_code_cell(f"{module}.{step}()") for step in ("begin", "end"))
    cells = notebook.cells
    notebook.cells = [first, *cells, last]
    # No installed kernels are searched, so the notebook runs in the Python that has this expkit.
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    if os.name == "posix":  # Private sockets, where a port would be open to the machine's other users.
        sockets = tempfile.TemporaryDirectory(prefix="expkit-")
        manager.transport, manager.ip = "ipc", str(Path(sockets.name, "kernel"))
    client = NotebookClient(notebook, km=manager, store_widget_state=False, record_timing=False)
    try:
        client.execute(cwd=str(path.parent), env=os.environ | {"PLOTLY_RENDERER": "plotly_mimetype"}, cleanup_kc=True)
    except CellExecutionError as error:
        number = max(i for i, cell in enumerate(notebook.cells) if _has_failed(cell))
        raise InputError(f"{path.name} stopped in cell {number}: {error.ename}: {error.evalue}") from None
    except DeadKernelError:
        raise InputError(f"{path.name} stopped, because its kernel died.") from None
    notebook.cells = cells
    for cell in cells:
        cell.source = cell.metadata.pop("shown", cell.source)
    return cast(
        dict[str, Any],
        json.loads("".join(output.text for output in last.outputs if output.get("name") == "stdout")),
    )


def _is_progress(output: NotebookNode) -> bool:
    """A bar's last line end may arrive on its own."""
    if output.get("name") == "stderr":
        return bool(output.text.startswith(("\r", COMPILING)) or output.text.isspace())
    return bool(output.get("data", {}).get("text/plain", "").startswith(COMPILING))


def _has_failed(cell: NotebookNode) -> bool:
    return any(output.output_type == "error" for output in cell.get("outputs", []))


def _make_static(data: dict[str, Any]) -> None:
    """Replace the outputs that need a kernel or a library from the network."""
    if _PLOTLY in data:
        figure = data.pop(_PLOTLY)
        data["text/html"] = blocks_html(
            [Figure({"data": figure["data"], "layout": figure.get("layout", {})}, "figure")]
        )
    elif data.pop(_WIDGET, None):
        data.setdefault("text/html", '<p class="ek-note">A widget stands here in the notebook. It needs a kernel.</p>')
    elif "text/latex" in data and "text/html" not in data:
        data["text/markdown"] = data.pop("text/latex")


class _Exporter(HTMLExporter):
    @jinja2.pass_context
    def markdown2html(self, context: Any, source: str) -> str:
        attachments = context.get("cell", {}).get("attachments")
        folder = context["resources"]["metadata"]["path"]
        return markdown_html(source, folder, keeps_markup=True, attachments=attachments)
