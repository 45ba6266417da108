import pytest

from tests.git_support import Repo


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """The test works in it, and has a cache of its own."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    made = Repo(tmp_path / "project")
    monkeypatch.chdir(made.path)
    return made
