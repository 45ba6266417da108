"""Pasted logs as a table and a picture."""

import re
import shlex
from pathlib import Path

import pytest
from matplotlib.image import imread

from tests.support import ROOT, call_cli

LOGS = ROOT / "examples" / "pasted_logs"


def test_the_page_shows_what_its_commands_give(capsys):
    Path("examples").symlink_to(ROOT / "examples")
    page = (ROOT / "docs" / "jobs" / "forum-post.md").read_text()
    commands = re.findall(r"```sh\n(.*?)```", page.replace("\\\n", " "), re.DOTALL)
    rows, table, curves = (call_cli(capsys, *shlex.split(line)[1:]) for line in commands)
    assert (rows[0], table[0], curves[0]) == (0, 0, 0)
    assert "| Llama 8B |" in table[1]
    assert table[1] in page
    assert "best pp" in curves[1]
    picture = imread("curves.png")
    assert (picture[..., 3] == 1).all()  # legible on a dark page too
    assert (abs(255 * picture[..., :3] - (0xE6, 0x9F, 0)).max(axis=-1) < 1).any()


def test_a_failure_of_no_one_test_does_not_stand_under_another_tests_title(capsys):
    assert re.search(
        r"\nmodel=llama 8B Q4_0 *\nCPU +out_of_memory", call_cli(capsys, "report", LOGS)[1]
    )


def test_the_picture_has_the_chosen_arms_under_their_names(capsys):
    chosen = "--backend", "ROCm=$x^$ <b>", "--backend", "Vulkan"
    assert call_cli(capsys, "report", LOGS, *chosen, "--curves", "curves.svg")[0] == 0
    picture = Path("curves.svg").read_text()
    assert "Best: Vulkan at 0; $x^$ &lt;b&gt; from 4096 to 32768." in picture
    assert "CPU" not in picture


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--curves", "curves.txt"], "should end in one of .png"),
        (["--curves", "absent/curves.svg"], "cannot be written: No such file"),
        (["--curves", "curves.png", "--skip", "*@*"], "no curve to draw"),
    ],
)
def test_a_picture_that_cannot_be_made_is_explained(capsys, arguments, cause):
    status, _, error = call_cli(capsys, "report", LOGS, *arguments)
    assert (status, cause in error) == (2, True), error


def test_arms_that_ran_none_of_the_chosen_models_have_no_column(capsys):
    other = (LOGS / "rocm.txt").read_text().replace("llama 8B", "gemma 4B").replace("ROCm", "CUDA")
    Path("other.txt").write_text(other)

    def header(*more):
        return call_cli(capsys, "report", LOGS, "other.txt", "--model=gemma", *more)[1].split("\n")[
            0
        ]

    assert header("--format=markdown").startswith("| model | test | CUDA |")
    assert "ROCm" not in header("--format=markdown")
    assert "ROCm" in header("--format=markdown", "--backend=ROCm", "--backend=CUDA")
