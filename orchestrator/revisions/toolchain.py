"""What besides its source and its command decides how a build turns out."""

import os
import shutil
from pathlib import Path

_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "nvcc", "rustc", "go")
_VARIABLES = (
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS"),
    *("CMAKE_BUILD_TYPE", "RUSTFLAGS", "GOFLAGS"),
)


def toolchain() -> str:
    """Or a cached build of one commit would meet a new compiler's build of the next."""
    given = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    names = [*_COMPILERS, *given.get("CC", "").split(), *given.get("CXX", "").split()]
    found = {name: Path(path).stat() for name in names if (path := shutil.which(name))}
    return repr([given, {name: (own.st_size, int(own.st_mtime)) for name, own in found.items()}])
