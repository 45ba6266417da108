"""Refusing a config that Hydra would crash on, or never finish expanding."""

import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf.errors import OmegaConfBaseException

from orchestrator.engine.signals import never_dropping
from orchestrator.errors import UsageError

EXPLAINED = (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeDecodeError)
"""The errors that `hydra_errors` words."""
_DEEPEST = 30
_MOST_REPEATED = 10_000
_CHARACTERS_IN_A_VALUE = 100
_MOST_CPU_S = 3
_HUGE_NUMBER = re.compile(r"(?<![\w:])(?:0x[\da-fA-F_]{300}|(?:0b)?\d[\d_:]{299})")


class CheckedFiles(FileConfigSource):
    """A user's config directory. Each file is checked when Hydra asks for it."""

    @staticmethod
    def scheme() -> str:
        return "checked"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        with refusing(str(path)):
            _check_file(path)
            return super().load_config(config_path)


@contextmanager
def refusing(subject: str = "the config") -> Iterator[None]:
    """PyYAML, OmegaConf and Hydra answer odd input with errors of any type."""
    try:
        yield
    except (UsageError, *EXPLAINED):
        raise
    except RecursionError:
        raise UsageError(f"{subject} includes itself, or is nested too deeply.") from None
    except Exception as error:
        raise UsageError(
            f"{subject} cannot be read: {str(error)[:300] or 'it is malformed'}"
        ) from None


class _OutOfTime(BaseException):
    """No Exception, which OmegaConf would catch."""


@contextmanager
def resolving() -> Iterator[None]:
    """Interpolations that name each other can multiply as aliases do."""

    def give_up(*_: object) -> None:
        raise _OutOfTime

    previous = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_CPU_S)
    try:
        with never_dropping(_OutOfTime), refusing():
            yield
    except _OutOfTime:
        raise UsageError(
            f"the config's ${{...}} take over {_MOST_CPU_S} s to expand. Let fewer name each other."
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def check_override(word: str) -> None:
    key, _, value = word.partition("=")
    depths = accumulate((letter in "[{(") - (letter in "]})") for letter in value)
    if key.count(".") + max(depths, default=0) > _DEEPEST:
        raise UsageError(f"{key[:80]}: it is nested more than {_DEEPEST} deep.")
    if _HUGE_NUMBER.search(value):
        raise UsageError(f"{key[:80]}: a number has hundreds of digits.")


@dataclass
class _Extent:
    """Of a node, with its aliases expanded."""

    anchor: str | None = None
    values: int = 1
    depth: int = 0


def _check_file(path: Path) -> None:
    """From the parser's events, which expand nothing and need no recursion."""
    unclosed, repeated = [_Extent()], 0
    anchored: dict[str | None, _Extent] = {}
    with path.open(encoding="utf-8") as file:
        for event in yaml.parse(file, yaml.SafeLoader):
            assert event.start_mark is not None
            where = f"{path}, line {event.start_mark.line + 1}"
            node = None
            if isinstance(event, yaml.CollectionStartEvent):
                unclosed.append(_Extent(event.anchor))
            elif isinstance(event, yaml.CollectionEndEvent):
                node = unclosed.pop()
            elif isinstance(event, yaml.ScalarEvent):
                _check_scalar(event, where)
                node = _Extent(event.anchor, 1 + len(event.value) // _CHARACTERS_IN_A_VALUE)
            elif isinstance(event, yaml.AliasEvent):
                if (node := anchored.get(event.anchor)) is None:
                    raise UsageError(f"{where}: *{event.anchor} names nothing that ends before it.")
                repeated += node.values
            if node is not None:
                anchored[node.anchor] = node
                unclosed[-1].values += node.values
                unclosed[-1].depth = max(unclosed[-1].depth, node.depth + 1)
            if len(unclosed) - 1 + (node.depth if node else 0) > _DEEPEST:
                raise UsageError(f"{where}: it is nested more than {_DEEPEST} deep.")
            if repeated > _MOST_REPEATED:
                raise UsageError(f"{where}: its aliases repeat over {_MOST_REPEATED:,} values.")


def _check_scalar(event: yaml.ScalarEvent, where: str) -> None:
    if (event.tag or not event.style) and _HUGE_NUMBER.match(event.value.lstrip("+-")):
        raise UsageError(f"{where}: a number has hundreds of digits.")
    if re.search("[\0\ud800-\udfff]", event.value):
        raise UsageError(f"{where}: an escape gives a NUL or half a character.")
