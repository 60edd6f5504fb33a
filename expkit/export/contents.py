"""The contents list of a page."""

import re
from itertools import count

_HEADING = re.compile(r'<h([234])(?: id="([^"]*)")?>(.*?)</h\1>', re.DOTALL)
# Beyond this many headings of the third level, those below them would drown the list.
_MOST_WITH_DETAIL = 6


def with_contents(html: str, deepest: int = 4) -> tuple[str, str]:
    """A list of the headings in `html` down to the level `deepest`, and `html` with an anchor on each."""
    found: list[tuple[int, str]] = []
    numbers = count(1)

    def anchored(heading: re.Match[str]) -> str:
        level, anchor = heading[1], heading[2] or f"section-{next(numbers)}"
        text = re.sub(r"</?a\b[^>]*>", "", heading[3])
        if int(level) <= deepest:
            found.append((int(level), f'<a href="#{anchor}">{text}</a>'))
        return f'<h{level} id="{anchor}">{heading[3]}</h{level}>'

    html = _HEADING.sub(anchored, html)
    has_detail = sum(level == 3 for level, _ in found) <= _MOST_WITH_DETAIL
    lines: list[tuple[int, str, list[str]]] = []
    for level, link in found:
        if level < 4:
            lines.append((level, link, []))
        elif lines and has_detail:
            lines[-1][2].append(link)
    items = "".join(
        f'<li class="ek-level-{level}">{link}<span>{" · ".join(detail)}</span></li>' for level, link, detail in lines
    )
    return f'<nav class="ek-contents" aria-label="Contents"><h2>Contents</h2><ul>{items}</ul></nav>', html
