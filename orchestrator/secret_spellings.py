"""Finding secrets by the ways in which programs take them."""

import json
import os
import re
import shlex
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from urllib.parse import quote, unquote

_WORD = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie"
    r"|(?:api|access|private|secret|auth|account|license|subscription|master|session"
    r"|encryption|signing)[_-]?key"
    r"|(?:db|ssh|smtp|proxy|admin|user)[_-]?pass|(?<![a-z])auth|[_-]pwd)"
)
SECRET_NAME = re.compile(rf"{_WORD}$|^-hft$|^ORCHESTRATOR_SECRET_\d+$", re.IGNORECASE)

_SCHEME = r"(?:(?:basic|bearer|token|digest|negotiate|api-?key|key|bot) +)?"
_USER_FLAG = r"(?:-(?-i:[fiksvLS]{0,6})u|--(?:proxy-)?user)"
# What stands in front of a secret, anywhere in a text.
_LEADS = (
    rf"""{_WORD}(?:\\?["'])?(?:=| += +(?=["'])| *: *(?!//)){_SCHEME}""",
    rf"""(?<![^\s'"\[,])(?:-[\w.-]{{0,80}}?{_WORD}|-hft)(?:\s+|["']?, *)(?!--)""",
    rf"""(?<![^\s'"]){_USER_FLAG}[\s=]*["']?[^\s:'"/-][^\s:'"/]{{0,80}}:(?!//)""",
    r"\bBearer\s+|[?&](?:key|sig|(?:x-\w+-)?signature)=",
    r"\b(?:sshpass|docker login)\b[^\n;&|]{0,200}? -p *|\bredis-cli\b[^\n;&|]{0,200}? -a +",
    r"\b(?:mysql|mariadb)\w*\b[^\n;&|]{0,200}? (?-i:-p)",
    r"\b(?:https?|xh)\s(?:[^\n;&|]{0,200}? )?-a +[\w.@-]{1,80}:|\s-pass(?:in|out)? +pass:",
)
_VALUE = r"""\\"(.*?)\\"|"((?:\\.|[^"\\])*)"|'([^']*)'|((?:\\[^"]|[^\s'"\\&,;|)}\]])+)"""
_TELLING_SHAPES = (
    r"://[^/\s:]*:([^/\s]+)@|https?://([^/\s:@]{16,})@"
    r"|\b((?-i:hf_[A-Za-z0-9]{30,}|(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-)[\w-]{20,}"
    r"|AKIA[A-Z0-9]{16}|eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+))"
)
_IN_TEXT = re.compile(f"(?:{'|'.join(_LEADS)})(?:{_VALUE})|{_TELLING_SHAPES}", re.IGNORECASE)
# These names also stand before innocent values, as in `--key elapsed` or `--pass loop-unroll`.
_DOUBTFUL_NAME = (
    rf"(?<![a-z])(?:key|pass|pw|pwd|pat|jwt|(?-i:session)|{_WORD}s?"
    r"(?![_-](?:type|file|path|dir|name|size|len))(?:[_-][a-z\d]{1,20}){0,2})"
)
_AFTER_A_DOUBTFUL_NAME = re.compile(
    rf"""({_DOUBTFUL_NAME})(?:\\?["'])?(?: *[=:>] *| +)\[?(?:\\?["'])?([\w+/=.~!@#%^*-]+)""",
    re.IGNORECASE,
)
_MIXED_AND_NO_PATH = re.compile(r"(?=.*\d)(?=.*[a-z])(?![./~]|.*\.[a-z]{1,5}$)", re.IGNORECASE)
# In one word of a command, the secret runs to the end, whatever it holds.
_IN_A_WORD = re.compile(
    rf"(?:-[\w.-]*?{_WORD}=|{_USER_FLAG}[= ][^:\s]*:(?!//)"
    rf"|(?:-H |--header[= ])[\w-]*?{_WORD}: *{_SCHEME}"
    rf"|(?:env |-e |--env |(?=\S*$))\w*?{_WORD}=)(.+)",
    re.IGNORECASE | re.DOTALL,
)
_SHELL_WORD = re.compile(r"""(?:[^\s'"\\;&|()]|\\.|'[^']*'|"(?:\\.|[^"\\])*")+""", re.DOTALL)
MARKER = re.compile(r"<secret:(\w+)>")


