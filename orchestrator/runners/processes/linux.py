"""Linux's ways of tying processes to their parents. Elsewhere these do nothing."""

import ctypes
import signal
import sys

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
# Looked up now: after a fork, loading a library could deadlock.
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: 0


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def adopt_orphans() -> None:
    """Descendants that detach become this process's children. It holds across exec."""
    _prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
