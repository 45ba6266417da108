"""Telling a program's lines from what people write about them, in a pasted thread."""

import re

from orchestrator.llama_output.banner import STAMP
from orchestrator.llama_output.failures import ANY_SIGN, FAILURE_SIGN

_STAMP = re.compile(STAMP)
# Who is speaking: a function, a file and line, a driver, a shell.
_SOURCE = re.compile(
    r"(?<![\w./\\-])(?!(?i:[it]?q\d|(?:b|mx)?fp?\d))(?:\w+_\w+(?:\(\))?|\w+\(\)|[\w./\\-]*+:\d+|[\w.-]*+/[\w./-]++|\w+\[\d+\]"
    r"|\w+::[\w:]*\w|main|[Ee]rror|ERROR|(?:ba|z|fi)?sh|srun|slurmstepd|amdgpu|libc\+\+abi"
    r"|(?i:cu|hip|roc|sycl|musa|cann|vk)\w* (?:error|failed)):(?!\d*[ap]m|\d+ [a-z]+ )|\breason :"
)
_SHELL = re.compile(r"\S+: line \d+: ")
_SIGNAL = r"segmentation fault|(?:illegal|iot) instruction|abort(?:ed)?|floating point exception"
_WHOLE_LINE = re.compile(
    rf"(?:{_SIGNAL}|gpu hang|(?:\w+ error|out of memory|insufficient memory))"
    r"(?:: \d+)? *(?:\(core dumped\)|\(\w+:\w+\))?(?: +(?:\S*[/\\]|llama-).*)?"
    r"|ggml_assert(?:\(.*\)(?: failed.*)?|: .*)|terminate called (?:after|without|recursively).*"
    r"|(?:hw exception|memory access fault) by gpu.*|remote rpc server crashed(?: or .*)?"
    r"|failed to connect to \S+|(?:failed|unable) to (?:load model|create [\w ]*context)(?: '.*)?"
    r"|failed to initialize (?:rocm|cuda)(?:: .*)?|device memory allocation of size \d+ failed\.?"
    r"|llama_decode\(\) failed|(?:vk::|std::|hsa_status_|error)\w+(?::.*)?",
    re.IGNORECASE,
)
_WRAPPER = re.compile(r"failed \(exit -?\d+\)$")
_MARKUP = re.compile(r"#+ |[-*+] |\*\*?\w|[|`]|<\w")
_NUMBERED = re.compile(r" *\d\d?[.)] ")
# Programs end these phrases with a colon, a bracket or the line. People carry on.
_CARRIED_ON = re.compile(
    r"(?:out of memory|segmentation fault|gpu hang|devices found|\) failed|load model)\.?,? "
    r"(?:is|was|are|were|has|means|appears|shows|comes|occurs|with|without|when\w*|if|for|above"
    r"|beyond|on (?!device)\w+|only|so|but|and|which|here|again|too|unless|until)\b",
    re.IGNORECASE,
)
_SENTENCE = re.compile(
    r"[`\"“]|(?<![\w./-])(?:the|this|that|it|an?|with|was|is|got|gets?|gave|gives|says?|said|saw"
    r"|see|and|but|at|of|no|same|old|before|after|when|if|note|edit|update)(?![\w./-])",
    re.IGNORECASE,
)
_STORY = re.compile(
    r"(?<!\S)(?:I|I['\u2019]\w+|(?i:my|we|me|our|no longer|any ?more|used to|previously|earlier"
    r"|fixed|fixes|is gone|happen(?:s|ed)))(?![\w/-]|\.\w)"
)


def without_prose(log: str) -> str:
    """Blanks the lines that only speak of a failure."""
    return "\n".join(
        "" if ANY_SIGN.search(line.lower()) and is_prose(line) else line for line in log.split("\n")
    )


def mentions_a_failure(line: str) -> bool:
    return FAILURE_SIGN.search(line.lower()) is not None and is_prose(line)


def is_prose(line: str) -> bool:
    if _NUMBERED.match(line):
        return True
    stamp = _STAMP.match(line)
    line = line[stamp.end() if stamp else 0 :][:1000].strip()
    if _STORY.search(line) or _MARKUP.match(line) or _CARRIED_ON.search(line):
        return True
    bare = line.lstrip(".")  # dots show the loading
    if _SHELL.match(line) or _WHOLE_LINE.fullmatch(bare) or ANY_SIGN.fullmatch(bare.lower()):
        return False
    if source := _SOURCE.search(line):
        lead = line[: source.start()]
        # On its own, "error:" is also how people introduce one.
        is_introduced = source[0].lower() == "error:" and lead.strip(" .")[-1:].isalpha()
        return is_introduced or _SENTENCE.search(lead) is not None
    wrapper = _WRAPPER.search(line)
    return wrapper is None or len(_SENTENCE.findall(line)) > 1
