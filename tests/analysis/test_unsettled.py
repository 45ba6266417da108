"""The note on times that still fall while they are being taken."""

from random import Random

import pytest

from tests.support import scripted_run

PLAN = {"min_blocks": 8, "max_blocks": 8}


@pytest.mark.parametrize(("fall", "is_noted"), [(0.02, True), (0, False), (-0.02, False)])
def test_times_that_fall_within_every_job_are_named(fall, is_noted):
    random = Random(1)

    def script(_, arm):
        steps = (1 - fall * step * (arm == "b") for step in range(5))
        return [0.01 * step * random.gauss(1, 0.02) for step in steps]

    notes = scripted_run(script, plan=PLAN).result.notes
    texts = [note.text for note in notes if note.kind == "unsettled"]
    assert [text.startswith("The times of b had not") for text in texts] == [True] * is_noted
