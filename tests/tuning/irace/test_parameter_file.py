"""irace's parameter files."""

import pandas as pd
import pytest
from hypothesis import given, strategies as st

import expkit as ek
from expkit._core.errors import InputWarning
from expkit.tuning import Categorical, Integer, Ordinal, Real, Space, read_space

FILE = """\
# name  label        type   values                   condition
search  "--search="  c      (tabu, anneal, "x,y")    # "quoted", in a comment
depth   "-d "        o      (1, 2, 4)
pool    "--pool "    i,log  (2, 500)
heat    "--heat "    r      (-0.5, 1e1)              | search == "anneal" || depth %in% c(2, 4)
memory  "--memory "  i      (1, "min(pool, 40)")     | search == 'tabu'
quiet   ""           c      ("", "--tag #1|(")

[forbidden]
depth == 1 &   # goes on
  pool > 100
heat < 0; (memory
  > 30)
[global]
digits = 2
"""
SPACE = Space(
    {
        "search": Categorical(["tabu", "anneal", "x,y"], label="--search="),
        "depth": Ordinal(["1", "2", "4"], label="-d "),
        "pool": Integer(2, 500, log=True, label="--pool "),
        "heat": Real(-0.5, 10, label="--heat ", when='search == "anneal" || depth %in% c(2, 4)'),
        "memory": Integer(1, "min(pool, 40)", label="--memory ", when="search == 'tabu'"),
        "quiet": Categorical(["", "--tag #1|("], label=""),
    },
    forbidden=["depth == 1 & pool > 100", "heat < 0", "(memory > 30)"],
    digits=2,
)


@pytest.mark.parametrize(
    "content",
    [
        FILE,
        FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.replace("  ", "\t").replace("i,log", "I, log").replace("[global]", "[Global]").rstrip(),
        FILE.replace('"min(pool, 40)"', "min(pool, 40)").replace("(2, 500)", '( "2" , 500 )'),
    ],
    ids=["plain", "windows", "utf-16", "tabs and capitals", "quotes"],
)
def test_a_file_gives_the_space_that_it_describes(write, content):
    assert read_space(write(content)) == SPACE


def test_the_files_of_irace_3_and_4_hold_the_same_space(shared):
    old, new = (shared / "irace" / version for version in ("v3", "v4"))
    space = read_space(new / "parameters-acotsp.txt")
    assert space == read_space(old / "parameters-acotsp.txt", forbidden=old / "forbidden.txt")
    table = space.to_frame()
    assert table["type"].value_counts().to_dict() == {"categorical": 3, "real": 4, "integer": 4}
    assert ((table["when"] != "").sum(), len(space.forbidden), space.digits) == (5, 1, 4)


def test_what_irace_sampled_lies_in_the_space_as_it_is_read(shared):
    space = read_space(shared / "irace/v3/parameters-acotsp.txt")
    rows = pd.read_csv(shared / "irace/v3/configurations.csv")[list(space.parameters)].to_dict("records")
    assert len({space.switches(row) for row in rows}) == 157


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('b-c "" c (x)', "expected a name"),
        ("b --b c (x)", "expected a label"),
        ("b “--b” c (x)", "straight double quotes"),
        ('b "" c,log (x)', "expected a type"),
        ('b "" r [0, 1]', "values in parentheses"),
        ('b "" r (0, 1', "not closed"),
        ('b "" r (0,5, 1,5)', "has two ends"),
        ('b "" r (2, 1)', "low must be below high"),
        ('b "" r,log (0, 1)', "lies above 0"),
        ('b "" i (0.5, 3)', "whole ends"),
        ('b "" r (0, top)', "no parameter 'top'"),
        ('b "" r (0.00001, 0.00002)', "Raise digits"),
        ('b "" c (x, x)', "distinct"),
        ('b "" c (x,, y)', "a value is missing"),
        ('b "" c ("x" "y")', "a comma is missing"),
        ('b "" c (“x”, “y”)', "typographic"),
        ('b "" c (x, y) a %in% c(1, 2)', r"expected \| before"),
        ('b "" c (x, y) |', "no condition"),
        ('b "" c (x, y) | a = 1', "Write =="),
        ('b "" c (x, y) | b == "x"', "cycle"),
        ('a "" c (x, y)', "declared before, in line 1"),
        ("[forbiden]", "the sections are"),
        ("[forbidden]\na > 1 & z", "no parameter 'z'"),
        ("[global]\ndigits = 16", "digits = 1 to 15"),
        ("b" * 30_000, "at most 20,000 characters"),
    ],
    ids=lambda text: text[:24],
)
def test_a_fault_is_named_with_its_file_and_line(write, line, message):
    last = 3 + line.count("\n")
    with pytest.raises(ek.InputError, match=rf"space.txt, line {last}: .*{message}"):
        read_space(write(f'a "" i (1, 3)\n\n{line}\n', "space.txt"))


def test_a_fault_in_the_forbidden_file_names_that_file(write):
    with pytest.raises(ek.InputError, match=r"never.txt, line 2: .*no parameter 'size'"):
        read_space(write(FILE), forbidden=write("# none\nsize > 3", "never.txt"))


@pytest.mark.parametrize(
    ("content", "message"), [("# only this", "declares no parameter"), (bytes(range(256)), "not text")], ids=range(2)
)
def test_what_is_no_parameter_file_is_refused(write, tmp_path, content, message):
    with pytest.raises(ek.InputError, match=message):
        read_space(write(content))
    with pytest.raises(ek.InputError, match="cannot be read"):
        read_space(tmp_path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('b "" r (0, 1) | a == "gone"', "no level 'gone'"),
        ('b "" r,log (1e-7, 1)', "only takes values from 0.0001 to 1"),
        ('b "" c (x y z)', "Commas separate levels"),
    ],
)
def test_what_irace_would_take_silently_is_taken_with_a_warning(write, line, message):
    with pytest.warns(InputWarning, match=f"line 2: .*{message}") as seen:
        assert list(read_space(write(f'a "" c (x, y)\n{line}')).parameters) == ["a", "b"]
    assert len(seen) == 1


@pytest.mark.parametrize(
    ("line", "times", "message"),
    [
        ("a > 7", 300_000, "200,000 lines"),
        ("a > 7", 6000, "limit is 5,000"),
        ("a %in% c(" + "1:9999, " * 11 + "1)", 1, "terms"),
    ],
    ids=["lines", "forbidden", "terms"],
)
def test_a_file_past_a_limit_is_refused(write, line, times, message):
    with pytest.raises(ek.InputError, match=message):
        read_space(write('a "" i (1, 9)\n[forbidden]\n' + f"{line}\n" * times))


def test_digits_may_be_given(write):
    assert read_space(write(FILE), digits=7).digits == 7


EDITS = st.tuples(st.integers(0, len(FILE)), st.integers(0, 6), st.text("\"'()[],|#;\n \\=-1e.c", max_size=2))


@given(st.lists(EDITS, min_size=1, max_size=3))
@pytest.mark.filterwarnings("ignore::expkit.InputWarning")
def test_a_damaged_file_gives_a_space_or_says_where(tmp_path, edits):
    text, path = FILE, tmp_path / "space.txt"
    for place, length, new in edits:
        text = text[:place] + new + text[place + length :]
    path.write_text(text)
    try:
        assert read_space(path).parameters
    except ek.InputError as error:
        assert str(error).startswith(str(path))
