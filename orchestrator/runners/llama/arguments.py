"""From settings and tests to the arguments that one build understands."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from orchestrator.runners.llama.build import Build, Flag
from orchestrator.runners.llama.devices import Wish
from orchestrator.runners.llama.rows import Test
from orchestrator.runners.llama.settings import LlamaBackend, LlamaSettings

FLAG_OF_SETTING = {
    "threads": "--threads",
    "n_gpu_layers": "--n-gpu-layers",
    "flash_attn": "--flash-attn",
    "mmap": "--mmap",
    "n_batch": "--batch-size",
    "n_ubatch": "--ubatch-size",
    "type_k": "--cache-type-k",
    "type_v": "--cache-type-v",
    "rpc": "--rpc",
}
_AS_DIGIT = {"on": "1", "off": "0", "true": "1", "false": "0"}
_AS_LOAD_MODE = {"on": "mmap", "off": "none"}


class UnsupportedSettingError(Exception):
    pass


def setting_arguments(settings: LlamaSettings, flags: Mapping[str, Flag]) -> list[str]:
    arguments = []
    for name, flag in FLAG_OF_SETTING.items():
        if (value := getattr(settings, name)) is None:
            continue
        if name == "mmap" and "--load-mode" in flags:
            flag, value = "--load-mode", _AS_LOAD_MODE[value]
        arguments += [flag, _spelt_for(known_flag(flag, flags, name), str(value), name)]
    for word in settings.extra_args:
        if word.startswith("-") and word.lstrip("-")[:1].isalpha():
            known_flag(word, flags, "extra_args")
    return [*arguments, *settings.extra_args]


def backend_arguments(backend: LlamaBackend, build: Build) -> list[str]:
    """Its settings, and what they imply."""
    arguments = setting_arguments(backend, build.flags)
    asked = asked_values(arguments, build.flags)
    if build.threads and not asked.keys() & {"--threads", "--threads-gen-batch", "--cpu-mask"}:
        arguments += ["--threads", str(build.threads)]
    return arguments + Wish(asked, backend.expect_backend).confining_arguments(build.flags)


def asked_values(arguments: Sequence[str], flags: Mapping[str, Flag]) -> dict[str, str]:
    """By each flag's long spelling."""
    pairs = pairwise(arguments)
    return {
        flags[flag].spellings[-1]: value
        for flag, value in pairs
        if flag in flags and flags[flag].values
    }


def first_process(tests: Sequence[Test]) -> list[Test]:
    """The tests that can share a process with the first, in the order that llama-bench runs them.

    It runs every length at every depth, so depths can share only if they have the same lengths.
    """
    lengths: dict[int, set[tuple[int, int]]] = {}
    for prompt, generated, depth in tests:
        lengths.setdefault(depth, set()).add((prompt, generated))
    shared = [test for test in tests if lengths[test[2]] == lengths[tests[0][2]]]
    return sorted(shared, key=lambda t: (t[2], bool(t[0] and t[1]), not t[0], t[0], t[1]))


def arguments_for_tests(tests: Sequence[Test], flags: Mapping[str, Flag]) -> list[str]:
    def listed(values: list[int]) -> str:
        return ",".join(map(str, dict.fromkeys(values or [0])))

    if is_ik(flags) and (deep := [test for test in tests if test[2]]):
        if any(prompt for prompt, _, _ in deep):
            raise UnsupportedSettingError(
                "this build can only generate at a depth, not read a prompt"
            )
        words = [word for _, generated, depth in deep for word in ("-gp", f"{depth},{generated}")]
        return [*arguments_for_tests([test for test in tests if not test[2]], flags), *words]
    lengths = list(dict.fromkeys(test[:2] for test in tests))
    arguments = ["-p", listed([prompt for prompt, generated in lengths if not generated])]
    arguments += ["-n", listed([generated for prompt, generated in lengths if not prompt])]
    for prompt, generated in filter(all, lengths):
        known_flag("-pg", flags, "a test with both n_prompt and n_gen")
        arguments += ["-pg", f"{prompt},{generated}"]
    if any(depths := [depth for _, _, depth in tests]):
        known_flag("--n-depth", flags, "n_depth")
        arguments += ["-d", listed(depths)]
    return arguments


def is_ik(flags: Mapping[str, Flag]) -> bool:
    """ik_llama.cpp times generation after a prompt with -gp, and has no -d."""
    return "-gp" in flags and "--n-depth" not in flags


def known_flag(flag: str, flags: Mapping[str, Flag], needed_for: str) -> Flag:
    if flag not in flags:
        raise UnsupportedSettingError(f"this build has no {flag}, which {needed_for} needs")
    return flags[flag]


def _spelt_for(flag: Flag, value: str, setting: str) -> str:
    """Builds that list `0|1` read the word `on` as 0."""
    if "|" not in flag.values:
        return value
    choices = flag.values.split("|")
    for spelling in (value, _AS_DIGIT.get(value)):
        if spelling in choices:
            return spelling
    raise UnsupportedSettingError(
        f"this build's {flag.spellings[-1]} takes {flag.values}, so {setting} cannot be {value}"
    )
