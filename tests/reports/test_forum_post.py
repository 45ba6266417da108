"""Pasted logs as a table and a picture."""

import re
import shlex
from pathlib import Path

import pytest
from matplotlib.image import imread

from tests.foreign_files import table, vulkan, write
from tests.support import ROOT, call_cli

LOGS = ROOT / "examples" / "pasted_logs"


def test_the_page_shows_what_its_commands_give(capsys):
    Path("examples").symlink_to(ROOT / "examples")
    page = (ROOT / "docs" / "jobs" / "forum-post.md").read_text()
    commands = re.findall(r"```sh\n(.*?)```", page.replace("\\\n", " "), re.DOTALL)
    rows, matrix, curves = (call_cli(capsys, *shlex.split(line)[1:]) for line in commands)
    assert (rows[0], matrix[0], curves[0]) == (0, 0, 0)
    assert "| Llama 8B |" in matrix[1]
    assert matrix[1] in page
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


def picture_of(capsys, *logs):
    write("thread.md", "\n".join(logs))
    assert call_cli(capsys, "report", "thread.md", "--curves", "curves.svg")[0] == 0
    return Path("curves.svg").read_text()


def test_an_arm_is_not_beaten_at_a_length_that_it_left_out(capsys):
    fast = table({"pp512": 900, "pp4096": 700}, backend="CUDA")
    slow = table({"pp512": 400, "pp2048": 390, "pp4096": 380}, backend="Metal")
    assert "Best: CUDA throughout." in picture_of(capsys, fast, slow)


def test_each_chart_has_all_its_arms_in_colours_of_their_own(capsys):
    """Ten arms, of which the first and the ninth meet on one model."""
    picture = picture_of(
        capsys,
        *(table({"pp8": n + 9, "pp16": n + 8}, f"model {n % 8 // 4}", f"B{n}") for n in range(10)),
    )
    assert "Left out" not in picture
    charts = picture.split('<g id="axes_')[1:]
    lines = (re.findall(r"stroke: (#\w+); stroke-width: 1.3", own) for own in charts)
    assert [len(set(colours)) for colours in lines] == [6, 4]


def test_a_machine_with_several_like_gpus_has_a_short_name(capsys):
    logs = (vulkan(*gpus) + table({"pp512": 9}, backend="Vulkan") for gpus in ("AAAB", "A"))
    output = call_cli(capsys, "report", write("thread.md", "".join(logs)), "--matrix")[1]
    assert "Vulkan:gpu_info=3× A, B " in output
