"""Filling `{name}` so that its value stays one word, and never becomes a shell's syntax.

In a script, a plain value is pasted. Any other is assigned to a variable in front of the script,
so even a script that is misread here cannot run it.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "mksh", "ash")
_PLAIN = re.compile(r"[\w@%+=:,./-]*")
_RUN_THEIR_WORDS = ("eval", "ssh", "watch", "trap", "let", "parallel")
_RUN_WHAT_FOLLOWS_C = ("su", "runuser", "flock", "script", "fish", "csh", "tcsh")
_OPTION_C = re.compile(r"-[a-zA-Z]*c[a-zA-Z]*|--command")
_TOKEN = re.compile(rf"{PLACEHOLDER.pattern}|\$?\(\(|\$\(|\)\)|<<<|<<|[<>]&|.", re.DOTALL)
_INTO_A_SHELL = re.compile(
    rf"[^;&\n]*?(?<!\|)\|\s*(?:\S*/)?(?:{'|'.join(SHELLS)})\s*(?:$|[;&|)\n])"
)
_COMPARES_NUMBERS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")


class UnsafeValueError(ValueError):
    def __init__(self, name: str, value: str, place: str) -> None:
        super().__init__(
            f"{{{name}}} is {value!r}, and {place} would read that as code. Only letters, digits "
            "and @%+=:,./-_ are safe there. Move the command into a script that takes the value "
            "as an argument, or give each command a backend of its own."
        )


def fill(text: str, values: Mapping[str, str]) -> str:
    """Braces around anything else are left alone, as awk and JSON need."""
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)


def fill_words(words: Sequence[str], values: Mapping[str, str]) -> list[str]:
    """Raises UnsafeValueError."""
    filled: list[str] = []
    for word in words:
        reader = _reader_of_next(filled)
        if reader in SHELLS:
            # A script that is only a placeholder can mean nothing but to run its value.
            filled.append((fill if PLACEHOLDER.fullmatch(word) else fill_script)(word, values))
            continue
        for name in PLACEHOLDER.findall(word) if reader else ():
            if not _PLAIN.fullmatch(values.get(name, "")):
                raise UnsafeValueError(name, values[name], str(reader))
        filled.append(fill(word, values))
    return filled


def fill_script(script: str, values: Mapping[str, str]) -> str:
    """Raises UnsafeValueError."""
    return _Script(script, values).filled()


def is_script(before: Sequence[str]) -> bool:
    """Whether the word after these is what `sh -c` runs."""
    return _reader_of_next(before) in SHELLS


def _reader_of_next(words: Sequence[str]) -> str | None:
    """The program that takes the next word of a command for code, if any."""
    for index, word in enumerate(words):
        name, rest = PurePath(word).name, words[index + 1 :]
        if name in _RUN_THEIR_WORDS and (index == 0 or name == "ssh"):
            return name
        if name in _RUN_WHAT_FOLLOWS_C and rest and _OPTION_C.fullmatch(rest[-1]):
            return name
        if name in SHELLS and any(map(_OPTION_C.fullmatch, rest)):
            pairs = zip(words[index:], rest, strict=False)
            if all(
                own[:1] in ("-", "+") or re.fullmatch(r"[-+]\w*[oO]", last) for last, own in pairs
            ):
                return name
    return None


@dataclass
class _Command:
    """The one that is being read, in a script or in a substitution inside it."""

    closer: str = ""
    quote: str = ""
    words: list[str] = field(default_factory=list)
    word: str = ""

    def end_word(self) -> None:
        is_lead_in = re.fullmatch(r"\w+=.*|if|then|else|elif|do|while|until|!|\{", self.word)
        if self.word and (self.words or not is_lead_in):
            self.words.append(self.word)
        self.word = ""


class _Script:
    def __init__(self, text: str, values: Mapping[str, str]) -> None:
        self._text = text
        self._values = values
        self._commands = [_Command()]
        self._variables: dict[str, str] = {}
        self._in_comment = self._is_escaped = self._opens_document = self._in_document = False

    def filled(self) -> str:
        parts = []
        for token in _TOKEN.finditer(self._text):
            if token[1] in self._values and not (self._in_comment or self._is_escaped):
                parts.append(self._stand_in(token))
                self._commands[-1].word += fill(token[0], self._values)
            else:
                parts.append(token[0])
                self._read(token[0])
        values = self._values
        assignments = (f"{own}={shlex.quote(values[n])}; " for n, own in self._variables.items())
        return "".join([*assignments, *parts])

    def _stand_in(self, token: re.Match[str]) -> str:
        name, command = token[1], self._commands[-1]
        value, after = self._values[name], self._text[token.end() :]
        is_plain = _PLAIN.fullmatch(value)
        if place := self._place_that_rereads(after):
            if not is_plain:
                raise UnsafeValueError(name, value, place)
            return value
        # Pasted, it would be no word at all, a file descriptor, or the end of a variable's name.
        joins = not value or after[:1] in ("<", ">") or re.search(r"\$\w+$", command.word)
        if is_plain and not joins:
            return value
        variable = self._variables.setdefault(name, f"_value_{len(self._variables)}")
        return {"'": "'\"{}\"'", '"': "{}", "": '"{}"'}[command.quote].format(f"${{{variable}}}")

    def _place_that_rereads(self, after: str) -> str | None:
        own = self._commands[-1]
        if self._in_document:
            return "a here-document"
        is_index = re.search(r"\$\{\w+(?:\[|:(?![-=+?]))[^}]*$|\$\[[^]]*$", own.word)
        near = [*own.words[-1:], *after.split()[:2]]
        is_number = own.words[:1] == ["[["] and any(word in _COMPARES_NUMBERS for word in near)
        if is_index or is_number or any(command.closer == "))" for command in self._commands):
            return "the shell's arithmetic"
        if _INTO_A_SHELL.match(after):
            return "the shell after the pipe"
        return next(filter(None, (_reader_of_next(each.words) for each in self._commands)), None)

    def _read(self, token: str) -> None:
        command = self._commands[-1]
        if self._is_escaped or (self._in_comment and token != "\n"):
            self._is_escaped = False
            command.word += token.strip() * (not self._in_comment)
        elif token == command.quote:
            command.quote = ""
        elif command.quote == "'" or self._in_document:
            command.word += token
        elif token == "\\":
            self._is_escaped = True
        elif token == command.closer and not command.quote:
            self._commands.pop()
        elif token in ("$(", "$((", "`") or (token in ("(", "((") and not command.quote):
            self._commands.append(_Command(token.lstrip("$").replace("(", ")")))
        elif command.quote:
            command.word += token
        else:
            self._read_unquoted(token, command)

    def _read_unquoted(self, token: str, command: _Command) -> None:
        if token == "))":
            self._read(")")
            self._read(")")
        elif token in ("'", '"'):
            command.quote = token
        elif token == "#" and not command.word:
            self._in_comment = True
        elif token in (" ", "\t", "<<"):
            self._opens_document |= token == "<<" and command.closer != "))"
            command.end_word()
        elif token in (";", "&", "|", ")", "\n"):
            command.words, command.word = [], ""
            if token == "\n":
                self._in_comment, self._in_document = False, self._opens_document
        else:
            command.word += token
