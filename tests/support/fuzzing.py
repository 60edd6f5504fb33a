"""Damage to files, for showing that a reader gives a table or an InputError and nothing else."""

import contextlib
import tempfile
import warnings
from pathlib import Path

from hypothesis import strategies as st

import expkit as ek
from expkit.readers import pipeline
from expkit.readers.options import Options

_SCRAPS = [
    b"",
    b"\n",
    b" ",
    b"\t",
    b",",
    b"#",
    b"%",
    b'"',
    b"'",
    b"|",
    b":",
    b"=",
    b"?",
    b"-",
    b"0",
    b"x",
    b"nan",
    b"inf",
]
_SCRAPS += [b"1e999", b"9" * 25, b"[]", b"{}", b"null", b"\0", b"\xff", b"../"]


@st.composite
def damaged(draw, files):
    """`files` maps paths to text or bytes. One of them is lost, cut short, or changed in a few lines or bytes."""
    files = {name: content if isinstance(content, bytes) else content.encode() for name, content in files.items()}
    name = draw(st.sampled_from(sorted(files)))
    data = files.pop(name)
    for harm in draw(st.lists(st.sampled_from(["bytes", "bytes", "lines", "cut"]), min_size=1, max_size=3)):
        if harm == "lines":
            lines = data.split(b"\n")
            place = draw(st.integers(0, len(lines) - 1))
            lines[place : place + 1] = draw(st.lists(st.sampled_from(lines), max_size=2))
            data = b"\n".join(lines)
        else:
            start = draw(st.integers(0, len(data)))
            rest = b"" if harm == "cut" else draw(st.sampled_from(_SCRAPS)) + data[start + draw(st.integers(0, 8)) :]
            data = data[:start] + rest
    return files if files and draw(st.integers(0, 19)) == 19 else files | {name: data}


def survives(files, kind=None, **options):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(), contextlib.suppress(ek.InputError):
        warnings.simplefilter("error", RuntimeWarning)
        for name, data in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        table = pipeline.read([folder], kind, Options(**options)).table
        assert len(table) and table[["algorithm", "instance", "run"]].notna().all(axis=None)