def find_secrets(tree: object) -> Iterator[tuple[str | None, str]]:
    """Each with the name of its variable or key, if it has one."""
    if isinstance(tree, Mapping):
        for key, value in tree.items():
            if isinstance(value, str | int) and _is_secret(str(key), str(value)):
                yield re.sub(r"\W", "_", str(key)), str(value)
            yield from find_secrets(value)
    elif isinstance(tree, list | tuple):
        words = [str(item) if isinstance(item, str | int) else "" for item in tree]
        for item, secrets in zip(tree, _in_words(words), strict=True):
            if secrets:  # so it is one word, and no line for a shell
                yield from ((None, secret) for secret in [*secrets, *_after_leads(str(item))])
            else:
                yield from find_secrets(item)
        across = _after_leads(shlex.join(words))
        yield from ((None, secret) for secret in across if any(secret in word for word in words))
    elif isinstance(tree, str):
        yield from ((None, secret) for secret in _in_line(MARKER.sub("$_", tree)))


def encodings(secret: str) -> set[str]:
    """As a program may print it: in a URL, in JSON, or inside base64, as `curl -v` does."""
    raw = os.fsencode(secret)
    # Only the characters that depend on no neighbouring byte, at each of the three alignments.
    inner = (
        b64encode(bytes(n) + raw)[(4 * n + 2) // 3 : 4 * (n + len(raw)) // 3] for n in range(3)
    )
    return {
        quote(raw, safe=""),
        unquote(secret),
        json.dumps(secret)[1:-1],
        *map(bytes.decode, inner),
    }


def could_be_a_password(value: str) -> bool:
    return _looks_random("password", value)


def _is_secret(key: str, value: str) -> bool:
    is_doubtful = key.isupper() and re.search(f"{_DOUBTFUL_NAME}$", key, re.IGNORECASE)
    return bool(SECRET_NAME.search(key) or (is_doubtful and _looks_random(key, value)))


def _looks_random(name: str, value: str) -> bool:
    shortest = 8 if re.search("pass|pw", name, re.IGNORECASE) else 12  # people choose passwords
    return len(value) >= shortest and bool(_MIXED_AND_NO_PATH.match(value))


def _after_leads(text: str) -> list[str]:
    doubtful = (pair[1] for pair in _AFTER_A_DOUBTFUL_NAME.findall(text) if _looks_random(*pair))
    return [*map("".join, _IN_TEXT.findall(text)), *doubtful]


def _in_line(line: str) -> Iterator[str]:
    """Both as they are typed, and as the program gets them from a shell."""
    typed = _SHELL_WORD.findall(line)
    words = [_unquoted(word) for word in typed]
    for as_typed, word, secrets in zip(typed, words, _in_words(words), strict=True):
        for secret in secrets or (_in_line(word) if len(word) < len(as_typed) else ()):
            yield secret
            if secret not in as_typed:  # quotes or escapes break it up
                yield as_typed
    yield from _after_leads(line)


def _unquoted(word: str) -> str:
    with suppress(ValueError):
        return "".join(shlex.split(word))
    return word


def _in_words(words: Sequence[str]) -> Iterator[list[str]]:
    for before, word in zip(("", *words), words, strict=False):
        if before.startswith("-") and SECRET_NAME.search(before) and not word.startswith("--"):
            yield [word]
        else:
            match = _IN_A_WORD.fullmatch(word) or _IN_A_WORD.fullmatch(f"{before} {word}")
            yield [match[1]] if match and word.endswith(match[1]) else []
