"""How a working tree differs from HEAD, as an archive that is named by its content.

It is taken when a sweep is planned, so that later edits reach neither the build nor a resume.
"""

import hashlib
import shutil
import stat
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import IO

from orchestrator.errors import UsageError
from orchestrator.revisions.git import entries

MOST_CHANGED_BYTES = 2**30
_GONE = tarfile.FIFOTYPE
"""Stands for a path to remove. git tracks no pipes."""


def changes_of(root: Path, is_left_out: Callable[[Path], bool], keep_in: Path | None) -> str | None:
    """The archive's name, or None if nothing has changed. `is_left_out` judges untracked files."""
    paths = sorted(set(_changed(root, is_left_out)))
    if not paths:
        return None
    _refuse_too_much(paths)
    with TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for path in paths:
                _add(archive, path, str(path.relative_to(root)))
        file.seek(0)
        name = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        if keep_in is not None:
            _keep(file, keep_in / f"{name}.tar")
    return name


def apply_changes(archive_path: Path, tree: Path) -> None:
    with tarfile.open(archive_path) as archive:
        members = archive.getmembers()
        for path in (tree / member.name for member in members):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path.parent.is_dir():
                path.unlink(missing_ok=True)
        for member in (member for member in members if member.type != _GONE):
            path = tree / member.name
            path.parent.mkdir(parents=True, exist_ok=True)
            if member.issym():
                path.symlink_to(member.linkname)
            elif content := archive.extractfile(member):
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)
                path.chmod(member.mode)


def _changed(root: Path, is_left_out: Callable[[Path], bool]) -> Iterator[Path]:
    options = ("--porcelain", "--untracked-files=all", "--no-renames", "--ignore-submodules=none")
    for entry in entries(root, "status", *options):
        path = root / entry[3:]
        if not (entry.startswith("??") and is_left_out(path)):
            yield from _whole(path, is_left_out)


def _whole(path: Path, is_left_out: Callable[[Path], bool]) -> Iterator[Path]:
    """A submodule that has changed is taken whole, in place of the recorded one."""
    yield path
    if not path.is_symlink() and (path / ".git").exists():
        for name in entries(path, "ls-files", "--cached", "--others", "--exclude-standard"):
            if not is_left_out(path / name):
                yield from _whole(path / name, is_left_out)


def _refuse_too_much(paths: list[Path]) -> None:
    sizes = {path: path.lstat().st_size for path in paths if path.is_file()}
    if sum(sizes.values()) > MOST_CHANGED_BYTES:
        raise UsageError(
            "the working tree has over 1 GiB of changed and untracked files, which would be copied "
            f"for every build. The largest is {max(sizes, key=sizes.__getitem__)}. Have git ignore "
            "such files, and name them by their absolute paths"
        )


def _add(archive: tarfile.TarFile, path: Path, name: str) -> None:
    member = tarfile.TarInfo(name)
    is_behind_a_link = path.parent.resolve() != path.parent
    if is_behind_a_link or not (path.is_symlink() or path.is_file()):
        member.type = _GONE
        archive.addfile(member)
    elif path.is_symlink():
        member.type, member.linkname = tarfile.SYMTYPE, str(path.readlink())
        archive.addfile(member)
    else:
        found = path.stat()
        member.size, member.mode = found.st_size, 0o755 if found.st_mode & stat.S_IXUSR else 0o644
        with path.open("rb") as file:
            archive.addfile(member, file)


def _keep(content: IO[bytes], path: Path) -> None:
    if path.exists():
        path.touch()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    content.seek(0)
    with NamedTemporaryFile(dir=path.parent, suffix=".partial", delete=False) as partial:
        shutil.copyfileobj(content, partial)
    Path(partial.name).replace(path)
