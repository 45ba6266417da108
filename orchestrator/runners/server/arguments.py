"""From settings to the command line that one build of llama-server understands."""

import re
from collections.abc import Iterator, Mapping

from orchestrator.runners.llama.arguments import (
    FLAG_OF_SETTING,
    UnsupportedSettingError,
    asked_values,
    known_flag,
)
from orchestrator.runners.llama.build import Build, Flag
from orchestrator.runners.llama.devices import Wish
from orchestrator.runners.server.cases import Load
from orchestrator.runners.server.llama_settings import LlamaServerBackend
from orchestrator.runners.server.process import LOOPBACK

_FLAG_LINE = re.compile(
    r"^((?:--?[A-Za-z][\w.-]*, +)*--?[A-Za-z][\w.-]*)(?: (\S+))?(.*)$", re.MULTILINE
)
_UNQUANTISED = ("f16", "bf16", "f32")
_CONTEXT_STEP = 256
# For a first token or a template, and for drafts that run past the end of a reply.
_SPARE_TOKENS = 48
FLAGS = FLAG_OF_SETTING | {"threads_batch": "--threads-batch", "n_cpu_moe": "--n-cpu-moe"}
Flags = Mapping[str, Flag]


def parse_server_help(text: str) -> dict[str, Flag]:
    flags: dict[str, Flag] = {}
    for names, values, description in _FLAG_LINE.findall(text):
        if "has been removed" not in description:
            flag = Flag(tuple(sorted(names.replace(",", " ").split(), key=len)), values)
            flags |= dict.fromkeys(flag.spellings, flag)
    return flags


def server_command(
    backend: LlamaServerBackend,
    build: Build,
    model: str,
    load: Load,
    draft_model: str | None = None,
    longest_prompt: int = 0,
) -> list[str]:
    """What a user would run for this load. The models are paths.

    Raises UnsupportedSettingError.
    """
    flags, slots = build.flags, backend.parallel or load.streams
    tokens = load.n_depth + load.n_prompt + longest_prompt + load.n_gen + _SPARE_TOKENS
    tokens += (backend.draft_max or 0) + _CONTEXT_STEP * backend.chat
    context = backend.n_ctx or slots * -(-tokens // _CONTEXT_STEP) * _CONTEXT_STEP
    words = [backend.binary, "-m", model, "-c", str(context), "-np", str(slots)]
    words += _settings(backend, flags)
    if backend.flash_attn == "off" and (backend.type_v or "f16") not in _UNQUANTISED:
        # It would crash before its log says so.
        raise UnsupportedSettingError("a quantised type_v needs flash attention")
    words += _speculation(backend, flags, draft_model) if backend.speculates else []
    for word in backend.extra_args:
        if word.startswith("-") and word.lstrip("-")[:1].isalpha():
            known_flag(word, flags, "extra_args")
    words += backend.extra_args
    asked = asked_values(words, flags)
    implied = {"--fit": "off"}  # or an arm would get fewer layers for being loaded second
    if build.threads and "--cpu-mask" not in asked:
        implied["--threads"] = str(build.threads)
    if Wish(asked, backend.expect_backend).is_cpu:
        implied |= {"--n-gpu-layers": "0"}
        implied |= {"--no-op-offload": ""} if "--split-mode" in asked else {"--device": "none"}
        implied |= {"--n-gpu-layers-draft": "0"} if draft_model and backend.speculates else {}
    return _with_defaults(words, implied, flags)


def for_measuring(
    command: list[str], backend: LlamaServerBackend, flags: Flags, port: int, streams: int
) -> list[str]:
    implied = dict.fromkeys(
        ("--offline", "--no-webui", "--no-log-prefix", "--no-log-timestamps"), ""
    )
    if not backend.cache_prompt:
        implied["--cache-ram"] = "0"
    if "--context-shift" not in flags:  # then it is on, and would hide a full context
        implied["--no-context-shift"] = ""
    if "--no-log-prefix" in flags:  # from then on, the usual log shows no buffers and no devices
        implied["--log-verbosity"] = "4"
    if backend.parallel and streams > backend.parallel:  # so that the others wait in its queue
        implied["--threads-http"] = str(streams + 2)
    return _with_defaults([*command, "--host", LOOPBACK, "--port", str(port)], implied, flags)


def _with_defaults(words: list[str], values: Mapping[str, str], flags: Flags) -> list[str]:
    """With those flags that the build has, and that the words lack."""
    missing = (f for f in values if f in flags and set(flags[f].spellings).isdisjoint(words))
    return [*words, *(word for flag in missing for word in (flag, values[flag]) if word)]


def _settings(backend: LlamaServerBackend, flags: Flags) -> Iterator[str]:
    for name, flag in FLAGS.items():
        if (value := getattr(backend, name)) is None:
            continue
        if name == "mmap" and "--load-mode" in flags:
            yield from ("--load-mode", "mmap" if value == "on" else "none")
        elif name == "mmap":
            yield from ["--no-mmap"] * (value == "off")
        elif known_flag(flag, flags, name).values:
            yield from (flag, str(value))
        elif value in ("on", "off"):
            yield from [flag] * (value == "on")
        else:
            raise UnsupportedSettingError(f"this build's {flag} is on or off, not {value}")


def _speculation(backend: LlamaServerBackend, flags: Flags, draft_model: str | None) -> list[str]:
    words = ["--model-draft", draft_model] if draft_model else []
    types = flags["--spec-type"].values if "--spec-type" in flags else ""
    if kind := backend.spec_type or "draft-simple" * ("draft-simple" in types):
        known_flag("--spec-type", flags, "spec_type")
        words += ["--spec-type", kind]
    if backend.draft_max is not None:
        flag = "--spec-draft-n-max" if "--spec-draft-n-max" in flags else "--draft-max"
        words += [flag, str(backend.draft_max)]
    if backend.draft_p_min is not None:
        flag = "--spec-draft-p-min" if "--spec-draft-p-min" in flags else "--draft-p-min"
        words += [flag, f"{backend.draft_p_min:g}"]
    return words
