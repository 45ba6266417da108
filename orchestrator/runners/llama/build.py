"""Getting to know a llama-bench binary: its flags, and its hash."""

import re
import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.runners.files import combined_digest
from orchestrator.runners.llama.settings import LlamaBackend
from orchestrator.runners.llama.wrapped import Wrapped
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Execution, Spawner
from orchestrator.vocabulary import Params, Status

HOW_TO_GET_IT = (
    "Install llama.cpp (`brew install llama.cpp`, `conda install -c conda-forge llama.cpp`, or a "
    "release from github.com/ggml-org/llama.cpp), or set the backend's `binary`"
)
LONGEST_HELP_S = 120
_LONGEST_DIAGNOSIS_S = 20
_NOT_FOUND = 127
_FLAG_LINE = re.compile(
    r"^\s+((?:--?[A-Za-z][\w-]*,? +)*--?[A-Za-z][\w-]*)(?: <([^>]*)>)?", re.MULTILINE
)
_DEFAULT_THREADS = re.compile(r"--threads <n> +\(default: \{?(\d+)")
# The binary, the llama and ggml libraries that it links, and the backends that ggml loads at run
# time. Homebrew keeps those in `libexec`, and ggml in a package of its own.
_INSPECT = r"""
echo "cpus $(unset OMP_NUM_THREADS OMP_THREAD_LIMIT; nproc)"
binary=$(readlink -f "$(command -v "$1")") || exit
echo "file $(command -v "$1")"
hash_of() { sha256sum <"$1" 2>/dev/null || shasum -a 256 <"$1"; echo "file $1"; }
hash_of "$binary"
{
    echo "$binary"
    if linked=$(ldd "$binary" 2>/dev/null); then
        echo "$linked" | sed -n 's/^.*lib\(ggml\|llama\).* => \(.*\) (0x.*$/\2/p'
    else
        for folder in "${binary%/*}/../lib" "${binary%/Cellar/*}/opt/ggml/lib"; do
            ls -d "$folder"/libggml* "$folder"/libllama* 2>/dev/null
        done
    fi
    [ -z "$GGML_BACKEND_PATH" ] || echo "$GGML_BACKEND_PATH"
} | while read -r file; do
    folder=${file%/*}
    for near in "$file" "$folder"/libggml* "$folder"/libllama*.dylib "$folder"/../libexec/libggml*
    do
        case "$near" in "$binary" | *.a) ;; *) [ -f "$near" ] && readlink -f "$near" ;; esac
    done
done | sort -u | while read -r library; do hash_of "$library"; done
"""


@dataclass(frozen=True)
class Flag:
    spellings: tuple[str, ...]
    values: str
    """As the help shows them, such as `0|1`."""


@dataclass(frozen=True)
class Build:
    flags: dict[str, Flag]
    """By each spelling."""
    facts: Params
    failure: Outcome | None = None
    files: tuple[Path, ...] = ()
    threads: int | None = None
    """The CPUs that it may use, if its default is more: that counts all the machine's cores."""

    @property
    def output_format(self) -> str | None:
        formats = self.flags["--output"].values.split("|") if "--output" in self.flags else []
        return next((name for name in ("jsonl", "json") if name in formats), None)


@dataclass
class Builds:
    """Inspects each build once."""

    inspector: Callable[[Wrapped, LlamaBackend, float], Build]
    spawner: Spawner
    cwd: Path
    timeout_s: float
    _known: dict[object, Build] = field(default_factory=dict)

    def of(self, backend: LlamaBackend) -> Build:
        key = (backend.binary, backend.wrapper, tuple(backend.env.items()))
        if key not in self._known:
            self._known[key] = self.inspect_anew(backend)
        return self._known[key]

    def inspect_anew(self, backend: LlamaBackend) -> Build:
        return self.inspector(self.place(backend), backend, self.timeout_s)

    def place(self, backend: LlamaBackend) -> Wrapped:
        return Wrapped(self.spawner, backend, self.cwd)


