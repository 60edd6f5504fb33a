"""A folder of notebooks as linked offline pages."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote, unquote

from nbformat import NotebookNode

from expkit._core.errors import InputError
from expkit._core.text import natural_order
from expkit.course.layout import remove_solutions
from expkit.export import notebook, page
from expkit.export.markdown import markdown_html

_INDEX = "index.html"
_FACTS = re.compile(r"^- \*\*(?:Aims|Prerequisites|Length):\*\*.*(?:\n  .*)*", re.MULTILINE)


def export_course(source: Path, target: Path, *, shows_code: bool, for_students: bool) -> Iterator[Path]:
    """Write a page for each notebook in `source`, and an index. Yields each file once it is written."""
    paths = sorted(source.glob("[!.]*.ipynb"), key=lambda path: natural_order(path.name))
    if not paths:
        raise InputError(f"{source} is no folder with notebooks.")
    if any(path.stem.lower() == "index" for path in paths):
        raise InputError(f"The course's own first page is {_INDEX}, so rename index.ipynb.")
    read = [notebook.read(path) for path in paths]
    titles = [notebook.title_of(each, path) for each, path in zip(read, paths, strict=True)]
    names = [f"{path.stem}.html" for path in paths]
    links = [f'<a href="{quote(name)}">{escape(title)}</a>' for name, title in zip(names, titles, strict=True)]
    target.mkdir(parents=True, exist_ok=True)

    def edit(each: NotebookNode) -> None:
        if for_students:
            remove_solutions(each)
        _link_pages(each, [path.stem for path in paths])

    for place, (path, name) in enumerate(zip(paths, names, strict=True)):
        html = notebook.export(path, shows_code=shows_code, edit=edit, navigation=_navigation(links, place))
        page.write(target / name, html)
        yield target / name
    entries = "".join(
        f"<h3>{_number(path)}{link}</h3>{_facts(each)}" for path, link, each in zip(paths, links, read, strict=True)
    )
    title = "The experimental analysis of optimization algorithms"
    page.write(target / _INDEX, page.page(title, f"<h1>{title}</h1>{entries}"))
    yield target / _INDEX


def _navigation(links: Sequence[str], place: int) -> str:
    before = f"← {links[place - 1]}" if place else ""
    after = f"{links[place + 1]} →" if place + 1 < len(links) else ""
    parts = (before, f'<a href="{_INDEX}">All notebooks</a>', after)
    return f'<nav class="ek-navigation">{"".join(f"<span>{part}</span>" for part in parts)}</nav>'


def _link_pages(each: NotebookNode, stems: Sequence[str]) -> None:
    def to_page(link: re.Match[str]) -> str:
        return f"]({link[1]}.html" if unquote(link[1]) in stems else link[0]

    for cell in each.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"\]\((?:\./)?([^()\s]+)\.ipynb(?=[)#])", to_page, cell.source)


def _number(path: Path) -> str:
    return f"{int(digits[0])}. " if (digits := re.match(r"[0-9]+", path.name)) else ""


def _facts(each: NotebookNode) -> str:
    """The aims, prerequisites and length that a notebook's first cell states."""
    found = _FACTS.findall(each.cells[0].source) if each.cells else []
    return markdown_html("\n".join(found), "", keeps_markup=False)
