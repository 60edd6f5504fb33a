"""Conditions, against what R 4 gives for the same text."""

from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, strategies as st

import expkit as ek
from expkit.tuning.space.r_expressions import Expression, Vector

COLUMNS = {
    "s": Vector.of(["B", "a", None], np.array([1, 0, -1])),
    "k": Vector.of(["5", "10", None], np.array([0, 1, -1])),
    "x": Vector.of([0.5, -2.5, None]),
    "n": Vector.of([3, -7, 0]),
}
# as.numeric(eval(parse(text = ...), row)) for the three rows above, with English collation.
ANSWERS_OF_R = {
    "s == 'a'": [1, 0, nan],
    "s != 'a'": [0, 1, nan],
    "!(s == 'a')": [0, 1, nan],
    "!s %in% c('a', 'b')": [0, 1, 1],
    "s == 'a' | n == 0": [1, 0, 1],
    "s == 'a' & n != 0": [1, 0, 0],
    "s == 'a' || x < 0 && n > 0": [1, 0, nan],
    "!n > 0 & x < 0": [0, 1, nan],
    "k %in% c(5, 6)": [1, 0, 0],
    "k %in% 6:10": [0, 1, 0],
    "k == 5.0": [1, 0, nan],
    "k > 10": [1, 0, nan],
    "as.numeric(k) > 6": [0, 1, nan],
    "s < 'b'": [1, 0, nan],
    "s > 'a'": [0, 1, nan],
    "x %in% c(NA, 0.5)": [1, 0, 1],
    "n + 1 %in% c(1)": [4, -6, 1],
    "-n ^ 2": [-9, -49, 0],
    "2 ^ -1 ^ 2 * n": [1.5, -3.5, 0],
    "n - 1 - 1": [1, -9, -2],
    "n %% 4": [3, 1, 0],
    "n %/% 2": [1, -4, 0],
    "n / 0 %/% 1": [inf, -inf, nan],
    "1 / n %/% 2": [1, -0.25, inf],
    "round(x)": [0, -2, nan],
    "round(n / 8, 2)": [0.38, -0.88, 0],
    "trunc(x) + ceiling(x) + floor(x)": [1, -7, nan],
    "min(n, 2, x)": [0.5, -7, nan],
    "max(c(n, 1)) * 2L": [6, 2, 2],
    "is.na(k)": [0, 0, 1],
    "x ^ 0": [1, 1, 1],
    "(n > 0) + TRUE": [2, 1, 1],
    "'1e+05' == 100000": [1, 1, 1],
    "'0.0001' == 0.0001": [0, 0, 0],
    "x == '0.5'": [1, 0, nan],
}


@pytest.mark.parametrize("text", ANSWERS_OF_R)
def test_an_expression_has_the_value_that_r_gives(text):
    expression, wanted = Expression(text, COLUMNS), np.array(ANSWERS_OF_R[text], float)
    np.testing.assert_array_equal(np.broadcast_to(expression.numbers(COLUMNS), 3), wanted)
    assert (expression.holds(COLUMNS) == (~np.isnan(wanted) & (wanted != 0))).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s = 'a'", "Write == to compare"),
        ("n > 0 and x > 0", "Write & for"),
        ("not n", "Write ! for"),
        ("s in ['a']", "%in%"),
        ("0 < n < 5", "cannot be chained"),
        ("n<-1", "negative number"),
        ("s == a", "no parameter 'a'; a level needs quotes"),
        ("s == 'a", "quote is not closed"),
        ("k + 1", "as.numeric"),
        ("s == c('a', 'b')", "only after %in%"),
        ("n %in% 1:1e9", "at most 10,000"),
        ("print('a')", r"print\(\) is not supported"),
        ("(" * 500 + "n" + ")" * 500, "nested at most"),
        ("n" + " + n" * 500, "nested at most"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_explained(text, message):
    with pytest.raises(ek.InputError, match=message):
        Expression(text, COLUMNS).numbers(COLUMNS)


def test_a_long_list_of_alternatives_is_not_too_deep():
    text = " | ".join(f"n == {each}" for each in range(1, 1000))
    assert Expression(text, COLUMNS).holds(COLUMNS).tolist() == [True, False, False]


TOKENS = "s k x n 1 1e999 'a' NA ( ) c( min( round( is.na( `==`( `!`( , ! - ^ : & | == < %in% %% %x%"


@given(st.lists(st.lists(st.sampled_from(TOKENS.split()), max_size=7), min_size=20, max_size=20))
def test_any_text_has_values_or_a_message(texts):
    for tokens in texts:
        try:
            values = Expression(" ".join(tokens), COLUMNS).numbers(COLUMNS)
        except ek.InputError:
            continue
        assert values.shape in ((1,), (3,))
