"""Values in shell scripts, checked by the shells themselves."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.runners.command.placeholders import UnsafeValueError, fill_words

PIECES = [*" \t\n'\"\\`$;&|()<>*?[]#~!{}=-aé1", "{x}", "{y}", "$(touch ran)", "; touch ran; "]
VALUES = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
# Each form, and the one argument that it gives.
FORMS = {
    "{x}": "X",
    '"{x}"': "X",
    "'{x}'": "X",
    "a{x}b": "aXb",
    '"it\'s {x}"': "it's X",
    "'say \"{x}\"'": 'say "X"',
    '"\\"{x}"': '"X',
    "\\'{x}": "'X",
    "{x}{y}": "XY",
    "$UNSET{x}.": "X.",
    '"$(printf %s. {x})"': "X.",
    "\"$(printf %s. '{x}')\"": "X.",
    '"`printf %s. {x}`"': "X.",
    "$((1 + 2)){x}": "3X",
}
LEAD_INS = ["", "# it's {x}\n", "(true); ", "true | true && ", "A={x}; ", "case a in a) ;; esac; "]


def seeded(examples):
    return settings(derandomize=True, database=None, deadline=None, max_examples=examples)


@pytest.mark.parametrize("shell", ["sh", "bash"])
@seeded(30)
@given(VALUES, VALUES, st.sampled_from(LEAD_INS), st.lists(st.sampled_from([*FORMS]), min_size=1))
def test_a_value_arrives_whole_wherever_it_stands(shell, x, y, lead_in, forms):
    script = f"{lead_in}printf '%s\\0' {' '.join(forms)}"
    argv = fill_words([shell, "-c", script], {"x": x, "y": y})
    done = subprocess.run(argv, capture_output=True, encoding="utf-8", check=True)
    expected = [FORMS[form].translate({ord("X"): x, ord("Y"): y}) for form in forms]
    assert done.stdout.split("\0")[:-1] == expected


@seeded(80)
@given(
    st.lists(st.sampled_from([*"'\"\\`()#;\n ", "$(", "${A:-", "}", "echo ", "{x}"]), max_size=9)
)
def test_no_value_runs_even_in_a_script_that_makes_no_sense(pieces):
    value = "'\"; touch ran; $(touch ran) `touch ran`\ntouch ran #'"
    argv = fill_words(["sh", "-c", "echo " + "".join(pieces)], {"x": value})
    subprocess.run(argv, capture_output=True, check=False)
    assert not Path("ran").exists()


@seeded(40)
@given(VALUES, VALUES)
def test_without_a_shell_a_value_is_pasted_once(x, y):
    words = ["tool", "--x={x}", "{y}", "{other}", "${x}"]
    assert fill_words(words, {"x": x, "y": y}) == ["tool", f"--x={x}", y, "{other}", "${x}"]


@pytest.mark.parametrize(
    "words",
    [
        ["sh", "-c", "eval echo {x}"],
        ["sh", "-c", "sh -c 'echo {x}'"],
        ["sh", "-c", "echo echo {x} | sh"],
        ["sh", "-c", "cat <<END\n{x}\nEND"],
        ["bash", "-c", "echo $(({x} + 1))"],
        ["bash", "-c", "[[ {x} -gt 1 ]]"],
        ["ssh", "host", "echo", "{x}"],
        ["su", "me", "-c", "echo {x}"],
    ],
)
def test_where_a_value_is_read_again_only_a_plain_one_is_taken(words):
    assert fill_words(words, {"x": "12"}) == [word.replace("{x}", "12") for word in words]
    with pytest.raises(UnsafeValueError, match="as code"):
        fill_words(words, {"x": "1; touch ran"})


def test_the_arguments_after_a_script_are_data():
    words = ["sh", "-c", 'echo "$1"', "sh", "{x}"]
    assert fill_words(words, {"x": "a; b"}) == [*words[:-1], "a; b"]


def test_a_script_that_is_only_a_placeholder_is_run():
    assert fill_words(["sh", "-c", "{x}"], {"x": "a | b"}) == ["sh", "-c", "a | b"]
