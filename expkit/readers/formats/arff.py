"""An ARFF file as a table whose index is the line number."""

from collections.abc import Iterator

import pandas as pd

from expkit._core.errors import InputError
from expkit._core.text import count, listing
from expkit.readers.sources import File

_NUMERIC = ("NUMERIC", "REAL")
# The library's patterns take more than linear time on a garbled line.
_LONGEST_LINE = 200_000


def read(file: File) -> pd.DataFrame:
    """Numeric attributes become floats and all others text; `?` is missing."""
    import arff

    if file.text is None:
        raise InputError(f"{file.name} is not text in UTF-8, UTF-16 or Windows-1252. Name another with encoding=.")
    lines, line = file.text.split("\n"), 0
    file.release()

    def counted() -> Iterator[str]:
        nonlocal line
        for line, text in enumerate(lines, 1):
            if len(text) > _LONGEST_LINE:
                raise InputError(f"{file.name}, line {line} is longer than {_LONGEST_LINE:,} characters.")
            text = text.strip()
            if text.startswith("{"):
                raise InputError(f"{file.name}, line {line} is a sparse row. Write all its values, with commas.")
            if text.startswith("@"):
                text = text.replace("\t", " ")
                # The library would cut the fraction off.
                text = text[:-7] + "NUMERIC" if text.upper().endswith(" INTEGER") else text
            yield text if text.strip(",") else ""

    attributes: list[tuple[str, object]] = []
    rows: dict[int, list[object]] = {}
    try:
        content = arff.load(counted(), return_type=arff.DENSE_GEN)
        attributes = content["attributes"]
        for row in content["data"]:
            rows[line] = row
    except InputError:
        raise
    except (arff.ArffException, ValueError, IndexError, TypeError) as error:
        expected = _expected(type(error).__name__, attributes)
        found = lines[line - 1].strip()
        shown = found if len(found) <= 120 else f"{found[:50]} ... {found[-65:]}"
        raise InputError(f"{file.name}, line {line}: expected {expected}, but found {shown!r}.") from None
    if not rows:
        raise InputError(f"{file.name} has no rows below @DATA. It may have been cut short.")
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=[name for name, _ in attributes])
    return table.astype({name: float if kind in _NUMERIC else "str" for name, kind in attributes})


def _expected(fault: str, attributes: list[tuple[str, object]]) -> str:
    if not attributes:
        return "@RELATION, then lines such as '@ATTRIBUTE size NUMERIC' with distinct names, then @DATA"
    if fault == "BadNominalValue":
        words = dict.fromkeys(word for _, kind in attributes if isinstance(kind, list) for word in kind)
        return f"one of the declared words {listing(words)}"
    if fault == "BadNumericalValue":
        return "a number or ? in each numeric column"
    return f"{count(len(attributes), 'value')} between commas, in quotes where they hold spaces"
