"""What the readers note and ask."""

import pytest

from expkit._core.errors import Question
from expkit.readers.options import Options
from expkit.readers.pipeline import read


def noted(*sources, kind="runs", **options):
    """The table, and the notes of a reading without warnings."""
    reading = read(sources, kind, Options(**options))
    assert not reading.warnings
    return reading.table, "; ".join(note for file in reading.files for note in file.notes)


def answers(reader, *sources, match, **options):
    """The table that each answer to the reader's question gives, by the answer's label."""
    with pytest.raises(Question, match=match) as asked:
        reader(*sources, **options)
    return {answer.label: reader(*sources, **{**options, **answer.options}) for answer in asked.value.answers}
