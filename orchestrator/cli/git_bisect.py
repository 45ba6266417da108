"""Under `git bisect run`, every exit status from 1 to 127 but one blames the commit."""

import re
import traceback
from collections.abc import Callable, Sequence
from itertools import pairwise

from orchestrator.cli.command import Exit
from orchestrator.cli.messages import say
from orchestrator.errors import ExitStatus, UsageError

_ANSWERS = (ExitStatus.FINISHED, ExitStatus.GATE_FAILED, ExitStatus.SKIP_COMMIT)


def is_asked_for(arguments: Sequence[str]) -> bool:
    is_one_word = re.compile(r"""(--|\+*)gate=["']?bisect["']?""").fullmatch
    return any(map(is_one_word, arguments)) or ("--gate", "bisect") in pairwise(arguments)


def without_blame(command: Callable[[], Exit]) -> Exit:
    """Whatever is no verdict on the commit ends the bisection, which the user can take up again."""
    try:
        ended = command()
    except (UsageError, OSError) as error:
        say(f"error: {error}")
        return Exit(ExitStatus.ABORT_BISECTION, error=str(error))
    except Exception as error:
        say(traceback.format_exc())
        return Exit(ExitStatus.ABORT_BISECTION, error=str(error))
    if ended.status > ExitStatus.ABORT_BISECTION or (ended.is_gated and ended.status in _ANSWERS):
        return ended
    return ended._replace(status=ExitStatus.ABORT_BISECTION) if ended.status else ended