def parse_help(text: str) -> dict[str, Flag]:
    flags: dict[str, Flag] = {}
    for names, values in _FLAG_LINE.findall(text):
        flag = Flag(tuple(names.replace(",", " ").split()), values)
        flags |= dict.fromkeys(flag.spellings, flag)
    return flags


def inspect_build(place: Wrapped, backend: LlamaBackend, timeout_s: float) -> Build:
    timeout_s = min(timeout_s, LONGEST_HELP_S)
    helped = place.run([backend.binary, "--help"], timeout_s)
    flags = parse_help(helped.stdout + helped.stderr)
    if "--model" not in flags or Build(flags, {}).output_format is None:
        lack = "`-o jsonl` or `-o json`: it is no llama-bench"
        return Build(flags, {}, help_failure(helped, backend, bool(flags), timeout_s, lack))
    build = hash_build(place, backend.binary)
    default = _DEFAULT_THREADS.search(helped.stdout + helped.stderr)
    is_cut = build.threads and default and build.threads < int(default[1])
    return replace(build, flags=flags, threads=build.threads if is_cut else None)


def hash_build(place: Wrapped, program: str) -> Build:
    """Of any of llama.cpp's programs: no flags, and as `threads` all the CPUs that it may use."""
    found = place.run(["sh", "-c", _INSPECT, "sh", program], LONGEST_HELP_S).stdout
    binary, *libraries = re.findall(r"^[0-9a-f]{64}", found, re.MULTILINE) or [""]
    facts: Params = {"binary_sha256": binary} if binary else {}
    if binary:
        facts["build_sha256"] = combined_digest([binary, *sorted(libraries)])
    files = tuple(map(Path, re.findall(r"^file (/[^\r\n]+)", found, re.MULTILINE)))
    cpus = re.search(r"^cpus (\d+)", found, re.MULTILINE)
    return Build({}, facts, files=files, threads=int(cpus[1]) if cpus else None)


def build_on_path() -> str:
    """For people."""
    path = shutil.which("llama-bench")
    if path is None:
        return f"not on PATH. {HOW_TO_GET_IT}."
    backend = LlamaBackend(runner="llama_bench", binary=path)
    with closing(Spawner()) as spawner:
        build = inspect_build(Wrapped(spawner, backend, Path.cwd()), backend, _LONGEST_DIAGNOSIS_S)
    if build.failure:
        return f"{path}: {build.failure.cause}"
    return f"{path}, build {str(build.facts.get('build_sha256', 'unknown'))[:12]}"


def help_failure(
    helped: Execution, backend: LlamaBackend, has_flags: bool, timeout_s: float, lack: str
) -> Outcome:
    asked = f"`{backend.binary} --help`"
    if helped.start_error and backend.wrapper:
        return Outcome("load_error", f"its wrapper: {helped.start_error}", permanent=True)
    is_missing = helped.exit_code == _NOT_FOUND and "shared libraries" not in helped.stderr
    if helped.start_error or is_missing:
        cause = helped.start_error or f"no executable '{backend.binary}' inside its wrapper"
        advice = "Check the backend's `binary`" if "/" in backend.binary else HOW_TO_GET_IT
        return Outcome("unsupported", f"{cause}. {advice}", helped.excerpt, permanent=True)
    if helped.timed_out:
        cause = f"{asked} gave no answer within {timeout_s:g} s"
        return Outcome("timeout", cause, helped.excerpt, permanent=True)
    if backend.wrapper and helped.exit_code == 0 and not has_flags:
        cause = (
            f"{asked} printed no help inside its wrapper, which must run the words after it and "
            "pass on their stdout. A command that only sets something up goes in `prepare`"
        )
        return Outcome("load_error", cause, helped.excerpt, permanent=True)
    if has_flags or helped.exit_code == 0:
        return Outcome("unsupported", f"{asked} does not list {lack}", permanent=True)
    status: Status = "out_of_memory" if helped.exit_code in (-9, 137) else "runtime_error"
    return Outcome(status, f"{asked} failed: {helped.ending}", helped.excerpt, permanent=True)
