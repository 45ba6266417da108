"""The limits on a kernel's files."""

from pathlib import Path

import pytest

from orchestrator.errors import UsageError
from orchestrator.runners.kernel.source_tree import SourceTree
from orchestrator.runners.kernel.sources import read_source


def chain_of_headers(length, times=1, padding=""):
    for number in range(length):
        Path(f"{number}.h").write_text(times * f'#include "{number + 1}.h"\n' + padding)
    Path(f"{length}.h").write_text("the end")
    return Path("0.h")


def test_a_header_is_written_in_wherever_it_is_included():
    assert read_source(chain_of_headers(8, times=2)).count("the end") == 2**8


@pytest.mark.parametrize(("length", "times"), [(40, 2), (201, 1)])
def test_headers_that_multiply_or_nest_without_end_are_refused(length, times):
    with pytest.raises(UsageError, match="over the limit of 1,000 inclusions, nested 200 deep"):
        read_source(chain_of_headers(length, times))


def test_a_file_that_is_too_large_is_refused():
    with pytest.raises(UsageError, match="over the limit of 4 MiB"):
        read_source(chain_of_headers(1, padding=" " * 2**22))


def test_headers_that_are_too_large_together_are_refused(monkeypatch):
    monkeypatch.setattr("orchestrator.runners.kernel.source_tree._MOST_BYTES", 1000)
    with pytest.raises(UsageError, match="its headers are over the limit"):
        SourceTree.read(chain_of_headers(2, padding=" " * 500), [])
