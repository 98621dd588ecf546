"""The rules of `types` and `positive`."""

import operator

import numpy as np
import pytest

from ostrich.cell_types.rules import MAX_CHARACTERS, MAX_DEPTH, UNKNOWN, RuleError, parse_rule
from ostrich.cell_types.scores import positivity
from ostrich.errors import SettingsError
from ostrich.study.settings import checked

NAMES = ["a_mean", "PD-L1_cell_mean", "CD8 (Opal 520)_mean", "(R) x_mean", "DAB: Mean", "Na/K_std"]
SIGNS = {">": operator.gt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}


def drawn(random, values, depth=0):
    """A rule's text, what numpy makes of it, and how tightly it binds."""
    word = random.choice(["", "not", "and", "or"]) if depth < 4 else ""
    if not word:
        name, sign, number = random.choice(NAMES), random.choice([*SIGNS]), random.integers(-2, 3)
        gap = " " * random.integers(3)
        return f"{name}{gap}{sign}{gap}{number}", SIGNS[sign](values[name], number), 3
    tightness = ["or", "and", "not"].index(word)
    parts = [drawn(random, values, depth + 1) for _ in range(1 if word == "not" else 2)]
    texts = [f"({t})" if own < tightness or random.random() < 0.2 else t for t, _, own in parts]
    if word == "not":
        return f"not {texts[0]}", ~parts[0][1], tightness
    join = operator.and_ if word == "and" else operator.or_
    spelt = random.choice([word, word.upper()])
    return f" {spelt} ".join(texts), join(parts[0][1], parts[1][1]), tightness


def test_any_rule_means_what_it_says_and_so_does_its_proper_form():
    random = np.random.default_rng(0)
    values = {name: random.integers(-3, 4, 50).astype(float) for name in NAMES}
    for _ in range(400):
        text, truth, _ = drawn(random, values)
        rule = parse_rule(text)
        assert (rule.truth(values) == truth).all(), text
        assert parse_rule(str(rule)) == rule, text


def test_any_text_is_a_rule_or_is_refused():
    random = np.random.default_rng(0)
    words = [*"()<>=!\"'`-.,;e1 ", " and ", " or ", "not ", "a_mean", " > 2", "1e999", "\n"]
    parsed = 0
    for _ in range(4000):
        text = "".join(random.choice(words, random.integers(8))) + "b > 1" * random.integers(2)
        try:
            rule = parse_rule(text, graded=True)
        except RuleError:
            continue
        parsed += 1
        assert parse_rule(str(rule), graded=True) == rule, text
    assert parsed > 100


@pytest.mark.parametrize(
    "text",
    [
        *("", "a_mean", "a_mean >", "> 2", "a_mean = 2", "a_mean > b_mean", "1 < a_mean < 2"),
        *("(a_mean > 1", "a_mean > 1)", "a_mean > 1 and", "a_mean and b_mean > 1", "a_mean > nan"),
        *("a_mean > 1 2", "a_mean > 3 2 1", "a_mean > 1 2 3 and b_mean > 1", "a_mean > 1,000"),
        "__import__('os').system('true')",
        pytest.param("(" * (MAX_DEPTH + 1) + "a > 1" + ")" * (MAX_DEPTH + 1), id="deep"),
        pytest.param("a" * MAX_CHARACTERS + " > 1", id="long"),
    ],
)
def test_a_wrong_rule_is_refused(text):
    with pytest.raises(RuleError):
        parse_rule(text, graded=True)


def test_thresholds_may_be_typed_in_many_ways():
    texts = [
        "x > 0.2 0.4 0.6",
        "x>0,2 0,4 0,6",
        "x > .2, .4, .6",
        "x > 0.2,0.4,0.6",
        "x > 2e-1; .4; .6",
    ]
    assert {str(parse_rule(text, graded=True)) for text in texts} == {texts[0]}


def test_a_missing_value_decides_nothing_unless_the_rest_does():
    values = {"a": np.array([np.nan, np.nan]), "b": np.array([0.0, 2.0])}
    found = [
        parse_rule(text).truth(values).tolist()
        for text in ("a > 1 or b > 1", "not a > 1 and b > 1")
    ]
    assert found == [[UNKNOWN, 1], [0, UNKNOWN]]


def test_grades_give_the_h_score():
    values = {"x": np.array([0.1, 0.2, 0.3, 0.5, 0.7, np.nan])}
    figures = positivity(parse_rule("x > 0.2 0.4 0.6", graded=True).grades(values), graded=True)
    assert [figures[key] for key in ("scored_nuclei", "h_score", "grade_0_fraction")] == [
        5,
        120,
        0.4,
    ]


def test_types_take_each_form_that_users_write():
    forms = [
        {"T": "a > 1", "B*": "b > 2"},
        [{"T": "a > 1"}, {"B*": "b>2"}],
        "{T: a > 1, B*: b > 2}",
        "T: a > 1, B*: b > 2",
    ]
    for form in forms:
        assert checked({"types": form}, "")["types"] == [["T", "a > 1"], ["B*", "b > 2"]]
    for wrong, words in [({"T": "a > 1", "t": "b > 1"}, "twice"), ({"T": "a >"}, "rule of 'T'")]:
        with pytest.raises(SettingsError, match=words):
            checked({"types": wrong}, "")
